"""What the `fusion` models of ddray 0.1 read: DINOv2's patches, pooled where the skeleton says to look."""

import math
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ddray.arrays import Array, FloatArray, Image, Joints, Keypoints, known_mean
from ddray.extractors.inference import BATCH_SIZE, Network, load_keras
from ddray.extractors.protocol import NetworkExtractor, Picture
from ddray.extractors.view import LONGEST_SIDE, SIDE, SPREADS, body_places, view
from ddray.extractors.weights import from_hub
from ddray.keys import make_key
from ddray.registry import register
from ddray.settings import Camera, Rate
from ddray.skeleton import Joint, limb_length
from ddray.video.frame import Frame

SIDE_IN_LIMBS = 5.5
"""Holds a standing person, or a seated one with the wheel. A camera inside a car sees less, so nothing is cut."""
GREATEST_ZOOM = 3
GRID = 4
REGION_COUNTS = {"grid": GRID * GRID, "hands": 2, "head": 2, "beside-head": 4}
"""The regions, in the order that they are stored."""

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
        return frame.rgb(LONGEST_SIDE)

    def start(self, camera: Camera) -> DriverViews:
        return DriverViews(self.network)

    def weights_file(self) -> Path:
        return from_hub(REPO, REVISION, "model.safetensors", SHA256, self.settings)

    @cached_property
    def network(self) -> Network:
        return load_keras(make_key(*self.fingerprint()), self._build, (SIDE, SIDE, 3), self.device)

    def _build(self) -> keras.Model:
        from safetensors.numpy import load_file

        from ddray.extractors.dinov2 import network

        return network.build(load_file(self.weights_file()), SIDE)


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


def pool(patches: FloatArray, joints: Joints) -> FloatArray:
    """Return (views, regions, channels) from patches by row, given joints as shares of each view.

    A region whose joints are missing is NaN.
    """
    views, count, channels = patches.shape
    side = math.isqrt(count)
    cells = patches.reshape(views, GRID, side // GRID, GRID, side // GRID, channels).mean(axis=(2, 4))

    offsets = (np.arange(side) + 0.5) / side - body_places(joints)[..., None]
    along = np.exp(-0.5 * (offsets / SPREADS[:, None, None]) ** 2)
    along /= along.sum(axis=-1, keepdims=True)
    weights = (along[:, :, 1, :, None] * along[:, :, 0, None, :]).reshape(views, len(SPREADS), count)
    return np.concatenate([cells.reshape(views, -1, channels), weights.astype(np.float32) @ patches], axis=1)
