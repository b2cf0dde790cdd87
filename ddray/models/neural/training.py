"""Lay out one LSTM fit as arrays, and run it on the compiled loop."""

import math
from collections.abc import Sequence

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.models.neural.network import Weights, initial_weights
from ddray.models.neural.sequences import padded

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
) -> tuple[Weights, FloatArray]:
    """Draw the first weights, each epoch's order and the dropout from `seed`, and `train`."""
    rng = np.random.default_rng(seed)
    weights = initial_weights(sequences[0].shape[1], units, label_count, rng)
    order = rng.permuted(np.tile(np.arange(len(sequences)), (epochs, 1)), axis=1)
    kept = rng.random((*order.shape, units[-1] if dropout else 1), np.float32) >= dropout
    return train(weights, sequences, labels, order, kept / np.float32(1 - dropout), learning_rate)


def train(
    weights: Weights,
    sequences: Sequence[Array],
    labels: IntArray,
    order: IntArray,
    kept: FloatArray,
    learning_rate: float,
) -> tuple[Weights, FloatArray]:
    """Return the weights after Adam on batches of 10, and the mean loss of each epoch.

    `order` (epochs, clips) lists each epoch's clips in turn. `kept` (epochs, clips, units or 1) multiplies the last
    layer's output for the clip at that place in `order`, which is dropout.
    """
    from ddray.models.neural.compiled_lstm import fit  # Only training pays for importing TensorFlow.

    count = len(sequences)
    capacity = _capacity(count)
    values, present = padded(sequences, capacity, _steps(max(map(len, sequences))))
    spare = (0, capacity - count)
    trained, losses = fit(
        weights,
        values,
        present,
        np.pad(labels, spare).astype(np.int32),
        np.pad(order, [(0, 0), spare]).astype(np.int32).reshape(len(order), -1, BATCH),
        np.pad(kept, [(0, 0), spare, (0, 0)]).astype(np.float32).reshape(len(order), -1, BATCH, kept.shape[2]),
        np.array(count, np.int32),
        np.array(learning_rate, np.float32),
    )
    return [weight.numpy() for weight in trained], losses.numpy()


def _capacity(clips: int) -> int:
    """Spare rows are never visited, so few capacities serve every fold: 320, 1280, 5120..."""
    capacity = 32 * BATCH
    while capacity < clips:
        capacity *= 4
    return capacity


def _steps(longest: int) -> int:
    """Spare steps are paid for in every update, so they are kept few."""
    multiple = 2 if longest <= 16 else 8
    return math.ceil(longest / multiple) * multiple
