"""Where a driver's absence begins and ends, with a saved model and a drawn skeleton."""

import numpy as np
import pytest

from ddray.detection.events import Windows, column_rows
from ddray.detection.smoothing import window_events
from ddray.detection.windows import classify_steps
from ddray.models.saved import TrainedModel
from ddray.settings import DetectSettings
from ddray.store.samples import Excerpt, Samples
from tests.saved_formats import MODELS


def absences(times_s, is_seen):
    model = TrainedModel.load(str(MODELS / "adf-key-svm"))
    keypoints = np.where(is_seen[:, None, None], np.random.default_rng(0).uniform(1, 200, (18, 3)), np.nan)
    steps = classify_steps(model, Excerpt(0, 10, (320, 240), {"pose": Samples(times_s, keypoints, 10)}), 0.5, 3)
    windows = Windows(steps["start_s"].to_numpy(), steps["end_s"].to_numpy(), column_rows(steps["short"]))
    events = window_events(windows, model.info.labels, DetectSettings())
    return [(event.start_s, event.end_s) for event in events if event.action == "no_driver"]


@pytest.mark.parametrize("fps", [5, 10])
@pytest.mark.parametrize("away", [(3, 7), (4, 5), (0, 2), (8, 10)])
def test_an_empty_seat_keeps_its_whole_length(fps, away):
    times_s = np.arange(10 * fps) / fps
    assert absences(times_s, (times_s < away[0]) | (times_s >= away[1])) == [away]


def test_a_gap_in_the_recording_keeps_its_whole_length():
    times_s = np.r_[0:30, 70:100] / 10
    assert absences(times_s, np.ones(len(times_s), bool)) == [(3, 7)]


@pytest.mark.parametrize(("fps", "seen_every"), [(10, 3), (1, 1)])
def test_a_flickering_pose_or_a_slow_camera_is_no_absence(fps, seen_every):
    numbers = np.arange(10 * fps)
    assert absences(numbers / fps, numbers % seen_every == 0) == []
