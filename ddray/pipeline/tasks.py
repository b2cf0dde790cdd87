"""A stage as plain CPU tasks."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import ray
from ray.exceptions import RayError

from ddray.pipeline.cluster import Cluster
from ddray.pipeline.stage import Stage
from ddray.pipeline.worker import Batch, Worker

log = logging.getLogger(__name__)

MOST_LOST_IN_A_ROW = 20


@ray.remote(num_cpus=1, max_retries=0)
def _run_batch(start: bytes, batch: Batch) -> Batch:
    return Worker(start).run(batch)


def run_as_tasks(cluster: Cluster, stage: Stage, start: bytes, batches: Sequence[Batch]) -> Iterator[tuple[int, Any]]:
    """Yield the outcomes of the batches whose worker lived. Only as many are submitted as can run."""
    workers = cluster.worker_count()
    most_in_flight = workers if workers < cluster.capacity() else 2 * workers
    task = _run_batch.options(name=stage.name)
    queued = list(reversed(batches))
    running: list[ray.ObjectRef] = []
    lost_in_a_row = 0
    try:
        while queued or running:
            while queued and len(running) < most_in_flight:
                running.append(task.remote(start, queued.pop()))
            (finished,), running = ray.wait(running)
            try:
                yield from ray.get(finished)
                lost_in_a_row = 0
            except RayError as error:
                log.debug("%s lost a task: %s", stage.name, error)
                lost_in_a_row += 1
            if lost_in_a_row > most_in_flight + MOST_LOST_IN_A_ROW:
                queued.clear()  # The next try finds out whether the workers or the items are at fault.
    finally:
        for reference in running if ray.is_initialized() else ():
            ray.cancel(reference)
