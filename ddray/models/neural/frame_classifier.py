"""The first stage of the CNN-LSTM: class probabilities for single frames, from a backbone's features.

Frames are sequences of float16 rows, which are widened a block at a time.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import NamedTuple

import numpy as np
import scipy  # Its parts load when they are first used.
from threadpoolctl import threadpool_limits

from ddray.arrays import Array, FloatArray, IntArray
from ddray.keys import seed_from
from ddray.models.neural.network import glorot
from ddray.models.neural.span import Span

HIDDEN = 1024
BATCH = 256
DROPOUT = 0.5
LEARNING_RATE = 0.001
NORM_EPSILON = 0.001
EPOCHS, MAX_UPDATES, MIN_EPOCHS = 40, 100, 4
MAX_SPAN = 8192


class FrameClassifier(NamedTuple):
    """Two dense layers. Centring is folded into the first, and batch normalisation into the second."""

    hidden_kernel: Array
    hidden_bias: Array
    output_kernel: Array
    output_bias: Array

    def probabilities(self, frames: Sequence[Array]) -> FloatArray:
        layers = _hidden(frames, self.hidden_kernel, self.hidden_bias)
        return np.concatenate([self.from_hidden(hidden) for hidden in layers])

    def from_hidden(self, hidden: FloatArray) -> FloatArray:
        return scipy.special.softmax(hidden @ self.output_kernel + self.output_bias, axis=1)


_latest: dict[str, tuple[FrameClassifier, FloatArray]] = {}


def fit_frames(frames: Sequence[Array], labels: IntArray, label_count: int) -> tuple[FrameClassifier, FloatArray]:
    """Return the classifier and its probabilities for `frames`.

    Both depend on the arguments alone, so a fold's grid points, fitted one after another, share one training.
    """
    digest = hashlib.sha256(np.append(labels, label_count).astype(np.int64).data)
    for frame in frames:
        digest.update(frame.tobytes())
    key = digest.hexdigest()
    if key not in _latest:
        _latest.clear()
        import_module("scipy.linalg")  # The limit reaches only the libraries that are loaded.
        with threadpool_limits(1):
            _latest[key] = _fit(frames, labels, label_count, np.random.default_rng(seed_from(key)))
    return _latest[key]


def _fit(
    frames: Sequence[Array], labels: IntArray, label_count: int, rng: np.random.Generator
) -> tuple[FrameClassifier, FloatArray]:
    totals = [block.sum(axis=0) for block in _blocks(frames)]
    centre: Array = np.sum(totals, axis=0) / len(frames)
    if len(frames) <= min(len(centre) // 2, MAX_SPAN):
        span = Span(frames, centre, rng)
        kernel, *rest = _train(list(span.coordinates), np.float32(0), labels, label_count, rng)
        kernel = span.lift(kernel)
    else:
        kernel, *rest = _train(frames, centre, labels, label_count, rng)
    bias, gain, shift, output_kernel, output_bias = rest
    bias = bias - centre @ kernel

    # So few updates would leave Keras's moving averages near their starting values, so take the true statistics.
    hidden = np.concatenate(list(_hidden(frames, kernel, bias)))
    gain = gain / np.sqrt(hidden.var(axis=0) + NORM_EPSILON)
    shift = shift - hidden.mean(axis=0) * gain
    classifier = FrameClassifier(kernel, bias, gain[:, None] * output_kernel, output_bias + shift @ output_kernel)
    return classifier, classifier.from_hidden(hidden)


def _train(
    frames: Sequence[Array], centre: Array | np.float32, labels: IntArray, label_count: int, rng: np.random.Generator
) -> list[Array]:
    from ddray.models.neural.compiled_frames import fit  # Only training pays for importing TensorFlow.

    def batches() -> Iterator[tuple[Array, ...]]:
        for chosen in _schedule(len(frames), rng):
            inputs = np.array([frames[index] for index in chosen], np.float32) - centre
            kept = (rng.random((BATCH, HIDDEN), np.float32) >= DROPOUT) / np.float32(1 - DROPOUT)
            yield inputs, labels[chosen].astype(np.int32), kept

    zeros = np.zeros(HIDDEN, np.float32)
    output = [glorot(HIDDEN, label_count, rng), np.zeros(label_count, np.float32)]
    weights = [glorot(len(frames[0]), HIDDEN, rng), zeros, zeros + 1, zeros, *output]
    return fit(weights, batches(), LEARNING_RATE, NORM_EPSILON)


def _schedule(count: int, rng: np.random.Generator) -> IntArray:
    """Return (updates, BATCH) frame numbers: shuffled passes, end to end."""
    per_epoch = math.ceil(count / BATCH)
    updates = max(min(EPOCHS * per_epoch, MAX_UPDATES), MIN_EPOCHS * per_epoch)
    passes = [rng.permutation(count) for _ in range(math.ceil(updates * BATCH / count))]
    return np.concatenate(passes)[: updates * BATCH].reshape(updates, BATCH)


def _blocks(frames: Sequence[Array]) -> Iterator[FloatArray]:
    return (np.array(frames[start : start + BATCH], np.float32) for start in range(0, len(frames), BATCH))


def _hidden(frames: Sequence[Array], kernel: Array, bias: Array) -> Iterator[FloatArray]:
    return (np.maximum(block @ kernel + bias, 0) for block in _blocks(frames))
