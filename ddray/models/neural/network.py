"""Stacked LSTM layers whose last step feeds a softmax: the weights, and prediction in NumPy.

Weights are laid out as Keras's `get_weights` gives them: kernel, recurrent kernel and bias of each layer, with the
gates in the order input, forget, candidate, output; then the softmax's kernel and bias.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ddray.arrays import Array, FloatArray
from ddray.models.neural.sequences import padded

type Weights = list[Array]

CLIPS_AT_ONCE = 256


def initial_weights(inputs: int, units: Sequence[int], label_count: int, rng: np.random.Generator) -> Weights:
    """Draw from Keras's default initialisers, which start each forget gate's bias at 1."""
    weights = []
    for size in units:
        weights += [glorot(inputs, 4 * size, rng), _orthogonal(size, 4 * size, rng), np.repeat([0, 1, 0, 0], size)]
        inputs = size
    weights += [glorot(inputs, label_count, rng), np.zeros(label_count)]
    return [weight.astype(np.float32, order="C") for weight in weights]


def glorot(inputs: int, outputs: int, rng: np.random.Generator) -> FloatArray:
    return (2 * rng.random((inputs, outputs), np.float32) - 1) * (6 / (inputs + outputs)) ** 0.5


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> FloatArray:
    q, r = np.linalg.qr(rng.standard_normal((columns, rows)))
    return (q * np.sign(np.diag(r))).T


def to_state(weights: Weights) -> dict[str, Array]:
    return {f"lstm_{number}": weight for number, weight in enumerate(weights)}


def from_state(state: Mapping[str, Array]) -> Weights:
    return [state[f"lstm_{number}"] for number in range(sum(name.startswith("lstm_") for name in state))]


def probabilities(weights: Weights, sequences: Sequence[Array]) -> FloatArray:
    """Return (clips, labels) for sequences of (steps, inputs)."""
    result = np.empty((len(sequences), len(weights[-1])))
    for start in range(0, len(sequences), CLIPS_AT_ONCE):
        some = sequences[start : start + CLIPS_AT_ONCE]
        result[start : start + len(some)] = _forward(weights, *padded(some))
    return result


def _forward(weights: Weights, values: FloatArray, present: FloatArray) -> FloatArray:
    from scipy.special import expit, softmax

    sequence = values.swapaxes(0, 1)
    for layer in range(0, len(weights) - 2, 3):
        kernel, recurrent, bias = weights[layer : layer + 3]
        hidden = cell = np.zeros((len(values), len(recurrent)), np.float32)
        outputs = []
        for step, mask in zip(sequence, present.T, strict=True):
            admit, forget, candidate, emit = np.split(step @ kernel + hidden @ recurrent + bias, 4, axis=1)
            cell = (expit(forget) * cell + expit(admit) * np.tanh(candidate)) * mask[:, None]
            hidden = expit(emit) * np.tanh(cell)
            outputs.append(hidden)
        sequence = np.stack(outputs)
    return softmax((sequence[-1] @ weights[-2] + weights[-1]).astype(np.float64), axis=1)
