"""Cameras that go wrong, from the video file to cameras.csv. The videos are too short to need a cluster."""

import csv

import cv2
import numpy as np
import pytest

import ddray
from ddray.demo.dataset import draw_frames
from ddray.report.detection_tables import camera_lines
from tests.saved_formats import MODELS
from tests.videos import make_video

FPS = 2


def drawn(action, seconds, driver=7):
    return list(draw_frames(driver, [(action, seconds)], FPS))


def detect(folder, videos, model="adf-key-svm", **options):
    for name, images in videos.items():
        make_video(folder / "in" / f"{name}.mp4", [np.ascontiguousarray(image) for image in images], FPS)
    return ddray.detect(MODELS / model, folder / "in", folder / "out", **options)


def spans(detection, name):
    rows = (row for row in detection.events.to_pylist() if row["video"] == f"{name}.mp4")
    return [(row["action"], row["end_s"], row["note"]) for row in rows]


def with_clock(image, number):
    return cv2.putText(image.copy(), f"12:00:{number:02}", (4, 18), cv2.FONT_HERSHEY_PLAIN, 1.2, (255, 255, 255))


def test_each_camera_has_its_health(tmp_path):
    phone = drawn("phone", 2)
    videos = {
        "frozen": [*phone, *(with_clock(phone[-1], number) for number in range(12))],
        "photo": phone[-1:] * 4,
        "inverted": [image[::-1, ::-1] for image in phone],
        "lying": [np.rot90(image) for image in phone],
        "dark": [image // 40 for image in drawn(None, 2)],
        "empty": drawn(None, 2),
    }
    found = detect(tmp_path, videos)
    assert spans(found, "frozen") == [("phone", 1.5, None), ("uncertain", 8, "frozen picture")]
    assert spans(found, "photo") == spans(found, "inverted") == [("phone", 2, None)]
    table = (tmp_path / "out/cameras.csv").read_text()
    assert {row["camera"]: row["health"] for row in csv.DictReader(table.splitlines())} == {
        "frozen.mp4": "frozen",
        "photo.mp4": "judged",
        "inverted.mp4": "judged",
        "lying.mp4": "uncertain",
        "dark.mp4": "dark",
        "empty.mp4": "no_driver",
    }
    lines = camera_lines(found)
    assert [line.split()[1].removesuffix(".mp4:") for line in lines] == sorted(videos.keys() - {"photo"})
    assert "upside down" in lines[-2]
    assert "on its side" in lines[-1]

    # The folder remembers them when the store does not.
    assert detect(tmp_path, {}, store=tmp_path / "new store").cameras == found.cameras


def test_a_model_without_a_pose_gives_an_empty_seat_no_action(tmp_path):
    passing_shadows = [np.roll(image, 20 * number, axis=1) for number, image in enumerate(drawn(None, 2))]
    assert spans(detect(tmp_path, {"a": passing_shadows}, "phog-rf"), "a") == [("no_driver", 2, None)]
    unchecked = detect(tmp_path, {}, "phog-rf", overwrite=True, config={"detect": {"check_seat": False}})
    assert "no_driver" not in unchecked.events["action"].to_pylist()
    assert any("empty seat" in note for note in unchecked.info.notes)


@pytest.mark.parametrize("alone_s", [0, 6])
def test_a_larger_passenger_loses_no_recording(tmp_path, alone_s):
    def cabin(driver, passenger):
        small = cv2.resize(driver, None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA)
        return np.hstack([cv2.copyMakeBorder(small, 30, 30, 0, 0, cv2.BORDER_REPLICATE), passenger[:, 40:280]])

    passenger = [*drawn(None, alone_s, driver=1), *drawn("dashboard", 9, driver=1)]
    found = detect(tmp_path, {"a": list(map(cabin, drawn("phone", alone_s + 9), passenger, strict=True))})
    if alone_s:
        assert spans(found, "a") == [("phone", 15, None)]
    else:
        assert spans(found, "a") == [("uncertain", 9, "two people")]
        assert "camera.driver_region" in camera_lines(found)[0]


def test_a_driver_region_turns_with_an_upside_down_picture(in_this_process, tmp_path):
    cabins = (np.hstack(pair) for pair in zip(drawn("phone", 2), drawn(None, 2), strict=True))
    config = {"camera": {"driver_region": (0.5, 0, 1, 1)}}
    found = detect(tmp_path, {"a": [image[::-1, ::-1] for image in cabins]}, config=config)
    assert spans(found, "a") == [("phone", 2, None)]
    assert "were turned" in found.cameras["note"][0].as_py()


def test_a_real_camera_is_turned_upright(real_data, tmp_path):
    found = ddray.detect(MODELS / "adf-key-svm", real_data / "troubles/recorders/upside-down.mp4", tmp_path / "out")
    (camera,) = found.cameras.to_pylist()
    assert camera["driver_faces"] == "right"
    assert "were turned" in camera["note"]
