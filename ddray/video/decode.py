"""The frames of one chunk of a recording, the same as a decode from its start would give."""

import heapq
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile, tee
from typing import NamedTuple

import av

from ddray.arrays import Image
from ddray.settings import Camera, Rate
from ddray.video.clock import MAX_REORDERING
from ddray.video.depth import deep_values, is_deep, to_rgb
from ddray.video.frame import Frame
from ddray.video.images import images_frame_rate, read_image
from ddray.video.packets import TimedPacket, read_packets
from ddray.video.pictures import can_pass_over_frames, decode_packets, has_independent_frames
from ddray.video.sampling import NO_NESTING, sample
from ddray.video.source import CHUNK_S, Source, VideoInfo
from ddray.video.track import Track, open_track

log = logging.getLogger(__name__)


class _Slot(NamedTuple):
    """A frame's place on the timeline. A damaged frame has no picture, nor has one that was passed over."""

    time_s: float
    number: int = 0
    picture: av.VideoFrame | Image | None = None


type _Sampler = Callable[[Iterable[_Slot]], Iterator[tuple[_Slot, frozenset[str]]]]


def decode_chunk(source: Source, camera: Camera, info: VideoInfo, chunk: int) -> Iterator[Frame]:
    """Yield the chunk's frames in order of time, without the damaged ones. Raise OSError if storage fails."""
    damaged_s = []
    for slot in _slots(source, camera, info, chunk, None):
        if frame := _to_frame(slot, camera, info):
            yield frame
        else:
            damaged_s.append(slot.time_s)
    if damaged_s:
        message = "%s: damaged frames between %.1f s and %.1f s were skipped: %d."
        log.warning(message, source.path, damaged_s[0], damaged_s[-1], len(damaged_s))


def decode_sampled(
    source: Source,
    camera: Camera,
    info: VideoInfo,
    chunk: int,
    rates: Mapping[str, Rate],
    among: Mapping[str, str] = NO_NESTING,
) -> Iterator[tuple[Frame, frozenset[str]]]:
    """Yield `sample(decode_chunk(...), rates, among)`, without decoding the frames that it can do without."""
    sampler: _Sampler = partial(sample, rates=rates, among=among)
    held: list[tuple[Frame, frozenset[str]]] = []
    last_index = -1
    for slot, names in sampler(_slots(source, camera, info, chunk, sampler)):
        frame = _to_frame(slot, camera, info)
        if frame is None:
            # It is damaged, so a neighbour stands in: perhaps one that was passed over, or the one that is held.
            everything = sample(decode_chunk(source, camera, info, chunk), rates, among)
            yield from (pair for pair in everything if pair[0].index > last_index)
            return
        for pair in held:
            last_index = pair[0].index
            yield pair
        held = [(frame, names)]
    yield from held


def decode_between(source: Source, camera: Camera, info: VideoInfo, start_s: float, end_s: float) -> Iterator[Frame]:
    """Yield the sound frames timed in [start_s, end_s), decoding only from the keyframe before the first."""
    for chunk in range(int(start_s // CHUNK_S), min(math.ceil(end_s / CHUNK_S), len(info.chunk_first_frames))):
        for slot in _slots(source, camera, info, chunk, None, start_s):
            if slot.time_s >= end_s:
                return
            if frame := _to_frame(slot, camera, info):
                yield frame


def _to_frame(slot: _Slot, camera: Camera, info: VideoInfo) -> Frame | None:
    if slot.picture is None:
        return None
    turn = replace(info.orientation, flip_x=not info.orientation.flip_x) if camera.mirror else info.orientation
    picture = slot.picture
    if info.bits and isinstance(picture, av.VideoFrame) and is_deep(picture):
        picture = to_rgb(deep_values(picture), info.bits)
    return Frame(slot.number, slot.time_s, (info.width, info.height), picture, turn, info.window)


def _slots(
    source: Source, camera: Camera, info: VideoInfo, chunk: int, sampler: _Sampler | None, from_s: float = 0
) -> Iterator[_Slot]:
    numbers = range(*(*info.chunk_first_frames, info.frame_count)[chunk : chunk + 2])
    if source.kind == "images":
        later = range(max(numbers.start, math.ceil(from_s * images_frame_rate(source))), numbers.stop)
        return _image_slots(source, info, later, sampler)
    return _video_slots(source, camera, info, chunk, sampler, chunk, from_s) if numbers else iter(())


def _image_slots(source: Source, info: VideoInfo, numbers: range, sampler: _Sampler | None) -> Iterator[_Slot]:
    slots = [_Slot(number / images_frame_rate(source), number) for number in numbers]
    wanted = {slot.number for slot, _ in sampler(slots)} if sampler else numbers
    for slot in slots:
        yield slot._replace(picture=read_image(source.parts[slot.number], info.bits)) if slot.number in wanted else slot


def _video_slots(
    source: Source,
    camera: Camera,
    info: VideoInfo,
    chunk: int,
    sampler: _Sampler | None,
    start_chunk: int,
    from_s: float,
) -> Iterator[_Slot]:
    """Decode from the keyframe of `start_chunk`, or from the last before `from_s` if that lies in the chunk."""
    start_s, end_s = chunk * CHUNK_S, (chunk + 1) * CHUNK_S
    keyframe = info.chunk_keyframes[start_chunk]
    with open_track(source, camera.track) as track:
        seconds = track.seconds_since(info.first_tick)
        packets, is_wanted = read_packets(track, keyframe), None
        if sampler and can_pass_over_frames(track):
            packets, ahead = tee(packets)
            is_wanted = _Plan(track, ahead, seconds, chunk, sampler).is_wanted
        start_is_sound = keyframe is None or start_chunk < chunk or has_independent_frames(track)
        number, previous_s = info.chunk_first_frames[chunk], -math.inf
        if skims := from_s > start_s:
            packets, passed_s = _from_keyframe_before(track, packets, seconds, from_s)
            number += sum(time_s >= start_s for time_s in passed_s)
            start_is_sound = start_is_sound and not passed_s
        for tick, picture in decode_packets(track, packets, is_wanted):
            time_s = seconds(tick)
            start_is_sound = start_is_sound or picture is not None
            if time_s < max(start_s, from_s):
                number += time_s >= start_s
                continue
            if not start_is_sound:
                # The keyframe is damaged, or is one from which the picture builds up over many frames.
                again = _video_slots(source, camera, info, chunk, sampler, chunk if skims else chunk - 1, 0)
                yield from (slot for slot in again if slot.time_s >= from_s)
                return
            if time_s >= end_s:
                return
            if time_s > previous_s:
                yield _Slot(time_s, number, picture)
                previous_s = time_s
            number += 1


def _from_keyframe_before(
    track: Track, packets: Iterator[TimedPacket], seconds: Callable[[int], float], from_s: float
) -> tuple[Iterator[TimedPacket], list[float]]:
    """Return the packets from that keyframe on, and the times of the frames before it."""
    held: list[TimedPacket] = []
    passed_s: list[float] = []
    # Where the ticks are decode times, a keyframe is shown later than its tick says.
    latest_s = from_s - float(track.stream.codec_context.reorder_depth * 2 / track.frame_rate)
    for timed in packets:
        is_late = seconds(timed.tick) > latest_s
        if not is_late and timed.as_keyframe():
            passed_s += [seconds(each.tick) for each in held if each.is_frame]
            held.clear()
        held.append(timed)
        if is_late:
            break
    return chain(held, packets), passed_s


class _Plan:
    """Reads a few packets ahead of the decoder, to tell which frames will be sampled."""

    def __init__(
        self,
        track: Track,
        packets: Iterable[TimedPacket],
        seconds: Callable[[int], float],
        chunk: int,
        sampler: _Sampler,
    ) -> None:
        self._seconds = seconds
        self._start_s = chunk * CHUNK_S
        times_s = (seconds(timed.tick) for timed in packets if timed.is_frame)
        rising_s = _sorted_nearby(times_s, MAX_REORDERING if track.stream.codec_context.reorder_depth else 0)
        until_end_s = takewhile(lambda time_s: time_s < self._start_s + CHUNK_S, rising_s)
        self._chosen = sampler(_Slot(time_s) for time_s in until_end_s if time_s >= self._start_s)
        self._wanted_s: set[float] = set()
        self._known_until_s = -math.inf

    def is_wanted(self, tick: int) -> bool:
        time_s = self._seconds(tick)
        if not self._start_s <= time_s < self._start_s + CHUNK_S:
            return time_s > self._start_s  # What follows the chunk flushes the decoder.
        while self._known_until_s < time_s:
            self._known_until_s = next((slot.time_s for slot, _ in self._chosen), math.inf)
            self._wanted_s.add(self._known_until_s)
        return time_s in self._wanted_s


def _sorted_nearby(values: Iterable[float], window: int) -> Iterator[float]:
    heap: list[float] = []
    for value in values:
        heapq.heappush(heap, value)
        if len(heap) > window:
            yield heapq.heappop(heap)
    yield from sorted(heap)
