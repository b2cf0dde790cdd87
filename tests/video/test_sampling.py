from types import SimpleNamespace

import numpy as np
import pytest

from ddray.video.sampling import nearest_samples, sample


def chosen(times_s, rates, name, among=None):
    frames = [SimpleNamespace(index=index, time_s=time_s) for index, time_s in enumerate(times_s)]
    return [frame.index for frame, names in sample(frames, rates, among or {}) if name in names]


@pytest.mark.parametrize(
    ("fps", "expected"), [(5, [0, 1, 2]), (15, [0, 1, 3, 4, 6, 7]), (30, [0, 3, 6, 9, 12, 15]), (60, range(0, 36, 6))]
)
def test_ten_samples_a_second_at_any_frame_rate(fps, expected):
    times_s = np.arange(round(0.6 * fps)) / fps
    assert chosen(times_s, {"pose": 10}, "pose") == list(expected)
    assert chosen(times_s.round(3), {"pose": 10}, "pose") == list(expected)


@pytest.mark.parametrize("seed", range(20))
def test_irregular_frames_nearest_to_the_grid(seed):
    random = np.random.default_rng(seed)
    times_s = np.concatenate([[0], np.cumsum(random.uniform(0.01, 0.2, 100))])
    rate = random.uniform(0.5, 20)
    grid_s = np.arange(0, times_s[-1] + np.diff(times_s)[-1] / 2 + 1e-3, 1 / rate)
    nearest = nearest_samples(times_s, grid_s)

    assert np.all(np.abs(times_s[nearest] - grid_s) <= np.abs(times_s[:, None] - grid_s).min(0) + 2e-3)
    assert chosen(times_s, {"a": rate, "b": 3, "c": "all"}, "a") == sorted(set(nearest))


@pytest.mark.parametrize("fps", [25, 30000 / 1001, 7.3])
def test_chunks_are_sampled_like_the_whole(fps):
    times_s = np.arange(round(fps * 89)) / fps
    chunks = [times_s[times_s // 30 == chunk] for chunk in range(3)]
    joined = np.concatenate([chunk[chosen(chunk, {"pose": 10}, "pose")] for chunk in chunks])
    assert joined.tolist() == times_s[chosen(times_s, {"pose": 10}, "pose")].tolist()


def test_one_rate_among_the_frames_of_another():
    times_s, rates = np.arange(90) / 30, {"dinov2": 1.5, "pose": 10, "vgg16": "all"}
    assert chosen(times_s, rates, "dinov2") == [0, 20, 40, 60, 80]
    assert chosen(times_s, rates, "dinov2", {"dinov2": "pose"}) == [0, 21, 39, 60, 81]
    assert chosen(times_s, rates, "vgg16", {"dinov2": "pose"}) == list(range(90))
    with pytest.raises(ValueError, match="needs a rate"):
        sample([], {"dinov2": 1.5}, {"dinov2": "pose"})


def test_a_chunk_between_grid_times_still_gives_a_frame():
    assert chosen([30.2, 30.3], {"dinov2": 1}, "dinov2") == [1]
    assert chosen([], {"dinov2": 1}, "dinov2") == []


def test_it_reads_one_frame_ahead():
    frames = (SimpleNamespace(time_s=index / 30) for index in range(100))
    next(sample(frames, {"pose": 10, "motion": 10}))
    assert next(frames).time_s == 2 / 30
