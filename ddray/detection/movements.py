"""Cutting a recording at its movements (motion paper, section 2).

`moving_areas` reduces each chunk's masks to a number per frame, so that `find_segments` can see hours at once.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import cv2
import numpy as np

from ddray.arrays import BoolArray, FloatArray
from ddray.extractors.extraction import fill_store
from ddray.extractors.inventory import Inventory
from ddray.extractors.motion import Motion
from ddray.runtime.columns import Floats
from ddray.runtime.job import Job
from ddray.runtime.stage import Failed, Stage
from ddray.settings import SegmentSettings
from ddray.store.recording import Chunk, Span
from ddray.store.store import Store
from ddray.video.source import CHUNK_S

_SLACK_S = 2e-3
"""Containers round times to as little as a millisecond, which must not decide whether a limit is met."""

CHUNKS_PER_TASK = 64


@dataclass(frozen=True)
class Movement:
    """The time and the moving area of each sampled frame."""

    times_s: Floats
    areas: Floats


def find_movements(job: Job, inventory: Inventory) -> dict[str, list[Span]]:
    """Return the spans of movement of each recording, by path and in order of time. A still recording has none.

    The store gets every feature that the inventory was taken for, which must include motion.
    """
    inventory.fail_lacking([Motion.name], "movement is found in pictures, and OpenPose JSON files hold only keypoints")
    fill_store(job, inventory, inventory.chunks)
    settings = job.settings.segment
    work = partial(_measure, job.store, settings)
    stage = Stage("Segmenting", "chunk", work, (Chunk, Movement), cost=lambda _: 1 / CHUNKS_PER_TASK)
    unfinished: dict[str, dict[int, Movement]] = defaultdict(dict)
    spans = {}
    with job.timing("segmentation"):
        for chunk, outcome in job.map(stage, inventory.chunks):
            recording, path = chunk.recording, chunk.recording.source.path
            if isinstance(outcome, Failed):
                inventory.fail(path, outcome.reason)
                continue
            unfinished[path][chunk.number] = outcome
            if len(unfinished[path]) == len(recording.info.chunk_first_frames):
                parts = [(each.times_s, each.areas) for _, each in sorted(unfinished.pop(path).items())]
                times_s, areas = map(np.concatenate, zip(*parts, strict=True))
                spans[path] = [recording.span(*bounds) for bounds in find_segments(times_s, areas, settings)]
    return {path: spans[path] for path in inventory.recordings}


def _measure(store: Store, settings: SegmentSettings, chunk: Chunk) -> Movement:
    motion = store.read_excerpt(chunk.recording.span(chunk.start_s, chunk.end_s), [Motion.name]).samples[Motion.name]
    return Movement(motion.times_s, moving_areas(motion.values, settings))


def moving_areas(masks: BoolArray, settings: SegmentSettings) -> FloatArray:
    """Return the share of each of (frames, height, width) masks that lies in patches of at least `min_area`."""
    areas = np.zeros(len(masks), np.float32)
    for index, mask in enumerate(masks):
        least_pixels = settings.min_area * mask.size
        if np.count_nonzero(mask) >= least_pixels:
            _, patches = cv2.connectedComponents(mask.astype(np.uint8))
            sizes = np.bincount(patches[mask])
            areas[index] = sizes[sizes >= least_pixels].sum() / mask.size
    return areas


def find_segments(times_s: FloatArray, areas: FloatArray, settings: SegmentSettings) -> list[tuple[float, float]]:
    """Return the spans [start_s, end_s) of movement in a whole recording, in order and never overlapping.

    A span starts at the last frame before its movement, whose mask an MHI ignores, and includes the last that moved.
    """
    ends_s = np.append(times_s[1:], times_s[-1:] + np.diff(times_s[-2:]).sum())
    segments: list[tuple[float, float]] = []
    for first, last in _movements(times_s, _is_moving(times_s, areas), settings):
        start_s, end_s = float(times_s[first]), float(ends_s[last])
        parts = max(1, math.ceil((end_s - start_s) / settings.max_duration_s - 1e-9))
        segments += pairwise(np.linspace(start_s, end_s, parts + 1).tolist())
    return segments


def _is_moving(times_s: FloatArray, areas: FloatArray) -> BoolArray:
    """A chunk's first mask is empty whatever happened, so it is taken to move when both its neighbours do."""
    moving = areas > 0
    moving[:1] = False
    starts_chunk = np.diff(times_s[:-1] // CHUNK_S) > 0
    moving[1:-1] |= starts_chunk & moving[:-2] & moving[2:]
    return moving


def _movements(times_s: FloatArray, moving: BoolArray, settings: SegmentSettings) -> list[tuple[int, int]]:
    """Return the frames between which each movement happened. A frame's mask shows the change since the one before."""
    frames = np.flatnonzero(moving)
    if not len(frames):
        return []
    pauses_s = times_s[frames[1:] - 1] - times_s[frames[:-1]]
    breaks = (pauses_s > 0) & (pauses_s >= settings.min_pause_s - _SLACK_S)
    firsts, lasts = frames[np.append(True, breaks)] - 1, frames[np.append(breaks, True)]
    lasting = times_s[lasts] - times_s[firsts] >= settings.min_duration_s - _SLACK_S
    return list(zip(firsts[lasting].tolist(), lasts[lasting].tolist(), strict=True))
