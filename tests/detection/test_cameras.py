from datetime import UTC, datetime, timedelta

import pytest

from ddray.datasets.dashcams import read_name
from ddray.detection.cameras import Provenance, group_cameras
from tests.detection.recordings import recording_of


def cameras_of(recordings, starts_s=None, performers=None):
    by_path = {each.source.path: each for each in recordings}
    clock = {name: datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=s) for name, s in (starts_s or {}).items()}
    listings = {
        name: Provenance(
            name, (own := read_name(name)).camera, None, (performers or {}).get(name), clock.get(name), own.chapter
        )
        for name in by_path
    }
    return group_cameras(by_path, listings)


def grouped(*arguments):
    """Return each camera's trips as lists of names."""
    return sorted(
        [[each.source.path for each in trip.recordings] for trip in it.trips] for it in cameras_of(*arguments)
    )


def test_a_camera_is_one_folder_pattern_and_lens():
    names = ["a/10_I.mp4", "a/9_I.mp4", "a/9_F.mp4", "b/9_I.mp4", "b/ch01_7.mp4", "b/ch02_7.mp4"]
    assert grouped(map(recording_of, names)) == [
        [["a/9_F.mp4"]],
        [["a/9_I.mp4"], ["a/10_I.mp4"]],
        [["b/9_I.mp4"]],
        [["b/ch01_7.mp4"]],
        [["b/ch02_7.mp4"]],
    ]


def test_another_frame_size_or_setting_is_another_camera():
    files = [recording_of("1.mp4"), recording_of("2.mp4", size=(320, 240)), recording_of("3.mp4", mirror=True)]
    assert len(grouped(files)) == 3


def test_a_trip_ends_at_a_gap_or_another_performer():
    starts_s = {"4": 0, "3": 61, "2": 300, "1": 360}
    assert grouped(map(recording_of, starts_s), starts_s, {"1": "bo"}) == [[["4", "3"], ["2"], ["1"]]]


def test_chapters_follow_each_other_without_a_time():
    names = ["GH020007.MP4", "GH010007.MP4", "GH010008.MP4", "GH030008.MP4"]
    assert grouped(map(recording_of, names)) == [[["GH010007.MP4", "GH020007.MP4"], ["GH010008.MP4"], ["GH030008.MP4"]]]


@pytest.mark.parametrize(
    ("length_s", "starts_s", "whole_s"),
    [
        (61, [0, 60, 120], 181),  # Each repeats a second.
        (7.4, [0, 7, 14, 22, 29], 37),  # Only the names are rounded.
        (60.5, [0, 60, 120, 180, 240], 300.5),  # Half a second each, which shows at every other file.
        (10, [0, 9.75, 19.5], 29.5),
        (10, [0, 13], 20),
    ],
)
def test_what_files_repeat_is_counted_once(length_s, starts_s, whole_s):
    starts_s = {str(number): start_s for number, start_s in enumerate(starts_s)}
    ((trip,),) = (each.trips for each in cameras_of([recording_of(name, length_s) for name in starts_s], starts_s))
    assert trip.edges_s[-1] == pytest.approx(whole_s)


def test_files_with_one_false_time_hide_nothing_of_each_other():
    starts_s = {"1": 0, "2": 0, "3": 2}
    assert grouped(map(recording_of, starts_s), starts_s) == [[["1"], ["2"], ["3"]]]
