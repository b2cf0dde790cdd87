"""Decoding packets to pictures, each with its place on the timeline."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator

import av

from ddray.video.clock import MAX_REORDERING
from ddray.video.packets import TimedPacket
from ddray.video.track import Track

type Slot = tuple[int, av.VideoFrame | None]
"""A frame's tick and its picture, or None if it is damaged or was passed over."""

_INDEPENDENT_CODECS = ("mjpeg", "rawvideo", "prores", "dvvideo", "dnxhd")
_CODECS_WITH_DISPOSABLE_FRAMES = ("h264", "mpeg2video")
"""Not HEVC, whose non-reference frames may still serve a higher temporal layer."""


def has_independent_frames(track: Track) -> bool:
    return track.stream.codec_context.name in _INDEPENDENT_CODECS


def can_pass_over_frames(track: Track) -> bool:
    return has_independent_frames(track) or track.stream.codec_context.name in _CODECS_WITH_DISPOSABLE_FRAMES


def decode_packets(
    track: Track, packets: Iterable[TimedPacket], is_wanted: Callable[[int], bool] | None = None
) -> Iterator[Slot]:
    """Yield a slot for each frame of `packets`, in order of time.

    A frame whose tick is not wanted is passed over if no other is predicted from it.
    """
    codec = track.stream.codec_context
    is_independent = has_independent_frames(track)
    waiting = _Waiting()
    for timed in packets:
        timed.packet.pts = timed.packet.dts = timed.tick
        if timed.is_frame:
            waiting.add(timed.tick)
        if timed.is_last:
            waiting.final_tick = timed.tick
        if is_wanted is not None:
            wanted = is_wanted(timed.tick)
            if is_independent and not wanted:
                yield from waiting.give_up_before(timed.tick + 1)
                continue
            codec.skip_frame = "NONREF" if not wanted and waiting.knows_order(codec.reorder_depth) else "DEFAULT"
        try:
            pictures = codec.decode(timed.packet)
        except av.FFmpegError:
            waiting.refused.add(timed.tick)
            pictures = []
        for picture in pictures:
            yield from waiting.place(picture, codec.reorder_depth, len(pictures))
        yield from waiting.give_up_oldest()
    try:
        pictures = codec.decode(None)
    except av.FFmpegError:
        pictures = []
    for picture in pictures:
        yield from waiting.place(picture, codec.reorder_depth, len(pictures))
    yield from ((tick, None) for tick in waiting.ticks)


class _Waiting:
    """The ticks of the frames that went into the decoder and have not come out."""

    def __init__(self) -> None:
        self.ticks: list[int] = []
        self.refused: set[int] = set()
        self.final_tick: int | None = None
        self._latest: int | None = None
        self._are_presentation_times = False

    def add(self, tick: int) -> None:
        if self._latest is not None and tick < self._latest:
            self._are_presentation_times = True
        self._latest = tick
        insort(self.ticks, tick)

    def knows_order(self, reorder_depth: int) -> bool:
        """Whether a packet's tick is that of its own picture. With B-frames, ticks that only rise may not be."""
        return self._are_presentation_times or not reorder_depth

    def place(self, picture: av.VideoFrame, reorder_depth: int, released: int) -> Iterator[Slot]:
        candidates = [tick for tick in self.ticks if tick not in self.refused]
        tick = picture.pts
        if candidates and tick != candidates[0] and (tick is None or not self.knows_order(reorder_depth)):
            # Pictures come out in order, so this is the earliest of those that the decoder can still hold.
            tick = candidates[-(reorder_depth + released) :][0]
        if tick is None or tick not in self.ticks:
            return
        yield from self.give_up_before(tick)
        self.refused.discard(tick)
        # A recording may stop within its final frame, which the decoder completes from the one before.
        is_damaged = picture.is_corrupt and picture.pts != self.final_tick
        yield self.ticks.pop(0), None if is_damaged else picture

    def give_up_before(self, tick: int) -> Iterator[Slot]:
        for _ in range(bisect_left(self.ticks, tick)):
            self.refused.discard(self.ticks[0])
            yield self.ticks.pop(0), None

    def give_up_oldest(self) -> Iterator[Slot]:
        """Keep the timeline moving through a stretch in which nothing decodes."""
        if len(self.ticks) > 4 * MAX_REORDERING:
            yield from self.give_up_before(self.ticks[0] + 1)
