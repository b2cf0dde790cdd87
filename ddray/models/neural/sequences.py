"""Clips of any length as arrays."""

from collections.abc import Sequence

import numpy as np

from ddray.arrays import Array, FloatArray

MAX_STEPS = 96
"""Holds the paper's clips, 3 s at 30 fps, whole."""


def thinned(sequence: Array) -> Array:
    """Return the sequence or, past MAX_STEPS, that many evenly spaced steps from its first to its last."""
    if len(sequence) <= MAX_STEPS:
        return sequence
    return sequence[np.linspace(0, len(sequence) - 1, MAX_STEPS).round().astype(int)]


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
