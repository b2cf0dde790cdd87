"""`phog-svm`: a one-against-one RBF SVM."""

from ddray.arrays import Array, FloatArray, IntArray
from ddray.models.phog_model import PhogModel
from ddray.models.svm import fit_svm, vote


class PhogSvm(PhogModel):
    def __init__(
        self, label_count: int, seed: int, pca: int | None = None, c: float = 10.0, gamma: float = 0.3
    ) -> None:
        super().__init__(label_count, seed, pca)
        self.c, self.gamma = c, gamma

    def _fit_rows(self, rows: FloatArray, labels: IntArray) -> dict[str, Array]:
        return fit_svm(rows, labels, self.c, self.gamma, self.seed)

    def _classify_rows(self, rows: FloatArray) -> FloatArray:
        return vote(self._learned, rows[:, None], self.label_count)
