"""Filling the store: the chunks that it lacks fan out over an actor pool."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import TypeVar

from ddray.data.recording import Chunk
from ddray.pipeline.inventory import Inventory
from ddray.pipeline.job import Job
from ddray.pipeline.stage import Failed, Stage, run_stage
from ddray.steps.extract import StoreFiller
from ddray.video.source import CHUNK_S

Result = TypeVar("Result")


def fill_store(job: Job, inventory: Inventory, chunks: Iterable[Chunk]) -> set[str]:
    """Extract what is missing of `chunks`, and return the paths of the recordings that needed any work."""
    finished = cache(job.store.finished)
    pending = [
        chunk
        for chunk in chunks
        if any(chunk.file_name not in finished(feature, key) for feature, key in chunk.recording.keys.items())
    ]
    with job.timing("extraction"):
        for _ in run_on_chunks(
            job, inventory, "Extracting", partial(StoreFiller, job.store, inventory.recipe), pending
        ):
            pass
    return {chunk.recording.source.path for chunk in pending}


def run_on_chunks(
    job: Job,
    inventory: Inventory,
    name: str,
    start_worker: Callable[[float | None], Callable[[Chunk], Result]],
    chunks: Sequence[Chunk],
) -> Iterator[tuple[Chunk, Result]]:
    """Yield each finished chunk, and move the recording of each other one to the inventory's failures.

    Copies of one recording are worked on once, since results are stored by content.
    """
    copies: dict[tuple[str, ...], list[Chunk]] = defaultdict(list)
    for chunk in chunks:
        copies[_work_id(chunk)].append(chunk)
    gpus = job.cluster.gpus_per_worker if chunks and inventory.recipe.uses_gpu else 0
    stage = Stage(name, "chunks", start_worker, _cost, holds_networks=True, gpus_per_worker=gpus)
    # Starting a cluster takes longer than one clip does.
    in_process = len(inventory.recordings) == len(copies) == 1 and not job.cluster.is_running
    for done, outcome in run_stage(job.cluster, stage, [same[0] for same in copies.values()], in_process):
        for chunk in copies[_work_id(done)]:
            if isinstance(outcome, Failed):
                when = f"from {chunk.start_s:g} s: " if chunk.number else ""
                inventory.fail(chunk.recording.source.path, when + outcome.reason)
            else:
                yield chunk, outcome


def _work_id(chunk: Chunk) -> tuple[str, ...]:
    return chunk.file_name, *chunk.recording.keys.values()


def _cost(chunk: Chunk) -> float:
    return (chunk.end_s - chunk.start_s) / CHUNK_S
