"""Guessing where joints are when a clip never shows them, as with the hips from most cabin cameras."""

import numpy as np

from ddray.arrays import BoolArray, Joints
from ddray.skeleton import PARENTS, Joint

OFFSETS = {
    Joint.NOSE: (0.0, -0.4),
    Joint.RIGHT_SHOULDER: (-0.35, 0.0),
    Joint.RIGHT_ELBOW: (-0.1, 0.55),
    Joint.RIGHT_WRIST: (0.2, 0.45),
    Joint.LEFT_SHOULDER: (0.35, 0.0),
    Joint.LEFT_ELBOW: (0.1, 0.55),
    Joint.LEFT_WRIST: (-0.2, 0.45),
    Joint.RIGHT_HIP: (-0.2, 1.0),
    Joint.RIGHT_KNEE: (0.0, 0.75),
    Joint.RIGHT_ANKLE: (0.0, 0.75),
    Joint.LEFT_HIP: (0.2, 1.0),
    Joint.LEFT_KNEE: (0.0, 0.75),
    Joint.LEFT_ANKLE: (0.0, 0.75),
    Joint.RIGHT_EYE: (-0.07, -0.07),
    Joint.LEFT_EYE: (0.07, -0.07),
    Joint.RIGHT_EAR: (-0.15, 0.03),
    Joint.LEFT_EAR: (0.15, 0.03),
}
"""From each joint's parent, in torso lengths, for an upright adult who faces the camera. y points down."""

_CHILDREN = np.array(list(PARENTS))
_PARENTS = np.array(list(PARENTS.values()))
_OFFSETS = np.array([OFFSETS[child] for child in PARENTS])
_LENGTHS = np.hypot(*_OFFSETS.T)


def place_unseen_joints(joints: Joints, known: BoolArray) -> Joints:
    """Put each joint that is not `known` (18 booleans) at its offset from its parent."""
    offsets = _OFFSETS * _torso_length(joints, known)
    placed = joints.copy()
    if not known[Joint.NECK]:
        placed[:, Joint.NECK] = _neck_position(joints, known, offsets)
    for limb in np.flatnonzero(~known[_CHILDREN]):
        placed[:, _CHILDREN[limb]] = placed[:, _PARENTS[limb]] + offsets[limb]
    return placed


def _torso_length(joints: Joints, known: BoolArray) -> float:
    """Estimate it from the median lengths of the known limbs. Long limbs, measured best, weigh most."""
    limbs = known[_CHILDREN] & known[_PARENTS]
    if not limbs.any():
        return float(np.ptp(joints[:, known], axis=(0, 1)).max(initial=1)) if known.any() else 1.0
    vectors = joints[:, _CHILDREN[limbs]] - joints[:, _PARENTS[limbs]]
    lengths = np.sort(np.hypot(vectors[..., 0], vectors[..., 1]), axis=0)
    medians = (lengths[(len(lengths) - 1) // 2] + lengths[len(lengths) // 2]) / 2  # np.median is slow on so few
    return float(medians.sum() / _LENGTHS[limbs].sum())


def _neck_position(joints: Joints, known: BoolArray, offsets: Joints) -> Joints:
    """Return the place that best fits the resting figure to the known joints."""
    from_neck = np.zeros((len(Joint), 2))
    for child, parent, offset in zip(_CHILDREN, _PARENTS, offsets, strict=True):
        from_neck[child] = from_neck[parent] + offset
    return (joints.mean(axis=0) - from_neck)[known].sum(axis=0) / np.maximum(known.sum(), 1)
