"""What a chunk shows besides actions: who sits where and which way up, and whether the picture is dark or still.

It is noted while the chunk is decoded for the model, and stored, so that a trip can be read without its pictures.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import cast

import cv2
import numpy as np
import pyarrow as pa

from ddray.arrays import Array, BoolArray, FloatArray, Image, IntArray, Keypoints, known_mean
from ddray.detection.intervals import Intervals, joined, total_s
from ddray.detection.kept import keep
from ddray.extractors.driver import DriverChoice, PoseCollector, upward
from ddray.extractors.extraction import store_chunk
from ddray.extractors.low_light import lit
from ddray.extractors.motion import mask_size
from ddray.extractors.openpose.json_files import read_choice
from ddray.extractors.plan import Extracted, ExtractionPlan
from ddray.extractors.pose import Pose
from ddray.extractors.protocol import Collector, Extractor, Picture
from ddray.keys import make_key
from ddray.runtime.columns import Columns
from ddray.settings import Camera, Rate, Settings
from ddray.skeleton import Joint
from ddray.store.files import read_table, write_table
from ddray.store.recording import Chunk, Recording
from ddray.store.samples import Samples
from ddray.store.store import Store, read_all
from ddray.video.frame import Frame

VERSION = 1
"""Raise it when the same chunk gives another view."""
SEAT_RATE_HZ = 2.0
"""Of the pose, beside a model that needs none."""
LOOK_EVERY_S = 0.3
LONGEST_FRAME_S = 1.0
"""A frame stands for the time until the next, but not across a gap in the recording."""
DARK_HIGHLIGHTS = 50
"""The grey level that the brightest fiftieth of a dark picture stays below."""
CHANGE_LEVELS = 4
"""Compressing the same picture again changes a shrunk pixel by less."""
CHANGED_SHARE = 0.0005
CLOCK_BAND = 0.12
"""At the top and the bottom, where a recorder's clock ticks on over a frozen picture."""
SIDEWAYS_DEGREES = 65
"""Of the spine from the vertical. A reclined driver leans by 30, and one who reaches behind by up to 60."""
INVERTED_DEGREES = 135
PROFILE_TORSOS = 0.1
"""How far the nose is beside the ears in a view from the side."""


@dataclass(frozen=True)
class Occupant:
    """One person over one chunk."""

    role: str
    chunk: int
    x: float
    y: float
    size: float
    """The head's place and the torso's length, in heights of the picture."""
    present: Intervals


@dataclass(frozen=True)
class CabinView:
    """Of a chunk, or of all the chunks of a recording."""

    occupants: list[Occupant] = field(default_factory=list)
    still: Intervals = field(default_factory=list)
    dark: Intervals = field(default_factory=list)
    upside_down: Intervals = field(default_factory=list)
    sideways: Intervals = field(default_factory=list)
    facing_left_s: float = 0.0
    facing_right_s: float = 0.0

    @classmethod
    def of_all(cls, views: Sequence[CabinView]) -> CabinView:
        names = "still", "dark", "upside_down", "sideways"
        return cls(
            [occupant for view in views for occupant in view.occupants],
            **{name: joined(each for view in views for each in getattr(view, name)) for name in names},
            facing_left_s=sum(view.facing_left_s for view in views),
            facing_right_s=sum(view.facing_right_s for view in views),
        )

    def present(self, *roles: str) -> Intervals:
        return joined(each for one in self.occupants if one.role in roles for each in one.present)


def side_faced(left_s: float, right_s: float, seen_s: float) -> str | None:
    """Return the side of the picture that a driver looks to for most of `seen_s`, if any."""
    return None if abs(left_s - right_s) <= seen_s / 2 else "left" if left_s > right_s else "right"


@dataclass
class CabinWatcher:
    store: Store
    plan: ExtractionPlan
    """Has the model's features and, unless the seat is not checked, the pose."""

    @classmethod
    def make(cls, store: Store, plan: ExtractionPlan) -> CabinWatcher:
        if not plan.extractors or Pose.name in plan.extractors or not plan.settings.detect.check_seat:
            return cls(store, plan)
        own = ExtractionPlan.make(plan.settings.model_copy(update={"fps": SEAT_RATE_HZ}), [Pose.name])
        extractors, origins = {**own.extractors, **plan.extractors}, {**own.origins, **plan.origins}
        return cls(store, replace(plan, extractors=extractors, origins=origins))

    def folder(self, recording: Recording) -> tuple[str, str]:
        """Models that read the same pose share their views."""
        if Pose.name in recording.keys:
            return "cabins", make_key(VERSION, recording.keys[Pose.name])
        pose, origin = self.plan.extractors.get(Pose.name), self.plan.origins.get(Pose.name)
        seat = [pose.identity(recording.camera), origin.model_dump()] if pose and origin else None
        return "cabins", make_key(VERSION, seat, dict(recording.keys))

    def view_file(self, chunk: Chunk) -> str:
        return self.store.file(*self.folder(chunk.recording), chunk.file_name)

    def __call__(self, chunk: Chunk) -> None:
        self.watch(chunk, [])

    def watch(self, chunk: Chunk, features: Collection[str]) -> None:
        """Store the chunk's view, and keep its `features` of the likeliest driver, whoever else is there."""
        recording, info = chunk.recording, chunk.recording.info
        if recording.source.has_pictures:
            watch = _Watch(self.plan.settings, self.plan.extractors.get(Pose.name))
            found = self._plan_with(watch).extract(chunk, {Pose.name, *features}, {})
            view = watch.view(chunk)
        else:
            settings = self.plan.settings
            frames, times_s, choice = read_choice(recording.source, info, chunk.number, recording.camera, settings)
            rate_hz = info.frame_count / info.duration_s if settings.fps == "all" else settings.fps
            found = {Pose.name: Extracted(np.asarray(frames, np.int64), Samples(times_s, choice.keypoints, rate_hz))}
            view = _people_in(chunk, times_s, choice)
        for feature in features:
            keep(self.store, chunk, feature, found[feature])
        write_table(self.view_file(chunk), _columns().to_table([view]))

    def while_extracting(self, chunk: Chunk) -> None:
        """Fill the store as `extract` does, and note the view too, so that `detect` need not decode again."""
        pose = self.plan.extractors.get(Pose.name)
        if not (pose and chunk.recording.source.has_pictures):
            store_chunk(self.store, self.plan, chunk)
            return
        watch = _Watch(self.plan.settings, pose, only_looks_on=True)
        found = store_chunk(self.store, self._plan_with(watch), chunk)
        if Pose.name in found and not watch.has_dark_frames:
            own = replace(found[Pose.name].samples, values=watch.choice.keypoints)
            keep(self.store, chunk, Pose.name, replace(found[Pose.name], samples=own))
            write_table(self.view_file(chunk), _columns().to_table([watch.view(chunk)]))

    def _plan_with(self, watch: Extractor) -> ExtractionPlan:
        return replace(self.plan, extractors={**self.plan.extractors, Pose.name: watch})

    def view_of(self, recording: Recording, chunks: Sequence[Chunk] = ()) -> CabinView:
        """Of all its chunks, unless some are given."""
        folder = self.folder(recording)
        tables = read_all(read_table, [self.store.file(*folder, each.file_name) for each in chunks or recording.chunks])
        return CabinView.of_all(_columns().from_table(pa.concat_tables(tables)))


@cache
def _columns() -> Columns[CabinView]:
    return Columns(CabinView)


class _Watch(Extractor):
    """Takes the pose's place for one chunk. It brightens dark frames for it, and refuses no crowd.

    One that `only_looks_on` leaves the pose as it would be without it.
    """

    def __init__(self, settings: Settings, pose: Extractor | None, only_looks_on: bool = False) -> None:
        super().__init__(settings, pose.device if pose else None)
        self._pose, self._only_looks_on = pose, only_looks_on
        self.has_dark_frames = False
        self._collector: PoseCollector | None = None
        self._times_s: list[float] = []
        self._looks: list[tuple[float, bool, bool]] = []
        """A time, whether the picture is dark, and whether it is the one of the look before."""
        self._held: Image | None = None
        self.choice = DriverChoice(np.empty((0, len(Joint), 3)))

    @property
    def rate(self) -> Rate:
        return self._pose.rate if self._pose else SEAT_RATE_HZ

    def start(self, camera: Camera) -> Collector:
        self._collector = cast(PoseCollector, self._pose.start(camera)) if self._pose else None
        return self

    def picture(self, frame: Frame) -> Picture:
        if not self._looks or frame.time_s - self._looks[-1][0] >= LOOK_EVERY_S:
            self._look(frame)
        if not self._pose:
            return Picture(frame.time_s, frame.size, np.empty(0))
        plain = self._pose.prepare(frame)
        bright = lit(plain)
        self.has_dark_frames |= bright is not plain
        return Picture(frame.time_s, frame.size, plain if self._only_looks_on else bright)

    def add(self, picture: Picture) -> None:
        self._times_s.append(picture.time_s)
        if self._collector:
            self._collector.add(picture)

    def finish(self, needed: Array | None = None) -> Keypoints:
        nobody = DriverChoice(np.full((len(self._times_s), len(Joint), 3), np.nan, np.float32))
        plain = self._collector.finish() if self._collector and self._only_looks_on else None
        self.choice = self._collector.choose() if self._collector else nobody
        return self.choice.keypoints if plain is None else plain

    def view(self, chunk: Chunk) -> CabinView:
        times_s, is_dark, is_repeat = np.reshape(self._looks, (-1, 3)).T
        # Time is still until a look that repeats. After the last look it goes on as before.
        is_still = np.append(is_repeat[1:], is_repeat[-1:])
        dark, still = _times_of(chunk, times_s, is_dark > 0), _times_of(chunk, times_s, is_still > 0)
        return replace(_people_in(chunk, np.array(self._times_s), self.choice), dark=dark, still=still)

    def _look(self, frame: Frame) -> None:
        """Compare with the picture at the last change, so that slow movement adds up."""
        grey = frame.grey(mask_size(frame.size))
        band = int(CLOCK_BAND * len(grey))
        grey = grey[band : len(grey) - band]
        is_repeat = self._held is not None and (cv2.absdiff(grey, self._held) > CHANGE_LEVELS).mean() < CHANGED_SHARE
        if not is_repeat:
            self._held = grey
        self._looks.append((frame.time_s, bool((grey >= DARK_HIGHLIGHTS).mean() < 0.02), bool(is_repeat)))


def _people_in(chunk: Chunk, times_s: FloatArray, choice: DriverChoice) -> CabinView:
    if not choice.people:
        return CabinView()
    info = chunk.recording.info
    occupants = [
        Occupant(
            each.role,
            chunk.number,
            x=float(each.place[0]) * info.width / info.height,
            y=float(each.place[1]),
            size=each.size,
            present=_times_of(chunk, times_s, each.frames),
        )
        for each in choice.people
    ]
    # A camera is mounted one way for the whole chunk, however the driver bends.
    rightward, downward = np.nansum(upward(choice.keypoints), axis=0)
    tilt_degrees, whole = np.degrees(np.arctan2(abs(rightward), -downward)), [(chunk.start_s, chunk.end_s)]
    xs = choice.keypoints[..., 0] / (choice.people[0].size * info.height)
    profile = xs[:, Joint.NOSE] - known_mean(xs[:, [Joint.RIGHT_EAR, Joint.LEFT_EAR]], axis=1)
    return CabinView(
        occupants,
        upside_down=whole if tilt_degrees > INVERTED_DEGREES else [],
        sideways=whole if SIDEWAYS_DEGREES < tilt_degrees <= INVERTED_DEGREES else [],
        facing_left_s=total_s(_times_of(chunk, times_s, profile < -PROFILE_TORSOS)),
        facing_right_s=total_s(_times_of(chunk, times_s, profile > PROFILE_TORSOS)),
    )


def _times_of(chunk: Chunk, times_s: FloatArray, frames: BoolArray | IntArray) -> Intervals:
    """Return the time that some of a chunk's frames stand for."""
    starts_s = np.where((np.arange(len(times_s)) == 0) & (times_s < chunk.start_s + 0.5), chunk.start_s, times_s)
    ends_s = np.minimum(np.append(times_s[1:], chunk.end_s)[: len(times_s)], times_s + LONGEST_FRAME_S)
    return joined(zip(starts_s[frames].tolist(), ends_s[frames].tolist(), strict=True))
