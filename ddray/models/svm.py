"""A one-against-one RBF support vector machine as plain arrays, and `adf-key-svm`, whose keyframes vote with it."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.descriptors.catalogue import Clip
from ddray.models.experiment import Experiment, grid
from ddray.models.protocol import PlainState
from ddray.models.rows import Standardiser, blocks, squared_distances
from ddray.registry import register

MOST_ROWS_PER_CLASS = 1000
"""A kernel machine's cost grows with the square of its rows, so a larger class is sampled."""
MARGIN_TO_LOG_ODDS = 3.0
"""A row on the margin between two classes is given 95% for its side."""


def fit_svm(rows: FloatArray, labels: IntArray, c: float, gamma: float, seed: int) -> dict[str, Array]:
    """Fit a machine for each pair of classes. `gamma` is a multiple of 1 / columns, for rows of unit variance."""
    from sklearn import config_context
    from sklearn.svm import SVC
    from threadpoolctl import threadpool_limits

    random = np.random.default_rng(seed)
    classes = np.unique(labels)
    chosen = [np.sort(random.permutation(np.flatnonzero(labels == label))[:MOST_ROWS_PER_CLASS]) for label in classes]
    owners = np.repeat(np.arange(len(classes)), [len(members) for members in chosen])
    rows = rows[np.concatenate(chosen)].astype(np.float32)
    gamma /= rows.shape[1]

    weights = np.zeros((len(rows), len(classes)))  # of each row, for its own class against each other class
    biases = np.zeros((len(classes), len(classes)))
    # Pair by pair, BLAS computes the kernel many times faster than libsvm, and it stays small.
    with threadpool_limits(1), config_context(assume_finite=True, skip_parameter_validation=True):
        members = [np.flatnonzero(owners == owner) for owner in range(len(classes))]
        own = [_kernel(rows[indices], rows[indices], gamma) for indices in members]
        for first, second in combinations(range(len(classes)), 2):
            pair = np.concatenate([members[first], members[second]])
            cross = _kernel(rows[members[first]], rows[members[second]], gamma)
            kernel = np.block([[own[first], cross], [cross.T, own[second]]])
            machine = SVC(C=c, kernel="precomputed", random_state=0).fit(kernel, owners[pair] == first)
            support = pair[machine.support_]
            weights[support, first + second - owners[support]] = np.abs(machine.dual_coef_[0])
            biases[first, second] = machine.intercept_[0]
    used = weights.any(axis=1)
    return {
        "classes": classes,
        "support": rows[used],
        "owners": owners[used],
        "weights": weights[used],
        "biases": biases,
        "gamma": np.array([gamma]),
    }


def pairwise_margins(svm: Mapping[str, Array], rows: FloatArray) -> FloatArray:
    """Return (rows, classes, classes) decision values, positive where the first class beats the second."""
    kernel = _kernel(rows, svm["support"], svm["gamma"][0])
    members = [svm["owners"] == owner for owner in range(len(svm["classes"]))]
    pulls = np.stack([kernel[:, own] @ svm["weights"][own] for own in members], axis=1) + svm["biases"]
    return pulls - pulls.swapaxes(1, 2)


def vote(svm: Mapping[str, Array], voters: FloatArray, label_count: int) -> FloatArray:
    """Return (clips, label_count) shares of the votes of each clip's rows, from (clips, rows, columns).

    One more vote is spread over the classes by their decision values. It can break a tie, and never a majority.
    """
    shares = np.zeros((len(voters), label_count))
    for block in blocks(len(voters)):
        clips = voters[block]
        margins = pairwise_margins(svm, clips.reshape(-1, clips.shape[2]))
        likelihood = 1 / np.exp(np.minimum(-MARGIN_TO_LOG_ODDS * margins, 20)).sum(axis=2)
        likelihood /= likelihood.sum(axis=1, keepdims=True)
        winners = ((margins > 0).sum(axis=2) + likelihood).argmax(axis=1)
        votes = np.eye(margins.shape[1])[winners] + likelihood / clips.shape[1]
        shares[block, svm["classes"]] = votes.reshape(*clips.shape[:2], -1).sum(axis=1) / (clips.shape[1] + 1)
    return shares


def _kernel(rows: FloatArray, others: FloatArray, gamma: float) -> FloatArray:
    return np.exp(-gamma * squared_distances(rows, others))


class KeyframeSvm(PlainState):
    needs_driver = True

    def __init__(self, label_count: int, seed: int, keyframes: int = 10, c: float = 10.0, gamma: float = 0.3) -> None:
        self.label_count, self.seed, self.keyframes, self.c, self.gamma = label_count, seed, keyframes, c, gamma
        self.descriptors = (f"adf-key-{keyframes}",)

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        rows = np.concatenate([clip[self.descriptors[0]] for clip in clips])
        standardise = Standardiser.fit(rows)
        svm = fit_svm(standardise(rows), np.repeat(labels, self.keyframes), self.c, self.gamma, self.seed)
        self._learned = {"mean": standardise.mean, "scale": standardise.scale, **svm}

    def predict_proba(self, clips: Sequence[Clip]) -> FloatArray:
        standardise = Standardiser(self._learned["mean"], self._learned["scale"])
        voters = np.array([standardise(clip[self.descriptors[0]]) for clip in clips])
        return vote(self._learned, voters, self.label_count)


register(
    Experiment(
        "adf-key-svm",
        KeyframeSvm,
        grid(keyframes=[8, 10, 14], c=[10.0, 30.0], gamma=[0.1, 0.3]),
        quick_grid=grid(keyframes=[10], c=[10.0], gamma=[0.1, 0.3]),
        declared={"keyframes": 10, "c": 10.0, "gamma": 0.3},
    )
)
