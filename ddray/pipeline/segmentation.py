"""Cutting recordings at their movements: chunks are measured on workers, and each recording is cut whole."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np

from ddray import storage
from ddray.data.recording import Chunk, Recording, Span
from ddray.errors import DdrayError
from ddray.features.segmentation import find_segments
from ddray.pipeline.extraction import fill_store
from ddray.pipeline.inventory import Inventory
from ddray.pipeline.job import Job
from ddray.pipeline.stage import Failed, Stage, run_stage
from ddray.settings.segment import SegmentSettings
from ddray.steps.segment import Movement, draw_span, measure_movement

CHUNKS_PER_TASK = 64
PICTURES_PER_TASK = 256


def find_spans(job: Job, inventory: Inventory) -> dict[str, list[Span]]:
    """Return the spans of movement of each recording, by path and in order of time. A still recording has none.

    The store gets every feature that the inventory was taken for, which must include motion.
    """
    for path in [path for path, recording in inventory.recordings.items() if "motion" not in recording.keys]:
        inventory.fail(path, "movement is found in pictures, and OpenPose JSON files hold only keypoints")
    fill_store(job, inventory, _chunks_of(inventory))

    store, settings, chunks = job.store, job.settings.segment, _chunks_of(inventory)
    stage = Stage[Chunk, Movement](
        "Segmenting", "chunk", lambda _: partial(measure_movement, store, settings), lambda _: 1 / CHUNKS_PER_TASK
    )
    in_process = len(chunks) <= CHUNKS_PER_TASK and not job.cluster.is_running
    unfinished: dict[str, dict[int, Movement]] = defaultdict(dict)
    spans = {}
    with job.timing("segmentation"):
        for chunk, outcome in run_stage(job.cluster, stage, chunks, in_process):
            recording, path = chunk.recording, chunk.recording.source.path
            if isinstance(outcome, Failed):
                inventory.fail(path, outcome.reason)
                continue
            unfinished[path][chunk.number] = outcome
            if len(unfinished[path]) == len(recording.info.chunk_first_frames):
                spans[path] = _cut(recording, unfinished.pop(path), settings)
    return {path: spans[path] for path in inventory.recordings}


def draw_spans(job: Job, folder: str, pictures: Mapping[str, Span]) -> None:
    """Draw each span's motion history at its path in `folder`. A picture that is there already is left as it is."""
    store, drawn = job.store, {file.path for file in storage.list_files(folder) if file.size}
    pending = [(path, span) for path, span in pictures.items() if path not in drawn]
    stage = Stage[tuple[str, Span], None](
        "Drawing", "picture", lambda _: partial(draw_span, store), lambda _: 1 / PICTURES_PER_TASK
    )
    in_process = len(pending) <= PICTURES_PER_TASK and not job.cluster.is_running
    for (path, _), outcome in run_stage(job.cluster, stage, pending, in_process):
        if isinstance(outcome, Failed):
            raise DdrayError(f"{path} could not be drawn: {outcome.reason}")


def _chunks_of(inventory: Inventory) -> list[Chunk]:
    return [chunk for recording in inventory.recordings.values() for chunk in recording.chunks]


def _cut(recording: Recording, by_chunk: dict[int, Movement], settings: SegmentSettings) -> list[Span]:
    times_s, areas = map(np.concatenate, zip(*(by_chunk[number] for number in sorted(by_chunk)), strict=True))
    return [recording.span(start_s, end_s) for start_s, end_s in find_segments(times_s, areas, settings)]
