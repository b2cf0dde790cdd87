import subprocess
import sys

import numpy as np
import pytest

from ddray.detection.baseline import ASSUMED_MARGIN
from ddray.detection.judgement import PLAIN_MARGIN
from ddray.models.neural import frame_classifier
from ddray.models.neural.cnn_lstm import CnnLstm
from ddray.models.neural.lstm import SequenceLstm
from ddray.models.neural.network import MAX_STEPS, stretches, thinned

SETTINGS = {
    SequenceLstm: {"label_count": 3, "sequence": "adf", "units": [8, 8], "learning_rate": 0.01, "epochs": 20},
    CnnLstm: {"label_count": 3, "backbone": "vgg16", "units": 8, "learning_rate": 0.01, "epochs": 20},
}


def clips_and_labels(count, seed):
    """Label 0 rises and label 2 falls, far from the origin; their images differ in a few features. 1 never occurs."""
    rng = np.random.default_rng(seed)
    labels = 2 * (np.arange(count) % 2)
    clips = []
    for number, label in enumerate(labels):
        steps = 3 + number // 2 % 4
        ramp = np.linspace(-1, 1, steps)[:, None] * (1 - label)
        image = rng.random((steps, 600)) + (np.arange(600) // 30 == label)
        clips.append({"adf": 500 + 40 * ramp + rng.normal(0, 4, (steps, 4)), "vgg16": image.astype(np.float16)})
    return clips, labels


def fitted(kind, seed=0, count=24):
    model = kind(seed=seed, **SETTINGS[kind])
    model.fit(*clips_and_labels(count, 0), ["p"] * count)
    return model


@pytest.fixture(scope="module", params=SETTINGS)
def model(request):
    return fitted(request.param)


def test_it_learns(model):
    clips, labels = clips_and_labels(300, 1)
    probabilities = model.predict_proba(clips)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.argmax(axis=1) == labels).mean() > 0.95
    losses = model.details()["loss_per_epoch"]
    assert len(losses) == 20
    assert losses[-1] < losses[0] / 3


def test_the_seed_alone_decides_the_fit(model):
    frame_classifier._latest.clear()
    again, other = fitted(type(model)).state(), fitted(type(model), seed=1).state()
    for name, learned in model.state().items():
        np.testing.assert_array_equal(again[name], learned)
    assert not np.allclose(other["lstm_0"], again["lstm_0"])


def test_a_clip_is_scored_alike_alone_and_among_longer_and_shorter_ones(model):
    clips, _ = clips_and_labels(8, 2)
    clips.append({name: values[:1] for name, values in clips[0].items()})
    clips.append({name: values.repeat(700, axis=0) for name, values in clips[0].items()})
    alone = np.concatenate([model.predict_proba([clip]) for clip in clips])
    np.testing.assert_allclose(model.predict_proba(clips), alone, atol=1e-5)
    assert model.predict_proba([]).shape == (0, 3)


def test_a_restored_model_predicts_the_same_without_tensorflow(model, tmp_path):
    (clip,), _ = clips_and_labels(1, 3)
    np.savez(tmp_path / "state.npz", **model.state())
    np.savez(tmp_path / "clip.npz", **clip)
    kind = type(model)
    script = f"""
import sys, numpy as np
from {kind.__module__} import {kind.__name__} as Kind
model = Kind(seed=9, **{SETTINGS[kind]})
model.restore(np.load("state.npz"))
np.save("answer.npy", model.predict_proba([np.load("clip.npz")]))
assert not {{"tensorflow", "keras"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "answer.npy"), model.predict_proba([clip]), atol=1e-6)


def test_a_folds_grid_points_share_one_frame_classifier():
    kernel = fitted(CnnLstm).state()["hidden_kernel"]
    assert fitted(CnnLstm, seed=1).state()["hidden_kernel"] is kernel
    assert not np.allclose(fitted(CnnLstm, count=22).state()["hidden_kernel"], kernel)


def test_keyframes_name_the_descriptor():
    assert SequenceLstm(8, 0, "joints", [32, 64], 0.001, keyframes=10).descriptors == ("joints-key-10",)
    assert SequenceLstm(8, 0, "joints", [32, 64], 0.001).descriptors == ("joints",)


@pytest.mark.parametrize("steps", [1, MAX_STEPS, MAX_STEPS + 1, 18_000])
def test_thinning_spreads_over_the_whole_clip(steps):
    chosen = thinned(np.arange(steps))
    assert (len(chosen), chosen[0], chosen[-1]) == (min(steps, MAX_STEPS), 0, steps - 1)
    assert np.all(np.abs(np.diff(chosen) - (steps - 1) / max(len(chosen) - 1, 1)) < 1)


def test_a_regularised_lstm_keeps_some_loss_and_is_still_sure_enough_for_detection():
    labels = np.arange(30) % 3
    clips = [{"adf": np.tile(np.eye(3, dtype=np.float32)[label], (4, 1))} for label in labels]
    model = SequenceLstm(3, 0, "adf", [8, 8], 0.01, regularised=True)
    model.fit(clips, labels, [])
    assert model.details()["loss_per_epoch"][-1] == pytest.approx(0.49, abs=0.02)  # the smoothed labels' entropy
    assert np.diff(np.log(np.sort(model.predict_proba(clips))))[:, -1].min() > max(PLAIN_MARGIN, -ASSUMED_MARGIN)
    assert model.predict_proba(clips).argmax(axis=1).tolist() == labels.tolist()


@pytest.mark.parametrize(("steps", "expected"), [(1, [1]), (2, [2]), (6, [2] * 5), (10, [3] * 8), (96, [29] * 8)])
def test_stretches_cover_the_whole_clip_in_order(steps, expected):
    parts = stretches(np.arange(steps), 0.3)
    assert [len(part) for part in parts] == expected
    assert set(np.concatenate(parts)) == set(range(steps))
    assert all((np.diff(part) == 1).all() for part in parts)


def test_an_lstm_that_reads_stretches_tells_directions_apart_in_clips_of_any_length():
    model = SequenceLstm(seed=0, regularised=True, stretch=0.3, **{**SETTINGS[SequenceLstm], "epochs": 100})
    model.fit(*clips_and_labels(24, 0), [])
    clips, labels = clips_and_labels(300, 1)
    probabilities = model.predict_proba(clips)
    assert (probabilities.argmax(axis=1) == labels).mean() > 0.95
    np.testing.assert_allclose(probabilities[:5], [model.predict_proba([clip])[0] for clip in clips[:5]], atol=1e-5)
    assert model.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize("telling_step", [0, 9])
def test_training_on_stretches_reaches_both_ends_of_a_clip(telling_step):
    labels = np.arange(30) % 3
    steps = np.zeros((30, 10, 3), np.float32)
    steps[np.arange(30), telling_step, labels] = 1
    clips = [{"adf": own} for own in steps]
    model = SequenceLstm(3, 0, "adf", [8, 8], 0.01, regularised=True, stretch=0.3)
    model.fit(clips, labels, [])
    assert model.predict_proba(clips).argmax(axis=1).tolist() == labels.tolist()
    assert model.details()["loss_per_epoch"][-10:].mean() > 0.9  # Seven stretches in eight show nothing.
