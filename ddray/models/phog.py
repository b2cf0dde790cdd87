"""The motion paper's four classifiers, which read PHOG, scale it and may reduce it by PCA."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from ddray.arrays import Array, FloatArray, IntArray
from ddray.descriptors.catalogue import Clip
from ddray.models.experiment import Experiment, grid
from ddray.models.protocol import PlainState
from ddray.models.rows import blocks, squared_distances
from ddray.models.svm import fit_svm, vote
from ddray.registry import register

TREES = 200
LEARNING_RATE = 0.003
MOST_EPOCHS = 200


class PhogModel(PlainState, ABC):
    descriptors = ("phog",)
    needs_driver = False

    def __init__(self, label_count: int, seed: int, pca: int | None) -> None:
        self.label_count, self.pca = label_count, pca
        self.seed = seed % 2**32  # the most that scikit-learn takes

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


class PhogForest(PhogModel):
    def __init__(
        self,
        label_count: int,
        seed: int,
        pca: int | None = None,
        features_per_split: Literal["sqrt", "log2"] | float = "sqrt",
    ) -> None:
        """A fractional `features_per_split` is a share of the features."""
        super().__init__(label_count, seed, pca)
        self.features_per_split = features_per_split

    def details(self) -> dict[str, Array]:
        """Return the out-of-bag error, and each PHOG value's share of the decrease in impurity.

        Out-of-bag clips share their performers with the trees' own, so the error is that of a random split. It is NaN
        when no clip was ever left out. A principal component's importance is spread by its squared loadings.
        """
        importance = self._learned["importance"]
        if self.pca is not None:
            importance = self._learned["components"] ** 2 @ importance
        return {"out_of_bag_error": self._learned["out_of_bag_error"].reshape(()), "feature_importance": importance}

    def _fit_rows(self, rows: FloatArray, labels: IntArray) -> dict[str, Array]:
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier

        random = np.random.RandomState(self.seed)
        draws = random.multinomial(len(rows), np.full(len(rows), 1 / len(rows)), TREES)
        by_column = np.asfortranarray(rows)  # a split reads one feature of many rows
        # Bagging here saves RandomForestClassifier's overhead per tree, which on small sets is most of its time.
        # The warning is that few clips per label might be a regression problem.
        with config_context(skip_parameter_validation=True), warnings.catch_warnings(action="ignore"):
            trees = [
                DecisionTreeClassifier(max_features=self.features_per_split, random_state=random)
                .fit(by_column, labels, sample_weight=counts, check_input=False)
                .tree_
                for counts in draws
            ]
        forest = flatten_trees(trees, np.unique(labels))
        votes = np.concatenate(
            [self._tally(forest, rows[block], draws.T[block] == 0) for block in blocks(len(rows), 1024)]
        )
        wrong = (votes.argmax(axis=1) != labels)[votes.any(axis=1)]
        importance = np.sum([tree.compute_feature_importances() for tree in trees], axis=0)
        return forest | {
            "out_of_bag_error": np.array([wrong.mean() if len(wrong) else np.nan]),
            "importance": importance / (importance.sum() or 1),
        }

    def _classify_rows(self, rows: FloatArray) -> FloatArray:
        tree_count = len(self._learned["roots"])
        return self._tally(self._learned, rows, np.ones((len(rows), tree_count), bool)) / tree_count

    def _tally(self, forest: dict[str, Array], rows: FloatArray, asked: Array) -> IntArray:
        """Return (rows, label_count) votes of the trees that are `asked` (rows, trees) about each row."""
        row, tree = np.nonzero(asked)
        node = forest["roots"][tree]
        walking = np.arange(len(node))
        while len(walking := walking[forest["feature"][node[walking]] >= 0]):
            at = node[walking]
            goes_left = rows[row[walking], forest["feature"][at]] <= forest["threshold"][at]
            node[walking] = np.where(goes_left, forest["left"][at], forest["right"][at])
        votes = np.bincount(row * self.label_count + forest["label"][node], minlength=len(rows) * self.label_count)
        return votes.reshape(len(rows), self.label_count)


def flatten_trees(trees: Sequence[Any], classes: IntArray) -> dict[str, Array]:
    """Number the nodes of all trees in one series. A leaf has a negative feature."""
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    offsets = np.repeat(roots, sizes)
    indices = {
        "roots": roots,
        "left": np.concatenate([tree.children_left for tree in trees]) + offsets,
        "right": np.concatenate([tree.children_right for tree in trees]) + offsets,
        "feature": np.concatenate([tree.feature for tree in trees]),
        "label": classes[np.concatenate([tree.value[:, 0].argmax(axis=1) for tree in trees])],
    }
    thresholds = np.concatenate([tree.threshold for tree in trees])
    return {name: values.astype(np.int32) for name, values in indices.items()} | {"threshold": thresholds}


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


class PhogMlp(PhogModel):
    def __init__(self, label_count: int, seed: int, pca: int | None = None, width: int = 128) -> None:
        super().__init__(label_count, seed, pca)
        self.width = width

    def _fit_rows(self, rows: FloatArray, labels: IntArray) -> dict[str, Array]:
        from sklearn.neural_network import MLPClassifier

        network = MLPClassifier(
            (self.width,), learning_rate_init=LEARNING_RATE, max_iter=MOST_EPOCHS, tol=1e-3, random_state=self.seed
        )
        # It warns of reaching the last epoch, and of few clips per label. Neither is a fault.
        with warnings.catch_warnings(action="ignore"):
            network.fit(rows, labels)
        (hidden, output), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
        if len(network.classes_) == 2:  # one logistic output, which is a softmax against zero
            output, output_bias = np.pad(output, ((0, 0), (1, 0))), np.pad(output_bias, (1, 0))
        return {
            "classes": network.classes_,
            "hidden": hidden,
            "hidden_bias": hidden_bias,
            "output": output,
            "output_bias": output_bias,
        }

    def _classify_rows(self, rows: FloatArray) -> FloatArray:
        learned = self._learned
        hidden = np.maximum(rows.astype(np.float64) @ learned["hidden"] + learned["hidden_bias"], 0)
        logits = hidden @ learned["output"] + learned["output_bias"]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities = np.zeros((len(rows), self.label_count))
        probabilities[:, learned["classes"]] = odds / odds.sum(axis=1, keepdims=True)
        return probabilities


_experiment = partial(Experiment, random_protocols=True, classifies_movements=True)
register(
    _experiment(
        "phog-rf",
        PhogForest,
        grid(pca=[None, 64], features_per_split=["sqrt", "log2"]),
        quick_grid=grid(pca=[None, 32], features_per_split=["sqrt"]),
        declared={"pca": None, "features_per_split": "sqrt"},
    )
)
register(
    _experiment(
        "phog-svm",
        PhogSvm,
        grid(pca=[None, 64], c=[1.0, 10.0], gamma=[0.1, 0.3]),
        quick_grid=grid(pca=[None, 32], c=[10.0], gamma=[0.3]),
        declared={"pca": None, "c": 10.0, "gamma": 0.3},
    )
)
register(
    _experiment(
        "phog-knn",
        PhogKnn,
        grid(pca=[None, 64], neighbours=[1, 3, 7]),
        quick_grid=grid(pca=[None], neighbours=[1, 3]),
        declared={"pca": None, "neighbours": 3},
    )
)
register(
    _experiment(
        "phog-mlp",
        PhogMlp,
        grid(pca=[None, 64], width=[64, 128]),
        quick_grid=grid(pca=[64], width=[128]),
        declared={"pca": 64, "width": 128},
    )
)
