"""Sets of time, as lists of (start_s, end_s) in order."""

from collections.abc import Iterable

import numpy as np

from ddray.arrays import BoolArray, FloatArray

type Intervals = list[tuple[float, float]]

_SLACK_S = 2e-3
"""Containers round times to as little as a millisecond."""


def joined(intervals: Iterable[tuple[float, float]], gap_s: float = 0) -> Intervals:
    """Return their union, with gaps of up to `gap_s` closed."""
    union: Intervals = []
    for start_s, end_s in sorted(intervals):
        if union and start_s - union[-1][1] <= gap_s + _SLACK_S:
            union[-1] = union[-1][0], max(union[-1][1], end_s)
        else:
            union.append((start_s, end_s))
    return union


def without(intervals: Intervals, removed: Intervals) -> Intervals:
    left, first = [], 0
    for start_s, end_s in intervals:
        while first < len(removed) and removed[first][1] <= start_s:
            first += 1
        cut = first
        while cut < len(removed) and removed[cut][0] < end_s:
            left.append((start_s, removed[cut][0]))
            start_s, cut = removed[cut][1], cut + 1
        left.append((start_s, end_s))
    return [(start_s, end_s) for start_s, end_s in left if end_s - start_s > _SLACK_S]


def shared(first: Intervals, second: Intervals) -> Intervals:
    return without(first, without(first, second))


def lasting(intervals: Intervals, least_s: float) -> Intervals:
    return [(start_s, end_s) for start_s, end_s in intervals if end_s - start_s >= least_s - _SLACK_S]


def total_s(intervals: Iterable[tuple[float, float]]) -> float:
    return sum(end_s - start_s for start_s, end_s in intervals)


def holds(intervals: Intervals, times_s: FloatArray) -> BoolArray:
    return np.asarray(np.searchsorted(np.ravel(intervals), times_s, "right") % 2 == 1)
