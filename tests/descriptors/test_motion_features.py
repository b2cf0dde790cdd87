import numpy as np
import pytest

from ddray.descriptors.catalogue import DESCRIPTORS
from ddray.descriptors.motion_history import PHOG_LENGTH, motion_energy, motion_history, phog
from ddray.extractors.motion import Motion, MotionTracker, mask_size, motion_mask
from ddray.settings import ExtractionSettings
from ddray.store.samples import Excerpt, Samples
from ddray.video.frame import Frame
from ddray.video.sampling import nearest_samples


def excerpt_of(masks, times_s, duration_s):
    return Excerpt(times_s[0], times_s[0] + duration_s, (160, 120), {"motion": Samples(times_s, masks, 10.0)})


def track(pictures, region=None):
    tracker = MotionTracker(region)
    for picture in pictures:
        tracker.add(Motion(ExtractionSettings()).picture(Frame.from_rgb(np.dstack([picture.astype(np.uint8)] * 3))))
    return tracker.finish()


@pytest.mark.parametrize(
    ("frame_size", "expected"),
    [((640, 480), (160, 120)), ((1080, 1920), (90, 160)), ((48, 64), (120, 160)), ((4000, 2), (160, 1))],
)
def test_masks_have_one_long_side(frame_size, expected):
    assert mask_size(frame_size) == expected


def test_only_the_change_moves_and_sensor_noise_does_not():
    pictures = np.random.default_rng(0).normal(100, 4, (4, 480, 640))
    pictures[2:, 40:80, 80:160] += 60
    expected = np.zeros((4, 120, 160), bool)
    expected[2, 10:20, 20:40] = True
    np.testing.assert_array_equal(track(pictures), expected)


def test_scenery_outside_the_region_neither_moves_nor_hides_faint_movement():
    before, after = np.full((2, 120, 160), 80, np.uint8)
    after[:, 80:], after[10:20, 20:40] = 255, 110
    np.testing.assert_array_equal(track([before, after], (0, 0, 0.5, 1))[1], after == 110)
    np.testing.assert_array_equal(track([before, after])[1], after == 255)


def test_a_region_smaller_than_a_pixel_keeps_one():
    before = np.full((120, 160), 80, np.uint8)
    assert motion_mask(before, before + 50, (0.999, 0.999, 1, 1)).sum() == 1


def test_history_equals_the_papers_recurrence_without_the_first_mask():
    masks = np.random.default_rng(0).random((12, 20, 30)) < 0.1
    expected = np.zeros((20, 30))
    for mask in masks[1:]:
        expected = np.where(mask, 12, np.maximum(0, expected - 1))
    history = motion_history(excerpt_of(masks, 500 + np.arange(12) / 10, 1.2))
    np.testing.assert_allclose(history, expected / 12, atol=1e-6)
    np.testing.assert_array_equal(motion_energy(history), masks[1:].any(axis=0))


def test_one_frame_has_no_motion():
    clip = DESCRIPTORS["phog"].compute(excerpt_of(np.ones((1, 120, 160), bool), np.zeros(1), 0.1))
    np.testing.assert_array_equal(clip["mhi"], np.zeros((120, 160)))
    np.testing.assert_array_equal(clip["phog"], np.zeros(680))


@pytest.mark.parametrize("shape", [(120, 160), (90, 160), (37, 5), (1, 160)])
def test_each_phog_cell_is_the_sum_of_its_children(shape):
    values = phog(np.random.default_rng(0).random(shape))
    assert values.shape == (PHOG_LENGTH,) == (680,)
    assert values.sum() == pytest.approx(1)
    levels = np.split(values, [8, 40, 168])
    for level, side in enumerate([1, 2, 4]):
        children = levels[level + 1].reshape(2 * side, 2 * side, 8)
        total = children[::2, ::2] + children[::2, 1::2] + children[1::2, ::2] + children[1::2, 1::2]
        np.testing.assert_allclose(levels[level], total.ravel(), atol=1e-7)


@pytest.mark.parametrize("direction", range(8))
@pytest.mark.parametrize("offset_degrees", [-20, 0, 20])
def test_a_slope_falls_in_the_bin_of_its_direction(direction, offset_degrees):
    angle, (y, x) = np.radians(45 * direction + offset_degrees), np.mgrid[:120, :160]
    assert phog(x * np.cos(angle) + y * np.sin(angle))[direction] > 0.2  # of the 0.25 in each level


def test_phog_weighs_edges_by_strength_in_their_own_cells():
    image = np.zeros((240, 320))
    image[42:47, 137:142], image[192:197, 17:22] = 3, 1
    expected = np.zeros((8, 8))
    expected[1, 3], expected[6, 0] = 0.75 / 4, 0.25 / 4
    np.testing.assert_allclose(phog(image)[168:].reshape(8, 8, 8).sum(axis=2), expected, atol=1e-6)


def test_specks_hardly_change_phog():
    y, x = np.mgrid[:120, :160]
    disc, specks = np.hypot(x - 50, y - 60) < 25, np.random.default_rng(0).random((120, 160)) < 0.001
    assert np.abs(phog(disc | specks) - phog(disc)).sum() < 0.25


@pytest.mark.parametrize("fps", [5, 15, 60])
def test_frame_rate_changes_the_descriptors_far_less_than_direction_does(fps):
    def filmed_at(fps, speed):
        frames_s = np.arange(3 * fps) / fps
        times_s = frames_s[np.unique(nearest_samples(frames_s, np.arange(30) / 10))]
        y, x = np.mgrid[:120, :160]
        masks = track(200 * (np.hypot(x - 80 - speed * (time_s - 1.5), y - 60) < 15) for time_s in times_s)
        return DESCRIPTORS["phog"].compute(excerpt_of(masks, times_s, 3))

    clip, same, backwards = filmed_at(fps, 35), filmed_at(30, 35), filmed_at(30, -35)
    for name in ("mhi", "phog"):
        assert np.abs(clip[name] - same[name]).sum() < 0.3 * np.abs(clip[name] - backwards[name]).sum()
