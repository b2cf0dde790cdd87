"""Standardising rows on a training fold, and the distances between them."""

from dataclasses import dataclass

import numpy as np

from ddray.arrays import FloatArray


@dataclass(frozen=True)
class Standardiser:
    mean: FloatArray
    scale: FloatArray

    @classmethod
    def fit(cls, rows: FloatArray) -> Standardiser:
        """Learn the float32 mean and standard deviation of each column of (rows, columns)."""
        mean, deviation = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64)
        # Dividing by a constant column's rounding noise would make it drown the others on new data.
        varies = deviation > 1e-6 * np.maximum(np.abs(mean), 1)
        return cls(mean.astype(np.float32), np.where(varies, deviation, 1).astype(np.float32))

    def __call__(self, rows: FloatArray) -> FloatArray:
        return (rows - self.mean) / self.scale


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
