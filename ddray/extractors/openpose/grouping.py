"""From OpenPose's maps to people: the peaks of the heat maps, joined along the affinity fields."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ddray.arrays import BoolArray, FloatArray, IntArray, Keypoints
from ddray.skeleton import Joint

LEAST_HEAT = np.array([0.3 if Joint.RIGHT_HIP <= joint <= Joint.LEFT_ANKLE else 0.03 for joint in Joint])
"""A faint arm is better than none. A faint hip is the network's guess at a hidden one, and would misplace the torso
that every feature is measured from."""
FAINT_HEAT, CLEAR_HEAT = 0.25, 0.5
MOST_PER_JOINT = 16
"""More people than a cabin holds. It bounds the work on a picture of a crowd, or of noise."""

_DOWN, _RIGHT = np.indices((3, 3)).reshape(2, 9) - 1

HEAT_MAPS = 19
"""The joints and the background."""
LIMBS = np.array(
    [
        *[(1, 8), (8, 9), (9, 10), (1, 11), (11, 12), (12, 13)],
        *[(1, 2), (2, 3), (3, 4), (2, 16), (1, 5), (5, 6), (6, 7), (5, 17)],
        *[(1, 0), (0, 14), (0, 15), (14, 16), (15, 17)],
    ]
)
"""The joints that each affinity field points from and to, in the order of the x and y channels of both networks."""
STEPS = np.linspace(0, 1, 10)[:, None]
LEAST_AFFINITY = 0.05
LEAST_SUPPORT = 0.7
"""The share of the points along a limb at which the field must agree with it."""
LEAST_MEAN_AFFINITY = 0.01
"""A limb without that support, such as a dark sleeve, may still join what the supported ones leave over."""
LEAST_JOINTS = 3
LEAST_TOTAL_HEAT = 1.2
"""Less than a face gives, and more than a headrest does."""


@dataclass(frozen=True, slots=True)
class Peaks:
    joints: IntArray
    points: FloatArray
    """(n, 2): x and y in cells, whose centres are whole numbers."""
    heat: FloatArray


def find_peaks(heat_maps: FloatArray) -> Peaks:
    """Return the local maxima of (rows, columns, 18), by joint and then by falling heat."""
    y, x, joints = np.unravel_index(np.flatnonzero(heat_maps > LEAST_HEAT), heat_maps.shape)
    around, inside = neighbourhoods(heat_maps, y, x, joints)
    found = np.flatnonzero(is_peak(around))
    found = found[np.lexsort((-around[found, 4], joints[found]))]
    found = found[np.arange(len(found)) - np.searchsorted(joints[found], joints[found]) < MOST_PER_JOINT]
    return Peaks(joints[found], tops(y[found], x[found], around[found], inside[found]), around[found, 4])


def find_people(maps: FloatArray) -> Keypoints:
    """Return (people, 18, 3) in cells, the most confident first, from (rows, columns, 19 heat maps + 38 fields)."""
    maps = smoothed(maps)
    peaks = find_peaks(maps[..., : len(Joint)])
    limbs, starts, ends = candidate_limbs(peaks)
    return group(peaks, starts, ends, *score(maps, limbs, peaks.points[starts], peaks.points[ends]))


def group(peaks: Peaks, starts: IntArray, ends: IntArray, affinity: FloatArray, supported: BoolArray) -> Keypoints:
    """Return the people that the best of these limbs between peaks make."""
    # By affinity alone, a faint peak halfway along a forearm often beats the wrist.
    order = np.lexsort((-(affinity + peaks.heat[starts] + peaks.heat[ends]), ~supported))
    order = order[affinity[order] > LEAST_MEAN_AFFINITY]
    owners = _join(peaks.joints, np.arange(len(peaks.joints)), starts[order], ends[order])
    people = np.full((len(owners), len(Joint), 3), np.nan, np.float32)
    people[owners, peaks.joints] = np.column_stack([peaks.points, peaks.heat])
    joints, heat = np.bincount(owners), np.bincount(owners, peaks.heat)
    kept = np.flatnonzero((joints >= LEAST_JOINTS) & (heat >= LEAST_TOTAL_HEAT))
    return people[kept[np.argsort(-heat[kept])]]


def candidate_limbs(peaks: Peaks) -> tuple[IntArray, ...]:
    is_start, is_end = LIMBS.T[..., None] == peaks.joints
    return np.nonzero(is_start[:, :, None] & is_end[:, None, :])


# The next five take NumPy's arrays, or JAX's on a GPU.


def smoothed(maps: Any) -> Any:
    """A faint joint is a low, wide hill, on which rounding alone would decide the highest cell.

    The map of a clear joint is left as it is, since smoothing would lower its peak by a third.
    """
    xp = maps.__array_namespace__()
    faintness = xp.clip((CLEAR_HEAT - maps.max(axis=(0, 1))) / (CLEAR_HEAT - FAINT_HEAT), 0, 1)
    share = xp.where(xp.arange(maps.shape[2]) < HEAT_MAPS, faintness, 1)
    padded = xp.pad(maps, [(1, 1), (1, 1), (0, 0)], "edge")
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return maps + share * ((rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16 - maps)


def neighbourhoods(heat_maps: Any, y: Any, x: Any, joints: Any) -> tuple[Any, Any]:
    """Return (cells, 9): the heat in and around each cell, and which of those nine lie inside the map."""
    rows, columns, _ = heat_maps.shape
    around_y, around_x = y[:, None] + _DOWN, x[:, None] + _RIGHT
    inside = (around_y >= 0) & (around_y < rows) & (around_x >= 0) & (around_x < columns)
    return heat_maps[around_y % rows, around_x % columns, joints[:, None]] * inside, inside


def is_peak(around: Any) -> Any:
    """Of equal neighbours argmax takes the first, so a flat top gives one peak."""
    return around.argmax(axis=1) == 4


def tops(y: Any, x: Any, around: Any, inside: Any) -> Any:
    """A peak is a Gaussian, so its logarithm is a parabola whose top the cells on either side give."""
    xp = around.__array_namespace__()
    logs = xp.log(xp.maximum(around, 1e-3))
    before, centre, after = logs[:, [3, 1]], logs[:, [4]], logs[:, [5, 7]]
    offsets = (after - before) / xp.maximum(2 * (2 * centre - before - after), 1e-6)
    return xp.column_stack([x, y]) + offsets * (inside[:, [3, 1]] & inside[:, [5, 7]])


def score(maps: Any, limbs: Any, starts: Any, ends: Any) -> tuple[Any, Any]:
    """Return the mean of each limb's field along it, and whether the field agrees with it nearly all the way."""
    xp = maps.__array_namespace__()
    spans = ends - starts
    directions = spans / xp.maximum(xp.hypot(*spans.T), 1e-6)[:, None]
    points = starts[:, None] + STEPS * spans[:, None]
    x, y = xp.rint(points).astype(int).transpose(2, 0, 1)
    channels = HEAT_MAPS + 2 * limbs[:, None]
    along = maps[y, x, channels] * directions[:, :1] + maps[y, x, channels + 1] * directions[:, 1:]
    return along.mean(axis=1), (along > LEAST_AFFINITY).sum(axis=1) >= round(LEAST_SUPPORT * len(STEPS))


def _join(joints: IntArray, owners: IntArray, starts: IntArray, ends: IntArray) -> IntArray:
    """Merge the owners of each pair of peaks in turn, unless that would give somebody a joint twice."""
    owners = owners.copy()
    held = np.bincount(owners, 1 << joints).astype(int).tolist()
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        first, second = owners[start], owners[end]
        if not held[first] & held[second]:
            held[first] |= held[second]
            owners[owners == second] = first
    return owners
