"""The frozen ImageNet networks of the CNN-LSTM experiments: their weights, their input and what is kept of them."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import cv2
import numpy as np
from safetensors import safe_open

from ddray.arrays import Array, FloatArray
from ddray.extractors.inference import Network, load_keras
from ddray.extractors.protocol import NetworkExtractor
from ddray.extractors.weights import from_hub
from ddray.keys import make_key
from ddray.registry import register
from ddray.settings import Rate
from ddray.video.frame import Frame

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class _Pretrained:
    repo: str
    revision: str
    sha256: str
    side: int
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    """Of RGB from 0 to 1."""


class Backbone(NetworkExtractor):
    """Its values are ordered by row, column and channel of the last feature map."""

    pretrained: ClassVar[_Pretrained]
    uses_driver_region = False
    bears = ("int8",)

    @property
    def rate(self) -> Rate:
        return self.settings.backbone.fps

    def fingerprint(self) -> list[object]:
        self.weights_file()
        return [self.name, self.version, self.pretrained.sha256, self.settings.backbone.pooling]

    def prepare(self, frame: Frame) -> Array:
        # The whole picture is squeezed: ImageNet's central crop would cut off the wheel and the hands.
        picture, side = super().prepare(frame), self.pretrained.side
        if picture.shape[:2] == (side, side):
            return picture
        # Averaging 2 × 2 samples is close to exact areas, and several times faster.
        return cv2.resize(cv2.resize(picture, (2 * side, 2 * side)), (side, side), interpolation=cv2.INTER_AREA)

    def infer(self, pictures: Array, needed: Array | None) -> Array:
        (maps,) = self._network(pictures)
        kept = pool_2x2(maps) if self.settings.backbone.pooling == "2x2" else maps
        return kept.reshape(len(pictures), -1).astype(np.float16)

    def weights_file(self) -> Path:
        pretrained = self.pretrained
        return from_hub(pretrained.repo, pretrained.revision, "model.safetensors", pretrained.sha256, self.settings)

    def build_model(self, winograd: bool = False) -> keras.Model:
        """Return the Keras model from square RGB pictures, 0 to 255, to the last feature map."""
        import keras

        from ddray.extractors.backbones.networks import FEATURE_MAPS

        with safe_open(self.weights_file(), "numpy") as file:
            # Nine tenths of VGG16's file is its classifier.
            weights = {key: file.get_tensor(key) for key in file.offset_keys() if not key.startswith("pre_logits.")}
        pictures = keras.Input((self.pretrained.side, self.pretrained.side, 3))
        mean, std = 255 * np.array([self.pretrained.mean, self.pretrained.std], np.float32)
        return keras.Model(pictures, FEATURE_MAPS[self.name]((pictures - mean) / std, weights, winograd))

    @cached_property
    def _network(self) -> Network:
        # A GPU's library chooses its own algorithms, and bf16 is too coarse.
        winograd = self.device.kind == "cpu" and self.device.precision == "f32"
        key, side = make_key(self.name, self.version, self.pretrained.sha256, winograd), self.pretrained.side
        return load_keras(key, partial(self.build_model, winograd), (side, side, 3), self.device)


@register
class Vgg16(Backbone):
    name = "vgg16"
    pretrained = _Pretrained(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        224,
        (0.485, 0.456, 0.406),
        (0.229, 0.224, 0.225),
    )


@register
class Inception(Backbone):
    name = "inception"
    pretrained = _Pretrained(
        "timm/inception_v3.tv_in1k",
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
        299,
        (0.5, 0.5, 0.5),
        (0.5, 0.5, 0.5),
    )


def pool_2x2(maps: FloatArray) -> FloatArray:
    """Average (n, side, side, channels) over its quarters, which share the middle row and column of an odd side."""
    half = (maps.shape[1] + 1) // 2
    halves = slice(None, half), slice(-half, None)
    return np.stack([maps[:, rows, columns].mean(axis=(1, 2)) for rows in halves for columns in halves], axis=1)
