"""The COCO-18 skeleton, which every pose estimator is mapped to, and its measures."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache

import numpy as np

from ddray.arrays import IntArray, Joints, Keypoints


class Joint(IntEnum):
    NOSE = 0
    NECK = 1
    RIGHT_SHOULDER = 2
    RIGHT_ELBOW = 3
    RIGHT_WRIST = 4
    LEFT_SHOULDER = 5
    LEFT_ELBOW = 6
    LEFT_WRIST = 7
    RIGHT_HIP = 8
    RIGHT_KNEE = 9
    RIGHT_ANKLE = 10
    LEFT_HIP = 11
    LEFT_KNEE = 12
    LEFT_ANKLE = 13
    RIGHT_EYE = 14
    LEFT_EYE = 15
    RIGHT_EAR = 16
    LEFT_EAR = 17


PARENTS = {
    Joint.NOSE: Joint.NECK,
    Joint.RIGHT_SHOULDER: Joint.NECK,
    Joint.RIGHT_ELBOW: Joint.RIGHT_SHOULDER,
    Joint.RIGHT_WRIST: Joint.RIGHT_ELBOW,
    Joint.LEFT_SHOULDER: Joint.NECK,
    Joint.LEFT_ELBOW: Joint.LEFT_SHOULDER,
    Joint.LEFT_WRIST: Joint.LEFT_ELBOW,
    Joint.RIGHT_HIP: Joint.NECK,
    Joint.RIGHT_KNEE: Joint.RIGHT_HIP,
    Joint.RIGHT_ANKLE: Joint.RIGHT_KNEE,
    Joint.LEFT_HIP: Joint.NECK,
    Joint.LEFT_KNEE: Joint.LEFT_HIP,
    Joint.LEFT_ANKLE: Joint.LEFT_KNEE,
    Joint.RIGHT_EYE: Joint.NOSE,
    Joint.LEFT_EYE: Joint.NOSE,
    Joint.RIGHT_EAR: Joint.RIGHT_EYE,
    Joint.LEFT_EAR: Joint.LEFT_EYE,
}
"""The limbs, as a tree rooted at the neck. A parent comes before its children."""


def to_coco18(keypoints: Keypoints, names: Sequence[str]) -> Keypoints:
    """Map (..., len(names), 3) keypoints to COCO-18 by lower-case joint name.

    A missing neck is the midpoint of the shoulders.
    """
    mapped = np.full((*keypoints.shape[:-2], len(Joint), 3), np.nan, np.float32)
    joints, places = _places(tuple(names))
    mapped[..., joints, :] = keypoints[..., places, :]
    midpoint = (mapped[..., Joint.RIGHT_SHOULDER, :] + mapped[..., Joint.LEFT_SHOULDER, :]) / 2
    neck = mapped[..., Joint.NECK, :]
    mapped[..., Joint.NECK, :] = np.where(np.isnan(neck), midpoint, neck)
    return mapped


@cache
def _places(names: tuple[str, ...]) -> IntArray:
    """Return the joints that are named, and where each is among the names."""
    return np.array([(joint, names.index(joint.name.lower())) for joint in Joint if joint.name.lower() in names]).T


HEAD_JOINTS = [Joint.NOSE, Joint.RIGHT_EYE, Joint.LEFT_EYE, Joint.RIGHT_EAR, Joint.LEFT_EAR]
LIMBS = np.array(
    [
        (Joint.RIGHT_SHOULDER, Joint.LEFT_SHOULDER),
        (Joint.RIGHT_SHOULDER, Joint.RIGHT_ELBOW),
        (Joint.RIGHT_ELBOW, Joint.RIGHT_WRIST),
        (Joint.LEFT_SHOULDER, Joint.LEFT_ELBOW),
        (Joint.LEFT_ELBOW, Joint.LEFT_WRIST),
    ]
)
"""All about as long as each other, and in view when the hips are not."""


def limb_length(joints: Joints) -> float:
    """Return the usual length of the least foreshortened of LIMBS, or NaN when none was seen."""
    lengths = np.fmax.reduce(np.linalg.norm(joints[:, LIMBS[:, 0]] - joints[:, LIMBS[:, 1]], axis=-1), axis=1)
    return float(np.median(lengths[lengths > 0])) if (lengths > 0).any() else np.nan
