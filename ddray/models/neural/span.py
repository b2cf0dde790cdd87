"""Coordinates in the span of a few long vectors."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import Array, FloatArray

COLUMNS = 2048
WIDTH_STEP = 256
"""Widths are rounded up to this, so that folds share compiled shapes."""
RIDGE = 1e-3
"""Of the mean squared length. Centred or repeated frames are linearly dependent, which Cholesky cannot take."""


class Span:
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
