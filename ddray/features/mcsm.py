"""Filling missing joints: the skeleton paper's mean coordinate supplement method (MCSM)."""

import numpy as np

from ddray.arrays import BoolArray, FloatArray, Joints, Keypoints
from ddray.features.rest_pose import place_unseen_joints
from ddray.skeleton import Joint

FIXED_JOINTS = np.array([Joint.NECK, Joint.RIGHT_HIP, Joint.LEFT_HIP])
"""A seated driver's torso stays where it is."""
LEAST_SEEN_SHARE = 0.2
"""What a pose network reports in fewer frames than this is more often a mistake than a glimpse."""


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
