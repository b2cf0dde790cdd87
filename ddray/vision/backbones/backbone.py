"""A backbone's weights, its input and the features that are kept of its output."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np
from safetensors import safe_open

from ddray.arrays import Array, FloatArray
from ddray.keys import make_key
from ddray.settings.extraction import ExtractionSettings
from ddray.video.frame import Frame
from ddray.vision.batches import Batches
from ddray.vision.inference import load_keras
from ddray.vision.runtime import Runtime
from ddray.vision.weights import from_hub

if TYPE_CHECKING:
    import keras

type BackboneName = Literal["vgg16", "inception"]
VERSION = 1
DECODED_SIDE = 640
"""Frames shrink larger pictures by halving, which is far cheaper than averaging over any other area."""


@dataclass(frozen=True)
class _Pretrained:
    repo: str
    revision: str
    sha256: str
    side: int
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    """Of RGB from 0 to 1."""


PRETRAINED = {
    "vgg16": _Pretrained(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        224,
        (0.485, 0.456, 0.406),
        (0.229, 0.224, 0.225),
    ),
    "inception": _Pretrained(
        "timm/inception_v3.tv_in1k",
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
        299,
        (0.5, 0.5, 0.5),
        (0.5, 0.5, 0.5),
    ),
}


def fingerprint(name: BackboneName, settings: ExtractionSettings) -> list[object]:
    """Return what the features depend on. Missing weights are fetched now, so that their absence is an early error."""
    weights_file(name, settings)
    return [name, VERSION, PRETRAINED[name].sha256, settings.backbone.pooling]


def weights_file(name: BackboneName, settings: ExtractionSettings) -> Path:
    pretrained = PRETRAINED[name]
    return from_hub(pretrained.repo, pretrained.revision, "model.safetensors", pretrained.sha256, settings)


def build_model(name: BackboneName, settings: ExtractionSettings, winograd: bool = False) -> keras.Model:
    """Return the Keras model from square RGB pictures, 0 to 255, to the last feature map."""
    import keras

    from ddray.vision.backbones import inception, vgg16

    with safe_open(weights_file(name, settings), "numpy") as file:
        # Nine tenths of VGG16's file is its classifier.
        weights = {key: file.get_tensor(key) for key in file.offset_keys() if not key.startswith("pre_logits.")}
    pretrained = PRETRAINED[name]
    pictures = keras.Input((pretrained.side, pretrained.side, 3))
    mean, std = 255 * np.array([pretrained.mean, pretrained.std], np.float32)
    feature_map = {"vgg16": vgg16.feature_map, "inception": inception.feature_map}[name]
    return keras.Model(pictures, feature_map((pictures - mean) / std, weights, winograd))


def pool_2x2(maps: FloatArray) -> FloatArray:
    """Average (n, side, side, channels) over its quarters, which share the middle row and column of an odd side."""
    half = (maps.shape[1] + 1) // 2
    halves = slice(None, half), slice(-half, None)
    return np.stack([maps[:, rows, columns].mean(axis=(1, 2)) for rows in halves for columns in halves], axis=1)


class Backbone:
    """Built once per worker."""

    def __init__(self, name: BackboneName, settings: ExtractionSettings, runtime: Runtime) -> None:
        self._side, self._pooling = PRETRAINED[name].side, settings.backbone.pooling
        # A GPU's library chooses its own algorithms, and bf16 is too coarse.
        winograd = runtime.device == "cpu" and runtime.precision == "f32"
        key = make_key(name, VERSION, PRETRAINED[name].sha256, winograd)
        shape = (self._side, self._side, 3)
        self._network = load_keras(key, lambda: build_model(name, settings, winograd), shape, runtime)

    def start(self) -> Collector:
        return Collector(self._side, Batches(self._describe))

    def _describe(self, pictures: FloatArray) -> FloatArray:
        (maps,) = self._network(pictures)
        kept = pool_2x2(maps) if self._pooling == "2x2" else maps
        return kept.reshape(len(pictures), -1).astype(np.float16)


class Collector:
    """The features of one chunk's sampled frames."""

    def __init__(self, side: int, batches: Batches[FloatArray]) -> None:
        self._side, self._batches = side, batches

    def add(self, frame: Frame) -> None:
        # The whole picture is squeezed: ImageNet's central crop would cut off the wheel and the hands.
        picture: Array = frame.rgb(DECODED_SIDE)
        size = self._side, self._side
        if picture.shape[:2] != size:
            # Averaging 2 × 2 samples is close to exact areas, and several times faster.
            picture = cv2.resize(cv2.resize(picture, (2 * self._side,) * 2), size, interpolation=cv2.INTER_AREA)
        self._batches.add(picture)

    def finish(self) -> FloatArray:
        """Return (frames added, values) float16, ordered by row, column and channel of the map."""
        rows = self._batches.finish()
        return np.stack(rows) if rows else np.empty((0, 0), np.float16)
