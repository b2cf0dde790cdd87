"""A stage on Ray Data: one pool of actors that hold the networks and write their own files."""

import logging
import pickle
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import ray.data
from ray.exceptions import RayError

from ddray.pipeline.cluster import Cluster, quiet
from ddray.pipeline.stage import TRIES, Stage
from ddray.pipeline.worker import Batch, Worker

log = logging.getLogger(__name__)

WAVE_TASKS_PER_WORKER = 500


class _RowWorker(Worker):
    """Batches and outcomes travel between this job's own processes as opaque bytes, which Ray Data leaves alone."""

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        return {"outcomes": pickle.dumps(self.run(pickle.loads(row["batch"])))}


def run_on_actors(cluster: Cluster, stage: Stage, start: bytes, batches: Sequence[Batch]) -> Iterator[tuple[int, Any]]:
    """Yield the outcomes of the batches whose actor lived."""
    first = 0
    while first < len(batches):
        workers = cluster.worker_count(stage.gpus_per_worker)  # The cluster may have grown or shrunk.
        wave = batches[first : first + WAVE_TASKS_PER_WORKER * workers]
        first += len(wave)
        any_came_back = False
        try:
            for outcomes in _run_wave(stage, start, wave, min(workers, len(wave))):
                any_came_back = True
                yield from outcomes
        except RayError as error:
            log.debug("%s lost the rest of a wave: %s", stage.name, error)
        if not any_came_back:
            return  # The next try finds out whether the workers or the items are at fault.


def _run_wave(stage: Stage, start: bytes, wave: Sequence[Batch], size: int) -> Iterator[Batch]:
    # Work starts with the actors that fit. The others wait, which is what makes an autoscaling cluster grow.
    pool = ray.data.ActorPoolStrategy(size=size, max_tasks_in_flight_per_actor=1 if len(wave) < 4 * size else 2)
    rows = ray.data.from_items([{"batch": pickle.dumps(batch)} for batch in wave], override_num_blocks=len(wave))
    _configure(rows.context)
    # Ray 2.64 drops the last two options, and says so each time.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        statuses = rows.map(
            type(stage.name, (_RowWorker,), {}),  # The dashboard shows the class's name.
            fn_constructor_args=(start,),
            compute=pool,
            num_cpus=1,
            num_gpus=stage.gpus_per_worker,
            max_restarts=0,  # Ray Data replaces the dead, and counts those that die as they start.
            max_task_retries=0,
        )
    statuses.set_name(stage.name)
    status: Any
    with quiet("ray.data"):
        for status in statuses.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield from map(pickle.loads, status["outcomes"].to_pylist())


def _configure(context: ray.data.DataContext) -> None:
    """Each dataset has a copy of its own, so the caller's datasets are not affected."""
    context.max_errored_blocks = -1
    context.max_consecutive_actor_init_deaths = TRIES - 1
    context.execution_no_progress_timeout_s = -1  # A chunk can take long, and hung decoders end themselves.
    context.enable_progress_bars = context.print_on_execution_start = False
