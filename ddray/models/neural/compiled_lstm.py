"""A whole LSTM fit, every epoch of it, as one XLA function on one CPU thread.

The backward pass is written out. That leaves one small product a step in each time loop, moves the input projections
and weight gradients to single large products, and compiles far faster than TensorFlow's gradient of a loop.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import Tensor
from tensorflow.compiler.tf2xla.python import xla

from ddray.models.neural.compiled import Optimised, adam, on_cpu


class _Trace(NamedTuple):
    """What a layer's forward pass leaves for its backward pass, as (steps, batch, ...)."""

    inputs: Tensor
    gates: Tensor
    cells: Tensor
    outputs: Tensor


def _at(array: Tensor, index: Tensor) -> Tensor:
    start = tf.stack([index] + [0] * (len(array.shape) - 1))
    return tf.reshape(xla.dynamic_slice(array, start, [1, *array.shape[1:]]), array.shape[1:])


def _put(array: Tensor, index: Tensor, value: Tensor) -> Tensor:
    return xla.dynamic_update_slice(array, tf.expand_dims(value, 0), tf.stack([index] + [0] * len(value.shape)))


def _rows(array: Tensor) -> Tensor:
    return tf.reshape(array, [-1, array.shape[-1]])


def _forward(inputs: Tensor, present: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> _Trace:
    steps, batch, units = *inputs.shape[:2], recurrent.shape[0]
    projected = tf.reshape(_rows(inputs) @ kernel, [steps, batch, 4 * units])
    # One tanh serves all four gates, as sigmoid(x) = (tanh(x / 2) + 1) / 2.
    scale = np.repeat(np.float32([0.5, 0.5, 1, 0.5]), units)

    def step(t, hidden, cell, gates, cells, outputs):
        gate = tf.tanh((_at(projected, t) + hidden @ recurrent + bias) * scale) * scale + (1 - scale)
        admit, forget, candidate, emit = tf.split(gate, 4, axis=1)
        cell = (forget * cell + admit * candidate) * _at(present, t)
        hidden = emit * tf.tanh(cell)
        return t + 1, hidden, cell, _put(gates, t, gate), _put(cells, t, cell), _put(outputs, t, hidden)

    state, states = tf.zeros([batch, units]), tf.zeros([steps, batch, units])
    start = (0, state, state, tf.zeros_like(projected), states, states)
    return _Trace(inputs, *tf.while_loop(lambda t, *_: t < steps, step, start)[3:])


def _backward(trace: _Trace, present: Tensor, recurrent: Tensor, d_outputs: Tensor) -> Tensor:
    """Return the gradient at the gates, before their activations."""
    steps, batch, units = trace.outputs.shape
    transposed = tf.transpose(recurrent)
    earlier = tf.pad(trace.cells[:-1], [[1, 0], [0, 0], [0, 0]])

    def step(t, d_hidden, d_cell, d_gates):
        admit, forget, candidate, emit = tf.split(_at(trace.gates, t), 4, axis=1)
        squashed = tf.tanh(_at(trace.cells, t))
        d_hidden += _at(d_outputs, t)
        d_cell = (d_cell + d_hidden * emit * (1 - squashed * squashed)) * _at(present, t)
        d_gate = tf.concat(
            [
                d_cell * candidate * admit * (1 - admit),
                d_cell * _at(earlier, t) * forget * (1 - forget),
                d_cell * admit * (1 - candidate * candidate),
                d_hidden * squashed * emit * (1 - emit),
            ],
            axis=1,
        )
        return t - 1, d_gate @ transposed, d_cell * forget, _put(d_gates, t, d_gate)

    state = tf.zeros([batch, units])
    return tf.while_loop(lambda t, *_: t >= 0, step, (steps - 1, state, state, tf.zeros_like(trace.gates)))[3]


def _gradients(
    weights: list[Tensor], values: Tensor, present: Tensor, labels: Tensor, kept: Tensor, share: Tensor
) -> tuple[Tensor, list[Tensor]]:
    """Return the batch's cross-entropy, with each clip weighted by its `share`, and its gradient."""
    layers = [weights[first : first + 3] for first in range(0, len(weights) - 2, 3)]
    sequence, present = tf.transpose(values, [1, 0, 2]), tf.transpose(present)[..., None]
    traces = []
    for layer in layers:
        traces.append(_forward(sequence, present, *layer))
        sequence = traces[-1].outputs

    last = sequence[-1] * kept
    log_probabilities = tf.nn.log_softmax(last @ weights[-2] + weights[-1])
    truth = tf.one_hot(labels, weights[-1].shape[0])
    d_logits = (tf.exp(log_probabilities) - truth) * share
    gradients = [tf.matmul(last, d_logits, transpose_a=True), tf.reduce_sum(d_logits, 0)]
    d_last = tf.matmul(d_logits, weights[-2], transpose_b=True) * kept
    d_outputs = tf.pad(d_last[None], [[sequence.shape[0] - 1, 0], [0, 0], [0, 0]])

    for trace, (kernel, recurrent, _) in zip(traces[::-1], layers[::-1], strict=True):
        d_gates = _backward(trace, present, recurrent, d_outputs)
        gradients[:0] = [
            tf.matmul(_rows(trace.inputs), _rows(d_gates), transpose_a=True),
            tf.matmul(_rows(trace.outputs[:-1]), _rows(d_gates[1:]), transpose_a=True),
            tf.reduce_sum(_rows(d_gates), 0),
        ]
        d_outputs = tf.reshape(tf.matmul(_rows(d_gates), kernel, transpose_b=True), trace.inputs.shape)
    return -tf.reduce_sum(truth * log_probabilities * share), gradients


@on_cpu
def fit(
    weights: list[Tensor],
    values: Tensor,
    present: Tensor,
    labels: Tensor,
    batches: Tensor,
    kept: Tensor,
    count: Tensor,
    learning_rate: Tensor,
) -> tuple[list[Tensor], Tensor]:
    """Return the trained weights and each epoch's loss. Of each epoch's `batches`, the first `count` places count."""
    epochs, _, batch = batches.shape
    per_epoch = (count + batch - 1) // batch

    def update(done: Tensor, state: Optimised, losses: Tensor) -> tuple[Tensor, Optimised, Tensor]:
        epoch, turn = done // per_epoch, done % per_epoch
        clips = tf.gather_nd(batches, [epoch, turn])
        size = tf.cast(tf.minimum(batch, count - turn * batch), tf.float32)
        share = tf.cast(np.arange(batch, dtype=np.float32)[:, None] < size, tf.float32) / size
        chosen = [tf.gather(array, clips) for array in (values, present, labels)]
        loss, gradients = _gradients(state[0], *chosen, tf.gather_nd(kept, [epoch, turn]), share)
        losses = _put(losses, epoch, _at(losses, epoch) + loss * size)
        return done + 1, adam(state, gradients, done, learning_rate), losses

    zeros = [tf.zeros_like(weight) for weight in weights]
    start = (0, (weights, zeros, zeros), tf.zeros(epochs))
    _, state, losses = tf.while_loop(lambda done, *_: done < epochs * per_epoch, update, start)
    return state[0], losses / tf.cast(count, tf.float32)
