from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from ddray.descriptors.adf import action_description_features
from ddray.descriptors.catalogue import DESCRIPTORS
from ddray.errors import VideoError
from ddray.evaluation.examples import MOST_ACTIONS, MOST_MISTAKES, choose_examples, illustrate
from ddray.report.evaluation_page import frames_at
from ddray.settings import make_settings
from ddray.video.write import write_video
from tests.report.made_up_runs import answer, random_run, run_of, waving_excerpt

AB = ["a", "b"]


def test_examples_are_the_surest_answers_of_the_most_accurate_experiment():
    answers = {
        "a-right": ("a", "a", 0.7),
        "a-surest": ("a", "a", 0.8),
        "a-wrong": ("a", "b", 0.9),
        "b-right": ("b", "b", 0.6),
        "b-very-wrong": ("b", "a", 0.99),
        "b-empty": ("b", "no_driver", 0),
    }
    rows = [answer(clip, "x", action, "no_driver", AB, experiment="worse") for clip, (action, *_) in answers.items()]
    rows += [answer(clip, "x", action, predicted, AB, sure) for clip, (action, predicted, sure) in answers.items()]
    rows += [answer("b-empty", "x", "b", "b", AB, protocol="holdout")]
    assert choose_examples(run_of(rows, AB).predictions) == ["a-surest", "b-right", "b-very-wrong", "a-wrong"]


def test_the_number_of_examples_is_bounded():
    run = random_run([str(number) for number in range(60)], 2, {"fusion": 0.5})
    assert MOST_ACTIONS < len(choose_examples(run.predictions)) <= MOST_ACTIONS + MOST_MISTAKES


def test_the_pictures_show_what_the_models_are_given():
    excerpt = waving_excerpt(start_s=80_000.0)
    arrays = illustrate(excerpt)
    keyframes = DESCRIPTORS["adf"].compute(excerpt)["adf-key-10"]
    np.testing.assert_allclose(action_description_features(arrays["keyframe_joints"]), keyframes, atol=1e-5)
    np.testing.assert_array_equal(arrays["phog"], DESCRIPTORS["phog"].compute(excerpt)["phog"])
    assert arrays["difference_time_s"] == pytest.approx(1.2)
    assert arrays["keyframe_times_s"].max() < 3
    assert arrays["keyframe_seen"][:, 4].all()
    assert not arrays["keyframe_seen"][:, 8].any()


def test_an_excerpt_may_lack_a_driver_motion_or_a_second_frame():
    excerpt = waving_excerpt()
    assert "keyframe_joints" not in illustrate(waving_excerpt(driver=False))
    assert "mhi" not in illustrate(replace(excerpt, samples={"pose": excerpt.samples["pose"]}))
    still = illustrate(excerpt.between(0, 0.1))
    assert len(still["keyframe_joints"]) == 1
    assert not still["difference"].any()


def picture(second):
    """Its left half tells the time."""
    image = np.zeros((16, 32, 3), np.uint8)
    image[:, :16] = 6 * second
    return image


def test_frames_come_from_the_right_times_and_camera(tmp_path):
    video = (tmp_path / "drive.mp4").as_posix()
    with write_video(video, 1) as writer:
        for second in range(40):
            writer.write(picture(second), second)
    frames = frames_at(video, make_settings({"camera": {"mirror": True}}), [28.9999, 30, 35, 2])
    assert [frame[8, 28, 0] / 6 for frame in frames] == pytest.approx([29, 30, 35, 2], abs=0.45)
    with pytest.raises(VideoError, match="has changed"):
        frames_at(video, make_settings(), [1, 45])


def test_frames_come_from_a_folder_of_images(tmp_path):
    for second in range(12):
        Image.fromarray(picture(second)).save(tmp_path / f"{second}.png")
    (frame,) = frames_at(tmp_path.as_posix(), make_settings({"dataset": {"frame_rate": 1}}), [10])
    assert frame[0, 0, 0] == 60
