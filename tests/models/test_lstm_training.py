import numpy as np
import pytest

from ddray.models.neural import network
from ddray.models.neural.lanes import arrange
from ddray.models.neural.training import train


def keras_twin(weights, units):
    """Takes sequences padded at the end, as Keras's users do, and multipliers that stand for dropout."""
    import keras

    values, kept = keras.Input((None, len(weights[0]))), keras.Input((units[-1],))
    # Each layer is given the mask, since Keras 3.16's LSTM does not pass it on to the next.
    hidden, mask = values, keras.ops.any(keras.ops.not_equal(values, 0), axis=-1)
    for number, size in enumerate(units, 1):
        hidden = keras.layers.LSTM(size, return_sequences=number < len(units))(hidden, mask=mask)
    model = keras.Model([values, kept], keras.layers.Dense(len(weights[-1]), "softmax")(hidden * kept))
    model.set_weights(weights)
    return model


@pytest.mark.parametrize(("inputs", "units", "count"), [(21, [32, 64], 32_264), (36, [64, 128], 125_704)])
def test_parameter_counts_are_those_of_table_8(inputs, units, count):
    weights = network.initial_weights(inputs, units, 8, np.random.default_rng(0))
    assert sum(weight.size for weight in weights) == count


def test_first_weights_are_drawn_as_keras_draws_them():
    import keras

    layer = keras.layers.LSTM(64, seed=0)
    layer.build((None, None, 36))
    ours, theirs = network.initial_weights(36, [64], 8, np.random.default_rng(0))[:3], layer.get_weights()
    for statistic in (np.max, np.min, np.std):
        assert statistic(ours[0]) == pytest.approx(statistic(theirs[0]), rel=0.03)
    np.testing.assert_allclose(ours[1] @ ours[1].T, theirs[1] @ theirs[1].T, atol=1e-5)
    np.testing.assert_array_equal(ours[2], theirs[2])


@pytest.mark.parametrize(("units", "dropout", "longest"), [([6, 9], 0.0, 23), ([7], 0.3, 7)])
def test_updates_losses_and_predictions_match_keras(units, dropout, longest):
    import keras

    rng = np.random.default_rng(1)
    count, epochs = 23, 3  # The last batch has three clips.
    sequences = [rng.standard_normal((1 + clip % longest, 5), np.float32) for clip in range(count)]
    labels = rng.integers(0, 4, count)
    first = network.initial_weights(5, units, 4, rng)
    order = np.array([rng.permutation(count) for _ in range(epochs)])
    kept = (rng.random((epochs, count, units[-1])) >= dropout) / (1 - dropout)

    weights, losses = train(first, sequences, labels, order, kept, 0.01)

    twin = keras_twin(first, units)
    twin.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    values = np.array([np.pad(sequence, [(0, longest - len(sequence)), (0, 0)]) for sequence in sequences])
    for clips, multipliers, loss in zip(order, kept, losses, strict=True):
        history = twin.fit([values[clips], multipliers], labels[clips], batch_size=10, shuffle=False, verbose=0)
        assert loss == pytest.approx(history.history["loss"][0], rel=1e-5)
    for ours, theirs, start in zip(weights, twin.get_weights(), first, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)
        assert np.abs(ours - start).max() > 0.01
    expected = twin([values, np.ones((count, units[-1]), np.float32)])
    np.testing.assert_allclose(network.probabilities(weights, sequences), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_clips_that_share_a_lane_have_an_empty_step_between_them(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, rng.integers(2, 97), (30, 10))
    shape, places = arrange(lengths)
    for batch in zip(lengths, *places, strict=True):
        taken = np.zeros((1 + shape.steps, shape.lanes), int)
        for length, lane, last_step in zip(*batch, strict=True):
            if length:
                assert length <= last_step <= shape.steps
                taken[last_step - length : last_step + 1, lane] += 1
        assert taken.max() == 1


def test_only_clips_of_unequal_length_share_lanes():
    assert arrange(np.full((3, 10), 90))[0].lanes == 10
    assert arrange(np.tile(np.arange(1, 24, 2)[:10], (3, 1)))[0].lanes == 5
