"""VGG16 up to its last pooling layer (Simonyan and Zisserman, 2015) and Inception V3 up to its last mixed block
(Szegedy et al., 2016), with torchvision's weights.

Keras's own InceptionV3 cannot take them: it leaves the padding out of its average pools, and torchvision counts it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from keras import KerasTensor, ops

from ddray.arrays import FloatArray
from ddray.extractors.convolution import Convolution

VGG16_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
"""The convolutions between the pooling layers, as the weights number them."""

BATCH_NORM_EPSILON = 1e-3


def vgg16_map(x: KerasTensor, weights: Mapping[str, FloatArray], winograd: bool) -> KerasTensor:
    for block in VGG16_BLOCKS:
        for number in block:
            convolve = Convolution(weights[f"features.{number}.weight"], weights[f"features.{number}.bias"])
            x = convolve(x, winograd=winograd)
        x = ops.max_pool(x, 2, strides=2, data_format="channels_last")
    return x


def inception_map(x: KerasTensor, weights: Mapping[str, FloatArray], winograd: bool) -> KerasTensor:
    stem = _Block(weights, "Conv2d_", winograd)
    x = _max_pool(stem.unit(stem.unit(stem.unit(x, "1a_3x3", stride=2), "2a_3x3", same=False), "2b_3x3"))
    x = _max_pool(stem.unit(stem.unit(x, "3b_1x1"), "4a_3x3", same=False))
    for names, branches in (
        (("5b", "5c", "5d"), _grid_35),
        (("6a",), _reduce_35),
        (("6b", "6c", "6d", "6e"), _grid_17),
        (("7a",), _reduce_17),
        (("7b", "7c"), _grid_8),
    ):
        for name in names:
            x = ops.concatenate(branches(_Block(weights, f"Mixed_{name}.branch", winograd), x), axis=-1)
    return x


@dataclass(frozen=True)
class _Block:
    weights: Mapping[str, FloatArray]
    prefix: str
    winograd: bool

    def unit(self, x: KerasTensor, name: str, *, stride: int = 1, same: bool = True) -> KerasTensor:
        """Convolution, batch normalisation and ReLU."""
        return self._folded(name)(x, stride=stride, same=same and stride == 1, winograd=self.winograd)

    def chain(self, x: KerasTensor, name: str, length: int, *, last_stride: int = 1) -> KerasTensor:
        for number in range(1, length + 1):
            x = self.unit(x, f"{name}_{number}", stride=last_stride if number == length else 1)
        return x

    def pooled(self, x: KerasTensor) -> KerasTensor:
        """Average pooling, then a 1 × 1 unit. They commute, and there are far fewer channels to pool afterwards."""
        folded = self._folded("_pool")
        x = Convolution(folded.kernel, np.zeros_like(folded.bias))(x, relu=False)
        mean = np.full((3, 3, len(folded.bias), 1), 1 / 9, np.float32).astype(x.dtype)
        return ops.relu(ops.depthwise_conv(x, mean, padding="same", data_format="channels_last") + folded.bias)

    def _folded(self, name: str) -> Convolution:
        parts = ("conv.weight", "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var")
        kernel, gain, shift, mean, variance = (self.weights[f"{self.prefix}{name}.{part}"] for part in parts)
        scale = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
        return Convolution(kernel * scale[:, None, None, None], shift - mean * scale)


def _max_pool(x: KerasTensor) -> KerasTensor:
    return ops.max_pool(x, 3, strides=2, data_format="channels_last")


def _grid_35(block: _Block, x: KerasTensor) -> list[KerasTensor]:
    return [block.unit(x, "1x1"), block.chain(x, "5x5", 2), block.chain(x, "3x3dbl", 3), block.pooled(x)]


def _reduce_35(block: _Block, x: KerasTensor) -> list[KerasTensor]:
    return [block.unit(x, "3x3", stride=2), block.chain(x, "3x3dbl", 3, last_stride=2), _max_pool(x)]


def _grid_17(block: _Block, x: KerasTensor) -> list[KerasTensor]:
    return [block.unit(x, "1x1"), block.chain(x, "7x7", 3), block.chain(x, "7x7dbl", 5), block.pooled(x)]


def _reduce_17(block: _Block, x: KerasTensor) -> list[KerasTensor]:
    return [block.chain(x, "3x3", 2, last_stride=2), block.chain(x, "7x7x3", 4, last_stride=2), _max_pool(x)]


def _grid_8(block: _Block, x: KerasTensor) -> list[KerasTensor]:
    single, double = block.chain(x, "3x3", 1), block.chain(x, "3x3dbl", 2)
    forks = [block.unit(single, f"3x3_2{fork}") for fork in "ab"]
    forks += [block.unit(double, f"3x3dbl_3{fork}") for fork in "ab"]
    return [block.unit(x, "1x1"), *forks, block.pooled(x)]


FEATURE_MAPS = {"vgg16": vgg16_map, "inception": inception_map}
