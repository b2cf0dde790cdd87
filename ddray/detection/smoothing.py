"""From the probabilities of each step of time to events."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ddray.arrays import BoolArray, FloatArray
from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.events import Event, Windows
from ddray.settings import DetectSettings

LEAST_PROBABILITY = 1e-3
"""Keeps one overconfident window from outweighing many others."""
LEAST_ABSENCE_S = 1.0
_SLACK_S = 2e-3
"""Containers round times to as little as a millisecond, which must not decide whether a limit is met."""


def min_confidence(settings: DetectSettings, label_count: int) -> float:
    return 0.25 + 0.75 / label_count if settings.min_confidence is None else settings.min_confidence


def reweighted(probabilities: FloatArray, weights: FloatArray) -> FloatArray:
    """Return rows scaled by each label's weight, and then to a sum of 1. Rows of zeros stay so."""
    scaled = probabilities * weights
    return scaled / np.maximum(scaled.sum(axis=1, keepdims=True), 1e-30)


def share_weights(assumed_shares: Sequence[float], normal: int, normal_share: float) -> FloatArray:
    """Return the weights that turn probabilities under the assumed shares into those under `normal_share` (Bayes)."""
    assumed = np.clip(assumed_shares[normal], 1e-6, 1 - 1e-6)
    weights = np.full(len(assumed_shares), (1 - normal_share) / (1 - assumed))
    weights[normal] = normal_share / assumed
    return weights


def blended(whole: FloatArray, short: FloatArray, short_weight: float) -> FloatArray:
    """Return the geometric mean of both windows' probabilities. The short one tells whether there is a driver."""
    whole = np.where(whole.any(axis=1, keepdims=True), whole, short)
    mean = (whole + LEAST_PROBABILITY) ** (1 - short_weight) * (short + LEAST_PROBABILITY) ** short_weight
    return reweighted(np.maximum(mean - LEAST_PROBABILITY, 0), np.asarray(short.any(axis=1, keepdims=True), np.float32))


def window_events(
    steps: Windows, labels: Sequence[str], settings: DetectSettings, is_open: BoolArray | None = None
) -> list[Event]:
    """Return the likeliest events of steps that follow each other. No smoothing hides a driver's absence.

    A step that `is_open` has equal probabilities, and speaks for `uncertain` however low the least confidence is set.
    """
    least = np.full(len(steps.starts_s), min_confidence(settings, len(labels)))
    if is_open is not None:
        least[is_open] = np.maximum(least[is_open], min_confidence(DetectSettings(), len(labels)))
    edges_s = np.append(steps.starts_s, steps.ends_s[-1])
    is_absent = np.asarray(~steps.probabilities.any(axis=1))
    for first, stop in _runs(is_absent):
        if edges_s[stop] - edges_s[first] < LEAST_ABSENCE_S - _SLACK_S and stop - first < len(is_absent):
            is_absent[first:stop] = False

    events = []
    for first, stop in _runs(is_absent):
        start_s, end_s = float(edges_s[first]), float(edges_s[stop])
        if is_absent[first]:
            events.append(Event(start_s, end_s, NO_DRIVER))
        elif end_s - start_s < settings.min_duration_s - _SLACK_S and stop - first < len(is_absent):
            events.append(Event(start_s, end_s, UNCERTAIN))
        else:
            events += _events_in_view(
                edges_s[first : stop + 1], steps.probabilities[first:stop], least[first:stop], labels, settings
            )
    return events


def _runs(flags: BoolArray) -> list[tuple[int, int]]:
    changes = (np.flatnonzero(np.diff(flags)) + 1).tolist()
    return list(zip([0, *changes], [*changes, len(flags)], strict=True))


def _events_in_view(
    edges_s: FloatArray, probabilities: FloatArray, least: FloatArray, labels: Sequence[str], settings: DetectSettings
) -> Iterator[Event]:
    """`uncertain` competes as one more action, whose probability is each step's `least` confidence."""
    seen_s = np.diff(edges_s) * probabilities.any(axis=1)
    evidence = np.log(np.column_stack([probabilities, least]) + LEAST_PROBABILITY) * seen_s[:, None]
    change_cost = settings.smoothing_s * math.log(10) + 1e-6  # Never free, so that no event is cut in two.
    for first, stop, state in best_path(edges_s, evidence, change_cost, settings.min_duration_s):
        means = seen_s[first:stop] @ probabilities[first:stop] / np.maximum(seen_s[first:stop].sum(), 1e-9)
        action, confidence = (labels[state], means[state]) if state < len(labels) else (UNCERTAIN, means.max())
        yield Event(float(edges_s[first]), float(edges_s[stop]), action, round(float(confidence), 4))


def best_path(
    edges_s: FloatArray, evidence: FloatArray, change_cost: float, min_duration_s: float
) -> list[tuple[int, int, int]]:
    """Return the (first step, stop, state) runs with the most (steps, states) evidence, less a cost for each run.

    This is Viterbi's algorithm with a least duration, in time that is linear in the steps.
    """
    count, state_count = evidence.shape
    totals = np.vstack([np.zeros(state_count), np.cumsum(evidence, axis=0)])
    latest_firsts = np.searchsorted(edges_s, edges_s - min_duration_s + _SLACK_S, "right") - 1
    best = [0.0, *[-math.inf] * count]  # of the paths that end at each edge
    last_runs = [(0, 0)] * (count + 1)
    # For each state, the best edge so far at which a run of it could have begun, and what that is worth.
    firsts, worths, offered = np.zeros(state_count, int), np.zeros(state_count), 1
    for stop, latest_first in enumerate(latest_firsts.tolist()):
        if stop == 0 or (latest_first < 0 and stop < count):
            continue
        while offered <= min(latest_first, stop - 1):
            worth = best[offered] - change_cost - totals[offered]
            firsts[worth > worths] = offered
            worths = np.maximum(worths, worth)
            offered += 1
        scores = worths + totals[stop]
        state = int(scores.argmax())
        best[stop], last_runs[stop] = float(scores[state]), (int(firsts[state]), state)

    runs, stop = [], count
    while stop:
        first, state = last_runs[stop]
        runs.append((first, stop, state))
        stop = first
    return runs[::-1]
