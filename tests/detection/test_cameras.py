from datetime import UTC, datetime, timedelta

from ddray.detection.cameras import group_cameras
from ddray.detection.events import Timeline
from tests.detection.recordings import recording_of


def grouped(recordings, starts_s=None, performers=None):
    """Return each camera's trips as lists of names."""
    by_path = {each.source.path: each for each in recordings}
    clock = {name: datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=s) for name, s in (starts_s or {}).items()}
    timelines = {name: Timeline(name, (performers or {}).get(name), clock.get(name), []) for name in by_path}
    return {
        camera.name: [[each.source.path for each in trip.recordings] for trip in camera.trips]
        for camera in group_cameras(by_path, timelines)
    }


def test_a_camera_is_one_folder_pattern_and_lens():
    names = ["a/10_I.mp4", "a/9_I.mp4", "a/9_F.mp4", "b/9_I.mp4", "b/ch01_7.mp4", "b/ch02_7.mp4"]
    assert grouped(map(recording_of, names)) == {
        "a/*_F.mp4": [["a/9_F.mp4"]],
        "a/*_I.mp4": [["a/9_I.mp4"], ["a/10_I.mp4"]],
        "b/*_I.mp4": [["b/9_I.mp4"]],
        "b/ch01_*.mp4": [["b/ch01_7.mp4"]],
        "b/ch02_*.mp4": [["b/ch02_7.mp4"]],
    }


def test_another_frame_size_or_setting_is_another_camera():
    files = [recording_of("1.mp4"), recording_of("2.mp4", size=(320, 240)), recording_of("3.mp4", mirror=True)]
    assert grouped(files) == {
        "*.mp4 640x480": [["1.mp4"]],
        "*.mp4 320x240": [["2.mp4"]],
        "*.mp4 640x480 (2)": [["3.mp4"]],
    }


def test_a_trip_ends_at_a_gap_or_another_performer():
    starts_s = {"4": 0, "3": 61, "2": 300, "1": 360}
    assert grouped(map(recording_of, starts_s), starts_s, {"1": "bo"}) == {"*": [["4", "3"], ["2"], ["1"]]}
