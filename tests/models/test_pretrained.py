import csv
import json
import os

import numpy as np
import pytest

import ddray
from benchmarks.drive_footage import TrueSpan
from benchmarks.drive_scores import Score
from ddray.demo.dataset import draw_frames
from ddray.models import pretrained
from ddray.offline import NO_TELEMETRY
from tests.videos import make_video


def test_it_predicts_detects_and_renders_with_actions_added_and_removed(no_cluster, drawn_clips, tmp_path):
    clip = min(drawn_clips.rglob("*.mp4"))
    config = {"pretrained": {"actions": {"drawn": ["a flat cartoon drawing of a person"], "texting": []}}}
    prediction = ddray.predict("pretrained", clip, tmp_path / "clips.csv", config=config)
    assert prediction.labels == ["safe_driving", "phone", "drinking", "drawn"]
    with open(tmp_path / "clips.csv") as file:
        (row,) = csv.DictReader(file)
    assert (list(row), row["predicted"]) == (["path", "predicted", "confidence"], "drawn")

    assert ddray.detect("pretrained", clip, tmp_path / "out", config=config).events["action"].to_pylist() == ["drawn"]
    assert ddray.render(clip, tmp_path / "drawn.mp4", model="pretrained", config=config).frames


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"uncertain": ["a driver"]}, "cannot name a distraction"),
        ({"phone": [], "texting": [], "drinking": []}, "no action is left"),
        ({"smoking": "a driver smoking"}, "list in square brackets"),
        ({"smoking": [" "]}, "pretrained.actions.smoking"),
    ],
)
def test_unusable_actions_are_refused(drawn_clips, actions, message):
    with pytest.raises(ddray.InputError, match=message):
        ddray.predict("pretrained", drawn_clips, config={"pretrained": {"actions": actions}})


def test_keypoints_alone_will_not_do(tmp_path):
    joints = np.random.default_rng(0).uniform([50, 50, 0.9], [200, 200, 1], (18, 3)).ravel().tolist()
    (tmp_path / "drive_000000000000_keypoints.json").write_text(json.dumps({"people": [{"pose_keypoints_2d": joints}]}))
    assert "needs pictures" in ddray.predict("pretrained", tmp_path).failures[0].reason


@pytest.mark.parametrize(("video", "action"), [("v02.mp4", "drinking"), ("v04.mp4", "safe_driving")])
def test_a_lone_real_video_is_answered_without_labels(no_cluster, real_data, tmp_path, video, action):
    events = ddray.detect("pretrained", real_data / "real-video" / video, tmp_path).events
    assert events["action"].to_pylist() == [action]


def test_predict_turns_a_camera_upright_and_names_a_frozen_one(no_cluster, real_data, tmp_path):
    inverted = ddray.predict("pretrained", real_data / "troubles/recorders/upside-down.mp4")
    assert inverted.predictions["predicted"].to_pylist() == ["drinking"]
    make_video(tmp_path / "frozen.mp4", list(draw_frames(7, [("phone", 2)], fps=2))[-1:] * 12, 2)
    (row,) = ddray.predict("pretrained", tmp_path / "frozen.mp4").predictions.to_pylist()
    assert (row["predicted"], row["confidence"], row["note"]) == ("uncertain", None, "frozen picture")


def test_its_first_use_follows_the_check_of_the_input_and_sends_no_telemetry(drawn_clips, tmp_path, monkeypatch):
    def download(*_):
        raise KeyboardInterrupt(*map(os.environ.get, NO_TELEMETRY))

    monkeypatch.setattr(pretrained, "sentence_vectors", download)
    for name in NO_TELEMETRY:
        monkeypatch.delenv(name)
    with pytest.raises(ddray.InputError, match="nowhere"):
        ddray.predict("pretrained", tmp_path / "nowhere", store=tmp_path)
    with pytest.raises(KeyboardInterrupt) as stopped:
        ddray.predict("pretrained", drawn_clips, store=tmp_path)
    assert stopped.value.args == tuple(NO_TELEMETRY.values())
    assert not NO_TELEMETRY.keys() & os.environ.keys()


def test_a_drive_is_scored_without_its_boundaries_and_with_either_hand():
    truth = [TrueSpan(0, 10.7, "safe_driving"), TrueSpan(10.7, 14.1, "phone_left"), TrueSpan(14.1, 17.5, "radio")]
    spans = (0, 7, "safe_driving"), (7, 9, "uncertain"), (9, 12.4, "phone_right"), (12.4, 17.5, "safe_driving")
    score = Score()
    score.add(truth, [TrueSpan(*span) for span in spans])
    assert score.row() == ["10.0% of 10 s", "70.0%", "50% (1 of 2)", "phone 1/1, radio 0/1"]
