import cv2
import numpy as np
import pytest

from ddray.descriptors.catalogue import describe
from ddray.descriptors.fusion import APPEARANCE, MOTION, POSTURE, TRAJECTORY
from ddray.skeleton import Joint
from ddray.store.samples import Excerpt, Samples

NAMES = (APPEARANCE, POSTURE, TRAJECTORY, MOTION)
BODY = np.random.default_rng(0).uniform(40, 80, (18, 2))


def circling(duration_s=3.0, fps=10, turn=1, shift=0, scale=1):
    """A wrist, and a blob of motion, that go once round a circle."""
    times_s = np.arange(max(1, round(duration_s * fps))) / fps
    angles = turn * 2 * np.pi * times_s / duration_s
    joints = np.repeat(BODY[None], len(times_s), axis=0)
    joints[:, Joint.RIGHT_WRIST] = 60 + 25 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    joints = scale * joints + shift
    masks = np.zeros((len(times_s), 120, 160), np.uint8)
    for mask, centre in zip(masks, joints[:, Joint.RIGHT_WRIST].round().astype(int), strict=True):
        cv2.circle(mask, centre.tolist(), round(10 * scale), 1, -1)
    values = {
        "pose": np.dstack([joints, np.ones(joints.shape[:2])]),
        "motion": masks.astype(bool),
        "dinov2": np.ones((len(times_s), 2, 3), np.float16),
    }
    return Excerpt(0, duration_s, (160, 120), {name: Samples(times_s, each, 10) for name, each in values.items()})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("duration_s", [0.1, 0.2, 3, 40])
def test_any_length_gives_few_finite_rows_of_the_same_width(duration_s):
    clip, usual = describe(circling(duration_s), NAMES), describe(circling(), NAMES)
    for name in NAMES:
        assert np.isfinite(clip[name]).all()
        assert 1 <= len(clip[name]) <= 32
        assert clip[name].shape[1] == usual[name].shape[1]


@pytest.mark.parametrize("name", [TRAJECTORY, MOTION])
@pytest.mark.parametrize("change", [{"fps": 6}, {"duration_s": 5}, {"shift": 20}, {"scale": 0.7}])
def test_direction_matters_more_than_frame_rate_pace_place_or_size(name, change):
    usual = describe(circling(), NAMES)[name]
    changed, backwards = (
        np.linalg.norm(describe(circling(**how), NAMES)[name] - usual) for how in (change, {"turn": -1})
    )
    assert changed < backwards / 2


@pytest.mark.filterwarnings("error")
def test_missing_and_degenerate_inputs():
    excerpt = circling()
    excerpt.samples["motion"].values[:] = False
    excerpt.samples["pose"].values[:] = 7
    excerpt.samples["dinov2"].values[::2, 0] = np.nan
    assert all(np.isfinite(values).all() for values in describe(excerpt, NAMES).values())

    excerpt.samples["pose"].values[:] = np.nan
    assert describe(excerpt, NAMES).keys() == {APPEARANCE, MOTION}

    pose_only = Excerpt(0, 3, (160, 120), {"pose": circling().samples["pose"]})
    assert describe(pose_only, NAMES).keys() == {POSTURE, TRAJECTORY}
