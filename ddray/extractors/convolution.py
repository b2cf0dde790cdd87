"""Convolutions with fixed PyTorch weights, as Keras operations on (batch, height, width, channels)."""

from dataclasses import dataclass

import keras
import numpy as np
from keras import KerasTensor, ops

from ddray.arrays import FloatArray, IntArray

TILE = 4
PATCH = TILE + 2
"""Winograd's F(4 × 4, 3 × 3) gets a tile of outputs from a patch of inputs in 36 products per channel pair, not 144."""
WINOGRAD_MIN_CHANNELS = 64
"""With fewer, moving the patches through memory takes longer than the products saved."""


@dataclass(frozen=True)
class Convolution:
    kernel: FloatArray
    """(out, in, height, width)"""
    bias: FloatArray

    def __call__(
        self, image: KerasTensor, *, stride: int = 1, same: bool = True, relu: bool = True, winograd: bool = False
    ) -> KerasTensor:
        """`winograd` allows an equal but cheaper form, whose cancellations need float32."""
        filters, channels, *size = self.kernel.shape
        if winograd and size == [3, 3] and stride == 1 and channels >= WINOGRAD_MIN_CHANNELS:
            return _Winograd(self, same, relu)(image)
        layer = keras.layers.Conv2D(
            filters,
            size,
            strides=stride,
            padding="same" if same else "valid",
            data_format="channels_last",
            activation="relu" if relu else None,
            kernel_initializer="zeros",
        )
        output = layer(image)
        layer.set_weights([self.kernel.transpose(2, 3, 1, 0), self.bias])
        return output


class _Winograd(keras.Layer):
    """Lavin and Gray, "Fast algorithms for convolutional neural networks", 2016."""

    def __init__(self, convolution: Convolution, same: bool, relu: bool) -> None:
        super().__init__()
        self.to_points, of_kernel, self.from_points = (np.kron(m, m).astype(np.float32) for m in _transforms())
        filters, channels = convolution.kernel.shape[:2]
        taps = convolution.kernel.transpose(2, 3, 1, 0).reshape(9, -1)
        self.kernel = (of_kernel @ taps).reshape(PATCH**2, channels, filters)
        self.bias, self.margin, self.relu = convolution.bias, int(same), relu

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        batch, height, width, _ = input_shape
        return batch, height + 2 * self.margin - 2, width + 2 * self.margin - 2, len(self.bias)

    def call(self, image: KerasTensor) -> KerasTensor:
        _, height, width, filters = self.compute_output_shape(image.shape)
        _, in_height, in_width, channels = image.shape
        rows, columns = -(-height // TILE), -(-width // TILE)
        tiles = rows * columns
        after = [count * TILE + 2 - self.margin - size for count, size in ((rows, in_height), (columns, in_width))]
        padded = ops.pad(image, [(0, 0), (self.margin, after[0]), (self.margin, after[1]), (0, 0)])
        pixels = ops.reshape(padded, (-1, padded.shape[1] * padded.shape[2], channels))
        patches = ops.take(pixels, _patch_pixels(rows, columns), axis=1)
        points = ops.matmul(self.to_points, ops.reshape(patches, (-1, PATCH**2, tiles * channels)))
        products = ops.matmul(ops.reshape(points, (-1, PATCH**2, tiles, channels)), self.kernel)
        outputs = ops.matmul(self.from_points, ops.reshape(products, (-1, PATCH**2, tiles * filters)))
        outputs = ops.reshape(outputs, (-1, TILE**2 * tiles, filters))
        outputs = ops.take(outputs, _tile_pixels(rows, columns)[:height, :width], axis=1) + self.bias
        return ops.relu(outputs) if self.relu else outputs


def _transforms() -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the one-dimensional transforms of the input, the kernel and the output, from Toom-Cook interpolation."""
    points = np.array([0, 1, -1, 0.5, -2])

    def evaluate(terms: int) -> FloatArray:
        """A polynomial's values at the points and at infinity, from its coefficients."""
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    return np.linalg.inv(evaluate(PATCH)).T, evaluate(3), evaluate(TILE).T


def _patch_pixels(rows: int, columns: int) -> IntArray:
    """Index the padded image's pixels by place in the patch, then by tile."""
    y, x, row, column = np.indices((PATCH, PATCH, rows, columns), np.int32)
    return ((row * TILE + y) * (columns * TILE + 2) + column * TILE + x).ravel()


def _tile_pixels(rows: int, columns: int) -> IntArray:
    """Index the outputs, which lie by place in the tile and then by tile, as an image."""
    order = np.arange(TILE**2 * rows * columns, dtype=np.int32).reshape(TILE, TILE, rows, columns)
    return order.transpose(2, 0, 3, 1).reshape(rows * TILE, columns * TILE)
