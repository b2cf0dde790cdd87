"""The folds inside one fit, whose held-out scores weigh the branches and calibrate the confidences."""

from collections.abc import Sequence

import numpy as np

from ddray.arrays import BoolArray, FloatArray, IntArray

MOST_FOLDS = 16


def inner_folds(labels: IntArray, performers: Sequence[str]) -> IntArray:
    """Return each clip's fold: its performer's, or with a lone performer its turn among its action's clips."""
    names, folds = np.unique(performers, return_inverse=True)
    if len(names) == 1:
        for label in np.unique(labels):
            folds[labels == label] = np.arange(np.count_nonzero(labels == label))
    return folds % MOST_FOLDS


def learnable(labels: IntArray, folds: IntArray) -> BoolArray:
    """Return which clips' actions occur in another fold too. The held-out scores of the rest mean nothing."""
    occurs = np.zeros((labels.max() + 1, folds.max() + 1), bool)
    occurs[labels, folds] = True
    return np.asarray(occurs.sum(axis=1)[labels] > 1)


def balanced_weights(labels: IntArray) -> FloatArray:
    """Return weights that average 1 and give each label the same total."""
    counts = np.bincount(labels)
    return len(labels) / (np.count_nonzero(counts) * counts[labels])
