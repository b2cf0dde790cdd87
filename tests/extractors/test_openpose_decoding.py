"""Decoding, on maps drawn as the networks are trained to give them."""

import numpy as np
import pytest

from ddray.extractors.openpose.estimator import STRIDE, Scaling
from ddray.extractors.openpose.grouping import HEAT_MAPS, LIMBS, MOST_PER_JOINT, find_peaks, find_people
from ddray.skeleton import Joint
from ddray.video.frame import Frame

FIGURE = np.array(
    [
        *[(0, 4), (0, 9), (-4, 9), (-6, 15), (-6, 21), (4, 9), (6, 15), (6, 21), (-3, 22), (-3, 29), (-3, 36)],
        *[(3, 22), (3, 29), (3, 36), (-2, 2), (2, 2), (-4, 3), (4, 3)],
    ]
)


def draw(*people, size=(44, 58)):
    maps = np.zeros((*size, HEAT_MAPS + LIMBS.size), np.float32)
    cells = np.stack(np.meshgrid(np.arange(size[1]), np.arange(size[0])), axis=-1)
    for joints in people:
        heat = np.exp(-((cells[:, :, None] - joints) ** 2).sum(axis=-1) / 2)
        maps[..., :18] = np.fmax(maps[..., :18], heat)
        for limb, (start, end) in enumerate(joints[LIMBS]):
            length = np.hypot(*(end - start))
            direction = (end - start) / length
            along, across = (cells - start) @ direction, (cells - start) @ (direction[::-1] * (1, -1))
            on_limb = (np.abs(along - length / 2) <= length / 2 + 1) & (np.abs(across) <= 1)
            maps[on_limb, HEAT_MAPS + 2 * limb : HEAT_MAPS + 2 * limb + 2] = direction
    return maps


@pytest.mark.parametrize("seed", range(5))
def test_people_with_crossed_arms_are_told_apart_to_a_fraction_of_a_cell(seed):
    rng = np.random.default_rng(seed)
    people = np.stack([FIGURE + np.array([x, 2]) for x in (12, 28, 45)]) + rng.uniform(-0.5, 0.5, (3, 18, 2))
    people[0, Joint.LEFT_WRIST, 0] += 12
    people[1, Joint.RIGHT_WRIST, 0] -= 12
    found = find_people(draw(*people))
    np.testing.assert_allclose(found[np.argsort(found[:, 0, 0]), :, :2], people, atol=0.01)


def test_a_head_joins_its_body_through_an_ear_when_the_neck_is_hidden():
    joints = FIGURE + np.array([20.0, 2])
    joints[Joint.NECK] = np.nan
    found = find_people(draw(joints))[0]
    upper_body = [0, 2, 3, 4, 5, 6, 7, 14, 15, 16, 17]
    np.testing.assert_allclose(found[upper_body, :2], joints[upper_body], atol=0.01)


def test_the_most_confident_comes_first_and_a_lone_joint_is_nobody():
    maps = 0.5 * draw(FIGURE + np.array([10, 2])) + draw(FIGURE + np.array([40, 2]))
    maps[42, 55, Joint.NOSE] = 1
    np.testing.assert_allclose(find_people(maps)[:, Joint.NOSE], [(40, 6, 1), (10, 6, 0.5)], atol=0.01)


def test_faint_arms_are_kept_and_faint_legs_are_not():
    (found,) = find_people(0.2 * draw(FIGURE + np.array([20, 2])))
    assert np.flatnonzero(np.isnan(found[:, 0])).tolist() == list(range(Joint.RIGHT_HIP, Joint.RIGHT_EYE))


def test_a_stray_cell_does_not_outbid_a_faint_wrist():
    joints = FIGURE + np.array([20, 2])
    maps = draw(joints)
    maps[..., Joint.LEFT_WRIST] *= 0.2
    x, y = joints[Joint.LEFT_WRIST]
    maps[y - 3, x, Joint.LEFT_WRIST] = 0.25
    np.testing.assert_allclose(find_people(maps)[0, Joint.LEFT_WRIST, :2], (x, y), atol=0.2)


def test_a_joint_near_the_edge_is_not_pulled_onto_it():
    joints = FIGURE - FIGURE.min(axis=0) + 1
    np.testing.assert_allclose(find_people(draw(joints))[0, :, :2], joints, atol=0.35)


def test_flat_tops_edges_and_noise():
    heat = np.zeros((6, 6, 18), np.float32)
    heat[2, 2:4, 0] = heat[0, 5, 1] = 0.8
    np.testing.assert_allclose(find_peaks(heat).points, [(2.5, 2), (5, 0)])
    assert find_people(np.zeros((6, 6, 57), np.float32)).shape == (0, 18, 3)
    noise = np.random.default_rng(0).normal(size=(30, 40, 57)).astype(np.float32)
    assert len(find_peaks(noise[..., :18]).heat) == 18 * MOST_PER_JOINT
    assert np.isfinite(find_people(noise)).any()


@pytest.mark.parametrize("size", [(640, 480), (1080, 1920), (1001, 333), (48, 64)])
def test_a_picture_of_any_shape_maps_back_to_its_own_pixels(size):
    width, height = size
    picture = np.zeros((height, width, 3), np.uint8)
    picture[height // 2 : height * 3 // 4, width // 4 : width // 2, 0] = 255
    fit = Scaling(size)
    given = fit.to_input(Frame.from_rgb(picture)).astype(float)
    assert given.shape[0] % STRIDE == given.shape[1] % STRIDE == 0
    assert fit.scaled_size[0] / fit.scaled_size[1] == pytest.approx(width / height, rel=0.01)

    def centre(weights):
        return (np.indices(weights.shape)[::-1] * weights).sum(axis=(1, 2)) / weights.sum()

    red = given[..., 2] - given[..., 0]
    in_cells = (centre(red) + 0.5) / STRIDE - 0.5
    tolerance = 0.1 * max(1, width / fit.scaled_size[0])  # a tenth of the coarser pixel
    np.testing.assert_allclose(fit.to_pixels(np.array([*in_cells, 1]))[:2], centre(picture[..., 0]), atol=tolerance)
