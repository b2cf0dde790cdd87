"""One rising timeline from the stamps of a recorder's clock, which may be set or reset while it records."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

import av

from ddray.video.track import Track

MAX_REORDERING = 16
"""No codec shows a frame after more than this many that were stored after it."""
STREAMED_FORMATS = ("mpegts", "mpeg")
"""They have no index, and are sought in by bytes."""
DAHUA_FORMAT = "dhav"
"""Its stamps are the time of day, good to a second, in milliseconds."""
LONGEST_GAP_S = 600

_DECODE_TIME_FORMATS = ("avi", "asf", "mpeg")
"""They give no presentation times, or not for every frame."""
_FORMATS_THAT_STORE_DECODE_TIMES = (*STREAMED_FORMATS, *_DECODE_TIME_FORMATS, DAHUA_FORMAT, "flv")
_DAHUA_COUNTER_OFFSET, _DAHUA_COUNTER_MS = 20, 1 << 16
_DAHUA_SLACK_MS = 1000


class Clock:
    """Gives each packet a tick. Where the stamps jump, the ticks run on as if they had not."""

    def __init__(self, track: Track, first_tick: int | None = None) -> None:
        self._track = track
        self._format = track.format_name
        self._is_bare = track.is_bare
        # A jump spoils the average rate of a container that works it out from its length.
        rate = (self._format == "mov" and track.stream.base_rate) or track.frame_rate
        self._step = max(1, round(1 / (float(rate) * track.tick_s)))
        self._longest_gap = max(round(LONGEST_GAP_S / track.tick_s), 10 * self._step)
        stamps_rise = self._format in (*_DECODE_TIME_FORMATS, DAHUA_FORMAT)
        self._reorders = track.stream.codec_context.reorder_depth > 0 and not stamps_rise
        self._first_tick = first_tick
        self._offset = 0
        self._offset_before_jump: int | None = None
        self._unsettled = 0
        self._recent: deque[int] = deque(maxlen=MAX_REORDERING)
        self._last_dts: int | None = None
        self._last_position: int | None = None
        self._has_stepped_back = False
        self.last_tick = 0
        self.jump_ticks: list[int] = []
        self.is_mended = False
        """Whether it did more than join transport or program streams end to end."""

    @property
    def lookahead(self) -> int:
        """How many of the coming packets `tick_of` needs."""
        return MAX_REORDERING if self._reorders else 1

    @property
    def is_settled(self) -> bool:
        """Whether a new clock that starts at the last packet would go on as this one does."""
        return not self._unsettled

    @property
    def allows_seeking(self) -> bool:
        """Whether a packet can be found by its stamp, and has the same stamp then."""
        return self._format in STREAMED_FORMATS or not (self._has_stepped_back or self._format == DAHUA_FORMAT)

    def tick_of(self, packet: av.Packet, coming: Sequence[av.Packet]) -> int:
        stamp = self._stamp(packet)
        self._unsettled = max(self._unsettled - 1, 0)
        if not self._recent:
            tick = (stamp or 0) if self._first_tick is None else self._first_tick
            self._offset = 0 if stamp is None else tick - stamp
            self._last_dts = packet.dts
        elif stamp is None:
            tick = max(self._recent) + self._step
        elif packet.is_discard:  # What an edit list hides may overlap what it shows.
            self.last_tick = stamp + self._offset
            return self.last_tick
        else:
            tick = self._place(packet, stamp, coming)
        self._recent.append(tick)
        self.last_tick, self._last_position = tick, packet.pos
        return tick

    def _stamp(self, packet: av.Packet) -> int | None:
        return None if self._is_bare else packet.dts if self._format in _DECODE_TIME_FORMATS else packet.pts

    def _stamps(self, packets: Sequence[av.Packet]) -> list[int]:
        return [stamp for packet in packets if (stamp := self._stamp(packet)) is not None]

    def _place(self, packet: av.Packet, stamp: int, coming: Sequence[av.Packet]) -> int:
        tick, latest = stamp + self._offset, max(self._recent)
        if not self._reorders and abs(tick - latest) > MAX_REORDERING * self._step:
            for following in self._stamps(coming):
                if latest + 1 < following + self._offset <= latest + 3 * self._step:  # Only this stamp is damaged.
                    return self._nudged((latest + following + self._offset) // 2)
        dts = stamp if self._format == DAHUA_FORMAT else packet.dts
        advance = None if dts is None or self._last_dts is None else dts - self._last_dts
        self._last_dts = self._last_dts if dts is None else dts
        if self._unsettled and self._offset_before_jump is not None and self._is_near(stamp + self._offset_before_jump):
            return stamp + self._offset_before_jump  # a B-frame from before the jump
        is_repeat = tick in self._recent and (tick == latest or (advance or 0) > 0)
        if is_repeat or (not self._reorders and latest - self._step < tick < latest and (advance or 0) <= 0):
            return self._nudged(tick + 1 if self._reorders else latest + 1)
        if self._is_near(tick) and not self._steps_back(packet, tick, advance) and not self._is_set_ahead(packet, tick):
            return tick
        before = self._offset
        self._run_on(packet, stamp, self._stamps(coming))
        is_plain_join = self._format in STREAMED_FORMATS and self._offset - before == self._step - (advance or 0)
        self.is_mended |= not is_plain_join
        self._has_stepped_back |= self._offset > before
        return stamp + self._offset

    def _is_near(self, tick: int) -> bool:
        return abs(tick - max(self._recent)) <= self._longest_gap

    def _nudged(self, tick: int) -> int:
        """Give a frame a time of its own, without moving the frames after it."""
        self.is_mended, self._unsettled = True, max(self._unsettled, 1)
        return tick

    def _steps_back(self, packet: av.Packet, tick: int, advance: int | None) -> bool:
        if advance is None or advance > 0:
            return False
        if self._format in _FORMATS_THAT_STORE_DECODE_TIMES:
            return advance <= -self._step
        # Elsewhere an earlier stamp may be a B-frame's, if there is room for one.
        recent = self._recent
        is_too_old = len(recent) == MAX_REORDERING and tick < min(recent)
        has_room = (self._reorders or bool(self._holes(recent))) and tick not in recent and not is_too_old
        return tick < max(recent) and (packet.is_keyframe or not has_room)

    def _is_set_ahead(self, packet: av.Packet, tick: int) -> bool:
        """Dahua's frames also count milliseconds, which tells a clock that was set from a pause in the recording."""
        if self._format != DAHUA_FORMAT or (gap_ms := tick - max(self._recent)) <= _DAHUA_SLACK_MS:
            return False
        before_ms, now_ms = (
            int.from_bytes(self._track.bytes_at((position or 0) + _DAHUA_COUNTER_OFFSET, 2), "little")
            for position in (self._last_position, packet.pos)
        )
        unexplained_ms = (gap_ms - (now_ms - before_ms)) % _DAHUA_COUNTER_MS
        return _DAHUA_SLACK_MS <= unexplained_ms <= _DAHUA_COUNTER_MS - _DAHUA_SLACK_MS

    def _run_on(self, packet: av.Packet, stamp: int, coming: list[int]) -> None:
        """Move the offset so that the frames after a jump take the first free places after those before it."""
        coming = coming if self._reorders else []
        self._offset_before_jump = self._offset if coming and not self._is_near(stamp + self._offset) else None
        late = [] if self._offset_before_jump is None else [s for s in coming if self._is_near(s + self._offset)]
        taken = [*self._recent, *(each + self._offset for each in late)]
        after = [stamp, *(each for each in coming if abs(each - stamp) <= self._longest_gap)]
        holes = self._holes(taken) if self._reorders and not packet.is_keyframe else []
        offsets = (place - min(after) for place in [*holes, max(taken) + self._step])
        self._offset = next(
            offset
            for offset in offsets
            if all(2 * abs(new + offset - old) >= self._step for new in after for old in taken)
        )
        self._unsettled = self.lookahead
        self.jump_ticks.append(min(after) + self._offset)

    def _holes(self, ticks: Sequence[int]) -> list[int]:
        return [
            earlier + self._step for earlier, later in pairwise(sorted(ticks)) if later - earlier > 1.5 * self._step
        ]
