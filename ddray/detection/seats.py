"""Which seat is the driver's, told from who sits where over whole trips.

No car moves without its driver, so of two seats that are seen taken together, the driver's is the one that is taken
alone for longer. A seat is a passenger's only if it was seen taken beside the driver's.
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
    """Each was taken alone for a while, and only one can be the driver's."""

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

    alone_s, together_s = _time_alone(views, seats, front)
    first, second, *_ = sorted(front, key=lambda seat: -alone_s[seat])
    if alone_s[first] < max(STAY_S, LEAD * alone_s[second], LEAST_ALONE_SHARE * together_s):
        return Seating(seats, passengers=back, doubted=front if alone_s[second] else [])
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


def _time_alone(views: Sequence[CabinView], seats: list[Seat], front: list[Seat]) -> tuple[dict[Seat, float], float]:
    """Return how long each front seat was the only one taken, and how long several were."""
    alone_s, together_s = dict.fromkeys(front, 0.0), 0.0
    for view in views:
        by_seat = defaultdict(list)
        for occupant in view.occupants:
            by_seat[_nearest(seats, occupant)].append(occupant)
        taken, together = {seat: stays(by_seat[seat]) for seat in front}, []
        for seat, own in taken.items():
            others = joined(each for other in front if other != seat for each in taken[other])
            alone_s[seat] += total_s(lasting(without(own, others), STAY_S))
            together += shared(own, others)
        together_s += total_s(joined(together))
    return alone_s, together_s
