"""Weighted events per judged hour by calendar week, for a fleet and for each of its drivers or vehicles."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import numpy as np

from ddray.arrays import FloatArray, IntArray
from ddray.detection.summary import LITTLE_FOOTAGE_S
from ddray.report.detection_tables import length, rate

MOST_WEEKS = 13
LONGEST_SHOWN_GAP = 4
"""In weeks. A camera whose clock is years out must not push all others off the chart."""
_A_MONDAY = date(1969, 12, 29)
_WEEK_S, _MONDAY_S = 7 * 86400, -3 * 86400


@dataclass(frozen=True)
class Bar:
    monday: date
    rate: str
    judged: str
    is_thin: bool
    """Whether it rests on little footage."""
    height: float
    fleet_height: float | None
    """In per cent of the chart."""


class WeeklyTrend:
    """Made from a value for each video. Those without a start time are in no week."""

    def __init__(self, clocks_s: FloatArray, weighted_events: FloatArray, judged_s: FloatArray) -> None:
        weeks = np.floor((clocks_s - _MONDAY_S) / _WEEK_S)
        filled = np.unique(weeks[np.isfinite(weeks)]).astype(int).tolist()
        gaps = (range(one + 1, other) for one, other in pairwise(filled) if other - one <= LONGEST_SHOWN_GAP + 1)
        self._weeks = sorted([*filled, *(week for gap in gaps for week in gap)])[-MOST_WEEKS:]
        self._is_shown = np.isin(weeks, self._weeks)
        self._places = np.searchsorted(self._weeks, weeks[self._is_shown])
        self._values = weighted_events[self._is_shown], judged_s[self._is_shown]
        self._fleet = self._sums(np.zeros(len(weeks), np.int64), 1)[0]

    def of_fleet(self) -> list[Bar]:
        return self._bars(self._fleet, is_fleet=True)

    def of_groups(self, groups: IntArray, count: int) -> list[list[Bar]]:
        """`groups` has for each video a number below `count`, or -1."""
        return [self._bars(sums, is_fleet=False) for sums in self._sums(groups, count)]

    def _sums(self, groups: IntArray, count: int) -> FloatArray:
        """Return (groups, 2, weeks): the weighted events and the judged seconds."""
        weeks = len(self._weeks)
        cells = (groups[self._is_shown] + 1) * weeks + self._places
        sums = [np.bincount(cells, each, (count + 1) * weeks).reshape(count + 1, weeks)[1:] for each in self._values]
        return np.stack(sums, axis=1)

    def _bars(self, sums: FloatArray, is_fleet: bool) -> list[Bar]:
        if len(self._weeks) < 2 or not sums[1].any():
            return []
        own, fleet = _rates(sums), _rates(self._fleet)
        # A thin week's rate may be far off, so it does not set the scale.
        firm = [*_firm(own, sums[1]), *_firm(fleet, self._fleet[1])]
        top = max(firm, default=0) or max(filter(None, own), default=1)

        def height(per_hour: float | None) -> float | None:
            return None if per_hour is None else round(100 * min(per_hour / top, 1), 1)

        return [
            Bar(
                _A_MONDAY + timedelta(weeks=week),
                rate(own[place]),
                length(judged_s) if judged_s else "",
                judged_s < LITTLE_FOOTAGE_S,
                height(own[place]) or 0,
                None if is_fleet else height(fleet[place]),
            )
            for place, (week, judged_s) in enumerate(zip(self._weeks, sums[1].tolist(), strict=True))
        ]


def _rates(sums: FloatArray) -> list[float | None]:
    return [3600 * events / judged_s if judged_s else None for events, judged_s in sums.T.tolist()]


def _firm(rates: Sequence[float | None], judged_s: FloatArray) -> list[float]:
    return [each or 0 for each, own_s in zip(rates, judged_s, strict=True) if own_s >= LITTLE_FOOTAGE_S]
