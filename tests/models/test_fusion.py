import subprocess
import sys

import numpy as np
import pytest

from ddray.descriptors.fusion import GREYED_LOOKS, LOOKS, MIRRORED_LOOKS, MOTION, POSTURE, TRAJECTORY
from ddray.extractors.siglip.extractor import SHAPE
from ddray.models.fusion import branch
from ddray.models.fusion.branch import ridge_weights
from ddray.models.fusion.model import Fusion
from ddray.models.protocol import classify

SHAPES = {LOOKS: (2, SHAPE[0] * SHAPE[1]), POSTURE: (4, 10), TRAJECTORY: (1, 10), MOTION: (1, 20)}


def made_up(signals, performers=6, takes=2, actions=3, seed=0):
    """Clips of noise, plus each action's pattern at the strength that `signals` gives for the descriptor."""
    noise = np.random.default_rng(seed)
    patterns = {name: np.random.default_rng(99).normal(size=(actions, SHAPES[name][1])) for name in signals}
    labels = np.tile(np.arange(actions), performers * takes)
    clips = [
        {name: strength * patterns[name][label] + noise.normal(size=SHAPES[name]) for name, strength in signals.items()}
        for label in labels
    ]
    return clips, labels, [f"p{index // (actions * takes)}" for index in range(len(labels))]


def fitted(clips, labels, performers, label_count=3):
    model = Fusion(label_count=label_count, seed=1)
    model.fit(clips, labels, performers)
    return model


def accuracy(model, clips, labels):
    return (model.predict_proba(clips).argmax(axis=1) == labels).mean()


def test_each_folds_weights_equal_a_refit_without_it():
    random = np.random.default_rng(0)
    rows, targets = random.normal(size=(30, 7)), random.normal(size=(30, 3))
    penalties, folds = random.uniform(0.1, 2, 30), random.integers(0, 3, 30)
    for fold, weights in enumerate(ridge_weights(rows, targets, penalties, folds, 4)):
        weighted = rows.T * (folds != fold) / penalties
        np.testing.assert_allclose(weights, np.linalg.solve(weighted @ rows + np.eye(7), weighted @ targets), atol=1e-9)


@pytest.mark.parametrize("telling", SHAPES)
def test_finds_the_one_input_that_tells(telling):
    signals = dict.fromkeys(SHAPES, 0) | {telling: 2}
    assert accuracy(fitted(*made_up(signals)), *made_up(signals, seed=1)[:2]) > 0.9


def test_confidence_matches_accuracy():
    signals = {MOTION: 0.3, TRAJECTORY: 0.3}
    model = fitted(*made_up(signals, performers=10, takes=30))
    clips, labels, _ = made_up(signals, takes=50, seed=1)
    right = accuracy(model, clips, labels)
    assert 0.55 < right < 0.9
    assert model.predict_proba(clips).max(axis=1).mean() == pytest.approx(right, abs=0.05)


def test_is_not_confident_in_what_holds_only_within_a_performer():
    def personal(seed):
        clips, labels, performers = made_up({MOTION: 0}, performers=8, takes=5, seed=seed)
        habits = 3 * np.random.default_rng(seed + 10).normal(size=(8, 3, 20))
        for clip, label, performer in zip(clips, labels, performers, strict=True):
            clip[MOTION] += habits[int(performer[1:]), label]
        return clips, labels, performers

    assert fitted(*personal(0)).predict_proba(personal(1)[0]).max(axis=1).mean() < 0.55


def test_a_clip_is_answered_from_the_inputs_it_has():
    signals = {LOOKS: 1, MOTION: 1.5}
    model = fitted(*made_up(signals))
    clips, labels, _ = made_up(signals, seed=1)
    alone = model.predict_proba([{MOTION: clip[MOTION]} for clip in clips])
    assert alone[np.arange(len(labels)), labels].mean() > 0.85

    for clip in clips:
        clip[LOOKS][:, -3000:] = np.nan
    assert accuracy(model, [{LOOKS: clip[LOOKS]} for clip in clips], labels) == 1


def test_needs_a_driver_only_if_training_had_one():
    clips, labels, performers = made_up({POSTURE: 2, TRAJECTORY: 2, MOTION: 2})
    empty = [{MOTION: clip[MOTION]} for clip in clips]
    assert not Fusion(label_count=3, seed=0).needs_driver

    model = fitted(clips, labels, performers)
    assert model.descriptors == (POSTURE, TRAJECTORY, MOTION)
    assert not classify(model, empty, 3).any()

    for training in empty, clips[:1] + empty[1:], clips[:18] + empty[18:]:
        assert (classify(fitted(training, labels, performers), empty, 3).argmax(axis=1) == labels).all()


def test_keypoints_without_pictures_are_a_driver():
    clips, labels, performers = made_up({POSTURE: 2, TRAJECTORY: 2, MOTION: 2})
    keypoints = [{name: clip[name] for name in (POSTURE, TRAJECTORY)} for clip in clips]
    assert (classify(fitted(clips, labels, performers), keypoints, 3).argmax(axis=1) == labels).all()


@pytest.mark.parametrize(("performers", "takes"), [(1, 1), (1, 4), (2, 1), (20, 1)])
def test_learns_from_any_number_of_performers(performers, takes):
    signals = {POSTURE: 3, MOTION: 3}
    assert accuracy(fitted(*made_up(signals, performers, takes)), *made_up(signals, seed=1)[:2]) > 0.9


def test_learns_an_action_that_one_performer_showed():
    clips, labels, performers = made_up({MOTION: 3})
    kept = [index for index, label in enumerate(labels) if label != 2 or performers[index] == "p0"]
    model = fitted([clips[index] for index in kept], labels[kept], [performers[index] for index in kept])
    assert accuracy(model, *made_up({MOTION: 3}, seed=1)[:2]) > 0.9


@pytest.mark.parametrize("actions", [1, 2])
def test_actions_that_training_lacked_have_no_probability(actions):
    clips, labels, performers = made_up({MOTION: 3}, actions=actions)
    probabilities = fitted(clips, 2 * labels + 1, performers, label_count=5).predict_proba(clips)
    assert not probabilities[:, ::2].any()
    assert (probabilities.argmax(axis=1) == 2 * labels + 1).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)


def test_a_common_action_is_not_favoured():
    clips, _, performers = made_up({MOTION: 0}, takes=10)
    still = [{MOTION: np.zeros((1, 20))} for _ in clips]
    labels = (np.arange(len(clips)) % 10 == 0).astype(int)
    np.testing.assert_allclose(fitted(still, labels, performers, 2).predict_proba(still[:1]), 0.5, atol=0.02)


def test_shards_do_as_well_as_one_fit(monkeypatch):
    training, (clips, labels, _) = made_up({MOTION: 0.5}, takes=20), made_up({MOTION: 0.5}, takes=20, seed=1)
    whole = accuracy(fitted(*training), clips, labels)
    monkeypatch.setattr(branch, "SHARD_ROWS", 100)
    assert accuracy(fitted(*training), clips, labels) == pytest.approx(whole, abs=0.03)


def test_restored_and_refitted_models_answer_alike_whatever_the_other_clips():
    training = made_up(dict.fromkeys(SHAPES, 0.02))
    model, restored = fitted(*training), Fusion(label_count=3, seed=1)
    assert all(value.dtype.kind in "bif" for value in model.state().values())
    restored.restore(model.state())
    clips = made_up(dict.fromkeys(SHAPES, 0.02), seed=1)[0]
    expected = model.predict_proba(clips)
    assert restored.needs_driver
    np.testing.assert_array_equal(restored.predict_proba(clips[5:6]), expected[5:6])
    np.testing.assert_array_equal(fitted(*training).predict_proba(clips), expected)


def test_a_mirrored_copy_teaches_the_other_hand():
    clips, labels, performers = made_up({LOOKS: 1})
    for clip in clips:
        clip[GREYED_LOOKS], clip[MIRRORED_LOOKS] = clip[LOOKS], clip[LOOKS][:, ::-1]
    model = Fusion(label_count=3, seed=1)
    model.name_labels(["Phone_Left", "Phone_Right", "safe"])
    model.fit(clips, labels, performers)
    assert model.descriptors == (LOOKS,)

    clips, labels, _ = made_up({LOOKS: 1}, seed=1)
    assert accuracy(model, clips, labels) == 1
    assert accuracy(model, [{LOOKS: clip[LOOKS][:, ::-1]} for clip in clips], np.take([1, 0, 2], labels)) == 1


def test_another_view_is_strange_and_another_action_resembles_no_label():
    clips, labels, performers = made_up({LOOKS: 3}, actions=4)
    known = np.flatnonzero(labels < 3)
    model = fitted([clips[index] for index in known], labels[known], [performers[index] for index in known])
    familiar, *_, new_action = made_up({LOOKS: 3}, performers=1, takes=1, actions=4, seed=1)[0]
    other_view = {LOOKS: familiar[LOOKS] + 5 * np.random.default_rng(2).normal(size=SHAPES[LOOKS][1])}
    assert model.familiarity(familiar).strangeness < 1 < model.familiarity(other_view).strangeness
    assert model.familiarity(familiar).resemblance == pytest.approx(1, abs=0.1)
    assert model.familiarity(new_action).resemblance < 0.2


def test_usual_margins_are_known_only_for_a_label_that_it_learned():
    model = fitted(*made_up({MOTION: 2}), label_count=4)
    assert np.sign(model.usual_margins(1)).tolist() == [-1, 0, -1, 0]
    assert model.usual_margins(3) is None


def test_a_state_with_more_labels_is_refused():
    with pytest.raises(ValueError, match="learned 3 labels"):
        Fusion(label_count=2, seed=1).restore(fitted(*made_up({MOTION: 1})).state())


def test_importing_loads_no_heavy_library():
    code = "import sys, ddray.models.fusion; print({'sklearn', 'tensorflow', 'keras', 'openvino'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
