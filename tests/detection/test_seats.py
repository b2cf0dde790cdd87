"""Who drives, and which time is left unjudged, from made-up views of a cabin."""

import pytest

from ddray.detection.cabin import CabinView, Occupant
from ddray.detection.checks import driver_region, faces_away, overlaid, unjudged_events
from ddray.detection.events import Event
from ddray.detection.seats import find_seating
from tests.detection.recordings import recording_of

LEFT, RIGHT, BACK = (0.3, 0.3, 0.3), (1.0, 0.3, 0.4), (0.7, 0.2, 0.1)


def sits(role, seat, start_s, end_s):
    return Occupant(role, int(start_s // 30), *seat, [(start_s, end_s)])


def both(start_s, end_s, followed=LEFT, rival=RIGHT):
    return [sits("followed", followed, start_s, end_s), sits("rival", rival, start_s, end_s)]


def unjudged(*occupants, beside=(), duration_s=120):
    view = CabinView(list(occupants))
    events = unjudged_events(recording_of("a", duration_s), view, find_seating([view, *beside]), needs_driver=True)
    return [(event.start_s, event.end_s, event.action, event.note) for event in events]


def test_a_passenger_who_gets_in_costs_no_time():
    assert unjudged(sits("followed", LEFT, 0, 30), *both(30, 60), *both(60, 90)) == []


def test_a_passenger_who_waits_alone_is_not_the_driver():
    driving = [sits("followed", LEFT, 60, 90), sits("followed", LEFT, 90, 120)]
    assert unjudged(sits("followed", RIGHT, 0, 20), *both(30, 60), *driving) == [
        (0, 20, "no_driver", "passenger alone")
    ]


@pytest.mark.parametrize("after", [both(90, 120), []], ids=["the driver comes back", "the recording ends"])
def test_someone_who_is_left_alone_at_a_stop_is_not_taken_for_the_driver(after):
    events = unjudged(*both(0, 30), *both(30, 60), sits("followed", RIGHT, 60, 90), *after)
    assert events == [(0, 120 if after else 90, "uncertain", "two people")]


def test_a_stop_does_not_outweigh_the_driving_before_the_passenger_got_in():
    people = [sits("followed", LEFT, 0, 30), *both(30, 60), sits("followed", RIGHT, 60, 70)]
    assert unjudged(*people) == [(60, 70, "no_driver", "passenger alone")]


def test_other_trips_of_the_camera_tell_the_seat():
    earlier = CabinView([sits("followed", LEFT, 0, 30)])
    assert unjudged(*both(0, 30)) == [(0, 30, "uncertain", "two people")]
    assert unjudged(*both(0, 30), beside=[earlier]) == []


def test_only_the_time_in_doubt_is_uncertain():
    assert unjudged(sits("followed", LEFT, 0, 30), sits("rival", RIGHT, 3, 27)) == [(3, 27, "uncertain", "two people")]


def test_two_who_are_alone_for_as_long_are_both_in_doubt():
    alone = [sits("followed", LEFT, 0, 30), sits("followed", RIGHT, 60, 90)]
    assert unjudged(*alone, *both(30, 60)) == [(0, 90, "uncertain", "two people")]


def test_a_lone_driver_may_sit_anywhere():
    assert (
        unjudged(sits("followed", LEFT, 0, 30), sits("followed", LEFT, 30, 60), sits("followed", RIGHT, 60, 70)) == []
    )


def test_someone_left_on_the_back_seat_is_not_the_driver():
    people = [sits("followed", LEFT, 0, 30), sits("other", BACK, 0, 30), sits("followed", BACK, 30, 60)]
    assert unjudged(*people) == [(30, 60, "no_driver", "passenger alone")]


@pytest.mark.parametrize(
    ("driver", "other", "region"), [(LEFT, RIGHT, (0, 0, 0.49, 1)), (RIGHT, LEFT, (0.49, 0, 1, 1))]
)
def test_a_region_is_asked_for_only_where_the_passenger_was_followed(driver, other, region):
    for followed, rival, expected in (driver, other, None), (other, driver, region):
        view = CabinView([sits("followed", driver, 0, 30), *both(30, 60, followed, rival)])
        assert driver_region(recording_of("a"), view, find_seating([view])) == expected


def test_unjudged_time_replaces_events_and_leaves_no_slivers():
    events = [Event(0, 4, "phone", 0.9), Event(4, 10, "no_driver"), Event(10, 12, "phone", 0.8)]
    frozen = Event(4.2, 9.9, "uncertain", note="frozen picture")
    assert [(each.start_s, each.end_s, each.action) for each in overlaid(events, [frozen], sliver_s=0.5)] == [
        (0, 4.2, "phone"),
        (4.2, 10, "uncertain"),
        (10, 12, "phone"),
    ]


@pytest.mark.parametrize(
    ("left_s", "learned", "expected"),
    [(25, "right", True), (25, "left", False), (25, None, False), (10, "right", False)],
)
def test_a_mirrored_camera_is_told_from_a_glance_aside(left_s, learned, expected):
    assert faces_away([CabinView([sits("followed", LEFT, 0, 30)], facing_left_s=left_s)], learned) == expected
