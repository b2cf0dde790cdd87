"""Distances between rows, for the models that keep their training rows."""

import numpy as np

from ddray.arrays import FloatArray


def squared_distances(rows: FloatArray, others: FloatArray) -> FloatArray:
    """Return (rows, others). In float64, so that rounding does not make a row's answer depend on its batch."""
    rows, others = rows.astype(np.float64, copy=False), others.astype(np.float64, copy=False)
    distances = (-2 * rows) @ others.T
    distances += np.vecdot(rows, rows)[:, None]
    distances += np.vecdot(others, others)
    return np.maximum(distances, 0, out=distances)


def blocks(clip_count: int, size: int = 64) -> list[slice]:
    """Split clips into groups whose distances to a whole training set fit in little memory."""
    return [slice(start, start + size) for start in range(0, clip_count, size)]
