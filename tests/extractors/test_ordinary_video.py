"""However a camera stored the action, the features are those of the plain video."""

from concurrent.futures import ThreadPoolExecutor, wait

import cv2
import numpy as np
import psutil
import pytest

from ddray.demo.dataset import draw_frames
from ddray.models.phog import PhogSvm
from ddray.models.svm import KeyframeSvm
from tests.extractors.in_process import described, phog_similarity, pose_distance
from tests.extractors.tracks import make_tracks
from tests.videos import make_images, make_video

FPS = 10
SAME_POSE = 0.015
"""Of the picture's height."""
SAME_PHOG = 0.98


def acted(action="phone", size=(320, 240)):
    return list(draw_frames(0, [(action, 0.6)], FPS, size))


def rotated(folder):
    stored = [np.rot90(image) for image in acted()]
    return make_video(folder / "a.mov", stored, FPS, prepare=lambda stream: stream.set_display_rotation(-90)).path


def non_square_pixels(folder):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = 2

    stored = [cv2.resize(image, (160, 240), interpolation=cv2.INTER_AREA) for image in acted()]
    return make_video(folder / "a.mp4", stored, FPS, prepare=widen).path


def interlaced(folder):
    fields = list(draw_frames(0, [("phone", 0.6)], 2 * FPS, (640, 480)))
    for top, bottom in zip(fields[::2], fields[1::2], strict=True):
        top[1::2] = bottom[1::2]
    return make_video(folder / "a.MTS", fields[::2], FPS, options={"flags": "+ildct+ilme"}).path


def ten_bit_hevc(folder):
    options = {"crf": "18", "preset": "ultrafast"}
    return make_video(folder / "a.mp4", acted(), FPS, codec="libx265", pix_fmt="yuv420p10le", options=options).path


def grey(folder):
    return make_video(folder / "a.mkv", acted(), FPS, codec="ffv1", pix_fmt="gray").path


def uncompressed_avi(folder):
    return make_video(folder / "a.avi", acted(), FPS, codec="rawvideo", pix_fmt="bgr24").path


def odd_size(folder):
    return make_video(folder / "a.mp4", acted(size=(333, 249)), FPS, pix_fmt="yuv444p").path


def extra_tracks(folder):
    return make_tracks(folder / "a.mp4", [acted(), acted("dashboard")], FPS)


def size_change(folder):
    make_video(folder / "1.ts", acted()[:3], FPS)
    make_video(folder / "2.ts", acted(size=(640, 480))[3:], FPS)
    (folder / "a.ts").write_bytes((folder / "1.ts").read_bytes() + (folder / "2.ts").read_bytes())
    return folder / "a.ts"


def variable_rate_and_start_offset(folder):
    numbers = [0, 1, 3, 6, 7, 8, 9, 12, 14, 15, 16, 17]
    images = list(draw_frames(0, [("phone", 0.6)], 30))
    return make_video(folder / "a.mkv", [images[n] for n in numbers], 30, times_s=[7 + n / 30 for n in numbers]).path


def numbered_images(folder):
    return make_images(folder, draw_frames(0, [("phone", 0.6)], 30), suffix=".JPG").path


@pytest.fixture(scope="module")
def plain(worker, tmp_path_factory):
    return worker.excerpt(make_video(tmp_path_factory.mktemp("plain") / "a.mp4", acted(), FPS).path)


def assert_same_features(excerpt, plain):
    np.testing.assert_allclose(excerpt.samples["pose"].times_s, plain.samples["pose"].times_s, atol=1e-3)
    assert excerpt.end_s == pytest.approx(plain.end_s, abs=0.01)
    assert pose_distance(excerpt, plain) < SAME_POSE
    assert phog_similarity(excerpt, plain) > SAME_PHOG


@pytest.mark.parametrize(
    "store",
    [
        *(rotated, non_square_pixels, interlaced, ten_bit_hevc, grey, uncompressed_avi, odd_size, extra_tracks),
        *(size_change, variable_rate_and_start_offset, numbered_images),
    ],
)
def test_the_features_are_those_of_the_plain_video(worker, plain, tmp_path, store):
    assert_same_features(worker.excerpt(store(tmp_path)), plain)


def test_another_action_would_not_pass_for_the_same(worker, plain, tmp_path):
    other = worker.excerpt(extra_tracks(tmp_path), camera={"track": 1})
    assert pose_distance(other, plain) > 2 * SAME_POSE
    assert phog_similarity(other, plain) < SAME_PHOG


def test_4k_gives_the_same_features(worker, plain, tmp_path):
    size = (3840, 2880)
    images = (cv2.resize(image, size) for image in acted())
    path = make_video(tmp_path / "a.mp4", images, FPS, options={"preset": "ultrafast"}).path
    assert_same_features(worker.excerpt(path), plain)


@pytest.mark.usefixtures("plain")  # It loads the networks.
def test_a_chunk_of_4k_frames_is_not_held_in_memory(worker, tmp_path):
    """Nobody is in view, so the pose tracker keeps frames to try again. The 40 sampled ones decode to 500 MB."""
    _, picture = cv2.imencode(".jpg", np.full((2160, 3840, 3), 99, np.uint8))
    (tmp_path / "a.mjpeg").write_bytes(picture.tobytes() * 100)
    used = [psutil.Process().memory_info().rss]
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(worker.excerpt, tmp_path / "a.mjpeg")
        while wait([work], timeout=0.02).not_done:
            used.append(psutil.Process().memory_info().rss)
    assert len(work.result().samples["pose"].values) >= 40
    assert max(used) - used[0] < 300e6


def test_any_frame_rate_gives_the_same_prediction(worker, tmp_path):
    actions = ["phone", "dashboard", "makeup"]

    def clip(driver, action, fps):
        images = draw_frames(driver, [(action, 1)], fps)
        return described(worker.excerpt(make_video(tmp_path / f"{driver}{action}{fps}.mp4", images, fps).path))

    training = [clip(driver, action, 10) for driver in (0, 1) for action in actions]
    versions = [clip(2, action, fps) for action in actions for fps in (5, 15, 30, 60)]
    assert {len(version["adf"]) for version in versions} == {10}
    for model in KeyframeSvm(3, 0), PhogSvm(3, 0):
        model.fit(training, np.tile([0, 1, 2], 2), list("aaabbb"))
        assert model.predict_proba(versions).argmax(axis=1).tolist() == [0] * 4 + [1] * 4 + [2] * 4
