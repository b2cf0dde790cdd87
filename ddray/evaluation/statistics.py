"""Scores and intervals on plain arrays."""

from functools import lru_cache

import numpy as np

from ddray.arrays import Array, BoolArray, FloatArray, IntArray

RESAMPLES = 5000
CALIBRATION_BINS = 10


def confusion_matrix(actions: IntArray, predicted: IntArray, label_count: int) -> IntArray:
    """Return counts by (true, predicted) label. The extra last column is for `no_driver`."""
    columns = label_count + 1
    return np.bincount(actions * columns + predicted, minlength=label_count * columns).reshape(label_count, columns)


def mean_class_accuracy(confusion: IntArray) -> float:
    """Return the mean recall of the actions that were tested."""
    tested = confusion.sum(axis=1)
    return float(np.mean(confusion.diagonal()[tested > 0] / tested[tested > 0]))


def macro_f1(confusion: IntArray) -> float:
    """Return the mean F1 of the actions that were tested. `no_driver` lowers recall and is no class of its own."""
    tested, answered = confusion.sum(axis=1), confusion.sum(axis=0)[: len(confusion)]
    return float(np.mean(2 * confusion.diagonal()[tested > 0] / (tested + answered)[tested > 0]))


def calibration_error(confidences: FloatArray, correct: BoolArray) -> float | None:
    """Return the mean gap between confidence and accuracy in bins of equal width, weighted by their clips."""
    if not len(confidences):
        return None
    bins = np.minimum((confidences * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidences.astype(float) - correct)).sum() / len(confidences))


def performer_interval(values: Array, performers: IntArray) -> tuple[float, float] | tuple[None, None]:
    """Return the 95% percentile bootstrap interval of the mean of `values`, of which each clip has one.

    Whole performers are drawn, because one person's clips are not independent. One performer gives no interval.
    """
    clips = np.bincount(performers)
    sums, clips = np.bincount(performers, values)[clips > 0], clips[clips > 0]
    if len(clips) < 2:
        return None, None
    times_drawn = _times_drawn(len(clips))
    means = np.sort(times_drawn @ sums / (times_drawn @ clips))
    tail = round(0.025 * RESAMPLES)
    return float(means[tail]), float(means[-1 - tail])


@lru_cache(maxsize=1)
def _times_drawn(performer_count: int) -> FloatArray:
    shares = np.full(performer_count, 1 / performer_count)
    return np.random.default_rng(0).multinomial(performer_count, shares, RESAMPLES).astype(float)
