"""Dividing a movement by how much of it is done, so that pauses and pace do not shift its parts."""

import numpy as np

from ddray.arrays import FloatArray


def stage_weights(activity: FloatArray, stages: int) -> FloatArray:
    """Return (stages, steps) weights that average the steps around evenly spaced points of the summed `activity`."""
    activity = activity + 1e-9
    progress = (np.cumsum(activity) - activity / 2) / activity.sum()
    distances = stages * progress - (np.arange(stages)[:, None] + 0.5)
    weights = np.exp(-2 * distances**2) + 1e-9
    return weights / weights.sum(axis=1, keepdims=True)
