"""A stage as plain CPU tasks."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray
from ray.exceptions import RayError

from ddray.pipeline.cluster import Cluster
from ddray.pipeline.stage import Batch, Stage, attempt

log = logging.getLogger(__name__)


@ray.remote(num_cpus=1, max_retries=0)
def _run_batch(start_worker: Callable, stall_s: float, batch: Batch) -> list[tuple[int, Any]]:
    return attempt(start_worker(stall_s), batch)


def run_as_tasks(cluster: Cluster, stage: Stage, batches: Sequence[Batch]) -> Iterator[tuple[int, Any]]:
    """Yield the outcomes of the batches whose worker lived. Only as many are submitted as can run."""
    workers = cluster.worker_count()
    most_in_flight = workers if workers < cluster.capacity() else 2 * workers
    task = _run_batch.options(name=stage.name)
    queued = list(reversed(batches))
    running: list[ray.ObjectRef] = []
    try:
        while queued or running:
            while queued and len(running) < most_in_flight:
                running.append(task.remote(stage.start_worker, cluster.settings.stall_s, queued.pop()))
            (finished,), running = ray.wait(running)
            try:
                yield from ray.get(finished)
            except RayError as error:
                log.debug("%s lost a task: %s", stage.name, error)
    finally:
        for reference in running if ray.is_initialized() else ():
            ray.cancel(reference)
