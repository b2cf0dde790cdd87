"""The layers that DINOv2 and SigLIP share, in forms that OpenVINO fuses. Importing this module imports TensorFlow."""

import keras
from keras import KerasTensor, layers, ops

from ddray.arrays import Array


def attend(queries: KerasTensor, keys: KerasTensor, values: KerasTensor, heads: int) -> KerasTensor:
    """The queries are already scaled."""
    _, count, width = queries.shape

    def by_head(tokens: KerasTensor) -> KerasTensor:
        return ops.transpose(ops.reshape(tokens, (-1, count, heads, width // heads)), (0, 2, 1, 3))

    scores = ops.matmul(by_head(queries), ops.transpose(by_head(keys), (0, 1, 3, 2)))
    attended = ops.matmul(ops.softmax(scores), by_head(values))
    return ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, count, width))


def dense(tokens: KerasTensor, kernel: Array, bias: Array) -> KerasTensor:
    return with_weights(layers.Dense(len(bias), kernel_initializer="zeros"), tokens, kernel, bias)


def normalise(tokens: KerasTensor) -> KerasTensor:
    """Layer normalisation without its scale and shift. OpenVINO fuses this form, and not Keras's own layer."""
    centred = tokens - ops.mean(tokens, axis=-1, keepdims=True)
    return centred / ops.sqrt(ops.mean(ops.power(centred, 2.0), axis=-1, keepdims=True) + 1e-6)


def with_weights(layer: keras.Layer, inputs: KerasTensor, *values: Array) -> KerasTensor:
    outputs = layer(inputs)
    layer.set_weights(values)
    return outputs
