"""What goes on in a cabin, from the video file to the descriptors."""

import cv2
import numpy as np
import pytest

from ddray.demo.dataset import draw_frames
from ddray.descriptors.catalogue import DESCRIPTORS
from ddray.errors import VideoError
from ddray.skeleton import Joint
from tests.extractors.in_process import Worker, described, has_driver, joints, phog_similarity, pose_distance
from tests.extractors.tracks import make_tracks
from tests.mobilenet import mobilenet_weights
from tests.videos import make_video, read_frames

FPS = 10
LEFT_SEAT, RIGHT_SEAT = [0, 0, 0.45, 1], [0.45, 0, 1, 1]


def drawn(driver, action, seconds=0.4):
    return list(draw_frames(driver, [(action, seconds)], FPS, (640, 480)))


def side_by_side(driver, passenger):
    """Return the driver's picture, at half its size, left of the passenger's."""
    small = cv2.resize(driver, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    rows, columns = np.subtract(passenger.shape[:2], small.shape[:2])
    padded = cv2.copyMakeBorder(small, rows // 2, rows - rows // 2, 0, columns // 2, cv2.BORDER_REPLICATE)
    both = np.hstack([padded, passenger])
    return both[:, : both.shape[1] // 2 * 2]


def with_larger_passenger():
    pairs = zip(drawn(0, "phone"), drawn(1, "dashboard"), strict=True)
    return [side_by_side(driver[:, 120:560], passenger[:, 120:560]) for driver, passenger in pairs]


def assert_finite(clip):
    for name in clip.keys() - {"pose-quality", "fusion-appearance"}:  # These two mark what is unknown with NaN.
        assert clip[name].size, name
        assert np.isfinite(clip[name]).all(), name


@pytest.fixture(scope="module")
def openpose_worker(tmp_path_factory):
    pose = {"estimator": "openpose", "weights": str(mobilenet_weights())}
    return Worker(tmp_path_factory.mktemp("store"), pose=pose)


@pytest.fixture(scope="module")
def worker_of_every_feature(tmp_path_factory):
    return Worker(tmp_path_factory.mktemp("store"), ["pose", "motion", "vgg16", "dinov2", "siglip", "siglip-copies"])


@pytest.mark.parametrize("estimator", ["worker", "openpose_worker"])
@pytest.mark.parametrize("people", ["drawn", "real"])
def test_a_larger_passenger_needs_the_region(request, tmp_path, estimator, people):
    images, worker = with_larger_passenger(), request.getfixturevalue(estimator)
    if people == "real":
        cabin = request.getfixturevalue("real_data") / "cabin"
        driver, passenger = (read_frames(cabin / name / "safe_driving.mp4")[:3] for name in ("p035", "p049"))
        images = [side_by_side(a.rgb(), b.rgb()[:, ::-1]) for a, b in zip(driver, passenger, strict=True)]
    path = make_video(tmp_path / "a.mp4", images, FPS).path
    excerpt = worker.excerpt(path, camera={"driver_region": LEFT_SEAT})
    assert (excerpt.samples["pose"].values[:, Joint.NECK, 0] < 0.45 * excerpt.frame_size[0]).all()
    assert excerpt.samples["motion"].values[..., :72].any()
    assert not excerpt.samples["motion"].values[..., 72:].any()
    with pytest.raises(VideoError, match=r"camera\.driver_region"):
        worker.excerpt(path)


def test_a_false_face_that_keeps_being_found_is_no_passenger(worker, real_data):
    assert has_driver(worker.excerpt(real_data / "real-video/v01.mp4")).all()


def test_each_group_of_files_has_its_own_mirror_region_and_track(worker, tmp_path):
    images = with_larger_passenger()
    make_video(tmp_path / "cars/a.mp4", images, FPS)
    make_video(tmp_path / "UK vans [2]/a.mp4", [image[:, ::-1] for image in images], FPS)
    make_tracks(tmp_path / "dashcam/a.MOV", [[image[::-1] for image in images], images], FPS)
    cameras = [
        {"files": "uk vans [2]/*", "mirror": True, "driver_region": [0.55, 0, 1, 1]},
        {"files": "*.mov", "track": 1},
    ]
    found = worker.excerpts(tmp_path, camera={"driver_region": LEFT_SEAT}, cameras=cameras)
    for name in "UK vans [2]/a.mp4", "dashcam/a.MOV":
        assert pose_distance(found[name], found["cars/a.mp4"]) < 0.015
        assert phog_similarity(found[name], found["cars/a.mp4"]) > 0.98


def test_mirroring_moves_the_phone_to_the_other_hand(worker, tmp_path):
    path = make_video(tmp_path / "a.mp4", drawn(0, "phone", 0.7)[-1:], FPS).path
    for mirror, raised, lowered in (
        (False, Joint.RIGHT_WRIST, Joint.LEFT_WRIST),
        (True, Joint.LEFT_WRIST, Joint.RIGHT_WRIST),
    ):
        (heights,) = joints(worker.excerpt(path, camera={"mirror": mirror}))[..., 1]
        assert heights[raised] < heights[lowered] - 0.2


@pytest.mark.parametrize("estimator", ["worker", "openpose_worker"])
def test_only_head_and_shoulders(request, real_data, tmp_path, estimator):
    frames = read_frames(real_data / "cabin/p015/talking_to_passenger.mp4")[:3]
    path = make_video(tmp_path / "a.mp4", [frame.rgb()[:220, 180:460] for frame in frames], FPS).path
    clip = described(request.getfixturevalue(estimator).excerpt(path))
    assert {"adf", "joints", "fusion-posture"} <= clip.keys()
    assert_finite(clip)


def test_a_dark_tunnel_has_no_skeleton_and_is_no_movement(worker, tmp_path):
    images = list(draw_frames(0, [("phone", 3)], FPS))
    plain = worker.excerpt(make_video(tmp_path / "plain.mp4", images, FPS).path)
    images[7:27] = np.random.default_rng(0).integers(0, 8, (20, 240, 320, 1), np.uint8).repeat(3, axis=-1)
    excerpt = worker.excerpt(make_video(tmp_path / "tunnel.mp4", images, FPS).path)
    assert has_driver(excerpt).tolist() == [True] * 7 + [False] * 20 + [True] * 3
    assert not excerpt.samples["motion"].values[7:28].any()
    assert phog_similarity(excerpt, plain) > 0.98
    assert np.abs(described(excerpt)["joints"] - described(plain)["joints"])[:, :16].mean() < 0.015


def test_an_empty_seat_has_no_descriptor_that_needs_a_driver(worker_of_every_feature, tmp_path):
    clip = described(worker_of_every_feature.excerpt(make_video(tmp_path / "a.mp4", drawn(0, None, 0.2), FPS).path))
    looks = [clip.pop(name) for name in ("fusion-looks", "fusion-looks-greyed", "fusion-looks-mirrored")]
    assert all(np.isfinite(each[:, 0]).all() and np.isnan(each[:, -1]).all() for each in looks)  # a view, but no hands
    assert clip.keys() == {"pose-quality", "mhi", "phog", "vgg16", "fusion-appearance", "fusion-motion"}
    assert_finite(clip)


@pytest.mark.parametrize("count", [1, 3], ids=["one frame", "still"])
def test_a_clip_without_movement_gives_every_descriptor(worker_of_every_feature, tmp_path, count):
    path = make_video(tmp_path / "a.mp4", drawn(0, "phone")[-1:] * count, 30 if count == 1 else FPS).path
    clip = described(worker_of_every_feature.excerpt(path))
    assert clip.keys() == set(DESCRIPTORS) - {"inception"}
    assert_finite(clip)
    assert not clip["mhi"].any()


def test_a_recording_with_a_chunk_that_has_no_frames(worker_of_every_feature, tmp_path):
    make_video(tmp_path / "a.mkv", drawn(0, "phone"), FPS, times_s=[0, 0.1, 61, 61.1])
    (tmp_path / "manifest.csv").write_text("path,start_s,end_s\na.mkv,,\na.mkv,35,40\n")
    whole, in_the_gap = worker_of_every_feature.excerpts(tmp_path).values()
    np.testing.assert_allclose(whole.samples["pose"].times_s, [0, 0.1, 61, 61.1])
    assert described(whole).keys() == set(DESCRIPTORS) - {"inception"}
    assert_finite(described(whole))
    assert described(in_the_gap) == {}
