"""Standardising a model's input on its training fold."""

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
