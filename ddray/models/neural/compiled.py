"""What the compiled fits share, one CPU thread and Adam, and the frame classifier's updates."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from ddray.arrays import Array

# Keras's defaults.
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7

with suppress(RuntimeError):  # A process that has already run TensorFlow keeps its settings.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.set_visible_devices([], "GPU")

type Optimised = tuple[list[Tensor], list[Tensor], list[Tensor]]
"""Weights, and Adam's running means of their gradients and squared gradients."""


def on_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` with XLA, once for each shape of its arguments."""
    traced = tf.function(function, jit_compile=True, autograph=False)

    def call(*arguments: Any) -> Any:
        with tf.device("CPU"):
            return traced(*arguments)

    return call


def adam(state: Optimised, gradients: list[Tensor], done: Tensor, learning_rate: Tensor) -> Optimised:
    """Return the state after one more update than the `done` so far."""
    weights, means, squares = state
    age = tf.cast(done + 1, tf.float32)
    rate = learning_rate * tf.sqrt(1 - BETA_2**age) / (1 - BETA_1**age)
    means = [m + (g - m) * (1 - BETA_1) for m, g in zip(means, gradients, strict=True)]
    squares = [v + (g * g - v) * (1 - BETA_2) for v, g in zip(squares, gradients, strict=True)]
    weights = [w - rate * m / (tf.sqrt(v) + EPSILON) for w, m, v in zip(weights, means, squares, strict=True)]
    return weights, means, squares


def fit_frame_layers(
    weights: list[Array], batches: Iterable[tuple[Array, ...]], learning_rate: float, epsilon: float
) -> list[Array]:
    """Return the weights after an update on each batch of inputs, labels and dropout multipliers."""
    zeros = [np.zeros_like(weight) for weight in weights]
    state = (weights, zeros, zeros)
    for done, batch in enumerate(batches):
        state = _update(state, *batch, np.array(done, np.int32), learning_rate, epsilon)
    return [np.asarray(weight) for weight in state[0]]


@on_cpu
def _update(
    state: Optimised, inputs: Tensor, labels: Tensor, kept: Tensor, done: Tensor, learning_rate: float, epsilon: float
) -> Optimised:
    kernel, bias, gain, shift, output_kernel, output_bias = weights = state[0]
    with tf.GradientTape() as tape:
        tape.watch(weights)
        hidden = tf.nn.relu(inputs @ kernel + bias)
        normalised = tf.nn.batch_normalization(hidden, *tf.nn.moments(hidden, [0]), shift, gain, epsilon)
        logits = (normalised * kept) @ output_kernel + output_bias
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    return adam(state, tape.gradient(loss, weights), done, learning_rate)
