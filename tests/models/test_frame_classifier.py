import numpy as np
import pytest

from ddray.models.neural import frame_classifier
from ddray.models.neural.frame_classifier import Subspace


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_layer_on_span_coordinates_lifts_to_the_same_layer_on_the_frames(repeats):
    rng = np.random.default_rng(0)
    frames = rng.random((40, 5000)).astype(np.float16).repeat(repeats, axis=0)
    centre = frames.mean(axis=0, dtype=np.float32)
    span = Subspace(list(frames), centre, rng)
    kernel = rng.standard_normal((span.coordinates.shape[1], 16), np.float32)
    expected, lifted = span.coordinates @ kernel, (frames - centre) @ span.lift(kernel)
    assert np.linalg.norm(lifted - expected) < 0.04 * np.linalg.norm(expected)


def test_updates_match_keras():
    import keras

    from ddray.models.neural.compiled import fit_frame_layers as fit

    keras.utils.set_random_seed(0)
    inputs, kept = keras.Input((12,)), keras.Input((8,))
    hidden = keras.layers.BatchNormalization()(keras.layers.Dense(8, "relu")(inputs))
    twin = keras.Model([inputs, kept], keras.layers.Dense(3, "softmax")(hidden * kept))
    twin.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    rng = np.random.default_rng(0)
    batches = [
        (rng.standard_normal((32, 12), np.float32), rng.integers(0, 3, 32), 2 * rng.integers(0, 2, (32, 8)).astype("f"))
        for _ in range(4)
    ]
    weights = fit([weight.numpy() for weight in twin.trainable_weights], batches, 0.01, frame_classifier.NORM_EPSILON)
    for values, labels, multipliers in batches:
        twin.train_on_batch([values, multipliers], labels)
    for ours, theirs in zip(weights, twin.trainable_weights, strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-5)


def test_it_learns_from_more_frames_than_features_far_from_the_origin():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 400)
    frames = list((50 + rng.standard_normal((400, 9)) + 6 * np.eye(9)[labels]).astype(np.float16))
    classifier, trained_on = frame_classifier.fit_frames(frames[:200], labels[:200], 3)
    probabilities = classifier.probabilities(frames)
    np.testing.assert_allclose(probabilities[:200], trained_on, atol=1e-4)
    assert probabilities[np.arange(200, 400), labels[200:]].mean() > 0.95
