"""Which recordings come from one camera, and which of those follow each other as one trip."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate, groupby
from operator import itemgetter

from ddray.datasets.times import clock_s, seconds_after
from ddray.store.recording import Recording

LONGEST_GAP_S = 5.0
"""Between two files of a trip, and the longest overlap. Recorders lose or repeat a moment at each change."""
WHOLE_SECONDS_SLACK_S = 0.97
"""Start times in whole seconds can make files seem to overlap by almost one."""
EXACT_SLACK_S = 0.02
LONGEST_CHAPTERS_S = 86400
"""Chapters that are stamped further apart are of two recordings with one number, as after a camera was replaced."""


@dataclass(frozen=True, slots=True)
class Provenance:
    """What the input, its name and the roster tell of a recording."""

    video: str
    camera: str
    vehicle: str | None = None
    performer: str | None = None
    started_at: datetime | None = None
    chapter: tuple[str, int] | None = None
    """A recording that the camera cut into numbered files, and this one's place in it."""
    is_timed_by_metadata: bool = False

    @property
    def start_text(self) -> str | None:
        return self.started_at.isoformat(" ") if self.started_at else None


@dataclass(frozen=True)
class Trip:
    """Its own time runs through its recordings without their gaps and overlaps."""

    recordings: tuple[Recording, ...]
    """In order of time."""
    performer: str | None = None
    skips_s: tuple[float, ...] = (0.0,)
    """How much of each recording's start repeats the one before."""

    @property
    def edges_s(self) -> list[float]:
        """Where each recording takes over, and where the last ends."""
        lengths_s = (each.info.duration_s - skip_s for each, skip_s in zip(self.recordings, self.skips_s, strict=True))
        return [round(edge_s, 6) for edge_s in accumulate(lengths_s, initial=0.0)]

    @property
    def offsets_s(self) -> list[float]:
        """What turns each recording's time into the trip's."""
        return [edge_s - skip_s for edge_s, skip_s in zip(self.edges_s, self.skips_s, strict=False)]

    def parts_among(self, recordings: Mapping[str, Recording]) -> Iterator[Trip]:
        """Yield its unbroken runs of `recordings`, which are by path and take the place of its own."""
        own = zip(self.recordings, self.skips_s, strict=True)
        pairs = [(recordings.get(each.source.path), skip_s) for each, skip_s in own]
        for is_there, run in groupby(pairs, key=lambda pair: pair[0] is not None):
            if is_there:
                found, skips_s = zip(*run, strict=True)
                yield replace(self, recordings=found, skips_s=(0.0, *skips_s[1:]))


@dataclass(frozen=True)
class CameraFootage:
    trips: tuple[Trip, ...]
    """Those without a start time in order of name, then the others in order of time."""

    @property
    def recordings(self) -> list[Recording]:
        return [recording for trip in self.trips for recording in trip.recordings]


def group_cameras(recordings: Mapping[str, Recording], provenances: Mapping[str, Provenance]) -> list[CameraFootage]:
    """Group recordings that share a camera's name, a frame size and their camera settings. Both are by path."""
    groups = defaultdict(list)
    for path, recording in recordings.items():
        provenance = provenances[path]
        size = recording.info.width, recording.info.height
        groups[provenance.camera, provenance.vehicle, size, recording.camera].append((recording, provenance))
    return [CameraFootage(_trips(in_order(files, itemgetter(1)))) for files in groups.values()]


def each_alone(recordings: Iterable[Recording]) -> list[CameraFootage]:
    """Take each recording for a camera and a trip of its own."""
    return [CameraFootage((Trip((each,)),)) for each in recordings]


def in_order[Item](items: Collection[Item], provenance_of: Callable[[Item], Provenance]) -> list[Item]:
    """Numbers in names are padded, so that `9.mp4` comes before `10.mp4`."""
    starts = filter(None, (provenance_of(item).started_at for item in items))
    zone = "UTC" if all(start.tzinfo for start in starts) else None

    def order(item: Item) -> tuple[bool, float, tuple[str, int], str]:
        own = provenance_of(item)
        name = re.sub(r"\d+", lambda number: number[0].zfill(20), own.video)
        moment_s = clock_s(own.started_at, zone) if own.started_at else 0
        return own.started_at is not None, moment_s, own.chapter or ("", 0), name

    return sorted(items, key=order)


def is_next_chapter(before: Provenance, after: Provenance) -> bool:
    if not before.chapter or after.chapter != (before.chapter[0], before.chapter[1] + 1):
        return False
    if not (before.started_at and after.started_at):
        return True
    return abs(seconds_after(after.started_at, before.started_at)) < LONGEST_CHAPTERS_S


def repeated_s(before: Provenance, before_s: float, after: Provenance, after_s: float) -> float | None:
    """Return how much of a file repeats the one before, given their durations, or None if it starts another trip."""
    joint = _joint(before, before_s, after, after_s, 0.0)
    return joint[0] if joint else None


def _trips(files: Sequence[tuple[Recording, Provenance]]) -> tuple[Trip, ...]:
    """A file without a start time is a trip of its own, since nothing says that the same person still drives."""
    runs: list[list[tuple[Recording, Provenance, float]]] = []
    ahead_s = 0.0
    for recording, provenance in files:
        joint = None
        if runs:
            last, before, _ = runs[-1][-1]
            joint = _joint(before, last.info.duration_s, provenance, recording.info.duration_s, ahead_s)
        if joint is None:
            runs.append([])
        skip_s, ahead_s = joint or (0.0, 0.0)
        runs[-1].append((recording, provenance, skip_s))
    return tuple(
        Trip(tuple(each[0] for each in run), run[0][1].performer, tuple(each[2] for each in run)) for run in runs
    )


def _joint(
    before: Provenance, before_s: float, after: Provenance, after_s: float, ahead_s: float
) -> tuple[float, float] | None:
    """Return the seconds to skip and the new `ahead_s`: what rounding has hidden so far, and will show later."""
    overlap_s = _overlap_s(before, before_s, after)
    if overlap_s is None or abs(overlap_s) > LONGEST_GAP_S or overlap_s >= after_s + 1:
        return None
    is_exact = any(each.started_at and each.started_at.microsecond for each in (before, after))
    ahead_s += overlap_s
    if abs(ahead_s) < (EXACT_SLACK_S if is_exact else WHOLE_SECONDS_SLACK_S):
        return 0.0, ahead_s
    skip_s = round(max(ahead_s, 0), 6)
    return (skip_s, 0.0) if skip_s < after_s else None


def _overlap_s(before: Provenance, length_s: float, after: Provenance) -> float | None:
    """Return by how much a file starts before the end of the one before, or None if it cannot continue it."""
    if before.performer != after.performer:
        return None
    if is_next_chapter(before, after):
        return 0.0
    if not (before.started_at and after.started_at) or before.started_at == after.started_at:
        return None
    overlap_s = length_s - seconds_after(after.started_at, before.started_at)
    # Clips that were exported one after another are stamped seconds apart, and repeat nothing of each other.
    is_doubted = after.is_timed_by_metadata and overlap_s > max(WHOLE_SECONDS_SLACK_S, length_s / 5)
    return None if is_doubted else overlap_s
