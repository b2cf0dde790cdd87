"""A track's packets on one timeline, which is the same wherever reading starts."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise

import av

from ddray.video.source import Keyframe
from ddray.video.track import Track

MAX_REORDERING = 16
"""No codec shows a frame after more than this many that were stored after it."""

_DECODE_TIME_FORMATS = ("avi", "asf", "mpeg")
"""They give no presentation times, or not for every frame."""
_STREAMED_FORMATS = ("mpegts", "mpeg")
"""They have no index, and their clock may be reset, as where two files were joined."""
_LONGEST_STREAMED_GAP_S = 600
_RESYNC_BYTES = 1 << 16


@dataclass(slots=True)
class TimedPacket:
    packet: av.Packet
    tick: int
    """When it is shown or, if the container does not say, when it is decoded."""
    is_frame: bool
    """False for a second field, and for what an edit list hides."""
    is_last: bool = False

    def as_keyframe(self) -> Keyframe | None:
        packet = self.packet
        if not (packet.is_keyframe and self.is_frame) or packet.pos is None:
            return None
        stamps = [stamp for stamp in (packet.pts, packet.dts) if stamp is not None]
        return Keyframe(packet.pos, packet.size, max(stamps, default=0), self.tick)


def read_packets(track: Track, start: Keyframe | None = None) -> Iterator[TimedPacket]:
    """Yield the packets of a newly opened track in the order of decoding, from `start` on."""
    clock = _Clock(track, start.tick if start else None)
    field_limit = _longest_field_ticks(track)
    field_is_open = False
    for packet, following in pairwise(chain(_demux_from(track, start), [None])):
        if packet is None or (following is None and packet.is_corrupt):
            return  # cut off in the middle of its last frame
        is_field = 0 < (packet.duration or 0) < field_limit
        if is_field and field_is_open and not packet.is_keyframe:
            field_is_open = False
            yield TimedPacket(packet, clock.last_tick, False)
        else:
            field_is_open = is_field
            yield TimedPacket(packet, clock.tick_of(packet), not packet.is_discard, following is None)


class _Clock:
    def __init__(self, track: Track, first_tick: int | None) -> None:
        self._step = max(1, round(1 / (track.frame_rate * track.tick_s)))
        self._is_bare = track.is_bare
        self._uses_decode_time = track.format_name in _DECODE_TIME_FORMATS
        self._longest_gap = _LONGEST_STREAMED_GAP_S / track.tick_s if track.format_name in _STREAMED_FORMATS else None
        self._first_tick = first_tick
        self._offset = 0
        self._last_dts: int | None = None
        self._latest_tick: int | None = None
        self.last_tick = 0

    def tick_of(self, packet: av.Packet) -> int:
        stamp = None if self._is_bare else packet.dts if self._uses_decode_time else packet.pts
        self._run_on_over_reset(packet.dts)
        if self._latest_tick is None:
            tick = (stamp or 0) if self._first_tick is None else self._first_tick
            self._offset = 0 if stamp is None else tick - stamp
            self._latest_tick = tick
        else:
            tick = self._latest_tick + self._step if stamp is None else stamp + self._offset
            self._latest_tick = max(self._latest_tick, tick)
        self.last_tick = tick
        return tick

    def _run_on_over_reset(self, dts: int | None) -> None:
        if self._longest_gap is None or dts is None:
            return
        if self._last_dts is not None and not -self._step < dts - self._last_dts <= self._longest_gap:
            self._offset += self._last_dts + self._step - dts
        self._last_dts = dts


def _longest_field_ticks(track: Track) -> float:
    """Interlaced H.264 can hold each field in a packet of its own, which lasts half a frame."""
    codec = track.stream.codec_context
    is_interlaced = codec.field_order > 1
    return float(0.75 / (codec.framerate * track.tick_s)) if is_interlaced and codec.framerate else 0


def _demux_from(track: Track, start: Keyframe | None) -> Iterator[av.Packet]:
    if start is None:
        yield from track.demux()
        return
    # A seek is only a hint, and some land late. The keyframe is known by its place in the file.
    for back_s in (0, 1, 60, 10**6):
        _seek_before(track, start, back_s)
        packets = track.demux()
        for packet in packets:
            if (packet.pos, packet.size) == (start.position, start.size):
                yield packet
                yield from packets
                return
            if packet.pos is not None and packet.pos > start.position:
                break
    raise OSError("the file has changed since it was probed, or cannot be sought in")


def _seek_before(track: Track, start: Keyframe, back_s: int) -> None:
    with suppress(av.FFmpegError):  # Reading then goes on from where it was.
        if track.is_bare or track.format_name in _STREAMED_FORMATS:
            track.container.seek(max(0, start.position - _RESYNC_BYTES * (1 + back_s)), unsupported_byte_offset=True)
        else:
            earliest = min(track.stream.start_time or 0, start.seek_tick)
            track.container.seek(max(earliest, start.seek_tick - int(back_s / track.tick_s)), stream=track.stream)
