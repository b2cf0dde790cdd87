import inspect
import sys
from collections import Counter
from pathlib import Path

import av
import numpy as np
import pytest

import ddray
from benchmarks.commands import FUNCTIONS, steps
from benchmarks.comparison import Comparison, Target, alternate
from benchmarks.footage import write_clip, write_loop
from benchmarks.long_recording import measure
from benchmarks.peers.skeleton_loops import describe_in_loops
from benchmarks.product import run_program
from benchmarks.rows.detect import detection
from benchmarks.rows.search import EXPERIMENT, sample_of
from benchmarks.workload import SIZES, Workload
from ddray.descriptors.adf import action_description_features
from ddray.descriptors.mcsm import fill_missing_joints
from ddray.evaluation.fits import Fit
from ddray.models.loading import load_model
from tests.saved_formats import MODELS


@pytest.mark.parametrize(
    ("target", "ddray_s", "reached"),
    [
        (Target(2, 3), 7, "neither"),
        (Target(2, 3), 6, "must"),
        (Target(2, 3), 4, "goal"),
        (Target(1.4, 1.1, is_overhead=True), 18, "neither"),
        (Target(1.4, 1.1, is_overhead=True), 15, "must"),
        (Target(1.4, 1.1, is_overhead=True), 6, "goal"),
    ],
)
def test_a_ratio_is_judged_in_its_targets_direction(target, ddray_s, reached):
    assert Comparison("", "", target, ddray_s, peer_s=12, timed="").reached == reached


def test_the_sides_take_turns_and_give_medians():
    times = iter([1, 10, 9, 90, 2, 20])
    assert alternate(times.__next__, times.__next__, repeats=3) == [2, 20]


def test_the_loops_compute_the_same_features():
    rng = np.random.default_rng(0)
    for _ in range(3):
        keypoints = (rng.uniform(0, 480, (18, 3)) + rng.normal(0, 10, (30, 18, 3))).astype(np.float32)
        keypoints[rng.random((30, 18)) < 0.3] = np.nan
        features, _ = describe_in_loops(keypoints)
        np.testing.assert_allclose(features, action_description_features(fill_missing_joints(keypoints)), atol=1e-6)


def test_the_sample_for_keras_is_balanced_over_the_grid():
    fits = [Fit(EXPERIMENT.name, point, None, 0, "", False) for _ in range(15) for point in EXPERIMENT.grid]
    points = [fit.point for fit in sample_of(fits)]
    for axis in ("units", "keyframes", "learning_rate"):
        assert list(Counter(str(point[axis]) for point in points).values()) == [3, 3, 3], axis
    assert np.mean([point["keyframes"] for point in points]) == np.mean([fit.point["keyframes"] for fit in fits])


def test_a_loop_repeats_every_frame_on_one_timeline(tmp_path):
    loop = write_loop(tmp_path / "loop.mp4", write_clip(tmp_path / "clip.mp4", 10, (64, 48)), least_s=0.9)
    with av.open(loop) as container:
        times_s, images = zip(*((frame.time, frame.to_ndarray()) for frame in container.decode(video=0)), strict=True)
    np.testing.assert_allclose(times_s, np.arange(30) / 30, atol=1e-3)
    np.testing.assert_array_equal(images[:10], images[20:])


def test_a_timed_detection_leaves_no_features_for_the_next_turn(tmp_path):
    workload = Workload(tmp_path, SIZES["smoke"], "auto", repeats=1)
    detection(workload, load_model(MODELS / "adf-key-svm", workload.settings()), workload.clip())()
    assert list(tmp_path.glob("store/windows/*/*.parquet"))
    assert not list(tmp_path.glob("store/kept/*/*.parquet"))


def test_each_timed_step_fits_its_function():
    for step in steps(*[Path()] * 4):
        function = getattr(ddray, FUNCTIONS.get(step.command, step.command))
        inspect.signature(function).bind(*step.arguments, **step.options)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_peak_counts_after_the_memory_is_freed():
    cost = measure(sys.executable, "-c", "import time; b'x' * 100_000_000; time.sleep(1.5)")
    assert 100 < cost.driver_mb < 150


def test_the_suite_prints_measured_and_skipped_rows(monkeypatch):
    monkeypatch.delenv("DDRAY_MEDIAPIPE_PYTHON", raising=False)
    monkeypatch.chdir(Path(__file__).parents[1])
    printed = run_program(
        sys.executable, "-m", "benchmarks", "--size=smoke", "--repeats=1", "--rows=blazepose,skeleton"
    )
    skipped, measured = (line.split(" | ") for line in printed.splitlines()[-2:])
    assert "DDRAY_MEDIAPIPE_PYTHON" in skipped[-1]
    assert float(measured[4].partition("×")[0]) == pytest.approx(float(measured[3]) / float(measured[2]), rel=0.01)
