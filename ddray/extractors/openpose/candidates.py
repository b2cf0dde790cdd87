"""OpenPose's peaks and limb scores found on a GPU, in arrays of a fixed shape, so that the maps need not come back."""

from typing import Any

import numpy as np

from ddray.arrays import FloatArray, Keypoints
from ddray.extractors.openpose import grouping
from ddray.extractors.openpose.grouping import LEAST_HEAT, LIMBS, MOST_PER_JOINT, Peaks
from ddray.skeleton import Joint

PEAKS = (len(Joint), MOST_PER_JOINT)
PAIRS = (len(LIMBS), MOST_PER_JOINT, MOST_PER_JOINT)


def find_candidates(maps: Any) -> tuple[Any, Any, Any, Any]:
    """Return the points and the heat of the PEAKS, which is 0 where a joint has fewer, and the scores of the PAIRS."""
    import jax
    import jax.numpy as jnp

    maps = grouping.smoothed(maps)
    heat_maps = maps[..., : len(Joint)]
    joints, y, x = jnp.indices((len(Joint), *maps.shape[:2])).reshape(3, -1)
    around, _ = grouping.neighbourhoods(heat_maps, y, x, joints)
    is_found = grouping.is_peak(around) & (around[:, 4] > jnp.asarray(LEAST_HEAT)[joints])
    heat = jnp.where(is_found, around[:, 4], 0).reshape(len(Joint), -1)
    heat, cells = jax.lax.top_k(jnp.pad(heat, [(0, 0), (0, MOST_PER_JOINT)]), MOST_PER_JOINT)  # A map may be tiny.
    y, x = jnp.divmod(cells.ravel(), maps.shape[1])
    around, inside = grouping.neighbourhoods(heat_maps, y, x, np.indices(PEAKS)[0].ravel())
    points = grouping.tops(y, x, around, inside).reshape(*PEAKS, 2)

    limbs, first, second = np.indices(PAIRS).reshape(3, -1)
    affinity, supported = grouping.score(maps, limbs, points[LIMBS[limbs, 0], first], points[LIMBS[limbs, 1], second])
    return points, heat, affinity.reshape(PAIRS), supported.reshape(PAIRS)


def people_among(points: FloatArray, heat: FloatArray, affinity: FloatArray, supported: FloatArray) -> Keypoints:
    """Return what `grouping.find_people` does for the maps that these candidates are from."""
    joints, ranks = np.nonzero(heat)
    peaks = Peaks(joints, points[joints, ranks], heat[joints, ranks])
    limbs, starts, ends = grouping.candidate_limbs(peaks)
    pairs = limbs, ranks[starts], ranks[ends]
    return grouping.group(peaks, starts, ends, affinity[pairs], supported[pairs] > 0)
