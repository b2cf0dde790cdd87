"""The frame classifier's updates, compiled one batch at a time so that the frames stay in float16."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from ddray.arrays import Array
from ddray.models.neural.compiled import Optimised, adam, on_cpu


def fit(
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
