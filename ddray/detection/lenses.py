"""Which cameras look at the road, from a few short looks. Doubt counts for the cabin, as a skip could hide a driver."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np

from ddray.arrays import FloatArray
from ddray.datasets.dashcams import read_name
from ddray.detection.cabin import DARK_HIGHLIGHTS
from ddray.errors import VideoError
from ddray.extractors.driver import PoseCollector
from ddray.extractors.inventory import Inventory
from ddray.extractors.low_light import lit
from ddray.extractors.plan import ExtractionPlan
from ddray.extractors.pose import Pose
from ddray.extractors.protocol import Extractor, Picture
from ddray.runtime.isolation import watched
from ddray.runtime.job import Job
from ddray.runtime.stage import Failed, Stage
from ddray.settings import Camera
from ddray.store.recording import Chunk, Recording
from ddray.video.decode import decode_sampled
from ddray.video.frame import Frame
from ddray.video.source import CHUNK_S

MOST_LOOKS = 16
USUAL_LOOKS = 4
"""A camera with fewer chunks than this is looked at several times in each."""
FEWEST_LOOKS = 3
LOOK_S = 0.5
"""Between the two frames of a look."""
GRID, CELL_SIDE = (12, 8), 8
TEXTURE_LEVELS = 4
"""The spread of grey levels in a cell that shows more than sky, asphalt or noise."""
SAME_CORRELATION = 0.9
LEAST_TEXTURED = 0.6
"""In a picture that is plainer than this, a small moving part must not pass for the whole."""
PASSING = 0.4
"""The share of a picture's texture that changes in a look at a road. A cabin's seats and doors stay in place."""
STIRRING = 0.25
"""Enough where the file's name says that the lens faces the road."""
DRIVER_SIZE = 0.3
"""Of a torso, in heights of the picture. A pedestrian seldom comes as near."""
MOST_WITH_PEDESTRIANS = 0.25


@dataclass(frozen=True)
class Sample:
    camera: str
    chunks: list[Chunk]

    def times_s(self, chunk: Chunk) -> list[float]:
        """The first look is at the chunk's start, which needs the least decoding."""
        duration_s = chunk.end_s - chunk.start_s
        count = min(math.ceil(USUAL_LOOKS / len(self.chunks)), int(duration_s / (2 * LOOK_S)))
        return [chunk.start_s + number * duration_s / count for number in range(count)]

    @property
    def look_count(self) -> int:
        return sum(len(self.times_s(chunk)) for chunk in self.chunks)


@dataclass(frozen=True)
class Look:
    change: float
    """It is 0 in the dark, where noise and passing lights would count."""
    person_size: float
    """Of the largest, or 0."""

    @property
    def may_show_driver(self) -> bool:
        return self.person_size >= DRIVER_SIZE or (self.person_size > 0 and self.change < STIRRING)


def road_facing(job: Job, inventory: Inventory, cameras: Mapping[str, Sequence[Recording]]) -> set[str]:
    """Return the names of those `cameras` that show a passing landscape, and nobody but a pedestrian now and then."""
    settings = job.settings
    samples = [sample for name, recordings in cameras.items() if (sample := _sample(name, recordings))]
    if not (samples and settings.detect.check_seat):  # Without the pose, nothing shows that there is no driver.
        return set()
    on_cpu = settings.model_copy(update={"precision": "f32" if settings.precision == "f32" else "auto"})
    pose = ExtractionPlan.make(on_cpu, [Pose.name]).extractors[Pose.name]
    work = partial(_look_at, pose, settings.cluster.stall_s)
    stage = Stage("Finding the cabins", "camera", work, (Sample, list[Look]), _cost, opens_videos=True)
    with job.timing("lenses"):
        seen = {sample.camera: looks for sample, looks in job.map(stage, samples) if not isinstance(looks, Failed)}
    sure = {name for name, looks in seen.items() if _shows_road(looks, PASSING)}
    likely = {name for name, looks in seen.items() if _shows_road(looks, STIRRING)} - sure
    named = _named_outward(job, inventory) if likely else set()
    return sure | {name for name in likely if all(each.source.path in named for each in cameras[name])}


def _sample(camera: str, recordings: Sequence[Recording]) -> Sample | None:
    """Files are drawn by lot, since even steps could meet only one of two lenses whose files alternate."""
    if not all(each.source.has_pictures for each in recordings):
        return None
    lots = random.Random(0)
    files = lots.sample(sorted(recordings, key=lambda each: each.source.path), min(len(recordings), MOST_LOOKS))
    sample = Sample(camera, [chunk for each in files for chunk in _some_chunks(each, MOST_LOOKS // len(files), lots)])
    return sample if sample.look_count >= FEWEST_LOOKS else None


def _some_chunks(recording: Recording, most: int, lots: random.Random) -> list[Chunk]:
    chunks = [chunk for chunk in recording.chunks if chunk.end_s - chunk.start_s >= 2 * LOOK_S]
    return lots.sample(chunks, min(len(chunks), most))


def _cost(sample: Sample) -> float:
    """Never more than extracting the same chunks, so that a job which needs no Ray starts none for this."""
    return sum(chunk.end_s - chunk.start_s for chunk in sample.chunks) / CHUNK_S / MOST_LOOKS


def _look_at(pose: Extractor, stall_s: float, sample: Sample) -> list[Look]:
    """Stop as soon as it may be a cabin. Most cabins are too still for a road, and so need no network."""
    seen: list[tuple[float, Camera, list[Picture]]] = []
    for chunk in sample.chunks:
        with suppress(VideoError, OSError):  # A damaged file must not decide for the others.
            for frames in _pairs(chunk, sample.times_s(chunk), stall_s):
                pictures = [Picture(frame.time_s, frame.size, lit(pose.prepare(frame))) for frame in frames]
                seen.append((_change(*frames), chunk.recording.camera, pictures))
                if sum(change < STIRRING for change, _, _ in seen) > sample.look_count / 2:
                    return []
    looks = []
    for change, camera, pictures in seen:
        looks.append(Look(change, _largest_person(pose, camera, pictures)))
        if looks[-1].may_show_driver:
            break
    return looks


def _pairs(chunk: Chunk, times_s: Sequence[float], stall_s: float) -> Iterator[tuple[Frame, Frame]]:
    recording = chunk.recording
    decoded = decode_sampled(recording.source, recording.camera, recording.info, chunk.number, {"look": 1 / LOOK_S})
    pairs = pairwise(frame for frame, _ in watched(decoded, stall_s))
    for time_s in times_s:
        if pair := next((pair for pair in pairs if pair[0].time_s > time_s - LOOK_S / 2), None):
            yield pair


def _change(before: Frame, after: Frame) -> float:
    """Return the share of the textured cells whose pattern changes. Light that changes leaves a pattern as it is."""
    size = GRID[0] * CELL_SIDE, GRID[1] * CELL_SIDE
    greys = before.grey(size), after.grey(size)
    if min(np.quantile(grey, 0.98) for grey in greys) < DARK_HIGHLIGHTS:
        return 0.0
    first, second = (_cells(grey.astype(np.float32)) for grey in greys)
    spreads = first.std(axis=1), second.std(axis=1)
    is_textured = np.maximum(*spreads) > TEXTURE_LEVELS
    is_same = (first * second).mean(axis=1) > SAME_CORRELATION * spreads[0] * spreads[1]
    return float((is_textured & ~is_same).mean() / max(is_textured.mean(), LEAST_TEXTURED))


def _cells(grey: FloatArray) -> FloatArray:
    """Return a row for each cell, less its mean."""
    cells = grey.reshape(GRID[1], CELL_SIDE, GRID[0], CELL_SIDE).swapaxes(1, 2).reshape(-1, CELL_SIDE**2)
    return np.asarray(cells - cells.mean(axis=1, keepdims=True))


def _largest_person(pose: Extractor, camera: Camera, pictures: Sequence[Picture]) -> float:
    """Look in the whole picture, since a wrong driver region must not make a cabin a road."""
    collector = cast(PoseCollector, pose.start(camera.model_copy(update={"driver_region": None})))
    for picture in pictures:
        collector.add(picture)
    return max((person.size for person in collector.choose().people), default=0.0)


def _shows_road(looks: Sequence[Look], least_change: float) -> bool:
    if len(looks) < FEWEST_LOOKS or any(look.may_show_driver for look in looks):
        return False
    with_people = sum(look.person_size > 0 for look in looks)
    passing = sum(look.change >= least_change and not look.person_size for look in looks)
    return with_people <= MOST_WITH_PEDESTRIANS * len(looks) and passing >= len(looks) / 2


def _named_outward(job: Job, inventory: Inventory) -> set[str]:
    """Return the paths whose names say that they face the road, in vehicles that have a lens which does not."""
    outward, with_cabin = defaultdict(list), set()
    for entry in inventory.dataset.entries:
        name = read_name(entry.listed_path, job.settings.fleet.pattern)
        vehicle = entry.vehicle or name.vehicle
        if name.faces_road:
            outward[vehicle].append(entry.source.path)
        else:
            with_cabin.add(vehicle)
    return {path for vehicle in with_cabin for path in outward[vehicle]}
