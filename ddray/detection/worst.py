"""Which of a history's events are the most worth a coach's time."""

from collections.abc import Iterable

import numpy as np

from ddray.arrays import BoolArray, FloatArray, IntArray
from ddray.detection.events import SAME_TIME_S
from ddray.detection.history import History, among
from ddray.detection.summary import severities_of

LONGEST_COUNTED_S = 60.0
"""Or long calls would crowd out all texting."""


def gravities(history: History) -> FloatArray:
    """Return each event's severity, times its confidence, times its length."""
    assert history.info
    events, lengths_s = history.events, np.diff(history.event_bounds_s)[:, 0]
    confidences = events["confidence"].fill_null(1).to_numpy()
    return severities_of(events["action"], history.info) * confidences * np.minimum(lengths_s, LONGEST_COUNTED_S)


def worst_events(history: History, count: int, is_candidate: BoolArray | bool = True) -> IntArray:
    """Return the rows of the gravest events, worst first. Whatever has severity 0 is not among them."""
    own = gravities(history)
    (rows,) = np.nonzero((own > 0) & is_candidate)
    return rows[np.argsort(-own[rows], kind="stable")[:count]]


def events_within(history: History, videos: Iterable[str]) -> BoolArray:
    """Tell the events that start or end in one of `videos`."""
    is_own = among(history.videos["video"], videos).to_numpy()
    ends_s = history.zeros_s + history.videos["duration_s"].to_numpy()
    order = np.argsort(ends_s)
    lasts = np.searchsorted(ends_s[order], history.event_bounds_s[:, 1] - SAME_TIME_S).clip(max=len(order) - 1)
    return np.asarray(is_own[history.video_of_events] | is_own[order[lasts]])
