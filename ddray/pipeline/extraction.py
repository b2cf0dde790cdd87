"""Filling the store: the chunks that it lacks fan out over an actor pool."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from ddray.data.recording import Chunk
from ddray.pipeline.inventory import Inventory
from ddray.pipeline.job import Job
from ddray.pipeline.metrics import VideoMetrics
from ddray.pipeline.stage import Failed, Stage, run_stage
from ddray.steps.extract import StoreFiller
from ddray.steps.unchanged import start_checking_worker
from ddray.video.source import CHUNK_S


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


def run_on_chunks[Result](
    job: Job,
    inventory: Inventory,
    name: str,
    start_worker: Callable[[float | None], Callable[[Chunk], Result]],
    chunks: Sequence[Chunk],
) -> Iterator[tuple[Chunk, Result]]:
    """Yield each finished chunk, and move the recording of each other one to the inventory's failures.

    Copies of one recording are worked on once, since results are stored by content.
    """
    copies: dict[tuple[str, ...], list[Chunk]] = {}
    for chunk in chunks:
        copies.setdefault((chunk.file_name, *chunk.recording.keys.values()), []).append(chunk)
    gpus = job.cluster.gpus_per_worker if chunks and inventory.recipe.uses_gpu else 0
    start = partial(start_checking_worker, start_worker)
    stage = Stage(name, "chunk", start, _cost, holds_networks=True, gpus_per_worker=gpus, opens_videos=True)
    # Starting a cluster takes longer than one clip does.
    without_ray = len(inventory.recordings) == len(copies) == 1 and not job.cluster.is_running
    metrics = VideoMetrics(name, inventory, chunks)
    groups = list(copies.values())
    while groups:
        others_of = {id(first): others for first, *others in groups}
        firsts, groups = [group[0] for group in groups], []
        for done, outcome in run_stage(job.cluster, stage, firsts, without_ray):
            if isinstance(outcome, Failed):
                when = f"from {done.start_s:g} s: " if done.number else ""
                inventory.fail(done.recording.source.path, when + outcome.reason)
                # The file may have vanished or changed while its copies are sound, so each gets its own turn.
                groups += [[copy] for copy in others_of[id(done)]]
            else:
                for chunk in (done, *others_of[id(done)]):
                    metrics.count(chunk)
                    yield chunk, outcome
            metrics.publish()


def _cost(chunk: Chunk) -> float:
    return (chunk.end_s - chunk.start_s) / CHUNK_S
