import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from ddray.extractors.dinov2.extractor import GRID, SHAPE, SIDE, Dinov2, driver_boxes, pool, view
from ddray.extractors.inference import Device
from ddray.settings import Camera, ExtractionSettings
from ddray.skeleton import Joint
from ddray.video.frame import Frame

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RIGHT_HAND, LEFT_HAND, HEAD = range(GRID**2, GRID**2 + 3)
FIGURE = {
    Joint.NOSE: (0, -0.6),
    Joint.NECK: (0, 0),
    Joint.RIGHT_SHOULDER: (-0.5, 0),
    Joint.LEFT_SHOULDER: (0.5, 0),
    Joint.RIGHT_WRIST: (-1.2, 1),
    Joint.LEFT_WRIST: (1.2, 1),
}


def figure(neck, limb):
    keypoints = np.full((1, 18, 3), np.nan, np.float32)
    for joint, offset in FIGURE.items():
        keypoints[0, joint] = (*(np.array(neck) + limb * np.array(offset)), 1)
    return keypoints


def scene(seed=0):
    return cv2.resize(np.random.default_rng(seed).integers(60, 256, (12, 16, 3), np.uint8), (640, 480))


@pytest.fixture(scope="module")
def images():
    return Dinov2(ExtractionSettings(), Device())


def features_of(images, pictures, keypoints):
    collector = images.start(Camera())
    for picture in pictures:
        collector.add(images.picture(Frame.from_rgb(picture)))
    return collector.finish(keypoints).astype(np.float32)


@pytest.mark.parametrize(
    ("keypoints", "pixels"),
    [
        (figure((320, 240), 150), [(0, 0), (640, 480)]),
        (figure((320, 240), 40), [(210, 130), (220, 220)]),
        (figure((-50, 470), 40), [(0, 260), (220, 220)]),
        (figure((320, 240), 0), [(0, 0), (640, 480)]),
        (np.full((1, 18, 3), np.nan), [(0, 0), (640, 480)]),
    ],
)
def test_the_view_closes_in_only_on_a_small_driver(keypoints, pixels):
    np.testing.assert_allclose(driver_boxes(keypoints, (640, 480))[0] * (640, 480), pixels, atol=0.01)


def test_only_dark_views_are_brightened():
    whole = np.array([(0.0, 0.0), (1.0, 1.0)])
    levels = [view(np.full((3, 5, 3), level, np.uint8), whole).mean() for level in (0, 60, 200)]
    assert levels == [0, pytest.approx(115, abs=1), 200]


def test_regions_read_the_patches_at_their_joints():
    centres = (np.arange(16) + 0.5) / 16
    patches = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(1, -1, 2)
    joints = figure((0.5, 0.4), 0.2)[..., :2]
    joints[0, Joint.LEFT_WRIST] = np.nan
    (pooled,) = pool(patches, joints)
    np.testing.assert_allclose(pooled[[1, RIGHT_HAND, HEAD]], [(0.375, 0.125), (0.26, 0.6), (0.5, 0.34)], atol=0.005)
    assert np.isnan(pooled).any(axis=1).nonzero()[0].tolist() == [LEFT_HAND]


def test_what_a_hand_holds_changes_that_hands_features_most(images):
    keypoints = figure((400, 200), 50)
    holding = cv2.rectangle(scene(), (330, 235), (350, 265), (0, 0, 0), -1)
    before, after = features_of(images, [scene(), holding], np.repeat(keypoints, 2, axis=0))
    change = np.linalg.norm(after - before, axis=1)
    assert change[RIGHT_HAND] > 1.5 * max(change[LEFT_HAND], change[HEAD])


def test_without_a_driver_the_grid_remains(images):
    (features,) = features_of(images, [scene()], np.full((1, 18, 3), np.nan))
    assert np.isfinite(features[: GRID**2]).all()
    assert np.isnan(features[GRID**2 :]).all()
    assert features_of(images, [], np.zeros((0, 18, 3))).shape == (0, *SHAPE)


@pytest.mark.reference
def test_tokens_match_transformers(tmp_path):
    from ddray.extractors.dinov2.network import BLOCKS

    python = os.environ.get("DDRAY_REFERENCE_PYTHON")
    if not python:
        pytest.skip("DDRAY_REFERENCE_PYTHON does not name an interpreter that has transformers")
    pictures = np.stack([cv2.resize(scene(seed), (SIDE, SIDE)) for seed in range(2)])
    np.save(tmp_path / "in.npy", pictures)
    script = Path(__file__).with_name("dinov2_reference.py")
    subprocess.run([python, script, tmp_path / "in.npy", str(BLOCKS), tmp_path / "out.npy"], check=True)
    (tokens,) = Dinov2(ExtractionSettings(), Device()).network(pictures)
    np.testing.assert_allclose(tokens, np.load(tmp_path / "out.npy"), atol=2e-3)
