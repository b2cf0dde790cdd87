"""One LSTM layer's forward and backward pass, for XLA.

A sequence is (1 + steps, lanes, width), and its first step is zero. The backward pass is written out. That leaves one
small product a step in each time loop, and moves the input projections and weight gradients to one large product for
each block of steps. Only the blocks in use are visited, and nothing is unrolled, so long clips compile as fast.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import Tensor
from tensorflow.compiler.tf2xla.python import xla


class Blocks(NamedTuple):
    steps: int
    used: Tensor | int


class Trace(NamedTuple):
    """The sequences that the forward pass leaves for the backward pass."""

    inputs: Tensor
    gates: Tensor
    cells: Tensor
    outputs: Tensor


def forward(inputs: Tensor, present: Tensor, blocks: Blocks, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Trace:
    length, lanes, _ = inputs.shape
    units = recurrent.shape[0]
    # One tanh serves all four gates, as sigmoid(x) = (tanh(x / 2) + 1) / 2.
    scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), units)

    def block(number: Tensor, *carried: Tensor) -> tuple:
        first = 1 + number * blocks.steps
        projected = tf.reshape(_rows(inputs, first, blocks.steps) @ kernel, [blocks.steps, lanes, 4 * units])

        def step(t: Tensor, hidden: Tensor, cell: Tensor, gates: Tensor, cells: Tensor, outputs: Tensor) -> tuple:
            now = first + t
            gate = tf.tanh((_at(projected, t) + hidden @ recurrent + bias) * scale) * scale + (1 - scale)
            gate *= _at(present, now)  # Shut gates bring the state to zero, and pass no gradient back.
            admit, forget, candidate, emit = tf.split(gate, 4, axis=1)
            cell = forget * cell + admit * candidate
            hidden = emit * tf.tanh(cell)
            return t + 1, hidden, cell, _put(gates, now, gate), _put(cells, now, cell), _put(outputs, now, hidden)

        return number + 1, *tf.while_loop(lambda t, *_: t < blocks.steps, step, (0, *carried))[1:]

    state, states = tf.zeros([lanes, units]), tf.zeros([length, lanes, units])
    start = (0, state, state, tf.zeros([length, lanes, 4 * units]), states, states)
    return Trace(inputs, *tf.while_loop(lambda number, *_: number < blocks.used, block, start)[3:])


def backward(
    trace: Trace, d_outputs: Tensor, blocks: Blocks, kernel: Tensor, recurrent: Tensor, bias: Tensor
) -> tuple[list[Tensor], Tensor]:
    """Return the gradients of the three weights, and that of the inputs."""
    _, lanes, units = trace.outputs.shape
    transposed = tf.transpose(recurrent)

    def block(number: Tensor, d_hidden: Tensor, d_cell: Tensor, totals: list[Tensor], d_inputs: Tensor) -> tuple:
        first = 1 + number * blocks.steps

        def step(t: Tensor, d_hidden: Tensor, d_cell: Tensor, d_gates: Tensor) -> tuple:
            d_gate, d_cell = _step_back(trace, first + t, d_hidden + _at(d_outputs, first + t), d_cell)
            return t - 1, d_gate @ transposed, d_cell, _put(d_gates, t, d_gate)

        start = (blocks.steps - 1, d_hidden, d_cell, tf.zeros([blocks.steps, lanes, 4 * units]))
        _, d_hidden, d_cell, d_gates = tf.while_loop(lambda t, *_: t >= 0, step, start)
        d_gates = tf.reshape(d_gates, [-1, 4 * units])
        parts = (
            tf.matmul(_rows(trace.inputs, first, blocks.steps), d_gates, transpose_a=True),
            tf.matmul(_rows(trace.outputs, first - 1, blocks.steps), d_gates, transpose_a=True),
            tf.reduce_sum(d_gates, 0),
        )
        d_block = tf.reshape(tf.matmul(d_gates, kernel, transpose_b=True), [blocks.steps, lanes, -1])
        d_inputs = xla.dynamic_update_slice(d_inputs, d_block, tf.stack([first, 0, 0]))
        return number - 1, d_hidden, d_cell, [a + b for a, b in zip(totals, parts, strict=True)], d_inputs

    state, zeros = tf.zeros([lanes, units]), [tf.zeros_like(weight) for weight in (kernel, recurrent, bias)]
    start = (blocks.used - 1, state, state, zeros, tf.zeros_like(trace.inputs))
    return tf.while_loop(lambda number, *_: number >= 0, block, start)[3:]


def _step_back(trace: Trace, now: Tensor, d_hidden: Tensor, d_cell: Tensor) -> tuple[Tensor, Tensor]:
    """Return the gradient at the gates, before their activations, and that of the cell one step earlier."""
    admit, forget, candidate, emit = (_gate_at(trace.gates, now, number) for number in range(4))
    squashed = tf.tanh(_at(trace.cells, now))
    d_cell = d_cell + d_hidden * emit * (1 - squashed * squashed)
    d_gates = [
        d_cell * candidate * admit * (1 - admit),
        d_cell * _at(trace.cells, now - 1) * forget * (1 - forget),
        d_cell * admit * (1 - candidate * candidate),
        d_hidden * squashed * emit * (1 - emit),
    ]
    return tf.concat(d_gates, axis=1), d_cell * forget


def _rows(sequence: Tensor, first: Tensor, steps: int) -> Tensor:
    _, lanes, width = sequence.shape
    return tf.reshape(xla.dynamic_slice(sequence, tf.stack([first, 0, 0]), [steps, lanes, width]), [-1, width])


def _at(sequence: Tensor, step: Tensor) -> Tensor:
    return _rows(sequence, step, 1)


def _gate_at(gates: Tensor, step: Tensor, number: int) -> Tensor:
    """Splitting the result of `_at` would give the same values, in slower code."""
    shape = [gates.shape[1], gates.shape[2] // 4]
    return tf.reshape(xla.dynamic_slice(gates, tf.stack([step, 0, number * shape[1]]), [1, *shape]), shape)


def _put(sequence: Tensor, step: Tensor, value: Tensor) -> Tensor:
    return xla.dynamic_update_slice(sequence, value[None], tf.stack([step, 0, 0]))
