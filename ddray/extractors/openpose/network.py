"""CMU's COCO network: ten layers of VGG-19, then six stages that each refine the maps of the one before."""

from collections.abc import Mapping

import keras
from keras import KerasTensor, ops

from ddray.arrays import FloatArray
from ddray.extractors.convolution import Convolution
from ddray.extractors.openpose.checkpoint import FRONT, STAGES, branch_layers


def build_model(weights: Mapping[str, FloatArray], shape: tuple[int, int, int], winograd: bool = False) -> keras.Model:
    """Return the model from BGR pictures, 0 to 255, to 19 heat maps followed by 38 affinity fields."""

    def layer(x: KerasTensor, name: str, relu: bool = True) -> KerasTensor:
        return Convolution(weights[f"{name}.weight"], weights[f"{name}.bias"])(x, relu=relu, winograd=winograd)

    def branch(x: KerasTensor, stage: int, number: int) -> KerasTensor:
        *hidden, last = branch_layers(stage, number)
        for name in hidden:
            x = layer(x, name)
        return layer(x, last, relu=False)

    pictures = keras.Input(shape)
    features = pictures / 256 - 0.5
    for block in FRONT:
        if block is not FRONT[0]:
            features = ops.max_pool(features, 2, strides=2, data_format="channels_last")
        for name in block:
            features = layer(features, name)
    fields, heat = (branch(features, 1, number) for number in (1, 2))
    for stage in STAGES[1:]:
        joined = ops.concatenate([fields, heat, features], axis=-1)
        fields, heat = (branch(joined, stage, number) for number in (1, 2))
    return keras.Model(pictures, ops.concatenate([heat, fields], axis=-1))
