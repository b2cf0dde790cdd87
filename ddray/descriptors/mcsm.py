"""Filling missing joints: the skeleton paper's mean coordinate supplement method (MCSM), and a resting figure for those
that a clip never shows, as with the hips from most cabin cameras.
"""

import numpy as np

from ddray.arrays import BoolArray, FloatArray, Joints, Keypoints
from ddray.skeleton import PARENTS, Joint

FIXED_JOINTS = np.array([Joint.NECK, Joint.RIGHT_HIP, Joint.LEFT_HIP])
"""A seated driver's torso stays where it is."""
LEAST_SEEN_SHARE = 0.2
"""What a pose network reports in fewer frames than this is more often a mistake than a glimpse."""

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


def trusted_sightings(keypoints: Keypoints) -> BoolArray:
    """Return (frames, 18): where a joint was seen, leaving out joints seen in under a fifth of the driver's frames."""
    seen = np.isfinite(keypoints[..., 0]) & np.isfinite(keypoints[..., 1])
    return seen & (seen.sum(axis=0) / max(int(seen.any(axis=1).sum()), 1) >= LEAST_SEEN_SHARE)


def fill_missing_joints(keypoints: Keypoints) -> Joints:
    """Return a finite position for all 18 joints in each of a clip's frames, whatever is missing."""
    seen = trusted_sightings(keypoints)
    joints = np.where(seen[..., None], keypoints[..., :2], 0).astype(np.float64)
    counts = seen.sum(axis=0)
    means = joints.sum(axis=0) / np.maximum(counts, 1)[:, None]
    gappy = np.flatnonzero((counts > 0) & (counts < len(joints)))
    if len(gappy):
        joints[:, gappy] = _fill_gaps(joints[:, gappy], seen[:, gappy], means[gappy])
    joints[:, FIXED_JOINTS] = means[FIXED_JOINTS]
    return joints if counts.all() else place_unseen_joints(joints, counts > 0)


def _fill_gaps(tracks: FloatArray, seen: BoolArray, means: FloatArray) -> FloatArray:
    """Fill (frames, joints, 2) tracks, which hold zeros where they were not `seen`."""
    count = len(tracks)
    frame, joint = np.arange(count)[:, None], np.arange(seen.shape[1])
    # The first frame counts as known: when it was not seen it takes the mean.
    before = np.maximum.accumulate(np.where(seen, frame, 0))
    after = np.minimum.accumulate(np.where(seen, frame, count)[::-1])[::-1]
    known = tracks.copy()
    known[0] = np.where(seen[0, :, None], tracks[0], means)
    start = known[before, joint]
    end = known[np.where(after < count, after, before), joint]  # the last frames hold the last seen value
    # Averaging the frame before with the next seen one halves the remaining distance at each step.
    filled = end + (start - end) * (0.5 ** (frame - before))[..., None]

    lone = (after - before == 2) & (after < count) & (frame > before)
    frames, joints = np.nonzero(lone)
    around = frames + np.array([[-2], [-1], [1], [2]])
    inside = around % count
    counted = seen[inside, joints] & (around == inside)
    filled[lone] = (tracks[inside, joints] * counted[..., None]).sum(axis=0) / counted.sum(axis=0)[:, None]
    return filled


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
