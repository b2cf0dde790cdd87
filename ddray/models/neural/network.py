"""Stacked LSTM layers whose last step feeds a softmax: the weights, and prediction in NumPy.

Weights are laid out as Keras's `get_weights` gives them: kernel, recurrent kernel and bias of each layer, with the
gates in the order input, forget, candidate, output; then the softmax's kernel and bias.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray

type LstmWeights = list[Array]

CLIPS_AT_ONCE = 256

MAX_STEPS = 96
"""Holds the paper's clips, 3 s at 30 fps, whole."""
MOST_STRETCHES = 8


def initial_weights(inputs: int, units: Sequence[int], label_count: int, rng: np.random.Generator) -> LstmWeights:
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


def to_state(weights: LstmWeights) -> dict[str, Array]:
    return {f"lstm_{number}": weight for number, weight in enumerate(weights)}


def from_state(state: Mapping[str, Array]) -> LstmWeights:
    return [state[f"lstm_{number}"] for number in range(sum(name.startswith("lstm_") for name in state))]


def probabilities(weights: LstmWeights, sequences: Sequence[Array]) -> FloatArray:
    """Return (clips, labels) for sequences of (steps, inputs)."""
    result = np.empty((len(sequences), len(weights[-1])))
    for start in range(0, len(sequences), CLIPS_AT_ONCE):
        some = sequences[start : start + CLIPS_AT_ONCE]
        result[start : start + len(some)] = _forward(weights, *padded(some))
    return result


def _forward(weights: LstmWeights, values: FloatArray, present: FloatArray) -> FloatArray:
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


def thinned(sequence: Array) -> Array:
    """Return the sequence or, past MAX_STEPS, that many evenly spaced steps from its first to its last."""
    if len(sequence) <= MAX_STEPS:
        return sequence
    return sequence[np.linspace(0, len(sequence) - 1, MAX_STEPS).round().astype(int)]


def stretch_steps(lengths: IntArray, share: float) -> IntArray:
    """Return the steps in a stretch of each clip. Two are the fewest that show a movement's direction."""
    return np.minimum(np.maximum(np.rint(lengths * share).astype(int), 2), lengths)


def stretches(sequence: Array, share: float) -> list[Array]:
    """Return parts of that share of the sequence, spread evenly from its start to its end."""
    steps = int(stretch_steps(np.array(len(sequence)), share))
    starts = np.unique(np.linspace(0, len(sequence) - steps, MOST_STRETCHES).round().astype(int))
    return [sequence[start : start + steps] for start in starts]


def padded(sequences: Sequence[Array]) -> tuple[FloatArray, FloatArray]:
    """Return values (clips, steps, inputs), and (clips, steps) ones where a step is present.

    Padding goes in front, where masking is only holding the state at zero and every clip ends at the last step.
    """
    clips, steps = len(sequences), max(map(len, sequences))
    values = np.zeros((clips, steps, sequences[0].shape[1]), np.float32)
    present = np.zeros((clips, steps), np.float32)
    for row, sequence in enumerate(sequences):
        values[row, steps - len(sequence) :] = sequence
        present[row, steps - len(sequence) :] = 1
    return values, present
