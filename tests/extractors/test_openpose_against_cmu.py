"""Real weights on real pictures, against what CMU's own program wrote for them. `pytest -s` prints the distances."""

import json

import av
import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from ddray.extractors.driver import Sighting
from ddray.extractors.inference import Device
from ddray.extractors.pose import ESTIMATORS
from ddray.settings import Camera, ExtractionSettings
from ddray.skeleton import Joint
from ddray.video.frame import Frame
from tests.mobilenet import mobilenet_weights

UPPER_BODY = [*range(8), *range(14, 18)]
IN_BODY_25 = [*range(8), *range(9, 19)]


def load(estimator):
    weights = str(mobilenet_weights()) if estimator == "openpose" else None
    return ESTIMATORS[estimator](ExtractionSettings(pose={"weights": weights}), Device())


def follow(estimator, frames, region=None):
    tracker = estimator.start(Camera(driver_region=region))
    for frame in frames:
        tracker.add(estimator.picture(frame))
    return tracker.finish()


def cmu_people(path):
    people = json.loads(path.read_text())["people"]
    values = np.array([person.get("pose_keypoints") or person["pose_keypoints_2d"] for person in people])
    keypoints = values.reshape(len(people), -1, 3)
    keypoints[keypoints[..., 2] == 0] = np.nan
    return keypoints[:, IN_BODY_25] if keypoints.shape[1] == 25 else keypoints


def torso_length(keypoints):
    """From the middle of the shoulders to the middle of the hips."""
    shoulders, hips = (keypoints[..., pair, :2].mean(axis=-2) for pair in ([2, 5], [8, 11]))
    return np.linalg.norm(shoulders - hips, axis=-1)


def distances(found, expected, torso):
    """Of the upper-body joints that CMU found, in torso lengths; NaN where we did not."""
    in_torsos = np.linalg.norm(found[..., :2] - expected[..., :2], axis=-1) / torso
    return in_torsos[..., UPPER_BODY][~np.isnan(expected[..., UPPER_BODY, 0])]


def summarise(title, errors):
    errors = np.concatenate(errors)
    found, (median, high) = np.isfinite(errors).mean(), np.nanpercentile(errors, [50, 90])
    print(f"\n{title}: {found:.1%} of {len(errors)} joints, median {median:.1%}, 90th percentile {high:.1%}")
    return found, median, high


@pytest.fixture
def photo(real_data):
    folder = real_data / "openpose-output/coco18"
    picture = cv2.imread(str(folder / "random.jpg"), cv2.IMREAD_COLOR_RGB)
    return Frame.from_rgb(picture), cmu_people(folder / "random_keypoints.json")


@pytest.mark.parametrize("name", ["openpose", "blazepose"])
def test_upper_body_is_near_cmus_in_videos(real_data, name):
    estimator, errors = load(name), []
    for video in sorted(real_data.glob("openpose-output/body25/*.avi")):
        with av.open(video) as container:
            frames = [
                Frame.from_rgb(picture.to_ndarray(format="rgb24"), index, picture.time)
                for index, picture in enumerate(container.decode(video=0))
                if index % 5 == 0
            ]
        files = [video.parent / f"json/{video.stem}_{frame.index:012}_keypoints.json" for frame in frames]
        expected = np.stack([cmu_people(file)[0] for file in files])
        # The hips are out of view in all three, so the torso is estimated from CMU's other limbs.
        torso = np.median([Sighting.of(keypoints).size for keypoints in expected])
        errors.append(distances(follow(estimator, frames), expected, torso))
    found, median, high = summarise(f"{name}, videos", errors)
    assert found > 0.85
    assert median < 0.07
    assert high < 0.2


@pytest.mark.parametrize("name", ["openpose", "blazepose"])
def test_each_of_two_people_in_a_photo_is_found_through_a_region(photo, name):
    frame, people = photo
    estimator, errors = load(name), []
    for expected in people:
        x = expected[Joint.NECK, 0] / frame.size[0]
        (found,) = follow(estimator, [frame], (x - 0.1, 0, x + 0.1, 1))
        errors.append(distances(found, expected, torso_length(expected)))
    found, median, _ = summarise(f"{name}, photo", errors)
    assert found > 0.9
    assert median < 0.1


def test_pictures_without_people_have_no_driver():
    estimator = load("openpose")
    pictures = [load_sample_image("china.jpg"), load_sample_image("flower.jpg"), np.zeros((427, 640, 3), np.uint8)]
    assert np.isnan(follow(estimator, map(Frame.from_rgb, pictures))).all()
    assert follow(estimator, []).shape == (0, 18, 3)
