"""Lay out one LSTM fit as arrays, and run it on the compiled loop."""

import math
from collections.abc import Sequence

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.models.neural.lanes import ROOM_STEPS, arrange
from ddray.models.neural.network import LstmWeights, initial_weights, stretch_steps

BATCH = 10


def train_new(
    sequences: Sequence[Array],
    labels: IntArray,
    *,
    label_count: int,
    units: Sequence[int],
    learning_rate: float,
    epochs: int,
    seed: int,
    dropout: float = 0.0,
    regularised: bool = False,
    stretch: float = 1.0,
) -> tuple[LstmWeights, FloatArray]:
    """Draw the first weights, each epoch's order and the dropout from `seed`, and `train`.

    Each epoch reads the share `stretch` of every clip, from a place that is drawn too.
    """
    rng = np.random.default_rng(seed)
    weights = initial_weights(sequences[0].shape[1], units, label_count, rng)
    order = rng.permuted(np.tile(np.arange(len(sequences)), (epochs, 1)), axis=1)
    kept = (rng.random((*order.shape, units[-1] if dropout else 1), np.float32) >= dropout) / np.float32(1 - dropout)
    lengths = np.array([len(sequence) for sequence in sequences])[order]
    spare = lengths - stretch_steps(lengths, stretch)
    before = rng.integers(spare + 1)
    return train(weights, sequences, labels, order, kept, learning_rate, regularised, (before, spare - before))


def train(
    weights: LstmWeights,
    sequences: Sequence[Array],
    labels: IntArray,
    order: IntArray,
    kept: FloatArray,
    learning_rate: float,
    regularised: bool = False,
    unread: tuple[IntArray | int, IntArray | int] = (0, 0),
) -> tuple[LstmWeights, FloatArray]:
    """Return the weights after Adam on batches of 10, and the mean loss of each epoch.

    `order` (epochs, clips) lists each epoch's clips in turn. `kept` (epochs, clips, units or 1) multiplies the last
    layer's output for the clip at that place in `order`, which is dropout. `regularised` smooths the labels, decays
    the weights and lets the learning rate fall to zero. `unread` counts the steps left out at the start and at the end
    of each clip in `order`.
    """
    from ddray.models.neural.compiled_lstm import Minibatch, fit  # Only training pays for importing TensorFlow.

    epochs, count = order.shape
    lengths = np.array([len(sequence) for sequence in sequences], np.int32)
    before, after = unread
    per_visit = np.cumsum(lengths)[order] - after, lengths[order] - before - after, labels[order]
    last_row, length, label = (_in_batches(values.astype(np.int32)) for values in per_visit)
    shape, places = arrange(length)
    schedule = last_row, length, *places, label, _in_batches(kept.astype(np.float32))

    capacity = _capacity(count)
    table = np.concatenate([np.zeros_like(sequences[0][:1]), *sequences], dtype=np.float32)
    trained, losses = fit(
        weights,
        _extended(table, 1 + capacity * math.ceil(lengths.max() / ROOM_STEPS) * ROOM_STEPS),
        Minibatch(*(_extended(values, epochs * capacity // BATCH) for values in schedule)),
        np.array(len(length), np.int32),
        np.array(learning_rate, np.float32),
        shape,
        regularised,
    )
    totals = losses.numpy()[: len(length)] * np.count_nonzero(length, axis=1)
    return [weight.numpy() for weight in trained], totals.reshape(epochs, -1).sum(axis=1, dtype=np.float32) / count


def _in_batches(values: Array) -> Array:
    """Return (updates, BATCH, ...) from (epochs, clips, ...). Zeros fill each epoch's last batch."""
    spare = [(0, 0), (0, -values.shape[1] % BATCH), *[(0, 0)] * (values.ndim - 2)]
    return np.pad(values, spare).reshape(-1, BATCH, *values.shape[2:])


def _extended(values: Array, rows: int) -> Array:
    extended = np.zeros((rows, *values.shape[1:]), values.dtype)
    extended[: len(values)] = values
    return extended


def _capacity(clips: int) -> int:
    """Spare rows are never visited, so few capacities serve every fold: 320, 1280, 5120..."""
    capacity = 32 * BATCH
    while capacity < clips:
        capacity *= 4
    return capacity
