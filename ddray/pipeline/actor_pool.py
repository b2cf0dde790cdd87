"""A stage on Ray Data: one pool of actors that hold the networks and write their own files."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray.data

from ddray.pipeline.cluster import Cluster
from ddray.pipeline.stage import Batch, Stage, attempt

log = logging.getLogger(__name__)

WAVE_TASKS_PER_WORKER = 500


class _Worker:
    """Batches and outcomes travel between this job's own processes as opaque bytes, which Ray Data leaves alone."""

    def __init__(self, start_worker: Callable, stall_s: float) -> None:
        self._work = start_worker(stall_s)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        return {"outcomes": pickle.dumps(attempt(self._work, pickle.loads(row["batch"])))}


def run_on_actors(cluster: Cluster, stage: Stage, batches: Sequence[Batch], alone: bool) -> Iterator[tuple[int, Any]]:
    """Yield the outcomes of the batches whose actor lived. With `alone`, a dying actor takes only one with it."""
    _configure()
    workers = cluster.worker_count(stage.gpus_per_worker)
    wave_size = WAVE_TASKS_PER_WORKER * workers
    named_worker = type(stage.name, (_Worker,), {})  # The dashboard shows the class's name.
    for first in range(0, len(batches), wave_size):
        wave = batches[first : first + wave_size]
        size = min(workers, len(wave))
        pool = ray.data.ActorPoolStrategy(
            min_size=1,
            initial_size=min(size, cluster.capacity(stage.gpus_per_worker)),
            max_size=size,
            max_tasks_in_flight_per_actor=1 if alone or len(wave) < 4 * size else 2,
        )
        rows = ray.data.from_items([{"batch": pickle.dumps(batch)} for batch in wave], override_num_blocks=len(wave))
        statuses = rows.map(
            named_worker,
            fn_constructor_args=(stage.start_worker, cluster.settings.stall_s),
            compute=pool,
            num_cpus=1,
            num_gpus=stage.gpus_per_worker,
            max_restarts=-1,
            max_task_retries=0,
        )
        statuses.set_name(stage.name)
        for status in statuses.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for outcomes in status["outcomes"].to_pylist():
                yield from pickle.loads(outcomes)


def _configure() -> None:
    context = ray.data.DataContext.get_current()
    context.max_errored_blocks = -1
    context.execution_no_progress_timeout_s = -1  # A chunk can take long, and hung decoders end themselves.
    context.enable_progress_bars = context.print_on_execution_start = False
    if not log.isEnabledFor(logging.DEBUG):
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
