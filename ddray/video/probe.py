"""What a recording holds and where its chunks start, found by decoding only its first frame."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, time
from itertools import accumulate, islice, tee
from typing import IO, cast

import av
import numpy as np

from ddray import storage
from ddray.arrays import Array
from ddray.errors import VideoError
from ddray.settings import Camera
from ddray.storage.hashing import HashingFile
from ddray.video.clock import MAX_REORDERING, Clock
from ddray.video.depth import SAMPLED_PICTURES, bits_in_use, deep_values, is_deep
from ddray.video.ending import INCOMPLETE, Ending
from ddray.video.framing import framed
from ddray.video.images import images_frame_rate, probe_images
from ddray.video.packets import TimedPacket, timed_packets
from ddray.video.pictures import decode_packets
from ddray.video.source import (
    CHUNK_S,
    Keyframe,
    Orientation,
    Source,
    VideoInfo,
    check_frame_size,
    check_length,
    content_id,
)
from ddray.video.track import Track, open_track
from ddray.wording import counted

_PACKETS_TO_FIRST_PICTURE = 1200
"""A recording may start between keyframes, but not this far from one."""
_LEAST_MISSING_S = 0.25
_CREATION_TAGS = ("com.apple.quicktime.creationdate", "creation_time")
"""The first keeps the camera's time zone."""
_FIRST_PLAUSIBLE_YEAR = 2002
"""Clocks that were never set start in 1904, 1970, 1980, 2000 or 2001."""


def probe(source: Source, camera: Camera) -> VideoInfo:
    """Describe a video file or a folder of images. Raise VideoError if it is unusable, and OSError if storage fails."""
    return framed(probe_images(source) if source.kind == "images" else _probe_video(source, camera), camera)


def probe_and_hash(source: Source, camera: Camera) -> tuple[VideoInfo, str]:
    """Return what `probe` and `content_id` do, from one reading of a video file."""
    if source.kind != "video":
        return (info := probe(source, camera)), content_id(source, info)
    with storage.open_file(source.path) as file:
        hashing = HashingFile(file)
        info = framed(_probe_video(source, camera, cast(IO[bytes], hashing)), camera)
        return info, content_id(source, info, hashing.digest())


def _probe_video(source: Source, camera: Camera, opened: IO[bytes] | None = None) -> VideoInfo:
    with open_track(source, camera.track, opened) as track:
        clock = Clock(track)
        ending = Ending(track.bytes_at, track.file_size)
        opening, packets = tee(timed_packets(track, ending.following(track.demux()), clock))
        first_tick, picture = _first_picture(track, opening, ending)
        del opening  # Or it would keep every packet.
        orientation = _orientation(picture)
        width, height = _upright_size(track, picture, orientation)
        timeline = _Timeline(track, first_tick)
        timeline.read(packets)
        keyframes = timeline.chunk_keyframes
        if not clock.allows_seeking:
            keyframes = tuple(each and replace(each, seek_tick=None) for each in keyframes)
        is_incomplete = ending.is_early(track.format_name, track.stream)
        warnings = (
            _jump_warning(track, clock, first_tick) or _length_warning(track, timeline, is_incomplete),
            _rate_warning(track),
            _track_warning(track, camera),
        )
        samples = _deep_samples(source, camera, timeline.frame_count)
        is_given_rate = track.lacks_rate and track.given_rate
        return VideoInfo(
            width,
            height,
            timeline.duration_s,
            timeline.frame_count,
            timeline.chunk_first_frames,
            " Also, ".join(filter(None, warnings)) or None,
            orientation,
            first_tick,
            keyframes,
            bits=bits_in_use(samples, picture.format.components[0].bits) if is_deep(picture) else None,
            retiming=f"{track.frame_rate} fps" if is_given_rate else "mended clock" if clock.is_mended else None,
            created_at=_created_at(track),
            is_incomplete=is_incomplete,
        )


def header_frame_rate(source: Source) -> float:
    """Return the frames per second that the recording states, to turn frame numbers into times."""
    if source.kind != "video":
        return images_frame_rate(source)
    with open_track(source, None) as track:
        return float(track.frame_rate)


class _Timeline:
    """Keeps a count and a keyframe for each chunk, and nothing for each frame."""

    def __init__(self, track: Track, first_tick: int) -> None:
        self._seconds = track.seconds_since(first_tick)
        self._frame_s = float(1 / track.frame_rate)
        self._may_reorder = track.stream.codec_context.reorder_depth > 0
        self._counts: Counter[int] = Counter()
        self._keyframes: dict[int, Keyframe] = {}
        self._last_times_s: list[float] = []
        self.frame_count = 0
        self.lead_in_s = 0.0

    def read(self, packets: Iterable[TimedPacket]) -> None:
        # Where the ticks may be decode times, a keyframe's place is known only to within the reordering.
        margin_s = MAX_REORDERING * self._frame_s if self._may_reorder else 0
        previous_s = -math.inf
        for timed in packets:
            if not timed.is_frame:
                continue
            time_s = self._seconds(timed.tick)
            if time_s < previous_s:
                margin_s = 0
            previous_s = time_s
            if time_s < 0:
                self.lead_in_s = max(self.lead_in_s, -time_s)
                continue
            self.frame_count += 1
            check_length(time_s, self.frame_count)
            self._counts[int(time_s // CHUNK_S)] += 1
            self._last_times_s = heapq.nlargest(2, [*self._last_times_s, time_s])
            if time_s > 0 and (keyframe := timed.as_keyframe()):
                self._keyframes[math.ceil((time_s + margin_s) / CHUNK_S)] = keyframe

    @property
    def duration_s(self) -> float:
        last_s = self._last_times_s[0]
        return round(last_s + min(self._frame_s, last_s - self._last_times_s[-1] or self._frame_s), 9)

    @property
    def chunk_first_frames(self) -> tuple[int, ...]:
        return tuple(accumulate((self._counts[chunk] for chunk in range(max(self._counts))), initial=0))

    @property
    def chunk_keyframes(self) -> tuple[Keyframe | None, ...]:
        found = (self._keyframes.get(chunk) for chunk in range(max(self._counts) + 1))
        return tuple(accumulate(found, lambda earlier, own: own or earlier))


def _first_picture(track: Track, packets: Iterable[TimedPacket], ending: Ending) -> tuple[int, av.VideoFrame]:
    for tick, picture in decode_packets(track, islice(packets, _PACKETS_TO_FIRST_PICTURE)):
        if picture is not None:
            return tick, picture
    if ending.is_early(track.format_name, track.stream):
        raise VideoError(f"{INCOMPLETE}: it holds no whole frame at its start.")
    raise VideoError("no frame at its start can be decoded. It is damaged or encrypted, or its frames are too large.")


def _deep_samples(source: Source, camera: Camera, frame_count: int) -> Iterator[Array]:
    """Yield the values of keyframes from all over the recording, since its start may be dark."""
    with open_track(source, camera.track) as track:
        due = 0.0
        for number, packet in enumerate(track.demux()):
            if packet.is_keyframe and number >= due:
                due = number + frame_count / SAMPLED_PICTURES
                with suppress(av.FFmpegError):
                    yield from map(deep_values, filter(is_deep, track.stream.codec_context.decode(packet)))


def _orientation(picture: av.VideoFrame) -> Orientation:
    """Read the display matrix, which shows the stored point (x, y) at (a x + c y, b x + d y)."""
    matrix = picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)


def _upright_size(track: Track, picture: av.VideoFrame, orientation: Orientation) -> tuple[int, int]:
    width = max(1, round(picture.width * (track.stream.sample_aspect_ratio or 1)))
    check_frame_size(width, picture.height)
    return (picture.height, width) if orientation.transpose else (width, picture.height)


def _created_at(track: Track) -> str | None:
    tags = {name.lower(): text for each in (track.stream, track.container) for name, text in each.metadata.items()}
    for tag in _CREATION_TAGS:
        with suppress(KeyError, ValueError):
            moment = datetime.fromisoformat(tags[tag].strip())
            is_factory_setting = (moment.month, moment.day, moment.time()) == (1, 1, time())
            if _FIRST_PLAUSIBLE_YEAR <= moment.year <= datetime.now(UTC).year + 1 and not is_factory_setting:
                return moment.isoformat()
    return None


def _announced_duration_s(track: Track) -> float | None:
    """Return the length that the header gives. Other formats' lengths are FFmpeg's guesses."""
    stream, container = track.stream, track.container
    if track.format_name == "avi":
        return float(stream.frames * track.tick_s)
    if track.format_name == "mov" and stream.duration:
        return float(stream.duration * track.tick_s)
    if track.format_name == "matroska" and container.duration:
        # The file's own duration is that of its longest track, which may be the sound.
        own = re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", ""))
        end_s = int(own[1]) * 3600 + int(own[2]) * 60 + float(own[3]) if own else container.duration / av.time_base
        return end_s - float((stream.start_time or 0) * track.tick_s)
    return None


def _track_warning(track: Track, camera: Camera) -> str | None:
    """A dashcam's first track mostly shows the road."""
    if camera.track is None and (count := track.tracks_in_file) > 1:
        return f"it has {count} video tracks, and the first is read. Set camera.track to the cabin's, counting from 0."
    return None


def _jump_warning(track: Track, clock: Clock, first_tick: int) -> str | None:
    if not (clock.jump_ticks and clock.is_mended):
        return None
    first_s = track.seconds_since(first_tick)(clock.jump_ticks[0])
    later = f" and {counted(len(clock.jump_ticks) - 1, 'later place')}" if clock.jump_ticks[1:] else ""
    return f"its clock jumps at {first_s:.1f} s{later}. Time is counted on without a gap."


def _length_warning(track: Track, timeline: _Timeline, is_incomplete: bool) -> str | None:
    announced_s = _announced_duration_s(track)
    missing_s = (announced_s or 0) - timeline.lead_in_s - timeline.duration_s
    if missing_s > max(_LEAST_MISSING_S, 2 / float(track.frame_rate)):
        return f"the last {missing_s:.1f} s of the {announced_s:.1f} s that its header announces are missing."
    if is_incomplete and announced_s:
        return f"{INCOMPLETE}: its last bytes are missing."
    if is_incomplete:
        return f"it is cut off after {timeline.duration_s:.1f} s. Its format does not say how much is missing."
    if timeline.lead_in_s > _LEAST_MISSING_S:
        return f"its first {timeline.lead_in_s:.1f} s cannot be decoded, and time is counted from after them."
    return None


def _rate_warning(track: Track) -> str | None:
    rate = float(track.frame_rate)
    if track.lacks_rate and not track.given_rate:
        return f"it states no frame rate, so {rate:g} frames per second are assumed. Set dataset.frame_rate."
    if track.is_bare and track.given_rate and not math.isclose(rate, track.given_rate, rel_tol=0.01):
        return f"it states {rate:g} frames per second, so dataset.frame_rate does not apply to it."
    return None
