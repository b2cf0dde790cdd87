"""The candidates for each joint: the peaks of its heat map."""

from dataclasses import dataclass

import numpy as np

from ddray.arrays import FloatArray, IntArray
from ddray.skeleton import Joint

LEAST_HEAT = np.array([0.3 if Joint.RIGHT_HIP <= joint <= Joint.LEFT_ANKLE else 0.03 for joint in Joint])
"""A faint arm is better than none. A faint hip is the network's guess at a hidden one, and would misplace the torso
that every feature is measured from."""
MOST_PER_JOINT = 16
"""More people than a cabin holds. It bounds the work on a picture of a crowd, or of noise."""

_DOWN, _RIGHT = np.indices((3, 3)).reshape(2, 9) - 1


@dataclass(frozen=True, slots=True)
class Peaks:
    joints: IntArray
    points: FloatArray
    """(n, 2): x and y in cells, whose centres are whole numbers."""
    heat: FloatArray


def find_peaks(heat_maps: FloatArray) -> Peaks:
    """Return the local maxima of (rows, columns, 18), by joint and then by falling heat."""
    rows, columns, _ = heat_maps.shape
    y, x, joints = np.unravel_index(np.flatnonzero(heat_maps > LEAST_HEAT), heat_maps.shape)
    around_y, around_x = y[:, None] + _DOWN, x[:, None] + _RIGHT
    inside = (around_y >= 0) & (around_y < rows) & (around_x >= 0) & (around_x < columns)
    around = heat_maps[around_y % rows, around_x % columns, joints[:, None]] * inside
    # Of equal neighbours argmax takes the first, so a flat top gives one peak.
    found = np.flatnonzero(around.argmax(axis=1) == 4)
    found = found[np.lexsort((-around[found, 4], joints[found]))]
    found = found[np.arange(len(found)) - np.searchsorted(joints[found], joints[found]) < MOST_PER_JOINT]

    # A peak is a Gaussian, so its logarithm is a parabola whose top the cells on either side give.
    logs = np.log(np.maximum(around[found], 1e-3))
    before, centre, after = logs[:, [3, 1]], logs[:, [4]], logs[:, [5, 7]]
    offsets = (after - before) / np.maximum(2 * (2 * centre - before - after), 1e-6)
    offsets *= inside[found][:, [3, 1]] & inside[found][:, [5, 7]]
    return Peaks(joints[found], np.column_stack([x[found], y[found]]) + offsets, around[found, 4])
