"""Stretches of a history's trips, cut out as small videos that play in a browser."""

import logging
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from ddray import storage
from ddray.datasets.listing import Listing
from ddray.datasets.recordings import Finder, recording_of_file
from ddray.detection.checks import TURNED
from ddray.detection.history import DetectionInfo, History, TripRecord, VideoRow
from ddray.errors import DdrayError, FootageGoneError, InputError, VideoError
from ddray.settings import Camera, Settings, make_settings
from ddray.store.index import index_key, look_up
from ddray.store.store import Store
from ddray.video.decode import decode_between
from ddray.video.frame import Frame
from ddray.video.framing import half_turned
from ddray.video.probe import probe, probe_and_hash
from ddray.video.sampling import sample
from ddray.video.source import Source, VideoInfo
from ddray.video.write import write_video

log = logging.getLogger(__name__)

LONGEST_SIDE = 640
MOST_FPS = 15.0
_ROUNDING_S = 1e-4


@dataclass(frozen=True)
class WrittenClip:
    path: str
    start_s: float
    end_s: float
    """What it shows, in the time of the video that was named. Its own time 0 is `start_s`."""


@dataclass(frozen=True)
class Part:
    """What a stretch takes from one file."""

    video: str
    source: Source
    """As it was last seen. It has no path if another recording has taken that."""
    content_id: str | None
    duration_s: float
    camera: Camera
    is_turned: bool
    start_s: float
    end_s: float
    """In the file's own time."""
    shift_s: float
    """What turns that into the time of the video that was named."""
    info: VideoInfo | None = None
    """If the store's index has it."""


@dataclass(frozen=True)
class Stretch:
    """All that a worker needs to cut a clip."""

    parts: tuple[Part, ...]
    main: int
    """The part without which there is no clip: the named video's, or the nearest to it."""


def write_clip(
    history: History,
    video: str,
    start_s: float,
    end_s: float,
    path: str,
    *,
    longest_side: int = LONGEST_SIDE,
    most_fps: float = MOST_FPS,
) -> WrittenClip:
    """Write a stretch of a video's trip as an MP4 file. The times are the video's own, and may lie outside it.

    The clip stops where the trip does, or where a neighbouring file is gone. Raise `FootageGoneError` if the video is.
    """
    (stretch,) = stretches_of(history, [(video, start_s, end_s)])
    return cut(stretch, path, longest_side, most_fps)


def stretches_of(history: History, spans: Sequence[tuple[str, float, float]]) -> list[Stretch]:
    """Return the stretch of each video, start and end, from one reading of the store's index."""
    assert history.info
    info, settings = history.info, settings_of(history.info)
    trips = history.trips({row["trip"] for row in history.rows("video", (span[0] for span in spans))})
    trip_of = {row["video"]: trip for trip in trips for row in trip.videos}
    for video in {span[0] for span in spans} - trip_of.keys():
        raise InputError(f'The history holds no video "{video}".')
    stretches = [_stretch(trip_of[video], video, start_s, end_s, info, settings) for video, start_s, end_s in spans]
    known = _known(info.store, {key for stretch in stretches for key in map(_index_key, stretch.parts)})
    return [
        replace(each, parts=tuple(replace(part, info=known.get(_index_key(part))) for part in each.parts))
        for each in stretches
    ]


def settings_of(info: DetectionInfo, *changes: Mapping[str, Any]) -> Settings:
    """Return the settings with which a detection read its footage."""
    settings = make_settings(info.extraction, {"dataset": {"frame_rate": info.frame_rate}}, *changes)
    return settings.with_inherited_cameras(info.inherited_cameras)


def cut(stretch: Stretch, path: str, longest_side: int = LONGEST_SIDE, most_fps: float = MOST_FPS) -> WrittenClip:
    parts, main = stretch.parts, stretch.main
    before, after = (
        list(takewhile(bool, map(_opened_if_there, side))) for side in (parts[:main][::-1], parts[main + 1 :])
    )
    source, part = _opened(parts[main])
    opened = list(filter(None, [*before[::-1], (source, part), *after]))
    first, last = opened[0][1], opened[-1][1]
    clip = WrittenClip(path, round(first.start_s + first.shift_s, 6), round(last.end_s + last.shift_s, 6))
    assert part.info
    with write_video(path, min(most_fps, part.info.frame_count / part.info.duration_s)) as writer:
        frames, count = (frame for each in opened for frame in _frames(*each, clip.start_s)), 0
        for count, (frame, _) in enumerate(sample(frames, {"clip": most_fps}), start=1):
            # Players count from the first frame, so it is held from the start.
            writer.write(frame.rgb(longest_side), frame.time_s if count > 1 else 0)
        if not count:
            raise VideoError(f'"{part.video}" has no frame from {clip.start_s:g} s to {clip.end_s:g} s.')
    return clip


def _stretch(
    trip: TripRecord, video: str, start_s: float, end_s: float, info: DetectionInfo, settings: Settings
) -> Stretch:
    zeros_s = {row["video"]: offset_s for row, offset_s in zip(trip.videos, trip.offsets_s, strict=True)}
    parts = []
    for row in trip.videos:
        shift_s = zeros_s[row["video"]] - zeros_s[video]
        own_s = max(row["skip_s"], start_s - shift_s), min(row["duration_s"], end_s - shift_s)
        if own_s[1] - own_s[0] > _ROUNDING_S:
            source = Source(path_of(row, info), row["size"] or 0, row["stamp"] or "", frame_rate=info.frame_rate)
            known = row["video"], source, row["content_id"], row["duration_s"], settings.camera_for(source.path)
            parts.append(Part(*known, TURNED in row["findings"], *own_s, shift_s))
    if not parts:
        raise InputError(f'The trip of "{video}" has no footage from {start_s:g} s to {end_s:g} s.')
    return Stretch(tuple(parts), min(range(len(parts)), key=lambda place: abs(parts[place].shift_s)))


def path_of(row: VideoRow, info: DetectionInfo) -> str:
    """Format 1 knew a video only by its name in the input."""
    if row["content_id"]:
        return row["path"] or ""
    return storage.join(info.input if storage.is_folder(info.input) else posixpath.dirname(info.input), row["video"])


def _index_key(part: Part) -> str:
    return index_key(part.source, part.camera, None)


def _known(store: str | None, keys: set[str]) -> dict[str, VideoInfo]:
    """The store only saves time, so it may be gone or out of reach."""
    try:
        return {key: each.info for key, each in look_up(Store(store), keys).items()} if store else {}
    except (DdrayError, OSError) as error:
        log.debug("The store's index is not used: %s", error)
        return {}


def _opened(part: Part) -> tuple[Source, Part]:
    info, source = part.info, _source(part)
    if not source.has_pictures:
        raise FootageGoneError(f'"{part.video}" holds only keypoints, so there is nothing to show.')
    if not part.content_id:  # Format 1 kept only its length.
        info = probe(source, part.camera)
        is_same = abs(info.duration_s - part.duration_s) < 0.01
    elif (source.size, source.stamp) == (part.source.size, part.source.stamp):
        info, is_same = info or probe(source, part.camera), True
    elif is_same := source.size == part.source.size:  # A copy has another time stamp.
        info, content_id = probe_and_hash(source, part.camera)
        is_same = content_id == part.content_id
    if not (is_same and info):
        raise FootageGoneError(f'"{part.video}" has changed since its events were found. Run `ddray detect` again.')
    return source, replace(part, info=half_turned(info) if part.is_turned else info)


def _opened_if_there(part: Part) -> tuple[Source, Part] | None:
    try:
        return _opened(part)
    except VideoError:
        return None


def _source(part: Part) -> Source:
    path, frame_rate = part.source.path, part.source.frame_rate
    if path and storage.exists(path) and not storage.is_folder(path):
        return recording_of_file(storage.file_info(path), frame_rate)
    if source := path and Finder(Listing(), frame_rate).find(path):
        return source
    where = f"{path} is no longer there" if path else "another recording has taken its name"
    raise FootageGoneError(f'The footage of "{part.video}" has expired: {where}.')


def _frames(source: Source, part: Part, zero_s: float) -> Iterator[Frame]:
    assert part.info
    start_s, end_s = max(0, part.start_s - _ROUNDING_S), part.end_s - _ROUNDING_S
    for frame in decode_between(source, part.camera, part.info, start_s, end_s):
        yield replace(frame, time_s=frame.time_s + part.shift_s - zero_s)
