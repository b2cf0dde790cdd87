import json

import numpy as np
import pytest

from ddray.errors import VideoError
from ddray.extractors.openpose.json_files import MAX_FILE_BYTES, MAX_PEOPLE, probe_json, read_chunk
from ddray.settings import Camera, ExtractionSettings
from ddray.skeleton import Joint
from ddray.video.source import Source

EVERY_FRAME = ExtractionSettings(fps="all")


def person(x=0, joints=18, key="pose_keypoints_2d"):
    """Joint j is at (100 + x + 5 j, 50 + 10 j)."""
    return {key: [value for j in range(joints) for value in (100 + x + 5 * j, 50 + 10 * j, 0.9)]}


def source_of(paths):
    return Source("clip", 0, "", "openpose", tuple(map(str, paths)), 30.0)


def write(folder, people_by_frame):
    paths = [folder / f"clip_{number:012}_keypoints.json" for number in people_by_frame]
    for path, people in zip(paths, people_by_frame.values(), strict=True):
        path.write_text(json.dumps({"version": 1.3, "people": people}))
    return source_of(paths)


def read(source, settings=EVERY_FRAME, frame_size=None, **camera):
    info = probe_json(source, frame_size)
    chunks = [read_chunk(source, info, n, Camera(**camera), settings) for n in range(len(info.chunk_first_frames))]
    return [np.concatenate(part) for part in zip(*chunks, strict=True)]


@pytest.mark.parametrize("key", ["pose_keypoints", "pose_keypoints_2d"])
@pytest.mark.parametrize(("joints", "kept"), [(18, range(18)), (25, [*range(8), *range(9, 19)])])
def test_both_skeletons_and_both_keys(tmp_path, key, joints, kept):
    _, _, keypoints = read(write(tmp_path, {0: [person(joints=joints, key=key)]}))
    assert keypoints[0, :, 1].tolist() == [50 + 10 * j for j in kept]


def test_empty_frames_and_joints_at_the_origin_are_missing(tmp_path):
    partial = person()
    partial["pose_keypoints_2d"][12:15] = [0, 0, 0]
    _, _, keypoints = read(write(tmp_path, {0: [partial], 1: [], 2: [{"pose_keypoints_2d": []}]}))
    assert np.flatnonzero(np.isnan(keypoints[0]).all(axis=1)).tolist() == [Joint.RIGHT_WRIST]
    assert np.isnan(keypoints[1:]).all()


def test_time_comes_from_the_numbers_and_frames_are_sampled(tmp_path):
    source = write(tmp_path, {number: [person()] for number in [*range(300, 307), 330, 331]})
    numbers, times_s, _ = read(source, ExtractionSettings(fps=10))
    assert numbers.tolist() == [300, 303, 306, 330]
    np.testing.assert_allclose(times_s, [0, 0.1, 0.2, 1])
    assert probe_json(source).duration_s == pytest.approx(32 / 30)


def test_a_long_gap_has_no_driver_even_across_chunks(tmp_path):
    numbers, times_s, keypoints = read(write(tmp_path, {number: [person()] for number in (0, 1, 1800, 1801)}))
    assert numbers[~np.isnan(keypoints[:, 0, 0])].tolist() == [0, 1, 1800, 1801]
    assert 0 < np.diff(times_s).min() < np.diff(times_s).max() < 1.1


def test_mirroring_swaps_the_sides(tmp_path):
    source = write(tmp_path, {0: [person()]})
    (plain,), (mirrored,) = (read(source, frame_size=(640, 480), mirror=mirror)[2] for mirror in (False, True))
    for joint, other in [(Joint.NOSE, Joint.NOSE), (Joint.LEFT_WRIST, Joint.RIGHT_WRIST), (16, 17)]:
        np.testing.assert_allclose(mirrored[joint], plain[other] * (-1, 1, 1) + (639, 0, 0))


def test_two_people_need_a_region_and_the_region_needs_the_size(tmp_path):
    source = write(tmp_path, {number: [person(400), person()][:: (-1) ** number] for number in range(6)})
    with pytest.raises(VideoError, match=r"driver_region.*dataset\.frame_size"):
        read(source)
    with pytest.raises(VideoError, match=r"dataset\.frame_size"):
        read(source, driver_region=(0.5, 0, 1, 1))
    for mirror, nose_x in [(False, 500), (True, 139)]:
        _, _, keypoints = read(source, frame_size=(640, 480), driver_region=(0.5, 0, 1, 1), mirror=mirror)
        assert (keypoints[:, Joint.NOSE, 0] == nose_x).all()


BAD_FILES = {
    "empty": ("", "not OpenPose output"),
    "cut short": ('{"people": [{"pose_keypoints_2d": [1, 2', "not OpenPose output"),
    "other JSON": ("[1, 2]", "not OpenPose output"),
    "nested": ("[" * 100_000, "not OpenPose output"),
    "no keypoints": ('{"people": [{}]}', "pose_keypoints_2d"),
    "text": (json.dumps({"people": [{"pose_keypoints": ["1"] * 54}]}), "not OpenPose output"),
    "not a number": (json.dumps({"people": [{"pose_keypoints": [float("nan")] * 54}]}), "not OpenPose output"),
    "MPI skeleton": (json.dumps({"people": [person(joints=15)]}), "45 values"),
    "crowd": (json.dumps({"people": [person()] * (MAX_PEOPLE + 1)}), f"limit of {MAX_PEOPLE} people"),
    "huge": (" " * (MAX_FILE_BYTES + 1), "limit of 4 MB"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_named(tmp_path, case):
    content, reason = BAD_FILES[case]
    source = write(tmp_path, {0: [person()], 1: []})
    (tmp_path / source.parts[1]).write_text(content)
    with pytest.raises(VideoError, match=rf"clip_000000000001_keypoints\.json.*{reason}"):
        read(source)


def test_frame_numbers_must_rise_and_stay_within_the_longest_recording(tmp_path):
    with pytest.raises(VideoError, match="higher frame number"):
        probe_json(write(tmp_path, {1: [], 0: []}))
    with pytest.raises(VideoError, match="limit"):
        probe_json(write(tmp_path, {0: [], 10**11: []}))


def test_files_that_cmu_wrote(real_data):
    folder = real_data / "openpose-output"
    numbers, _, keypoints = read(source_of(sorted(folder.glob("body25/json/openpose_vid_2_*"))))
    assert numbers.tolist() == list(range(0, 61, 5))
    assert np.isfinite(keypoints[:, Joint.NECK]).all()
    photo = source_of([folder / "coco18/random_keypoints.json"])
    _, _, keypoints = read(photo, ExtractionSettings(pose={"driver": "most_confident"}))
    assert np.isfinite(keypoints[0, Joint.NECK : Joint.RIGHT_EYE]).all()
