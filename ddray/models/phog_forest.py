"""`phog-rf`: a random forest of unpruned trees, the motion paper's best classifier."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.models.distances import blocks
from ddray.models.phog_model import PhogModel

TREES = 200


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
