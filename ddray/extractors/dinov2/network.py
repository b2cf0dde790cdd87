"""DINOv2-small (Oquab et al., 2023), a vision transformer, in Keras. Importing this module imports TensorFlow."""

import math
from collections.abc import Mapping

import cv2
import keras
import numpy as np
from keras import KerasTensor, layers, ops

from ddray.arrays import Array
from ddray.extractors.transformer import attend, dense, normalise, with_weights

type Weights = Mapping[str, Array]
"""Named as in the `facebook/dinov2-small` checkpoint."""

PATCH_SIDE = 14
WIDTH = 384
HEADS = 6
BLOCKS = 10
"""Of the checkpoint's 12. The last two cost a sixth of the time and tell actions apart no better."""
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def build(weights: Weights, side: int) -> keras.Model:
    """Return a network from (side, side, 3) RGB in 0..255 to its tokens: the class token, then the patches by row."""
    images = keras.Input((side, side, 3))
    tokens = _embed(images, weights)
    for block in range(BLOCKS):
        tokens = _block(tokens, weights, f"encoder.layer.{block}")
    return keras.Model(images, _normalise(tokens, weights, "layernorm"))


def _embed(images: KerasTensor, weights: Weights) -> KerasTensor:
    grid = images.shape[1] // PATCH_SIDE
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    bias = weights["embeddings.patch_embeddings.projection.bias"]
    project = layers.Conv2D(WIDTH, PATCH_SIDE, PATCH_SIDE, kernel_initializer="zeros")
    patches = with_weights(project, (images - 255 * IMAGENET_MEAN) / (255 * IMAGENET_DEVIATION), kernel, bias)

    positions = weights["embeddings.position_embeddings"][0]
    trained_grid = math.isqrt(len(positions) - 1)
    patch_positions = positions[1:].reshape(trained_grid, trained_grid, WIDTH)
    channels = patch_positions.transpose(2, 0, 1)
    resized = np.stack([cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_CUBIC) for plane in channels], axis=-1)
    offsets = np.concatenate([positions[:1] + weights["embeddings.cls_token"][0], resized.reshape(-1, WIDTH)])
    # A row of zeros in front becomes the class token, whatever the size of the batch.
    return layers.ZeroPadding1D((1, 0))(layers.Reshape((grid * grid, WIDTH))(patches)) + offsets[None]


def _block(tokens: KerasTensor, weights: Weights, name: str) -> KerasTensor:
    attended = _attend(_normalise(tokens, weights, f"{name}.norm1"), weights, f"{name}.attention.attention")
    tokens += _dense(attended, weights, f"{name}.attention.output.dense", weights[f"{name}.layer_scale1.lambda1"])
    hidden = _dense(_normalise(tokens, weights, f"{name}.norm2"), weights, f"{name}.mlp.fc1")
    hidden = ops.gelu(hidden, approximate=False)
    return tokens + _dense(hidden, weights, f"{name}.mlp.fc2", weights[f"{name}.layer_scale2.lambda1"])


def _attend(tokens: KerasTensor, weights: Weights, name: str) -> KerasTensor:
    queries = _dense(tokens, weights, f"{name}.query", (WIDTH // HEADS) ** -0.5)
    return attend(queries, _dense(tokens, weights, f"{name}.key"), _dense(tokens, weights, f"{name}.value"), HEADS)


def _dense(tokens: KerasTensor, weights: Weights, name: str, scale: Array | float = 1.0) -> KerasTensor:
    """`scale` multiplies the output. Folded into the weights, it costs nothing per image."""
    return dense(tokens, weights[f"{name}.weight"].T * scale, weights[f"{name}.bias"] * scale)


def _normalise(tokens: KerasTensor, weights: Weights, name: str) -> KerasTensor:
    return normalise(tokens) * weights[f"{name}.weight"] + weights[f"{name}.bias"]
