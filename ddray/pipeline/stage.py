"""Running one step over many items, so that each ends as done or as failed with a reason."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from ddray.errors import DamagedFileError, DdrayError, VideoError
from ddray.pipeline.cluster import Cluster
from ddray.pipeline.progress import progress

log = logging.getLogger(__name__)

TRIES = 3
SHARES_PER_WORKER = 6

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failed:
    reason: str


@dataclass(frozen=True)
class Stage(Generic[Item, Result]):
    name: str
    unit: str
    start_worker: Callable[[float | None], Callable[[Item], Result]]
    """Called on each worker with the time after which a decoder counts as hung."""
    cost: Callable[[Item], float] = field(default=lambda _: 1)
    """The share of one task that an item fills. Cheap ones travel many to a task."""
    holds_networks: bool = False
    """Such workers are actors of Ray Data; the others are plain tasks."""
    gpus_per_worker: float = 0


Batch = list[tuple[int, Any]]
"""Items, each with its position."""


def attempt(work: Callable[[Any], Any], batch: Batch) -> list[tuple[int, Any]]:
    """Return a result, a Failed or an exception that concerns the whole job for each item. Runs on the worker."""
    outcomes = []
    for position, item in batch:
        try:
            outcome = work(item)
        except VideoError as error:
            outcome = Failed(str(error))
        except (DdrayError, OSError) as error:
            outcome = error
        except Exception as error:
            log.exception("Unexpected error")
            outcome = Failed(f"unexpected {type(error).__name__}: {error}")
        outcomes.append((position, outcome))
    return outcomes


def run_stage(
    cluster: Cluster, stage: Stage[Item, Result], items: Sequence[Item], in_process: bool = False
) -> Iterator[tuple[Item, Result | Failed]]:
    """Yield each item once with its outcome, in any order.

    Ray drops the rows of a task whose worker died, so what came back is reconciled with what was sent. The missing
    items go again one to a task, which keeps a video that kills its decoder from taking its neighbours with it.
    """
    if not items:
        return
    waiting = dict(enumerate(items))
    damage = None
    with progress(stage.name, len(items), stage.unit) as advance:
        for try_number in range(TRIES):
            if not waiting:
                break
            for position, outcome in _run_once(cluster, stage, list(waiting.items()), try_number > 0, in_process):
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
    if damage:
        raise damage
    for item in waiting.values():
        yield item, Failed(f"its worker crashed, hung or ran out of memory in each of {TRIES} tries")


def _run_once(cluster: Cluster, stage: Stage, items: Batch, alone: bool, in_process: bool) -> Iterator[tuple[int, Any]]:
    if in_process:
        work = stage.start_worker(None)
        return (outcome for item in items for outcome in attempt(work, [item]))
    workers = cluster.worker_count(stage.gpus_per_worker)
    cluster.start()
    batches = [[item] for item in items] if alone else _batches(items, stage.cost, workers)
    if stage.holds_networks:
        from ddray.pipeline.actor_pool import run_on_actors

        return run_on_actors(cluster, stage, batches, alone)
    from ddray.pipeline.tasks import run_as_tasks

    return run_as_tasks(cluster, stage, batches)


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
