from itertools import pairwise

import av
import numpy as np
import pytest
from pydantic import ValidationError

from ddray.detection.movements import find_segments, moving_areas
from ddray.extractors.motion import Motion, MotionTracker
from ddray.settings import ExtractionSettings, SegmentSettings
from ddray.video.frame import Frame
from ddray.video.source import CHUNK_S

DEFAULTS = SegmentSettings()


def segments_of(movements, rate_hz=10, duration_s=70, settings=DEFAULTS):
    times_s = np.arange(duration_s * rate_hz) / rate_hz
    areas = np.zeros(len(times_s))
    for start_s, end_s in movements:
        areas[(times_s > start_s + 1e-6) & (times_s < end_s + 1e-6)] = 0.05
    areas[times_s % CHUNK_S == 0] = 0
    return find_segments(times_s, areas, settings)


def test_only_connected_patches_count():
    masks = np.zeros((3, 100, 100), bool)
    masks[1:, :50:2, ::2] = True
    masks[2, 60:70, 60:80] = True
    np.testing.assert_allclose(moving_areas(masks, DEFAULTS), [0, 0, 0.02])


@pytest.mark.parametrize("rate_hz", [5, 10, 60])
def test_short_pauses_are_bridged_and_short_movements_dropped(rate_hz):
    segments = segments_of([(2, 3), (3.4, 5), (5.6, 7), (10, 10.2), (69, 70)], rate_hz)
    step_s = 1 / rate_hz
    np.testing.assert_allclose(segments, [(2, 5 + step_s), (5.6, 7 + step_s), (69, 70)])


def test_a_chunk_boundary_does_not_split_a_movement():
    np.testing.assert_allclose(segments_of([(28, 33)], 1, settings=SegmentSettings(min_pause_s=0)), [(28, 34)])


def test_endless_movement_is_cut_into_equal_parts():
    np.testing.assert_allclose(segments_of([(0, 24)], duration_s=24), [(0, 8), (8, 16), (16, 24)])


@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_a_still_recording_has_no_segment(count):
    assert find_segments(np.arange(count) / 10, np.zeros(count), DEFAULTS) == []


def test_segments_are_ordered_apart_and_within_their_limits():
    random = np.random.default_rng(0)
    for _ in range(50):
        times_s = random.uniform(0.02, 0.5, 400).cumsum()
        settings = SegmentSettings(min_pause_s=random.choice([0, 0.3, 1]), max_duration_s=random.uniform(1, 5))
        segments = find_segments(times_s, random.random(400) - random.uniform(0, 0.8), settings)
        assert segments
        assert all(0.39 < end_s - start_s <= settings.max_duration_s for start_s, end_s in segments)
        assert all(first[1] <= second[0] for first, second in pairwise(segments))


def test_durations_that_contradict_each_other_are_refused():
    with pytest.raises(ValidationError, match="at least twice min_duration_s"):
        SegmentSettings(min_duration_s=3, max_duration_s=4)


def join_with_pauses(paths, pause_frames):
    """Return 10 Hz pictures of 30 fps takes, and each take's span. The picture jumps in the middle of each pause."""
    pictures, takes = [], []
    for path in paths:
        with av.open(path) as container:
            frames = list(container.decode(video=0))[::3]
        take = [frame.to_ndarray(format="gray", width=160, height=120, interpolation="AREA") for frame in frames]
        start = len(pictures) + pause_frames // 2
        pictures += take[:1] * (pause_frames // 2) + take + take[-1:] * (pause_frames // 2)
        takes.append((start / 10, (start + len(take)) / 10))
    return pictures, takes


def test_real_gestures_joined_by_still_pauses_give_one_span_each(real_data):
    pictures, takes = join_with_pauses(sorted((real_data / "gestures").glob("PS7A?P1T?.avi")), pause_frames=20)
    random, areas = np.random.default_rng(0), []
    for first in range(0, len(pictures), 300):
        tracker = MotionTracker(None)
        for picture in pictures[first : first + 300]:
            noisy = np.clip(picture + random.normal(0, 2, picture.shape), 0, 255).astype(np.uint8)
            tracker.add(Motion(ExtractionSettings()).picture(Frame.from_rgb(np.dstack([noisy] * 3))))
        areas.append(moving_areas(tracker.finish(), DEFAULTS))
    segments = find_segments(np.arange(len(pictures)) / 10, np.concatenate(areas), DEFAULTS)
    assert len(segments) == len(takes) == 9
    for (start_s, end_s), (take_start_s, take_end_s) in zip(segments, takes, strict=True):
        assert take_start_s - 1e-6 <= start_s < end_s <= take_end_s + 1e-6
        assert end_s - start_s > (take_end_s - take_start_s) / 2
