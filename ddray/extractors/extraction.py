"""Filling the store: the chunks that it lacks fan out over workers that hold the networks."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

from ddray import storage
from ddray.errors import VideoError
from ddray.extractors.inventory import Inventory
from ddray.extractors.plan import Extracted, ExtractionPlan
from ddray.extractors.protocol import EXTRACTORS
from ddray.runtime.cluster import set_gauge
from ddray.runtime.job import Job
from ddray.runtime.stage import Failed, Stage
from ddray.store.files import read_table, write_table
from ddray.store.recording import Chunk
from ddray.store.samples import samples_of, samples_table
from ddray.store.store import Store, read_all
from ddray.video.source import CHUNK_S, content_id

METRICS = {
    "ddray_frames_per_second": "Frames of video finished per second, since the stage began",
    "ddray_videos_done": "Videos whose every chunk is finished, by this job or an earlier one",
    "ddray_videos_failed": "Videos that this job lists as failed",
}

_remembered_content_id = lru_cache(maxsize=16)(content_id)


def extract_clips(job: Job, inventory: Inventory) -> None:
    """Fill the store with the chunks that the clips lie in."""
    inventory.refuse_long_clips()
    fill_store(job, inventory, (chunk for _, span in inventory.clips for chunk in span.chunks))


def fill_store(
    job: Job, inventory: Inventory, chunks: Iterable[Chunk], work: Callable[[Chunk], None] | None = None
) -> set[str]:
    """Extract what is missing of `chunks`, and return the paths of the recordings that needed any work."""
    finished = cache(job.store.finished)
    pending = [
        chunk
        for chunk in chunks
        if any(chunk.file_name not in finished(feature, key) for feature, key in chunk.recording.keys.items())
    ]
    with job.timing("extraction"):
        work_on_chunks(job, inventory, "Extracting", work or partial(store_chunk, job.store, inventory.plan), pending)
    return {chunk.recording.source.path for chunk in pending}


def store_chunk(store: Store, plan: ExtractionPlan, chunk: Chunk) -> dict[str, Extracted]:
    """Extract what the store lacks of a chunk, write it there, and return it."""
    # Asked again here because an earlier try, or another job, may have got there since the listing.
    missing = [feature for feature in chunk.recording.keys if not store.has(store.chunk_file(feature, chunk))]
    if not missing:
        return {}
    known = {}
    for feature in {EXTRACTORS[name].needs for name in missing} - {*missing}:
        if feature:
            (table,) = read_all(read_table, [store.chunk_file(feature, chunk)])
            known[feature] = Extracted(table["frame"].to_numpy(), samples_of(table))
    extracted = plan.extract(chunk, missing, known)
    for feature, found in extracted.items():
        table = samples_table(EXTRACTORS[feature].column, chunk.recording, found.frames, found.samples)
        write_table(store.chunk_file(feature, chunk), table)
    return extracted


def work_on_chunks(
    job: Job, inventory: Inventory, name: str, work: Callable[[Chunk], object], chunks: Sequence[Chunk]
) -> None:
    """Move the recording of each chunk on which `work` fails to the inventory's failures.

    Copies of one recording are worked on once, since results are stored by content.
    """
    copies: dict[tuple[str, ...], list[Chunk]] = {}
    for chunk in chunks:
        copies.setdefault((chunk.file_name, *chunk.recording.keys.values()), []).append(chunk)
    stage = Stage(
        name,
        "chunk",
        partial(if_unchanged, work),
        (Chunk, None),
        cost=lambda chunk: (chunk.end_s - chunk.start_s) / CHUNK_S,
        opens_videos=True,
        holds_networks=True,
        gpus_per_worker=_own_gpu_share(job, inventory.plan) if chunks else 0,
        asks_gpu_workers=inventory.plan.asks_gpu_workers,
    )
    metrics, groups = _VideoMetrics(name, inventory, chunks), list(copies.values())
    while groups:
        others_of = {id(first): others for first, *others in groups}
        firsts, groups = [group[0] for group in groups], []
        for done, outcome in job.map(stage, firsts):
            if isinstance(outcome, Failed):
                when = f"from {done.start_s:g} s: " if done.number else ""
                inventory.fail(done.recording.source.path, when + outcome.reason)
                # The file may have vanished or changed while its copies are sound, so each gets its own turn.
                groups += [[copy] for copy in others_of[id(done)]]
            else:
                for chunk in (done, *others_of[id(done)]):
                    metrics.count(chunk)
            metrics.publish()
    job.gpu_workers.close()  # What follows needs no GPU, and may take long.


def _own_gpu_share(job: Job, plan: ExtractionPlan) -> float:
    if not plan.holds_gpu:
        return 0
    return job.cluster.gpus_per_worker * (1 - job.gpu_workers.needs.gpus * plan.asks_gpu_workers)


def if_unchanged(work: Callable[[Chunk], object], chunk: Chunk) -> None:
    """Results are stored under the content that a video had when the job began, so it must still have it."""
    source = chunk.recording.source
    # Work on a video that is gone may need only what the store has kept of it.
    if source.kind == "video" and storage.exists(source.path):
        file = storage.file_info(source.path)
        now = replace(source, size=file.size, stamp=file.stamp)
        # A machine's own copy of a video has a time of its own.
        if now != source and _remembered_content_id(now) != chunk.recording.content_id:
            raise VideoError("it changed while the job was running. The same command takes up the new content.")
    work(chunk)


class _VideoMetrics:
    def __init__(self, stage: str, inventory: Inventory, pending: Iterable[Chunk]) -> None:
        self._stage, self._inventory = stage, inventory
        self._chunks_left = Counter(chunk.recording.source.path for chunk in pending)
        self._done = len(inventory.recordings.keys() - self._chunks_left.keys())
        self._frames = 0
        self._started = time.monotonic()

    def count(self, chunk: Chunk) -> None:
        info, path = chunk.recording.info, chunk.recording.source.path
        first, *following = info.chunk_first_frames[chunk.number : chunk.number + 2]
        self._frames += (following[0] if following else info.frame_count) - first
        self._chunks_left[path] -= 1
        self._done += not self._chunks_left[path]

    def publish(self) -> None:
        values = self._frames / (time.monotonic() - self._started), self._done, len(self._inventory.failures)
        for (name, description), value in zip(METRICS.items(), values, strict=True):
            set_gauge(name, description, self._stage, value)
