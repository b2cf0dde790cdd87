"""Which seat is the driver's, told from who sits where over whole trips.

No car moves without its driver, so of two seats that are seen taken together, the driver's is the one that is taken
alone for longer. Someone who is left alone for a while may only be waiting at a stop, which tells nothing. A seat is
a passenger's only if it was seen taken beside the driver's.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ddray.detection.cabin import CabinView, Occupant
from ddray.detection.intervals import Intervals, joined, lasting, shared, total_s, without
from ddray.extractors.driver import LIKE_SIZE, STAY_S

SAME_SEAT_TORSOS = 0.7
LEAD = 2.0
"""How many times as long as any other the driver's seat must be taken alone."""
LEAST_ALONE_SHARE = 0.1
"""Of the time together. With less, the other person may only have been missed by the estimator."""
LONGEST_STOP_S = 600.0


@dataclass(frozen=True)
class Seat:
    x: float
    y: float
    size: float
    """As of an `Occupant`."""

    def distance(self, occupant: Occupant) -> float:
        """In torsos, and infinite for someone who looks too large or too small for it."""
        smaller, larger = sorted([self.size, occupant.size])
        return (
            math.hypot(self.x - occupant.x, self.y - occupant.y) / larger if smaller >= LIKE_SIZE * larger else math.inf
        )


@dataclass(frozen=True)
class Seating:
    seats: Sequence[Seat] = ()
    """Those that were seen taken together. Anyone elsewhere is a lone driver."""
    driver: Seat | None = None
    passengers: Sequence[Seat] = field(default_factory=list)
    doubted: Sequence[Seat] = field(default_factory=list)
    """Someone sat alone in one of them, and nothing tells whether that was the driver."""

    def seat_of(self, occupant: Occupant) -> Seat | None:
        return _nearest(self.seats, occupant)

    def occupants(self, view: CabinView, seats: Sequence[Seat | None]) -> list[Occupant]:
        return [occupant for occupant in view.occupants if (seat := self.seat_of(occupant)) and seat in seats]


def find_seating(views: Sequence[CabinView]) -> Seating:
    """Read the recordings of one camera."""
    seats: list[Seat] = []
    rivalries: list[tuple[Seat, Seat]] = []
    behind: list[Seat] = []
    for followed, other in (pair for view in views for pair in _seen_together(view)):
        own, others = _seat_for(followed, seats), _seat_for(other, seats)
        if own != others and other.role == "rival":
            rivalries.append((own, others))
        elif own != others and other.size < LIKE_SIZE * followed.size:
            behind.append(others)
    front = list(dict.fromkeys(seat for pair in rivalries for seat in pair))
    back = [seat for seat in dict.fromkeys(behind) if seat not in front]
    if not front:
        return Seating(seats, passengers=back)

    alone, together = _time_alone(views, seats, front)
    first, second, *_ = sorted(front, key=lambda seat: -total_s(alone[seat]))
    driven_s, other_s = total_s(_without_stops(alone[first], together)), total_s(alone[second])
    if driven_s < max(STAY_S, LEAD * other_s, LEAST_ALONE_SHARE * total_s(together)):
        return Seating(seats, passengers=back, doubted=front if other_s or (alone[first] and not driven_s) else [])
    beside = [seat for pair in set(rivalries) if first in pair for seat in pair if seat != first]
    return Seating(seats, first, [*beside, *back])


def stays(occupants: Sequence[Occupant]) -> Intervals:
    """Return when a seat is taken. Estimators lose a second person for seconds at a time."""
    return joined((each for occupant in occupants for each in occupant.present), STAY_S)


def _seen_together(view: CabinView) -> list[tuple[Occupant, Occupant]]:
    followed = {each.chunk: each for each in view.occupants if each.role == "followed"}
    pairs = [(followed[each.chunk], each) for each in view.occupants if each.role != "followed"]
    return [(one, other) for one, other in pairs if other.role == "rival" or _time_shared_s(one, other) >= STAY_S]


def _time_shared_s(one: Occupant, other: Occupant) -> float:
    return total_s(shared(one.present, other.present))


def _nearest(seats: Sequence[Seat], occupant: Occupant) -> Seat | None:
    near = [seat for seat in seats if seat.distance(occupant) <= SAME_SEAT_TORSOS]
    return min(near, key=lambda seat: seat.distance(occupant), default=None)


def _seat_for(occupant: Occupant, seats: list[Seat]) -> Seat:
    """Return the occupant's seat, adding it if it is new."""
    if (seat := _nearest(seats, occupant)) is None:
        seats.append(seat := Seat(occupant.x, occupant.y, occupant.size))
    return seat


def _time_alone(
    views: Sequence[CabinView], seats: list[Seat], front: list[Seat]
) -> tuple[dict[Seat, Intervals], Intervals]:
    """Return when each front seat was the only one taken, and when several were, with the recordings end to end."""
    by_seat: dict[Seat | None, Intervals] = defaultdict(list)
    offset_s = 0.0
    for view in views:
        for occupant in view.occupants:
            by_seat[_nearest(seats, occupant)] += [(offset_s + a, offset_s + b) for a, b in occupant.present]
        offset_s += max((end_s for occupant in view.occupants for _, end_s in occupant.present), default=0)
    taken, alone, together = {seat: joined(by_seat[seat], STAY_S) for seat in front}, {}, []
    for seat, own in taken.items():
        others = joined(each for other in front if other != seat for each in taken[other])
        alone[seat] = lasting(without(own, others), STAY_S)
        together += shared(own, others)
    return alone, joined(together)


def _without_stops(alone: Intervals, together: Intervals) -> Intervals:
    """Keep the time before anyone else got in, long stretches, and a last one that outlasts the time together."""
    if not together:
        return alone
    last_s = min(LONGEST_STOP_S, total_s(together))
    return [
        (start_s, end_s)
        for start_s, end_s in alone
        if end_s <= together[0][0] or end_s - start_s >= (last_s if start_s >= together[-1][1] else LONGEST_STOP_S)
    ]
