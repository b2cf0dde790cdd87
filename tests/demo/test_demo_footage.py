import csv
from pathlib import Path

import numpy as np
import pytest

from ddray.demo.dataset import draw_frames, write_demo_dataset, write_recording
from ddray.demo.drawing import ACTIONS, Figure, posture
from ddray.extractors.blazepose.estimator import BlazePose
from ddray.extractors.inference import Device
from ddray.settings import Camera, ExtractionSettings
from ddray.skeleton import Joint
from ddray.video.frame import Frame
from tests.videos import read_frames


def files(folder, read):
    return {path.relative_to(folder): read(path) for path in folder.rglob("*") if path.is_file()}


def test_the_data_set_is_written_once_and_always_the_same(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    manifest = write_demo_dataset(str(first), 2, ["safe_driving", "phone"])
    write_demo_dataset(str(second), 2, ["safe_driving", "phone"])
    rows = list(csv.DictReader(Path(manifest).read_text().splitlines()))

    assert files(first, Path.read_bytes) == files(second, Path.read_bytes)
    assert len({(first / row["path"]).read_bytes() for row in rows}) == 4
    assert (rows[3]["performer"], rows[3]["action"]) == ("driver2", "phone")
    assert len(read_frames(first / rows[3]["path"])) == 30
    assert (first / "SYNTHETIC").read_bytes() == b""

    written = files(first, lambda path: path.stat().st_mtime_ns)
    write_demo_dataset(str(first), 2, ["safe_driving", "phone"])
    assert files(first, lambda path: path.stat().st_mtime_ns) == written


def test_a_script_is_acted_the_same_at_any_frame_rate(tmp_path):
    script = [("eating", 0.6), (None, 0.4), ("talking", 0.6)]
    slow, fast = list(draw_frames(1, script, 5)), list(draw_frames(1, script, 15))
    assert np.array_equal(slow, fast[::3])
    write_recording(str(tmp_path / "a.mp4"), 1, script, 15)
    assert len(read_frames(tmp_path / "a.mp4")) == 24


@pytest.fixture(scope="module")
def blazepose():
    return BlazePose(ExtractionSettings(), Device())


def track(estimator, images):
    tracker = estimator.start(Camera(driver_region=None))
    for index, image in enumerate(images):
        tracker.add(estimator.picture(Frame.from_rgb(image, index, index / 2)))
    return tracker.finish()


@pytest.mark.parametrize(("number", "action"), list(enumerate(ACTIONS)))
def test_blazepose_follows_the_wrists(blazepose, number, action):
    driver = Figure.numbered(number)
    keypoints = track(blazepose, draw_frames(number, [(action, 1.5)], 2))
    wrists = keypoints[-1, [Joint.RIGHT_WRIST, Joint.LEFT_WRIST], :2]
    in_torsos = (wrists - np.multiply(driver.neck, (320, 240))) / (driver.torso * 240)
    assert np.linalg.norm(in_torsos - posture(ACTIONS[action], driver.speed)[[1, 3]], axis=1).max() < 0.25


def test_blazepose_finds_nobody_in_the_empty_seat(blazepose):
    assert np.isnan(track(blazepose, draw_frames(0, [(None, 1)], 2))).all()
