"""From a chunk's sampled frames to their image features."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ddray.arrays import Array, Image, Keypoints
from ddray.keys import make_key
from ddray.settings.extraction import ExtractionSettings
from ddray.video.frame import Frame
from ddray.vision.dinov2.regions import REGION_COUNTS, pool
from ddray.vision.dinov2.view import GREATEST_ZOOM, SIDE, driver_boxes, view
from ddray.vision.inference import BATCH_SIZE, Network, load_keras
from ddray.vision.runtime import Runtime
from ddray.vision.weights import from_hub

if TYPE_CHECKING:
    import keras

VERSION = 1
"""Raise it when the network, the view or the regions change, so that stored features are computed again."""
REPO = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
SHAPE = (sum(REGION_COUNTS.values()), 384)
"""Of one frame's features: regions and channels."""


def fingerprint(settings: ExtractionSettings) -> list[object]:
    """Return all that the features depend on besides the keypoints, having fetched the weights."""
    weights_file(settings)
    return ["dinov2", VERSION, SHA256]


def weights_file(settings: ExtractionSettings) -> Path:
    return from_hub(REPO, REVISION, "model.safetensors", SHA256, settings)


def load_network(settings: ExtractionSettings, runtime: Runtime) -> Network:
    def build() -> keras.Model:
        from safetensors.numpy import load_file

        from ddray.vision.dinov2 import network

        return network.build(load_file(weights_file(settings)), SIDE)

    return load_keras(make_key(*fingerprint(settings)), build, (SIDE, SIDE, 3), runtime)


class Collector:
    """Holds one chunk's frames until their keypoints are known."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._images: list[Image] = []
        self._frame_size = (1, 1)

    def add(self, frame: Frame) -> None:
        self._images.append(frame.rgb(SIDE * GREATEST_ZOOM))
        self._frame_size = frame.size

    def finish(self, keypoints: Keypoints) -> Array:
        """Return (frames, *SHAPE) float16, given the keypoints of the frames that were added."""
        boxes = driver_boxes(keypoints, self._frame_size)
        joints = (keypoints[..., :2] / self._frame_size - boxes[:, :1]) / boxes[:, 1:]
        features = np.empty((len(self._images), *SHAPE), np.float16)
        for first in range(0, len(features), BATCH_SIZE):
            batch = slice(first, first + BATCH_SIZE)
            views = [view(image, box) for image, box in zip(self._images[batch], boxes[batch], strict=True)]
            (tokens,) = self._network(np.stack(views))
            features[batch] = pool(tokens[:, 1:], joints[batch])
        return features


class DriverImages:
    """Built once per worker."""

    def __init__(self, settings: ExtractionSettings, runtime: Runtime) -> None:
        self._network = load_network(settings, runtime)

    def start(self) -> Collector:
        return Collector(self._network)
