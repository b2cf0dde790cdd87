"""The folds inside one fit, whose held-out scores weigh the branches and calibrate the confidences."""

from collections.abc import Sequence

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import BoolArray, FloatArray, IntArray

MOST_FOLDS = 16

PRIOR_WEIGHT = 1.0
PRIOR_STRENGTH = 0.01
"""Pulls the weights towards PRIOR_WEIGHT, which keeps them finite when no held-out clip was wrong."""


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


def mixing_weights(scores: FloatArray, targets: FloatArray) -> FloatArray:
    """Return the non-negative weights of (clips, sources, labels) scores whose sum has the least log loss."""
    clip_weights = balanced_weights(targets.argmax(axis=1))[:, None]
    by_source = np.ascontiguousarray(scores.transpose(1, 0, 2))

    def loss(weights: FloatArray) -> tuple[float, FloatArray]:
        log_probabilities = scipy.special.log_softmax(np.tensordot(weights, by_source, axes=1), axis=1)
        gradient = np.tensordot(by_source, clip_weights * (np.exp(log_probabilities) - targets), axes=2)
        excess = weights - PRIOR_WEIGHT
        value = PRIOR_STRENGTH * excess @ excess - (clip_weights * targets * log_probabilities).sum()
        return value, gradient + 2 * PRIOR_STRENGTH * excess

    start = np.full(len(by_source), PRIOR_WEIGHT)
    return np.asarray(
        scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(start)).x
    )
