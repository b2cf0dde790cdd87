import numpy as np
import pytest

from ddray.descriptors.adf import ANGLES, RATIOS, USED_JOINTS, action_description_features
from ddray.descriptors.catalogue import DESCRIPTORS
from ddray.descriptors.keyframes import KEYFRAME_COUNTS, keyframe_indices
from ddray.descriptors.mcsm import fill_missing_joints
from ddray.descriptors.sequences import filled_joints
from ddray.skeleton import Joint
from ddray.store.samples import Excerpt, Samples
from ddray.video.sampling import nearest_samples

NAN = np.nan
BODY = np.array(
    [
        *[(300, 120), (300, 200), (230, 200), (210, 310), (250, 400), (370, 200), (390, 310), (350, 400)],
        *[(260, 400), (260, 550), (260, 700), (340, 400), (340, 550), (340, 700)],
        *[(286, 106), (314, 106), (256, 112), (344, 112)],
    ],
    float,
)
"""An upright figure with a torso of 200 pixels."""


def keypoints_at(times_s):
    """The figure raises its right hand to its face and lowers it, in 3 s."""
    keypoints = np.ones((len(times_s), 18, 3), np.float32)
    keypoints[..., :2] = BODY
    lift = np.sin(np.pi * np.asarray(times_s)[:, None] / 3) ** 2
    keypoints[:, Joint.RIGHT_WRIST, :2] += lift * [60, -250]
    keypoints[:, Joint.RIGHT_ELBOW, :2] += lift * [-30, -40]
    return keypoints


def excerpt_of(keypoints, times_s=None, start_s=0.0):
    times_s = np.arange(len(keypoints)) / 10 if times_s is None else times_s
    return Excerpt(start_s, start_s + 3, (640, 480), {"pose": Samples(start_s + times_s, keypoints, 10.0)})


def describe(excerpt):
    return {
        name: values
        for descriptor in DESCRIPTORS.named(["adf", "joints", "pose-quality"])
        for name, values in descriptor.compute(excerpt).items()
    }


def fill_track(track, joint=Joint.RIGHT_WRIST):
    keypoints = keypoints_at(np.zeros(len(track)))
    keypoints[:, joint] = np.array(track)[:, None]
    return fill_missing_joints(keypoints)[:, joint, 0]


@pytest.mark.parametrize(
    ("track", "expected"),
    [
        ([NAN, 10, 20, 60], [30, 10, 20, 60]),
        ([10, 20, NAN, 40, 80], [10, 20, 37.5, 40, 80]),
        ([0, NAN, NAN, NAN, 80], [0, 40, 60, 70, 80]),
        ([5, 7, NAN], [5, 7, 7]),
        ([10, NAN, 20, NAN, 60, 100], [10, 15, 20, 60, 60, 100]),
        ([NAN, NAN, NAN, 10, 50], [30, 20, 15, 10, 50]),
    ],
)
def test_mcsm_worked_values(track, expected):
    np.testing.assert_allclose(fill_track(track), expected)


@pytest.mark.parametrize("joint", [1, 8, 11])
def test_fixed_joints_take_their_mean(joint):
    np.testing.assert_allclose(fill_track([2, NAN, 4], joint), [3, 3, 3])


def fill_frame_by_frame(track):
    seen, filled = np.flatnonzero(~np.isnan(track)), track.copy()
    for frame in np.flatnonzero(np.isnan(track)):
        later = seen[seen > frame]
        if frame == 0:
            filled[frame] = track[seen].mean()
        elif not len(later):
            filled[frame] = filled[frame - 1]
        elif later[0] == frame + 1 and (frame == 1 or frame - 1 in seen):
            filled[frame] = track[seen[abs(seen - frame) <= 2]].mean()
        else:
            filled[frame] = (filled[frame - 1] + track[later[0]]) / 2
    return filled


def test_mcsm_equals_the_rules_applied_frame_by_frame():
    random = np.random.default_rng(0)
    for _ in range(300):
        track = random.integers(100, size=random.integers(1, 16)).astype(float)
        track[random.permutation(len(track))[: int(len(track) * random.uniform(0, 0.8))]] = NAN
        np.testing.assert_allclose(fill_track(track), fill_frame_by_frame(track))


@pytest.mark.parametrize("zoom", [1, 0.25])
def test_hips_that_are_hardly_seen_go_a_torso_below_the_neck(zoom):
    keypoints = keypoints_at(np.zeros(20)) * zoom
    keypoints[:, 8:14] = NAN
    keypoints[:3, 8] = 5  # a few false sightings
    np.testing.assert_allclose(fill_missing_joints(keypoints), np.tile(BODY * zoom, (20, 1, 1)), atol=2 * zoom)


def test_a_joint_seen_in_a_fifth_of_the_frames_is_believed():
    np.testing.assert_allclose(fill_track([9] * 3 + [NAN] * 12), 9)
    np.testing.assert_allclose(fill_track([9] * 3 + [NAN] * 13), BODY[Joint.RIGHT_WRIST, 0], atol=2)


def test_a_body_is_placed_under_a_head_alone():
    keypoints = keypoints_at([0])
    keypoints[:, 1:14] = NAN
    np.testing.assert_allclose(fill_missing_joints(keypoints)[0], BODY, atol=2)


def test_adfs_use_the_papers_counts_of_vectors_and_joints():
    vectors = {frozenset(pair) for a, b, c in ANGLES for pair in [(a, b), (c, b)]} | set(map(frozenset, RATIOS))
    assert len(vectors) == 19
    assert {joint for vector in vectors for joint in vector if joint < 18} | {8, 11} == set(USED_JOINTS)


def test_adfs_equal_their_definition():
    joints = np.random.default_rng(0).uniform(0, 500, (18, 2))
    point = {**dict(enumerate(joints)), "E": joints[[8, 11]].mean(axis=0), "O": joints[[1, 8, 11]].mean(axis=0)}

    def length(a, b):
        return np.linalg.norm(point[a] - point[b])

    def angle(a, b, c):
        return np.arccos((point[a] - point[b]) @ (point[c] - point[b]) / length(a, b) / length(c, b))

    corners = [(1, 2, 3), (1, 5, 6), (2, 3, 4), (5, 6, 7), (0, 1, 2), (0, 1, 5), (14, 0, 15), (16, 0, 1)]
    corners += [(2, 3, "O"), (4, 3, "O"), (5, 6, "O"), (7, 6, "O"), (0, 1, "E")]
    pairs = [("O", 2), ("O", 3), ("O", 4), ("O", 5), ("O", 6), ("O", 7), (4, 0), (7, 0)]
    expected = [angle(*corner) for corner in corners] + [length(*pair) / length("E", 1) for pair in pairs]
    np.testing.assert_allclose(action_description_features(joints[None])[0], expected)


def test_adfs_ignore_translation_rotation_and_scale():
    random = np.random.default_rng(0)
    for _ in range(20):
        joints, turn = random.uniform(0, 500, (10, 18, 2)), random.uniform(0, 2 * np.pi)
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        moved = joints @ rotation * random.uniform(0.1, 10) + random.uniform(-1000, 1000, 2)
        np.testing.assert_allclose(action_description_features(moved), action_description_features(joints), atol=1e-8)


@pytest.mark.filterwarnings("error")
def test_descriptors_are_finite_with_any_pattern_of_missing_joints():
    random = np.random.default_rng(0)
    for _ in range(300):
        count = random.integers(1, 31)
        keypoints = random.integers(random.choice([1, 3, 500]), size=(count, 18, 3)).astype(np.float32)
        keypoints[random.random((count, 18)) < random.random() ** 0.3] = NAN
        keypoints[:, random.random(18) < random.random()] = NAN
        assert np.isfinite(fill_missing_joints(keypoints)).all()
        clip = describe(excerpt_of(keypoints))
        if "adf" in clip:
            assert all(np.isfinite(values).all() for values in clip.values())
            assert clip["adf"].max() <= 20


def test_keyframes_are_the_frames_nearest_the_centres_of_scikit_learn():
    from sklearn.cluster import KMeans

    random = np.random.default_rng(0)
    for _ in range(5):
        vectors = random.normal(size=(60, 21)).cumsum(axis=0)
        seeds = [np.linalg.norm(vectors - vectors.mean(axis=0), axis=1).argmin()]
        while len(seeds) < 14:
            seeds.append(np.linalg.norm(vectors[:, None] - vectors[seeds], axis=2).min(axis=1).argmax())
        for count, frames in keyframe_indices(vectors).items():
            distances = KMeans(count, init=vectors[seeds[:count]], tol=0).fit(vectors).transform(vectors)
            assert frames.tolist() == sorted(np.isclose(distances, distances.min(axis=0), atol=1e-5).argmax(axis=0))
            assert frames.tolist() == keyframe_indices(vectors, [count])[count].tolist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [([7], [0] * 6), ([7] * 20, [0] * 6), ([5, 5, 1, 1, 9, 5, 1], [0, 0, 2, 2, 4, 4])],
)
def test_too_few_distinct_frames_repeat_evenly(values, expected):
    assert keyframe_indices(np.array(values, float)[:, None], [6])[6].tolist() == expected


def test_descriptors_have_their_names_and_shapes():
    clip = describe(excerpt_of(keypoints_at(np.arange(30) / 10)))
    expected = {"adf": (30, 21), "joints": (30, 36), "pose-quality": (3,)}
    for count in KEYFRAME_COUNTS:
        expected |= {f"adf-key-{count}": (count, 21), f"joints-key-{count}": (count, 36)}
    assert {name: values.shape for name, values in clip.items()} == expected
    assert {
        name for descriptor in DESCRIPTORS.named(["adf", "joints", "pose-quality"]) for name in descriptor.names
    } == set(expected)
    np.testing.assert_allclose(clip["joints"][0, :2], [300 / 640, 120 / 480])


def test_pose_quality_counts_frames_and_filled_joints():
    keypoints = keypoints_at(np.arange(10) / 10)
    keypoints[:2], keypoints[:, 8:14] = NAN, NAN
    np.testing.assert_allclose(describe(excerpt_of(keypoints))["pose-quality"], [10, 8, 1 - 8 * 11 / 130], rtol=1e-6)


@pytest.mark.parametrize(("frames", "found"), [(0, 0), (30, 0), (30, 5)])
def test_a_glimpse_is_no_driver(frames, found):
    keypoints = keypoints_at(np.zeros(frames))
    keypoints[found:] = NAN
    clip = describe(excerpt_of(keypoints))
    assert list(clip) == ["pose-quality"]
    np.testing.assert_array_equal(clip["pose-quality"], [frames, found, NAN])
    assert filled_joints(excerpt_of(keypoints)) is None


@pytest.mark.parametrize("fps", [5, 15, 24, 60])
def test_frame_rate_hardly_changes_the_features(fps):
    def filmed_at(fps):
        frames_s = np.arange(3 * fps) / fps
        times_s = frames_s[np.unique(nearest_samples(frames_s, np.arange(30) / 10))]
        return describe(excerpt_of(keypoints_at(times_s), times_s))

    clip, expected = filmed_at(fps), filmed_at(30)
    for name in ("adf", "joints"):
        largest_step = np.abs(np.diff(expected[name], axis=0)).max(axis=0)
        assert (np.abs(clip[name] - expected[name]) <= largest_step + 1e-6).all()
        postures = np.linalg.norm(clip[f"{name}-key-10"][:, None] - expected[f"{name}-key-10"], axis=2)
        # Each keyframe has a counterpart no farther off than the figure moves in one step.
        assert max(postures.min(axis=0).max(), postures.min(axis=1).max()) <= np.linalg.norm(largest_step) + 1e-6


def test_position_in_the_recording_changes_nothing():
    times_s = np.arange(15) / 5
    early, late = (describe(excerpt_of(keypoints_at(times_s), times_s, start_s)) for start_s in (0, 86_400.7))
    for name in early:
        np.testing.assert_array_equal(late[name], early[name])
