"""The GPU's runtime, on JAX and the CPU. The backbones' is in test_backbones.py."""

import numpy as np
import pytest

from ddray.demo.dataset import draw_frames
from ddray.errors import DdrayError
from ddray.extractors.inference import Device, load_keras
from ddray.extractors.openpose.candidates import find_candidates, people_among
from ddray.extractors.openpose.grouping import find_people
from ddray.extractors.plan import ExtractionPlan
from ddray.extractors.siglip.extractor import VECTORS, Siglip
from ddray.models.pretrained import ACTIONS, pretrained_state
from ddray.settings import Camera, Settings
from tests.extractors.test_openpose_decoding import FIGURE, draw

pytestmark = pytest.mark.usefixtures("gpu_worker")

SHAPE = (4, 4, 3)
PICTURES = np.random.default_rng(0).integers(0, 256, (5, *SHAPE), np.uint8)


def scaling(factor, precision):
    def build():
        import keras

        pictures = keras.Input(SHAPE)
        scaled = keras.layers.Dense(3, kernel_initializer=keras.initializers.Identity(factor))(pictures)
        return keras.Model(pictures, [keras.layers.Dropout(0.5)(scaled), -scaled])

    return load_keras(f"times {factor}", build, SHAPE, Device("gpu", precision))


@pytest.mark.parametrize(("precision", "least", "most"), [("f32", 0, 1e-6), ("f16", 1e-5, 1e-3), ("bf16", 1e-3, 1e-2)])
def test_a_network_computes_in_the_precision_asked_for_whatever_its_batch_holds(precision, least, most):
    network = scaling(1 / 3, precision)
    scaled, negated = network(PICTURES)
    assert scaled.dtype == np.float32
    assert least <= np.abs(scaled - PICTURES / 3).max() / 85 < most
    np.testing.assert_array_equal(negated, -scaled)
    np.testing.assert_array_equal(network(PICTURES[3:4])[0], scaled[3:4])


def test_an_overflow_stops_the_job_and_names_the_remedy():
    with pytest.raises(DdrayError, match='Set precision to "f32"'):
        scaling(1000, "f16")(PICTURES)


@pytest.mark.parametrize(("setting", "stored"), [("auto", "gpu-f16"), ("f32", "gpu-f32")])
def test_a_gpus_results_have_their_own_key_and_the_pose_keeps_its(setting, stored):
    plans = (ExtractionPlan.make(Settings(precision=setting), ["siglip"], on_gpu=each) for each in ([], ["siglip"]))
    cpu, gpu = (plan.identities(Camera()) for plan in plans)
    assert gpu == {"pose": cpu["pose"], "siglip": cpu["siglip"] | {"precision": stored}}
    assert cpu["siglip"]["precision"] in ("f32", "int8", "int8-f32")


def test_pretrained_gives_the_same_answers_in_half_precision():
    pictures = list(draw_frames(1, [("phone", 1), ("safe_driving", 1)], 1, (640, 480)))
    joints = np.random.default_rng(0).uniform(100, 380, (2, 18, 2))
    exact, half = (
        Siglip(Settings(), device).encoder.features(pictures, joints).astype(np.float32)
        for device in (Device(), Device("gpu", "f16"))
    )
    assert 0 < (np.linalg.norm(half - exact, axis=-1) / np.linalg.norm(exact, axis=-1)).max() < 0.02
    points = (half - exact)[:, : len(VECTORS)] @ pretrained_state(ACTIONS, Settings())["directions"].T
    assert np.abs(points).max() < 0.05  # An action rises 2.5 points or more above normal driving.


def test_the_candidates_found_on_a_gpu_give_the_people_that_the_whole_maps_do():
    rng = np.random.default_rng(0)
    crowd = draw(*(FIGURE + np.array([x, 2]) + rng.uniform(-0.5, 0.5, (18, 2)) for x in (6, 16, 28, 51)))
    maps = np.stack([crowd * rng.uniform(0.8, 1, crowd.shape), rng.uniform(size=crowd.shape), 0 * crowd])
    maps = np.rint(255 * (0.5 + maps / 2)).astype(np.uint8)
    maps[1, ..., :18] = rng.permuted(np.tile(np.r_[226:256, [128] * (44 * 58 - 30)], (18, 1)), axis=1).T.reshape(
        44, 58, 18
    )

    def build():
        import keras

        given = keras.Input(crowd.shape)
        return keras.Model(given, (given - 128) / 32)

    candidates = load_keras("maps", build, crowd.shape, Device("gpu", "f32"), find_candidates)(maps)
    expected = [find_people((one.astype(np.float32) - 128) / 32) for one in maps]
    assert [len(expected[0]), len(expected[1]) > 10, len(expected[2])] == [4, True, 0]
    for people, *found in zip(expected, *candidates, strict=True):
        assert len(people_among(*found)) == len(people)
        np.testing.assert_allclose(people_among(*found), people, atol=1e-4)
