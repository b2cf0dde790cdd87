"""`phog-knn`: the nearest training clips vote."""

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.models.distances import squared_distances
from ddray.models.phog_model import PhogModel


class PhogKnn(PhogModel):
    def __init__(self, label_count: int, seed: int, pca: int | None = None, neighbours: int = 3) -> None:
        super().__init__(label_count, seed, pca)
        self.neighbours = neighbours

    def _fit_rows(self, rows: FloatArray, labels: IntArray) -> dict[str, Array]:
        return {"rows": rows, "labels": labels}

    def _classify_rows(self, rows: FloatArray) -> FloatArray:
        distances = squared_distances(rows, self._learned["rows"])
        nearest = distances.argsort(axis=1, kind="stable")[:, : self.neighbours]
        # The bonuses add up to less than a vote, and give a tie to the class with the nearest clip.
        weights = 1 + 0.5 ** np.arange(4, 4 + nearest.shape[1])
        return weights @ np.eye(self.label_count)[self._learned["labels"][nearest]] / weights.sum()
