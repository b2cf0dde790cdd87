"""Running one step over many items, so that each ends as done or as failed with a reason."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ddray.errors import DamagedFileError
from ddray.pipeline.child_process import run_in_child
from ddray.pipeline.cluster import Cluster
from ddray.pipeline.landmarks import Landmark, require_visible
from ddray.pipeline.progress import progress
from ddray.pipeline.worker import WARNING, Batch, Failed, attempt

__all__ = ["TRIES", "Failed", "Stage", "run_stage"]

log = logging.getLogger(__name__)

TRIES = 3
SHARES_PER_WORKER = 6


@dataclass(frozen=True)
class Stage[Item, Result]:
    name: str
    unit: str
    start_worker: Callable[[float | None], Callable[[Item], Result]]
    """Called on each worker with the time after which a decoder counts as hung."""
    cost: Callable[[Item], float] = field(default=lambda _: 1)
    """The share of one task that an item fills. Cheap ones travel many to a task."""
    holds_networks: bool = False
    """Such workers are actors of Ray Data; the others are plain tasks."""
    gpus_per_worker: float = 0
    opens_videos: bool = False
    """Such a stage never runs in the command's own process, so plain pickle must be able to carry `start_worker`."""


def run_stage[Item, Result](
    cluster: Cluster, stage: Stage[Item, Result], items: Sequence[Item], without_ray: bool = False
) -> Iterator[tuple[Item, Result | Failed]]:
    """Yield each item once with its outcome, in any order.

    Ray drops the rows of a task whose worker died, so what came back is reconciled with what was sent. The missing
    items go again one at a time, which keeps a video that kills its decoder from taking its neighbours with it.
    """
    if not items:
        return
    waiting = dict(enumerate(items))
    damage = None
    with progress(stage.name, len(items), stage.unit) as advance:
        for try_number in range(TRIES):
            if not waiting:
                break
            for position, outcome in _run_once(cluster, stage, list(waiting.items()), try_number > 0, without_ray):
                if position == WARNING:
                    log.warning("%s", outcome)
                    continue
                if position not in waiting:  # A task can run twice after a node dies.
                    continue
                item = waiting.pop(position)
                advance(1)
                if isinstance(outcome, DamagedFileError):
                    damage = outcome
                elif isinstance(outcome, Exception):
                    raise outcome
                else:
                    yield item, outcome
        advance(len(waiting))
    if damage:
        raise damage
    for item in waiting.values():
        yield item, Failed(f"its worker crashed, hung or ran out of memory in each of {TRIES} tries")


def _run_once(
    cluster: Cluster, stage: Stage, items: Batch, again: bool, without_ray: bool
) -> Iterator[tuple[int, Any]]:
    if without_ray and stage.opens_videos:
        return run_in_child(pickle.dumps(partial(stage.start_worker, cluster.settings.stall_s)), items)
    if without_ray:
        return attempt(stage.start_worker(None), items)
    cluster.require_worker(stage.gpus_per_worker)
    from ray import cloudpickle

    start = cloudpickle.dumps(partial(_start, stage.start_worker, cluster.settings.stall_s, cluster.landmarks))
    if again:
        from ddray.pipeline.retries import run_one_at_a_time

        return run_one_at_a_time(cluster, stage, start, items)
    batches = _batches(items, stage.cost, cluster.worker_count(stage.gpus_per_worker))
    if stage.holds_networks:
        from ddray.pipeline.actor_pool import run_on_actors

        return run_on_actors(cluster, stage, start, batches)
    from ddray.pipeline.tasks import run_as_tasks

    return run_as_tasks(cluster, stage, start, batches)


def _start(start_worker: Callable, stall_s: float, landmarks: Sequence[Landmark]) -> Callable:
    require_visible(landmarks)  # This machine may have joined since the job began.
    return start_worker(stall_s)


def _batches(items: Batch, cost: Callable[[Any], float], workers: int) -> list[Batch]:
    """Batches shrink towards the end, so that the workers finish together."""
    remaining = sum(cost(item) for _, item in items)
    batches: list[Batch] = []
    room = 0.0
    for position, item in items:
        if cost(item) > room or not batches:
            batches.append([])
            room = min(1.0, remaining / (workers * SHARES_PER_WORKER))
        batches[-1].append((position, item))
        room -= cost(item)
        remaining -= cost(item)
    return batches
