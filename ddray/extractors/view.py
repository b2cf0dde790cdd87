"""The square picture of the driver that an image network sees, and the places in it where the body is read."""

import math

import cv2
import numpy as np

from ddray.arrays import FloatArray, Image, IntArray, Joints, known_mean
from ddray.skeleton import HEAD_JOINTS, Joint

SIDE = 224
LONGEST_SIDE = 3 * SIDE
"""Of the frames that views are cut from."""
MEDIAN_BRIGHTNESS = 0.45
"""Darker views are brightened towards it. Bright windows make cameras underexpose the cabin."""
LEAST_GAMMA = 0.45

# Distances are shares of the view.
SPREADS = np.array([0.07, 0.07, 0.07, 0.04, 0.06, 0.06, 0.06, 0.06])
"""Of the Gaussians at the right hand, the left hand, the head, the face and BESIDE_HEAD."""
BESIDE_HEAD = np.array([(-0.08, -0.1), (-0.08, 0.1), (0.08, -0.1), (0.08, 0.1)])
HAND_IN_FOREARMS = 0.3
"""How far beyond the wrist a hand holds something."""


def view(image: Image, box: FloatArray) -> Image:
    """Return the box of an RGB image as a SIDE × SIDE picture."""
    pixels = np.array(image.shape[1::-1])
    first: IntArray = np.floor(box[0] * pixels).astype(int)
    last: IntArray = np.ceil(box.sum(axis=0) * pixels).astype(int)
    inside = image[first[1] : last[1], first[0] : last[0]]
    interpolation = cv2.INTER_AREA if min(inside.shape[:2]) >= SIDE else cv2.INTER_LINEAR
    return _brighten(np.asarray(cv2.resize(inside, (SIDE, SIDE), interpolation=interpolation), np.uint8))


def _brighten(image: Image) -> Image:
    median = np.clip(np.median(image[::4, ::4].max(axis=-1)) / 255, 1 / 255, MEDIAN_BRIGHTNESS)
    gamma = max(math.log(MEDIAN_BRIGHTNESS) / math.log(median), LEAST_GAMMA)
    return np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8).take(image)


def hands(joints: Joints) -> FloatArray:
    wrists = joints[:, [Joint.RIGHT_WRIST, Joint.LEFT_WRIST]]
    return wrists + HAND_IN_FOREARMS * np.nan_to_num(wrists - joints[:, [Joint.RIGHT_ELBOW, Joint.LEFT_ELBOW]])


def body_places(joints: Joints) -> FloatArray:
    """Return the places of SPREADS, given joints as shares of each view. They are NaN where joints are missing."""
    head = known_mean(joints[:, [*HEAD_JOINTS, Joint.NECK]], axis=1)[:, None]
    face = known_mean(np.stack([head, joints[:, [Joint.NOSE]]]), axis=0)
    # A hand that reaches out of the picture is best seen at the edge, where its arm leaves.
    return np.clip(np.concatenate([hands(joints), head, face, head + BESIDE_HEAD], axis=1), 0, 1)
