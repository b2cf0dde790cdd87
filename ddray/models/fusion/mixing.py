"""How much each score counts, which also calibrates the confidences."""

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import FloatArray
from ddray.models.fusion.folds import balanced_weights

PRIOR_WEIGHT = 1.0
PRIOR_STRENGTH = 0.01
"""Pulls the weights towards PRIOR_WEIGHT, which keeps them finite when no held-out clip was wrong."""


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
