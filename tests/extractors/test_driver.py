import numpy as np
import pytest

from ddray.errors import VideoError
from ddray.extractors.driver import choose_driver
from ddray.skeleton import Joint

SIZE = (1000, 600)
LEFT_HALF, RIGHT_HALF = (0, 0, 0.5, 1), (0.5, 0, 1, 1)
IN_TORSOS = {
    Joint.NOSE: (0, -0.5),
    Joint.NECK: (0, 0),
    Joint.RIGHT_SHOULDER: (-0.3, 0),
    Joint.LEFT_SHOULDER: (0.3, 0),
    Joint.RIGHT_ELBOW: (-0.3, 0.55),
    Joint.RIGHT_WRIST: (0, 0.9),
}


def person(x, torso=200, confidence=0.8, joints=tuple(IN_TORSOS)):
    keypoints = np.full((18, 3), np.nan, np.float32)
    for joint in joints:
        keypoints[joint] = *(np.multiply(IN_TORSOS[joint], torso) + np.array([x, 300])), confidence
    return keypoints


def neck_xs(frames, region=None, rule="prominent"):
    """Return where the chosen neck is in each frame, or None. People come in a random order."""
    random = np.random.default_rng(0)
    people = [random.permutation(np.reshape(frame, (-1, 18, 3))) for frame in frames]
    driver = choose_driver(people, np.arange(len(frames)) / 10, SIZE, region, rule).unless_refused()
    assert driver.shape == (len(frames), 18, 3)
    return [None if np.isnan(x) else x for x in driver[:, Joint.NECK, 0].tolist()]


def test_no_frames_and_nobody():
    assert neck_xs([]) == []
    assert neck_xs([[], []]) == [None, None]


def test_a_moving_driver_is_followed():
    assert neck_xs([[person(x)] for x in range(100, 900, 100)]) == list(range(100, 900, 100))


@pytest.mark.parametrize("rule", ["prominent", "most_confident"])
def test_the_region_wins_over_a_larger_and_surer_passenger(rule):
    frames = [[person(250, 120, 0.5), person(750, 300, 0.9)]] * 10
    assert neck_xs(frames, LEFT_HALF, rule) == [250] * 10
    assert neck_xs(frames, RIGHT_HALF, rule) == [750] * 10


def test_an_empty_region_has_no_driver():
    assert neck_xs([[person(750)]] * 3, LEFT_HALF) == [None] * 3


def test_people_keep_their_roles_when_they_lean_over_the_edge_of_the_region():
    driver, passenger = [400, 450, 520, 450, 400], [650, 560, 480, 560, 650]
    assert neck_xs([[person(x)] for x in driver], LEFT_HALF) == driver
    assert neck_xs([[person(x)] for x in passenger], LEFT_HALF) == [None] * 5


@pytest.mark.parametrize("frames", [1, 30])
@pytest.mark.parametrize("torso", [140, 200, 290])
@pytest.mark.parametrize("region", [None, (0, 0, 1, 1)])
def test_two_people_of_like_size_are_refused(frames, torso, region):
    with pytest.raises(VideoError, match=r"\(0\.25, .*camera\.driver_region"):
        neck_xs([[person(250), person(750, torso)]] * frames, region)


def test_a_passenger_who_stays_for_seconds_of_a_long_chunk_is_refused():
    with pytest.raises(VideoError, match=r"from 24\.0 s"):
        neck_xs([[person(250)]] * 240 + [[person(250), person(750)]] * 60)


def test_the_most_confident_rule_refuses_nobody():
    assert neck_xs([[person(250), person(750, 150, 0.9)]] * 5, rule="most_confident") == [750] * 5


@pytest.mark.parametrize("other", [person(380, 90), person(750)], ids=["back seat", "glimpse"])
def test_the_skeleton_does_not_jump_to_someone_else(other):
    frames = [[person(250)]] * 10 + [[person(250), other]] + [[other]] * 2 + [[person(250)]] * 10
    assert neck_xs(frames) == [250] * 11 + [None] * 2 + [250] * 10


@pytest.mark.parametrize(
    "other", [person(430, 100), person(600, 70), person(600, 100, 0.4)], ids=["behind", "small", "partly hidden"]
)
def test_someone_on_the_back_seat_may_stay(other):
    assert neck_xs([[person(250), other]] * 100) == [250] * 100


def test_a_faint_skeleton_has_to_stay_longer_than_a_clear_one():
    alone, with_faint, with_clear = [person(250)], [person(250), person(900, 180, 0.3)], [person(250), person(900, 180)]
    assert neck_xs([alone, with_faint] * 10) == [250] * 20
    for frames in [alone, with_clear] * 10, [with_faint] * 20:
        with pytest.raises(VideoError, match=r"camera\.driver_region"):
            neck_xs(frames)


def test_a_passenger_twice_the_drivers_size_is_not_taken_for_the_driver():
    with pytest.raises(VideoError, match=r"camera\.driver_region"):
        neck_xs([[person(250, 150), person(750, 300)]] * 10)


def test_fragments_of_the_driver_are_not_people():
    arm = person(250, joints=[Joint.RIGHT_ELBOW, Joint.RIGHT_WRIST])
    head = person(260, joints=[Joint.NOSE, Joint.NECK])
    assert neck_xs([[person(250), arm, head]] * 5) == [250] * 5


def test_someone_found_again_lower_down_is_not_a_second_person():
    upright, ducked = person(500), person(500) + np.array([0, 250, 0], np.float32)
    assert neck_xs([[upright]] * 4 + [[ducked]] * 5 + [[upright]] * 4) == [500] * 4 + [None] * 5 + [500] * 4
    with pytest.raises(VideoError, match="driver_region"):
        neck_xs([[upright, ducked]] * 10)


def test_a_stray_second_skeleton_does_not_split_the_driver_in_two():
    places = [[500]] * 6 + [[420, 560], [470]] + [[500]] * 5 + [[560]]
    assert neck_xs([[person(x) for x in frame] for frame in places]) == [500] * 6 + [560, 470] + [500] * 5 + [560]


@pytest.mark.parametrize("thing", ["doubtful", "head down"])
def test_a_wheel_is_no_second_person(thing):
    wheel = person(750, 220)
    if thing == "head down":
        wheel[:, 1] = 600 - wheel[:, 1]
    people = [np.array([person(250, 240), wheel])] * 10
    choice = choose_driver(people, np.arange(10) / 10, SIZE, None, "prominent", [[True, thing != "doubtful"]] * 10)
    assert choice.unless_refused()[:, Joint.NECK, 0].tolist() == [250] * 10
    assert len(choice.people) == 1


def test_a_wheel_that_outlasts_the_driver_does_not_take_their_place():
    frames, is_sure = [[person(250)]] * 20 + [[person(750)]] * 80, [[True]] * 20 + [[False]] * 80
    choice = choose_driver(np.array(frames), np.arange(100) / 10, SIZE, None, "prominent", is_sure, drops_objects=True)
    assert choice.keypoints[:20, Joint.NECK, 0].tolist() == [250] * 20
    assert np.isnan(choice.keypoints[20:]).all()
