"""What the motion paper's four classifiers share: reading PHOG, scaling it and reducing it by PCA."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from ddray.arrays import Array, FloatArray, IntArray
from ddray.features.descriptor import Clip
from ddray.models.distances import blocks


class PhogModel(ABC):
    features = ("phog",)
    needs_driver = False

    def __init__(self, label_count: int, seed: int, pca: int | None) -> None:
        self.label_count, self.pca = label_count, pca
        self.seed = seed % 2**32  # the most that scikit-learn takes
        self._learned: dict[str, Array] = {}

    @abstractmethod
    def _fit_rows(self, rows: FloatArray, labels: IntArray) -> dict[str, Array]:
        """Return what is learned from rows whose columns have a mean variance of 1."""

    @abstractmethod
    def _classify_rows(self, rows: FloatArray) -> FloatArray:
        """Return (rows, label_count) probabilities."""

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        with threadpool_limits(1):
            roots = _roots(clips)
            self._learned = _fit_reduction(roots, self.pca)
            self._learned |= self._fit_rows(self._reduce(roots), np.asarray(labels))

    def predict_proba(self, clips: Sequence[Clip]) -> FloatArray:
        probabilities = np.zeros((len(clips), self.label_count))
        for block in blocks(len(clips)):
            probabilities[block] = self._classify_rows(self._reduce(_roots(clips[block])))
        return probabilities

    def state(self) -> dict[str, Array]:
        return dict(self._learned)

    def restore(self, state: Mapping[str, Array]) -> None:
        self._learned = dict(state)

    def _reduce(self, roots: FloatArray) -> FloatArray:
        rows = (roots - self._learned["mean"]) / self._learned["scale"]
        return (rows if self.pca is None else rows @ self._learned["components"]).astype(np.float32)


def _roots(clips: Sequence[Clip]) -> FloatArray:
    """Distances between square roots (Hellinger's) keep a histogram's few large bins from deciding everything."""
    return np.sqrt([clip["phog"] for clip in clips], dtype=np.float64)


def _fit_reduction(roots: FloatArray, size: int | None) -> dict[str, Array]:
    """All columns share one scale: a scale for each would blow up the cells in which almost nothing ever moves."""
    reduction = {"mean": roots.mean(axis=0)}
    centred = roots - reduction["mean"]
    variances: FloatArray
    if size is None:
        variances = centred.var(axis=0)
    else:
        variances, reduction["components"] = _principal_components(centred, size)
    return reduction | {"scale": np.sqrt([float(variances.mean()) if variances.max() > 1e-12 else 1.0])}


def _principal_components(centred: FloatArray, size: int) -> tuple[FloatArray, FloatArray]:
    """Return the variances and (columns, components) directions of at most `size`, and no more than the rank."""
    count, columns = centred.shape
    few_rows = count < columns  # the smaller of the two products has the same eigenvalues
    squares, vectors = np.linalg.eigh(centred @ centred.T if few_rows else centred.T @ centred)
    kept = min(size, max(1, int(np.count_nonzero(squares > 1e-10))))
    squares, vectors = squares[::-1][:kept], vectors[:, ::-1][:, :kept]
    if few_rows:
        vectors = centred.T @ vectors / np.sqrt(np.maximum(squares, 1e-10))
    return squares / count, np.ascontiguousarray(vectors)
