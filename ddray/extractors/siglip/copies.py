"""Altered copies of a picture and its joints, from which `fusion` learns what other cameras would have seen."""

import cv2
import numpy as np

from ddray.arrays import Image, Joints
from ddray.skeleton import Joint

MOST_TILT_DEGREES = 8
ZOOMS = (0.85, 1.25)
MOST_SHIFT = 0.08
"""As a share of the picture."""
GAINS = (0.4, 1.0)
NOISE_LEVELS = (2, 8)
_OTHER_SIDE = [
    Joint[joint.name.replace("LEFT", "RIGHT") if "LEFT" in joint.name else joint.name.replace("RIGHT", "LEFT")]
    for joint in Joint
]


def greyed(picture: Image, joints: Joints, random: np.random.Generator) -> tuple[Image, Joints]:
    """Return it moved, grey, darker and noisy, as a camera sees at night."""
    picture, joints = _moved(picture, joints, random)
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32) * random.uniform(*GAINS)
    grey += random.uniform(*NOISE_LEVELS) * random.standard_normal(grey.shape, np.float32)
    return np.asarray(cv2.cvtColor(np.clip(grey, 0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB), np.uint8), joints


def mirrored(picture: Image, joints: Joints, random: np.random.Generator) -> tuple[Image, Joints]:
    """Return it moved and mirrored, as in a car with the wheel on the other side. Left joints become right ones."""
    swapped = joints[_OTHER_SIDE] * (-1, 1) + (picture.shape[1], 0)
    return _moved(np.asarray(cv2.flip(picture, 1), np.uint8), swapped, random)


def _moved(picture: Image, joints: Joints, random: np.random.Generator) -> tuple[Image, Joints]:
    height, width = picture.shape[:2]
    tilt = random.uniform(-MOST_TILT_DEGREES, MOST_TILT_DEGREES)
    warp = np.asarray(cv2.getRotationMatrix2D((width / 2, height / 2), tilt, random.uniform(*ZOOMS)), np.float64)
    warp[:, 2] += random.uniform(-MOST_SHIFT, MOST_SHIFT, 2) * (width, height)
    return np.asarray(cv2.warpAffine(picture, warp, (width, height)), np.uint8), joints @ warp[:, :2].T + warp[:, 2]
