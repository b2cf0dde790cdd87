"""The image features of `fusion`: DINOv2's patches of a view of the driver, pooled where the skeleton says to look."""

import math
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ddray.arrays import Array, FloatArray, Image, IntArray, Joints, Keypoints, known_mean
from ddray.extractors.inference import BATCH_SIZE, Network, load_keras
from ddray.extractors.protocol import NetworkExtractor, Picture
from ddray.extractors.weights import from_hub
from ddray.keys import make_key
from ddray.registry import register
from ddray.settings import Camera, Rate
from ddray.skeleton import HEAD_JOINTS, Joint, limb_length
from ddray.video.frame import Frame

SIDE = 224
SIDE_IN_LIMBS = 5.5
"""Holds a standing person, or a seated one with the wheel. A camera inside a car sees less, so nothing is cut."""
GREATEST_ZOOM = 3
MEDIAN_BRIGHTNESS = 0.45
"""Darker views are brightened towards it. Bright windows make cameras underexpose the cabin."""
LEAST_GAMMA = 0.45

GRID = 4
REGION_COUNTS = {"grid": GRID * GRID, "hands": 2, "head": 2, "beside-head": 4}
"""The regions, in the order that they are stored."""
SPREADS = np.array([0.07, 0.07, 0.07, 0.04, 0.06, 0.06, 0.06, 0.06])
"""Of the Gaussians at the right hand, the left hand, the head, the face and BESIDE_HEAD."""
BESIDE_HEAD = np.array([(-0.08, -0.1), (-0.08, 0.1), (0.08, -0.1), (0.08, 0.1)])
HAND_IN_FOREARMS = 0.3
"""How far beyond the wrist a hand holds something."""
if TYPE_CHECKING:
    import keras
REPO = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
SHAPE = (sum(REGION_COUNTS.values()), 384)
"""Of one frame's features: regions and channels."""


@register
class Dinov2(NetworkExtractor):
    name = "dinov2"
    needs = "pose"

    @property
    def rate(self) -> Rate:
        return self.settings.image_fps

    def fingerprint(self) -> list[object]:
        self.weights_file()
        return [self.name, self.version, SHA256]

    def prepare(self, frame: Frame) -> Array:
        return frame.rgb(SIDE * GREATEST_ZOOM)

    def start(self, camera: Camera) -> DriverViews:
        return DriverViews(self.network)

    def weights_file(self) -> Path:
        return from_hub(REPO, REVISION, "model.safetensors", SHA256, self.settings)

    @cached_property
    def network(self) -> Network:
        def build() -> keras.Model:
            from safetensors.numpy import load_file

            from ddray.extractors.dinov2 import network

            return network.build(load_file(self.weights_file()), SIDE)

        return load_keras(make_key(*self.fingerprint()), build, (SIDE, SIDE, 3), self.device)


class DriverViews:
    """Holds one chunk's pictures until their keypoints are known."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._images: list[Image] = []
        self._frame_size = (1, 1)

    def add(self, picture: Picture) -> None:
        self._images.append(picture.pixels)
        self._frame_size = picture.frame_size

    def finish(self, needed: Array | None = None) -> Array:
        """Return (frames, *SHAPE) float16."""
        keypoints = np.asarray(needed)
        boxes = driver_boxes(keypoints, self._frame_size)
        joints = (keypoints[..., :2] / self._frame_size - boxes[:, :1]) / boxes[:, 1:]
        features = np.empty((len(self._images), *SHAPE), np.float16)
        for first in range(0, len(features), BATCH_SIZE):
            batch = slice(first, first + BATCH_SIZE)
            views = [view(image, box) for image, box in zip(self._images[batch], boxes[batch], strict=True)]
            (tokens,) = self._network(np.stack(views))
            features[batch] = pool(tokens[:, 1:], joints[batch])
        return features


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


# Distances are shares of the view.


def pool(patches: FloatArray, joints: Joints) -> FloatArray:
    """Return (views, regions, channels) from patches by row, given joints as shares of each view.

    A region whose joints are missing is NaN.
    """
    views, count, channels = patches.shape
    side = math.isqrt(count)
    cells = patches.reshape(views, GRID, side // GRID, GRID, side // GRID, channels).mean(axis=(2, 4))

    offsets = (np.arange(side) + 0.5) / side - _body_points(joints)[..., None]
    along = np.exp(-0.5 * (offsets / SPREADS[:, None, None]) ** 2)
    along /= along.sum(axis=-1, keepdims=True)
    weights = (along[:, :, 1, :, None] * along[:, :, 0, None, :]).reshape(views, len(SPREADS), count)
    return np.concatenate([cells.reshape(views, -1, channels), weights.astype(np.float32) @ patches], axis=1)


def _body_points(joints: Joints) -> FloatArray:
    wrists = joints[:, [Joint.RIGHT_WRIST, Joint.LEFT_WRIST]]
    forearms = np.nan_to_num(wrists - joints[:, [Joint.RIGHT_ELBOW, Joint.LEFT_ELBOW]])
    head = known_mean(joints[:, [*HEAD_JOINTS, Joint.NECK]], axis=1)[:, None]
    face = known_mean(np.stack([head, joints[:, [Joint.NOSE]]]), axis=0)
    # A hand that reaches out of the picture is best seen at the edge, where its arm leaves.
    return np.clip(np.concatenate([wrists + HAND_IN_FOREARMS * forearms, head, face, head + BESIDE_HEAD], 1), 0, 1)
