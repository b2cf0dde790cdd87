import subprocess
import sys

import numpy as np
import pytest

from ddray.models import svm
from ddray.models.phog import PhogForest, PhogKnn, PhogMlp, PhogSvm
from ddray.models.rows import Standardiser
from ddray.models.svm import KeyframeSvm

LABEL_COUNT = 6
MODELS = [
    pytest.param(KeyframeSvm, {"keyframes": 6}, id="keyframe-svm"),
    *(
        pytest.param(kind, {"pca": pca}, id=f"{kind.__name__}-{pca}")
        for kind in (PhogForest, PhogSvm, PhogKnn, PhogMlp)
        for pca in (None, 20)
    ),
]


def make_clips(labels, seed):
    """Label n raises ADF n, and PHOG values 40 n to 40 n + 39."""
    random = np.random.default_rng(seed)
    clips = []
    for label in labels:
        phog, keyframes = random.random(680), random.normal(size=(6, 21))
        phog[40 * label : 40 * label + 40] += 5
        keyframes[:, label] += 8
        clips.append({"phog": (phog / phog.sum()).astype(np.float32), "adf-key-6": keyframes.astype(np.float32)})
    return clips


def fitted(kind, settings, labels, clips=None, seed=2**40):
    model = kind(label_count=LABEL_COUNT, seed=seed, **settings)
    model.fit(clips or make_clips(labels, 0), np.array(labels), ["someone"] * len(labels))
    return model


@pytest.mark.parametrize(("kind", "settings"), MODELS)
def test_learns_and_predicts_the_same_from_its_state(kind, settings):
    labels = [0, 2, 5] * 8
    model, clips = fitted(kind, settings, labels), make_clips(labels * 3, 1)
    probabilities = model.predict_proba(clips)
    assert probabilities.argmax(axis=1).tolist() == labels * 3
    assert not probabilities[:, [1, 3, 4]].any()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(model.predict_proba(clips[-1:]), probabilities[-1:], atol=1e-6)
    assert model.predict_proba([]).shape == (0, LABEL_COUNT)

    assert all(values.dtype.kind in "fiu" for values in model.state().values())
    restored = kind(label_count=LABEL_COUNT, seed=0, **settings)
    restored.restore(model.state())
    np.testing.assert_array_equal(restored.predict_proba(clips), probabilities)
    np.testing.assert_array_equal(fitted(kind, settings, labels).predict_proba(clips), probabilities)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "settings"), MODELS)
@pytest.mark.parametrize("labels", [[3], [4, 1]], ids=["one clip", "two clips"])
def test_recalls_a_tiny_training_set(kind, settings, labels):
    probabilities = fitted(kind, settings, labels).predict_proba(make_clips(labels, 0))
    assert probabilities.argmax(axis=1).tolist() == labels
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "settings"), MODELS)
def test_survives_clips_in_which_nothing_moves(kind, settings):
    still = [{"phog": np.zeros(680, np.float32), "adf-key-6": np.ones((6, 21), np.float32)}] * 4
    probabilities = fitted(kind, settings, [0, 1, 2, 2], still).predict_proba(still + make_clips([0], 0))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_predicting_does_not_import_scikit_learn(tmp_path):
    kinds = [KeyframeSvm, PhogForest, PhogSvm, PhogKnn, PhogMlp]
    lines = ["import sys, numpy as np", "clip = {'phog': np.zeros(680), 'adf-key-10': np.zeros((6, 21))}"]
    for kind in kinds:
        path = tmp_path / f"{kind.__name__}.npz"
        np.savez(path, **fitted(kind, {"keyframes": 6} if kind is KeyframeSvm else {}, [0, 1]).state())
        lines += [
            f"from {kind.__module__} import {kind.__name__} as Kind",
            f"model = Kind({LABEL_COUNT}, 0); model.restore(np.load({str(path)!r})); model.predict_proba([clip])",
        ]
    subprocess.run([sys.executable, "-c", "\n".join([*lines, "assert 'sklearn' not in sys.modules"])], check=True)


def test_svm_has_the_decision_values_of_scikit_learn():
    from sklearn.svm import SVC

    random = np.random.default_rng(0)
    labels = random.choice([0, 1, 3, 5], 120)
    rows, new = (random.normal(size=(120, 5)) + labels[:, None] / 3).astype(np.float32), random.normal(size=(30, 5))
    margins = svm.pairwise_margins(svm.fit_svm(rows, labels, c=3, gamma=2, seed=0), new)
    expected = SVC(C=3, gamma=2 / 5, decision_function_shape="ovo").fit(rows, labels).decision_function(new)
    np.testing.assert_allclose(margins[:, *np.triu_indices(4, 1)], expected, atol=5e-3)


def test_keyframes_vote_and_decision_values_only_break_ties():
    machine = svm.fit_svm(np.array([[-1.0], [1.0]]), np.array([0, 1]), c=10, gamma=0.5, seed=0)
    majority, tie_right, tie_left = [-0.1, -0.1, -0.1, 1], [-0.1, -0.1, 1, 1], [-1, -1, 0.1, 0.1]
    voters = np.array([majority, tie_right, tie_left])[..., None]
    assert svm.vote(machine, voters, 2).argmax(axis=1).tolist() == [0, 1, 0]


def test_svm_samples_a_large_class_and_keeps_a_small_one_whole():
    labels = np.repeat([0, 1], [50 * svm.MOST_ROWS_PER_CLASS, 20])
    rows = np.random.default_rng(0).normal(size=(len(labels), 21))
    owners = svm.fit_svm(rows, labels, c=1, gamma=10, seed=0)["owners"]  # so narrow that every row is a support
    assert np.bincount(owners).tolist() == [svm.MOST_ROWS_PER_CLASS, 20]


def test_forest_votes_as_the_trees_of_scikit_learn_do():
    from sklearn.ensemble import RandomForestClassifier

    from ddray.models.phog import flatten_trees

    random = np.random.default_rng(0)
    clips = [{"phog": values} for values in random.random((50, 680)) ** 2]
    rows, labels = np.sqrt([clip["phog"] for clip in clips]), random.integers(LABEL_COUNT, size=30)
    reference = RandomForestClassifier(10, random_state=0).fit(rows[:30], labels)
    model = PhogForest(LABEL_COUNT, 0)
    trees = flatten_trees([tree.tree_ for tree in reference.estimators_], reference.classes_)
    model.restore({"mean": np.zeros(680), "scale": np.ones(1), **trees})
    np.testing.assert_allclose(model.predict_proba(clips)[:, reference.classes_], reference.predict_proba(rows))


@pytest.mark.parametrize("pca", [None, 5])
def test_forest_finds_the_values_that_matter(pca):
    details = fitted(PhogForest, {"pca": pca}, [0, 1] * 15).details()
    assert details["out_of_bag_error"] == 0
    assert details["feature_importance"].shape == (680,)
    assert details["feature_importance"].sum() == pytest.approx(1)
    assert details["feature_importance"][:80].sum() > 0.6


def test_out_of_bag_error_of_unrelated_labels_is_chance():
    model = fitted(PhogForest, {}, [0, 1, 2, 3] * 10, make_clips([0] * 40, 0))
    assert model.details()["out_of_bag_error"] > 0.55


@pytest.mark.parametrize("count", [30, 700], ids=["fewer clips than values", "more"])
def test_pca_agrees_with_scikit_learn(count):
    from sklearn.decomposition import PCA

    labels = [index % LABEL_COUNT for index in range(count)]
    components = fitted(PhogKnn, {"pca": 4}, labels).state()["components"]
    expected = PCA(4, svd_solver="full").fit(np.sqrt([clip["phog"] for clip in make_clips(labels, 0)], dtype=float))
    np.testing.assert_allclose(np.abs(expected.components_ @ components), np.eye(4), atol=1e-6)


def test_a_tie_of_neighbours_goes_to_the_nearest():
    model = fitted(PhogKnn, {"neighbours": 2}, [0, 1])
    assert model.predict_proba(make_clips([1, 0], 1)).argmax(axis=1).tolist() == [1, 0]


def test_standardiser_leaves_a_constant_column_unscaled():
    rows = np.array([[1, 0.1], [5, 0.1 + 1e-8]], np.float32)
    np.testing.assert_allclose(Standardiser.fit(rows)(np.array([[7, 1.1]])), [[2, 1]], atol=1e-6)
