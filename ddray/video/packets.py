"""A track's packets on one timeline, which is the same wherever reading starts."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice

import av

from ddray.video.clock import STREAMED_FORMATS, Clock
from ddray.video.source import Keyframe
from ddray.video.track import Track

_RESYNC_BYTES = 1 << 16


@dataclass(slots=True)
class TimedPacket:
    packet: av.Packet
    tick: int
    """When it is shown or, if the container does not say, when it is decoded."""
    is_frame: bool
    """False for a second field, and for what an edit list hides."""
    is_last: bool = False
    is_settled: bool = True
    """False near a jump of the clock, where reading must not start."""

    def as_keyframe(self) -> Keyframe | None:
        packet = self.packet
        if not (packet.is_keyframe and self.is_frame and self.is_settled) or packet.pos is None:
            return None
        stamps = [stamp for stamp in (packet.pts, packet.dts) if stamp is not None]
        return Keyframe(packet.pos, packet.size, max(stamps, default=0), self.tick)


def read_packets(track: Track, start: Keyframe | None = None) -> Iterator[TimedPacket]:
    """Yield the packets of a newly opened track in the order of decoding, from `start` on."""
    if start is None:
        return timed_packets(track, track.demux(), Clock(track))
    if start.seek_tick is None:
        return dropwhile(lambda timed: not _is_at(timed.packet, start), read_packets(track))
    return timed_packets(track, _demux_from(track, start, start.seek_tick), Clock(track, start.tick))


def timed_packets(track: Track, packets: Iterator[av.Packet], clock: Clock) -> Iterator[TimedPacket]:
    field_limit = _longest_field_ticks(track)
    field_is_open = False
    coming = deque(islice(packets, clock.lookahead))
    while coming:
        packet = coming.popleft()
        coming.extend(islice(packets, 1))
        if not coming and packet.is_corrupt:
            return  # cut off in the middle of its last frame
        is_field = 0 < (packet.duration or 0) < field_limit
        if is_field and field_is_open and not packet.is_keyframe:
            field_is_open = False
            yield TimedPacket(packet, clock.last_tick, False)
        else:
            field_is_open = is_field
            tick = clock.tick_of(packet, coming)
            yield TimedPacket(packet, tick, not packet.is_discard, not coming, clock.is_settled)


def _longest_field_ticks(track: Track) -> float:
    """Interlaced H.264 can hold each field in a packet of its own, which lasts half a frame."""
    codec = track.stream.codec_context
    is_interlaced = codec.field_order > 1
    return float(0.75 / (codec.framerate * track.tick_s)) if is_interlaced and codec.framerate else 0


def _is_at(packet: av.Packet, keyframe: Keyframe) -> bool:
    return (packet.pos, packet.size) == (keyframe.position, keyframe.size)


def _demux_from(track: Track, start: Keyframe, seek_tick: int) -> Iterator[av.Packet]:
    # A seek is only a hint, and some land late. The keyframe is known by its place in the file.
    for back_s in (0, 1, 60, 10**6):
        _seek_before(track, start.position, seek_tick, back_s)
        packets = track.demux()
        for packet in packets:
            if _is_at(packet, start):
                yield packet
                yield from packets
                return
            if packet.pos is not None and packet.pos > start.position:
                break
    raise OSError("the file has changed since it was probed, or cannot be sought in")


def _seek_before(track: Track, position: int, seek_tick: int, back_s: int) -> None:
    with suppress(av.FFmpegError):  # Reading then goes on from where it was.
        if track.is_bare or track.format_name in STREAMED_FORMATS:
            track.container.seek(max(0, position - _RESYNC_BYTES * (1 + back_s)), unsupported_byte_offset=True)
        else:
            earliest = min(track.stream.start_time or 0, seek_tick)
            track.container.seek(max(earliest, seek_tick - int(back_s / track.tick_s)), stream=track.stream)
