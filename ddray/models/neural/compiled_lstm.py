"""A whole LSTM fit, every epoch of it, as one XLA function on one CPU thread.

The backward pass is written out. That leaves one small product a step in each time loop, and moves the input
projections and weight gradients to single large products. Nothing is unrolled, so long clips compile as fast.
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


def _gate_at(gates: Tensor, step: Tensor, number: int) -> Tensor:
    """Splitting the result of `_at` would give the same values, in slower code."""
    shape = [gates.shape[1], gates.shape[2] // 4]
    return tf.reshape(xla.dynamic_slice(gates, tf.stack([step, 0, number * shape[1]]), [1, *shape]), shape)


def _put(array: Tensor, index: Tensor, value: Tensor) -> Tensor:
    return xla.dynamic_update_slice(array, tf.expand_dims(value, 0), tf.stack([index] + [0] * len(value.shape)))


def _rows(array: Tensor) -> Tensor:
    return tf.reshape(array, [-1, array.shape[-1]])


def _forward(inputs: Tensor, present: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> _Trace:
    steps, batch, _ = inputs.shape
    units = recurrent.shape[0]
    projected = tf.reshape(_rows(inputs) @ kernel, [steps, batch, 4 * units])
    # One tanh serves all four gates, as sigmoid(x) = (tanh(x / 2) + 1) / 2.
    scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), units)

    def step(t: Tensor, hidden: Tensor, cell: Tensor, gates: Tensor, cells: Tensor, outputs: Tensor) -> tuple:
        gate = tf.tanh((_at(projected, t) + hidden @ recurrent + bias) * scale) * scale + (1 - scale)
        gate *= _at(present, t)  # Shut gates hold the state at zero, and pass no gradient back.
        admit, forget, candidate, emit = tf.split(gate, 4, axis=1)
        cell = forget * cell + admit * candidate
        hidden = emit * tf.tanh(cell)
        return t + 1, hidden, cell, _put(gates, t, gate), _put(cells, t, cell), _put(outputs, t, hidden)

    state, states = tf.zeros([batch, units]), tf.zeros([steps, batch, units])
    start = (0, state, state, tf.zeros_like(projected), states, states)
    return _Trace(inputs, *tf.while_loop(lambda t, *_: t < steps, step, start)[3:])


def _backward(trace: _Trace, recurrent: Tensor, d_outputs: Tensor) -> Tensor:
    """Return the gradient at the gates, before their activations."""
    steps, batch, units = trace.outputs.shape
    transposed = tf.transpose(recurrent)
    earlier = tf.pad(trace.cells[:-1], [[1, 0], [0, 0], [0, 0]])

    def step(t: Tensor, d_hidden: Tensor, d_cell: Tensor, d_gates: Tensor) -> tuple:
        admit, forget, candidate, emit = (_gate_at(trace.gates, t, number) for number in range(4))
        squashed = tf.tanh(_at(trace.cells, t))
        d_hidden += _at(d_outputs, t)
        d_cell = d_cell + d_hidden * emit * (1 - squashed * squashed)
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
        d_gates = _backward(trace, recurrent, d_outputs)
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
        inputs, mask, truth = (tf.gather(array, clips) for array in (values, present, labels))
        loss, gradients = _gradients(state[0], inputs, mask, truth, tf.gather_nd(kept, [epoch, turn]), share)
        losses = _put(losses, epoch, _at(losses, epoch) + loss * size)
        return done + 1, adam(state, gradients, done, learning_rate), losses

    zeros = [tf.zeros_like(weight) for weight in weights]
    start = (0, (weights, zeros, zeros), tf.zeros(epochs))
    _, state, losses = tf.while_loop(lambda done, *_: done < epochs * per_epoch, update, start)
    return state[0], losses / tf.cast(count, tf.float32)
