"""A stage on Ray Data, which replaces lost workers, runs their tasks again and grows with the cluster."""

import logging
import threading
import uuid
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pyarrow as pa
import ray.data
from ray.exceptions import RayError

from ddray import storage
from ddray.errors import DdrayError, VideoError
from ddray.runtime.cluster import Cluster, quiet
from ddray.runtime.columns import Columns
from ddray.runtime.gpu_workers import GpuClient, GpuWorkers, once_one_has_started
from ddray.runtime.isolation import Isolated
from ddray.runtime.sharing import Landmark, require_visible
from ddray.runtime.stage import GAVE_UP, TRIES, Outcome, Stage, pack

log = logging.getLogger(__name__)

WAVE_TASKS_PER_WORKER = 500
SHARES_PER_WORKER = 6
LONGEST_STOP_S = 20


@dataclass(frozen=True)
class Numbered[Item]:
    position: int
    item: Item


@dataclass(frozen=True)
class _Assignment:
    stage: str
    packed_work: bytes
    types: tuple[Any, Any]
    landmarks: Sequence[Landmark]
    tries: str
    """The start of the paths of notes on the items that were begun after a worker's death."""
    gpu_actors: Sequence[Any] = ()


@cache
def _columns(item: Any, result: Any) -> tuple[Columns[Numbered[Any]], Columns[Outcome[Any]]]:
    return Columns(Numbered[item]), Columns(Outcome[result])


class _Worker:
    def __init__(self, assignment: _Assignment) -> None:
        self._assignment = assignment
        self.isolated = Isolated(assignment.stage, assignment.packed_work, True, GpuClient(assignment.gpu_actors))
        context = ray.get_runtime_context()
        self._has_died = bool(context.get_actor_id()) and context.was_current_actor_reconstructed

    def __call__(self, table: pa.Table) -> pa.Table:
        items, results = _columns(*self._assignment.types)
        outcomes = []
        for row in items.from_table(table):
            try:
                require_visible(self._assignment.landmarks)  # This machine may have joined since the job began.
                outcomes.append(self._counted(row) if self._has_died else self.isolated(row.position, row.item))
            except DdrayError as error:
                outcomes.append(Outcome.of_error(row.position, error))
            if outcomes[-1].ends_job:
                break
        return results.to_table(outcomes)

    def _counted(self, row: Numbered[Any]) -> Outcome[Any]:
        """When memory runs out Ray kills the actor, not its child, and would try the same item for ever."""
        notes = [f"{self._assignment.tries}-{row.position}-{number}" for number in range(1, TRIES)]
        note = next((each for each in notes if not storage.exists(each)), None)
        if note is None:
            return Outcome.of_error(row.position, VideoError(GAVE_UP))
        storage.write_bytes(note, b"")
        outcome = self.isolated(row.position, row.item)
        storage.remove(note)
        return outcome


def map_on_ray(
    cluster: Cluster,
    gpu_workers: GpuWorkers,
    stage: Stage[Any, Any],
    items: Sequence[Any],
    landmarks: Sequence[Landmark],
    scratch: str,
) -> Generator[Outcome[Any]]:
    """Yield the outcomes in any order. Work is submitted in waves, so that memory does not grow with the job."""
    tries = storage.join(scratch, uuid.uuid4().hex)
    assignment = _Assignment(stage.name, pack(stage.work), stage.types, landmarks, tries)
    inputs, outputs = _columns(*stage.types)
    tasks = _tasks(items, stage.cost, cluster.worker_count(stage.gpus_per_worker))
    while tasks:
        size = WAVE_TASKS_PER_WORKER * cluster.worker_count(stage.gpus_per_worker)  # The cluster may have grown.
        wave, tasks = tasks[:size], tasks[size:]
        if stage.asks_gpu_workers:
            assignment = replace(assignment, gpu_actors=once_one_has_started(gpu_workers.actors()))
        dataset = _mapped(cluster, stage, assignment, [inputs.to_table(task) for task in wave])
        try:
            with quiet("ray.data"):
                for table in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                    yield from outputs.from_table(table)
        except RayError as error:
            log.debug("Ray Data failed", exc_info=True)
            reason = str(error).strip().splitlines()[-1]
            raise DdrayError(f'Ray could not finish "{stage.name}", and --verbose shows why. {reason}') from error
        finally:
            _wait_for_executor(stage.name)


def _wait_for_executor(name: str) -> None:
    """Ray Data gives its thread 2 s to stop. If that outlives the cluster, it ends the process or starts a new one."""
    for thread in threading.enumerate():
        if thread.name.startswith(f"StreamingExecutor-{name}_"):
            thread.join(LONGEST_STOP_S)


def _mapped(cluster: Cluster, stage: Stage[Any, Any], assignment: _Assignment, tasks: list[pa.Table]) -> Any:
    dataset: Any = ray.data.from_blocks(tasks)
    context = dataset.context  # The dataset's own copy, so the caller's datasets are not affected.
    context.max_consecutive_actor_init_deaths = TRIES - 1
    context.execution_no_progress_timeout_s = -1  # A chunk can take long, and hung decoders end themselves.
    context.enable_progress_bars = context.print_on_execution_start = False
    context.autoscaling_config.actor_pool_util_upscaling_threshold = 1.0  # whenever every actor is busy
    size = min(cluster.worker_count(stage.gpus_per_worker), len(tasks))
    work: Any
    if stage.holds_networks:
        # Work starts with the actors that fit. Those that wait make an autoscaling cluster grow.
        pool = ray.data.ActorPoolStrategy(
            min_size=size,
            max_size=len(tasks) if cluster.may_grow else size,
            max_tasks_in_flight_per_actor=1 if len(tasks) < 4 * size else 2,
        )
        work = type(stage.name, (_Worker,), {})  # The dashboard shows the class's name.
        options = {"fn_constructor_args": (assignment,), "compute": pool, "batch_size": 1}
    else:

        def task(table: pa.Table) -> pa.Table:
            worker = _Worker(assignment)
            with closing(worker.isolated):
                return worker(table)

        work, task.__name__ = task, stage.name
        options = {"compute": ray.data.TaskPoolStrategy(cluster.settings.workers), "batch_size": None}
    dataset = dataset.map_batches(work, batch_format="pyarrow", num_cpus=1, num_gpus=stage.gpus_per_worker, **options)
    dataset.set_name(stage.name)
    return dataset


def _tasks(items: Sequence[Any], cost: Callable[[Any], float], workers: int) -> list[list[Numbered[Any]]]:
    """Tasks shrink towards the end, so that the workers finish together."""
    remaining, room = sum(map(cost, items)), 0.0
    tasks: list[list[Numbered[Any]]] = []
    for position, item in enumerate(items):
        if cost(item) > room or not tasks:
            tasks.append([])
            room = min(1.0, remaining / (workers * SHARES_PER_WORKER))
        tasks[-1].append(Numbered(position, item))
        room -= cost(item)
        remaining -= cost(item)
    return tasks
