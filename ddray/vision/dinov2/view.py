"""The part of each frame that the network sees."""

import math

import cv2
import numpy as np

from ddray.arrays import FloatArray, Image, IntArray, Keypoints
from ddray.skeleton import Joint
from ddray.vision.dinov2.body import known_mean, limb_length

SIDE = 224
SIDE_IN_LIMBS = 5.5
"""Holds a standing person, or a seated one with the wheel. A camera inside a car sees less, so nothing is cut."""
GREATEST_ZOOM = 3
MEDIAN_BRIGHTNESS = 0.45
"""Darker views are brightened towards it. Bright windows make cameras underexpose the cabin."""
LEAST_GAMMA = 0.45


def driver_boxes(keypoints: Keypoints, frame_size: tuple[int, int]) -> FloatArray:
    """Return (frames, 2, 2): the top left corner and the size of each frame's view, as shares of the frame."""
    points = keypoints[..., :2]
    hips = known_mean(points[:, [Joint.RIGHT_HIP, Joint.LEFT_HIP]], axis=1)
    centres = known_mean(np.stack([points[:, Joint.NECK], hips]), axis=0) / frame_size
    size = np.clip(SIDE_IN_LIMBS * limb_length(points) / np.array(frame_size), 1 / GREATEST_ZOOM, 1)
    corners = np.clip(centres - size / 2, 0, 1 - size)
    boxes = np.stack([corners, np.broadcast_to(size, corners.shape)], axis=1)
    boxes[np.isnan(corners).any(axis=1)] = [(0, 0), (1, 1)]
    return boxes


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
