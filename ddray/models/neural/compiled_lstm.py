"""A whole LSTM fit, every epoch of it, as one XLA function on one CPU thread."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from ddray.models.neural.compiled import Optimised, adam, on_cpu
from ddray.models.neural.compiled_layer import Blocks, backward, forward
from ddray.models.neural.lanes import LaneShape

LABEL_SMOOTHING = 0.2
WEIGHT_DECAY = 0.5


class Minibatch(NamedTuple):
    """One value for each clip. A schedule has these for every update, along a first axis."""

    last_row: Tensor
    """In the table of every clip's steps, whose row 0 is zero."""
    length: Tensor
    """0 where the batch has no clip."""
    lane: Tensor
    last_step: Tensor
    label: Tensor
    kept: Tensor


@on_cpu
def fit(
    weights: list[Tensor],
    table: Tensor,
    schedule: Minibatch,
    updates: Tensor,
    learning_rate: Tensor,
    shape: LaneShape,
    regularised: bool,
) -> tuple[list[Tensor], Tensor]:
    """Return the weights after the first `updates` of the schedule, and the loss of each update."""

    def update(done: Tensor, state: Optimised, losses: Tensor) -> tuple[Tensor, Optimised, Tensor]:
        batch, rate = Minibatch(*(tf.gather(each, done) for each in schedule)), learning_rate
        loss, gradients = _gradients(state[0], table, batch, shape, LABEL_SMOOTHING if regularised else 0)
        if regularised:
            rate *= 1 - tf.cast(done / updates, tf.float32)
            state = [weight * (1 - rate * WEIGHT_DECAY) for weight in state[0]], *state[1:]
        return (
            done + 1,
            adam(state, gradients, done, rate),
            tf.tensor_scatter_nd_update(losses, [[done]], [loss]),
        )

    zeros = [tf.zeros_like(weight) for weight in weights]
    start = (0, (weights, zeros, zeros), tf.zeros(schedule.label.shape[0]))
    _, state, losses = tf.while_loop(lambda done, *_: done < updates, update, start)
    return state[0], losses


def _gradients(
    weights: list[Tensor], table: Tensor, batch: Minibatch, shape: LaneShape, smoothing: float
) -> tuple[Tensor, list[Tensor]]:
    """Return the batch's mean cross-entropy and its gradient."""
    rows = _rows_in_lanes(batch, shape)
    sequence, present = tf.gather(table, rows), tf.cast(rows > 0, tf.float32)[..., None]
    used = 1 if shape.steps == shape.block_steps else (tf.reduce_max(batch.last_step) - 1) // shape.block_steps + 1
    blocks = Blocks(shape.block_steps, used)
    layers = [weights[first : first + 3] for first in range(0, len(weights) - 2, 3)]
    traces = []
    for layer in layers:
        traces.append(forward(sequence, present, blocks, *layer))
        sequence = traces[-1].outputs

    ends = tf.stack([batch.last_step, batch.lane], axis=1)
    last = tf.gather_nd(sequence, ends) * batch.kept
    log_probabilities = tf.nn.log_softmax(last @ weights[-2] + weights[-1])
    label_count = weights[-1].shape[0]
    truth = tf.one_hot(batch.label, label_count) * (1 - smoothing) + smoothing / label_count
    is_clip = tf.cast(batch.length > 0, tf.float32)[:, None]
    share = is_clip / tf.reduce_sum(is_clip)
    d_logits = (tf.exp(log_probabilities) - truth) * share
    gradients = [tf.matmul(last, d_logits, transpose_a=True), tf.reduce_sum(d_logits, 0)]
    d_outputs = tf.scatter_nd(ends, tf.matmul(d_logits, weights[-2], transpose_b=True) * batch.kept, sequence.shape)

    for trace, layer in zip(traces[::-1], layers[::-1], strict=True):
        gradients[:0], d_outputs = backward(trace, d_outputs, blocks, *layer)
    return -tf.reduce_sum(truth * log_probabilities * share), gradients


def _rows_in_lanes(batch: Minibatch, shape: LaneShape) -> Tensor:
    """Return the table's row for each step of each lane."""
    step, lane = np.indices((1 + shape.steps, shape.lanes, 1), np.int32)[:2]
    before_end = batch.last_step - step
    is_inside = (batch.lane == lane) & (before_end >= 0) & (before_end < batch.length)
    return tf.reduce_sum(tf.where(is_inside, batch.last_row - before_end, 0), axis=2)
