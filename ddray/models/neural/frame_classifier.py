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

HIDDEN = 1024
BATCH = 256
DROPOUT = 0.5
LEARNING_RATE = 0.001
NORM_EPSILON = 0.001
EPOCHS, MAX_UPDATES, MIN_EPOCHS = 40, 100, 4
MAX_SPAN = 8192

COLUMNS = 2048
WIDTH_STEP = 256
"""Widths are rounded up to this, so that folds share compiled shapes."""
RIDGE = 1e-3
"""Of the mean squared length. Centred or repeated frames are linearly dependent, which Cholesky cannot take."""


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
        span = Subspace(frames, centre, rng)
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

    from ddray.models.neural.compiled import fit_frame_layers  # Only training pays for importing TensorFlow.

    def batches() -> Iterator[tuple[Array, ...]]:
        for chosen in _schedule(len(frames), rng):
            inputs = np.array([frames[index] for index in chosen], np.float32) - centre
            kept = (rng.random((BATCH, HIDDEN), np.float32) >= DROPOUT) / np.float32(1 - DROPOUT)
            yield inputs, labels[chosen].astype(np.int32), kept

    zeros = np.zeros(HIDDEN, np.float32)
    output = [glorot(HIDDEN, label_count, rng), np.zeros(label_count, np.float32)]
    weights = [glorot(len(frames[0]), HIDDEN, rng), zeros, zeros + 1, zeros, *output]
    return fit_frame_layers(weights, batches(), LEARNING_RATE, NORM_EPSILON)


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


class Subspace:
    """Gives n frames about n coordinates each, which keep every length and angle between them.

    A dense layer sees its training frames only through these, so it can be trained on them and lifted back.
    """

    def __init__(self, frames: Sequence[Array], centre: FloatArray, rng: np.random.Generator) -> None:
        self._frames, self._centre = frames, centre
        count = len(frames)
        gram = np.zeros((count, count), np.float32)
        for _, block in self._column_blocks():
            gram += block @ block.T
        gram[np.diag_indices(count)] += RIDGE * (gram.diagonal().mean() or 1)
        self._factor = scipy.linalg.cholesky(gram.astype(np.float64), lower=True, overwrite_a=True).astype(np.float32)
        # Adam steps every coordinate alike, and a triangle's last ones each describe a single frame. So mix them.
        self._signs = rng.choice(np.array([-1, 1], np.float32), count)
        width = math.ceil(count / WIDTH_STEP) * WIDTH_STEP
        self.coordinates = scipy.fft.dct(self._factor * self._signs, n=width, norm="ortho")

    def lift(self, kernel: FloatArray) -> FloatArray:
        """Return the kernel that does to the centred frames what `kernel` does to `coordinates`."""
        unrotated = scipy.fft.idct(kernel, axis=0, norm="ortho")[: len(self._signs)] * self._signs[:, None]
        per_frame = scipy.linalg.solve_triangular(self._factor, unrotated, lower=True, trans="T")
        lifted = np.empty((len(self._centre), kernel.shape[1]), np.float32)
        for columns, block in self._column_blocks():
            lifted[columns] = block.T @ per_frame
        return lifted

    def _column_blocks(self) -> Iterator[tuple[slice, FloatArray]]:
        for start in range(0, len(self._centre), COLUMNS):
            columns = slice(start, start + COLUMNS)
            yield columns, np.array([frame[columns] for frame in self._frames], np.float32) - self._centre[columns]
