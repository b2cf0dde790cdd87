"""Which recordings come from one camera, and which of those follow each other as one trip."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ddray.detection.events import Timeline
from ddray.store.recording import Recording

LONGEST_GAP_S = 5.0
"""Between two files of a trip. Start times are given in whole seconds, and recorders lose a moment at each change."""
_NUMBER = re.compile(r"((?<![a-z])(?:cam(?:era)?|ch(?:annel)?)[ _-]?\d{1,2}(?!\d))|\d+", re.IGNORECASE)
"""The number of a lens, as in `cam2` or `CH01`, is captured: it tells cameras apart, and other numbers do not."""


@dataclass(frozen=True)
class Trip:
    recordings: tuple[Recording, ...]
    """In order of time."""
    performer: str | None


@dataclass(frozen=True)
class CameraFootage:
    name: str
    """Unique in the input: the folder and the pattern of its files' names, such as `van-7/*_*_I.mp4`."""
    trips: tuple[Trip, ...]
    """Those without a start time in order of name, then the others in order of time."""

    @property
    def recordings(self) -> list[Recording]:
        return [recording for trip in self.trips for recording in trip.recordings]


def group_cameras(recordings: Mapping[str, Recording], timelines: Mapping[str, Timeline]) -> list[CameraFootage]:
    """Group recordings that share a folder, a pattern of name, a frame size and their camera settings.

    Both arguments are by path. `timelines` gives the name, performer and start time that the input lists.
    """
    groups = defaultdict(list)
    for path in sorted(recordings, key=lambda path: _order(timelines[path])):
        recording = recordings[path]
        size = f"{recording.info.width}x{recording.info.height}"
        groups[_pattern(timelines[path].video), size, recording.camera].append((recording, timelines[path]))

    patterns = Counter(pattern for pattern, _, _ in groups)
    names: Counter[str] = Counter()
    cameras = []
    for (pattern, size, _), files in groups.items():
        name = pattern if patterns[pattern] == 1 else f"{pattern} {size}"
        names[name] += 1
        cameras.append(CameraFootage(name if names[name] == 1 else f"{name} ({names[name]})", _trips(files)))
    return sorted(cameras, key=lambda camera: camera.name)


def each_alone(recordings: Iterable[Recording]) -> list[CameraFootage]:
    """Take each recording for a camera and a trip of its own."""
    return [CameraFootage(each.source.path, (Trip((each,), None),)) for each in recordings]


def _pattern(video: str) -> str:
    folder, name = posixpath.split(video)
    stem, extension = posixpath.splitext(name)
    return posixpath.join(folder, _NUMBER.sub(lambda number: number[1] or "*", stem) + extension)


def _order(timeline: Timeline) -> tuple[bool, float, str]:
    """Numbers in names are padded, so that `9.mp4` comes before `10.mp4`."""
    name = re.sub(r"\d+", lambda number: number[0].zfill(20), timeline.video)
    return (True, timeline.started_at.timestamp(), name) if timeline.started_at else (False, 0, name)


def _trips(files: Sequence[tuple[Recording, Timeline]]) -> tuple[Trip, ...]:
    """A file without a start time is a trip of its own, since nothing says that the same person still drives."""
    runs: list[list[tuple[Recording, Timeline]]] = []
    for recording, timeline in files:
        if not (runs and _continues(*runs[-1][-1], timeline)):
            runs.append([])
        runs[-1].append((recording, timeline))
    return tuple(Trip(tuple(recording for recording, _ in run), run[0][1].performer) for run in runs)


def _continues(recording: Recording, before: Timeline, after: Timeline) -> bool:
    if not (before.started_at and after.started_at) or before.performer != after.performer:
        return False
    return abs((after.started_at - before.started_at).total_seconds() - recording.info.duration_s) <= LONGEST_GAP_S
