"""Another try for the items that were lost with a worker. An actor holds one at a time, so a death blames one."""

import logging
from collections.abc import Iterator
from typing import Any

import ray
from ray.exceptions import RayError

from ddray.errors import DdrayError
from ddray.pipeline.cluster import Cluster
from ddray.pipeline.stage import TRIES, Stage
from ddray.pipeline.worker import Batch, Worker

log = logging.getLogger(__name__)


def run_one_at_a_time(cluster: Cluster, stage: Stage, start: bytes, items: Batch) -> Iterator[tuple[int, Any]]:
    """Yield the outcomes of the items whose actor lived. Raise if actors die before they are given any."""
    named_worker: Any = type(f"{stage.name} again", (Worker,), {})
    kind: Any = ray.remote(num_cpus=1, num_gpus=stage.gpus_per_worker)(named_worker)
    workers = min(cluster.worker_count(stage.gpus_per_worker), cluster.capacity(stage.gpus_per_worker))
    queued = list(reversed(items))
    running: dict[ray.ObjectRef, tuple[Any, bool]] = {}
    failed_starts = 0
    try:
        while queued or running:
            starting = sum(not has_item for _, has_item in running.values())
            for _ in range(min(workers - len(running), len(queued) - starting)):
                actor = kind.remote(start)
                running[actor.run.remote([])] = actor, False
            (finished,), _ = ray.wait(list(running))
            actor, had_item = running.pop(finished)
            try:
                outcomes = ray.get(finished)
            except RayError as error:
                log.debug("%s lost a worker: %s", stage.name, error)
                failed_starts += not had_item
                if failed_starts >= TRIES * min(workers, len(items)):
                    raise _cannot_start(stage, error) from error
            else:
                failed_starts = 0
                if queued:
                    running[actor.run.remote([queued.pop()])] = actor, True
                else:
                    ray.kill(actor)
                yield from outcomes
            if not queued and not any(has_item for _, has_item in running.values()):
                return  # Those still waiting for a place are not needed.
    finally:
        for actor, _ in running.values() if ray.is_initialized() else ():
            ray.kill(actor)


def _cannot_start(stage: Stage, error: RayError) -> DdrayError:
    return DdrayError(
        f'The workers of "{stage.name}" die as they start. Check that every machine has this version of ddray and '
        f"enough memory; --verbose shows their logs. Ray said: {str(error).strip().splitlines()[-1]}"
    )
