"""VGG16 up to its last pooling layer (Simonyan and Zisserman, 2015), with torchvision's weights."""

from collections.abc import Mapping

from keras import KerasTensor, ops

from ddray.arrays import FloatArray
from ddray.vision.backbones.convolution import Convolution

BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
"""The convolutions between the pooling layers, as the weights number them."""


def feature_map(x: KerasTensor, weights: Mapping[str, FloatArray], winograd: bool) -> KerasTensor:
    for block in BLOCKS:
        for number in block:
            convolve = Convolution(weights[f"features.{number}.weight"], weights[f"features.{number}.bias"])
            x = convolve(x, winograd=winograd)
        x = ops.max_pool(x, 2, data_format="channels_last")
    return x
