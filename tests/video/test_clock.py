import struct
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import av
import numpy as np
import pytest

from ddray.datasets.forms import read_inputs
from ddray.settings import Camera, DatasetSettings
from ddray.video.probe import header_frame_rate, probe
from ddray.video.source import content_id
from tests.videos import make_video, number_of, numbered_images, read_frames, remux, source_of

CAMERA = Camera()
RATE, COUNT = 2, 130
NO_B_FRAMES = {"bf": "0", "g": "7"}
B_FRAMES = {"x264-params": "keyint=12:scenecut=0:bframes=3:b-adapt=0"}


def assert_steady(source, count=COUNT, rate=RATE, slack_s=1e-3):
    frames = read_frames(source)
    assert [number_of(frame) for frame in frames] == [frame.index for frame in frames] == list(range(count))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(count) / rate, abs=slack_s)
    assert probe(source, CAMERA).duration_s == pytest.approx(count / rate, abs=slack_s)


def is_stored_afresh(source):
    return content_id(source, probe(source, CAMERA)) != content_id(source)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return make_video(tmp_path_factory.mktemp("plain") / "a.ts", numbered_images(COUNT), RATE, options=NO_B_FRAMES)


def dahua_file(path, plain, clock_s, counter_s=None):
    """Write the packets as a Dahua recorder does: each with the time of day in whole seconds, and a counter of ms."""
    counter_s = np.arange(COUNT) / RATE if counter_s is None else counter_s
    with av.open(plain.path) as reader, open(path, "wb") as file:
        for number, packet in enumerate(packet for packet in reader.demux(video=0) if packet.size):
            at = datetime(2024, 3, 1, 23, 59, 30) + timedelta(seconds=clock_s[number])
            date = at.year - 2000 << 26 | at.month << 22 | at.day << 17 | at.hour << 12 | at.minute << 6 | at.second
            size, kind = 40 + packet.size, 0xFD if packet.is_keyframe else 0xFC
            milliseconds = round(1000 * counter_s[number]) % 65536
            file.write(struct.pack("<4sB3xIIIHBx", b"DHAV", kind, number, size, date, milliseconds, 8))
            file.write(bytes([0x80, 0, 12, 8, 0x81, 0, 8, RATE]) + bytes(packet) + b"dhav" + struct.pack("<I", size))
    return source_of(path)


@pytest.mark.parametrize("jump_s", [0, -2, -3, -3600, 3, 45, 3600, 400 * 86400])
def test_a_dahua_recorder_whose_clock_is_set(tmp_path, plain, jump_s):
    numbers = np.arange(COUNT)
    source = dahua_file(tmp_path / "a.dav", plain, numbers / RATE + jump_s * (numbers >= 40))
    assert_steady(source)
    warning = "its clock jumps at 20.0 s. Time is counted on without a gap." if jump_s else None
    assert (probe(source, CAMERA).warning, is_stored_afresh(source)) == (warning, bool(jump_s))


def test_a_dahua_recorder_that_pauses_keeps_the_gap(tmp_path, plain):
    times_s = np.arange(COUNT) / RATE + 70 * (np.arange(COUNT) >= 42)
    source = dahua_file(tmp_path / "a.dav", plain, times_s, times_s)
    assert [frame.time_s for frame in read_frames(source)] == pytest.approx(times_s, abs=2e-3)


@pytest.mark.parametrize("seed", range(5))
def test_any_number_of_jumps_loses_no_frame(tmp_path, plain, seed):
    random = np.random.default_rng(seed)
    jumps_s = np.zeros(COUNT)
    jumps_s[2 * random.choice(np.arange(1, COUNT // 2), 6)] = random.choice([-7200, -20, -2, 5, 900], 6)
    assert_steady(dahua_file(tmp_path / "a.dav", plain, np.arange(COUNT) / RATE + jumps_s.cumsum()))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize(("options", "at"), [(NO_B_FRAMES, 40), (B_FRAMES, 48), (B_FRAMES, 51)])
def test_a_clock_that_leaps_an_hour(tmp_path, suffix, options, at):
    times_s = np.arange(COUNT) / RATE + 3600 * (np.arange(COUNT) >= at)
    assert_steady(make_video(tmp_path / f"a.{suffix}", numbered_images(COUNT), RATE, times_s=times_s, options=options))


@pytest.mark.parametrize("suffix", ["mkv", "ts"])
def test_a_leap_between_frames_that_are_stored_out_of_order(tmp_path, suffix):
    numbers = iter(range(COUNT))

    def leap(packet):
        if next(numbers) >= 39:
            packet.pts, packet.dts = (stamp + round(3600 / packet.time_base) for stamp in (packet.pts, packet.dts))

    whole = make_video(tmp_path / "a.mp4", numbered_images(COUNT), RATE, options=B_FRAMES)
    assert_steady(remux(whole, tmp_path / f"b.{suffix}", leap))


@pytest.mark.parametrize("options", [NO_B_FRAMES, B_FRAMES])
@pytest.mark.parametrize(("suffix", "mark"), [("mkv", b"\x1f\x43\xb6\x75"), ("ts", b"")])
def test_a_clock_that_starts_again(tmp_path, suffix, mark, options):
    images, muxing = list(numbered_images(COUNT)), {"live": "1"} if mark else {}
    first, second = (
        Path(make_video(tmp_path / f"part.{suffix}", part, RATE, options=options, muxing=muxing).path).read_bytes()
        for part in (images[:50], images[50:])
    )
    (joined := tmp_path / f"a.{suffix}").write_bytes(first + second[second.index(mark) :])
    assert_steady(source_of(joined))
    assert is_stored_afresh(source_of(joined)) == (suffix != "ts")  # Joined transport streams keep their stored work.


@pytest.mark.parametrize(("suffix", "start_s"), [("mkv", 1.7e9), ("mp4", 90_000), ("flv", 90_000), ("ts", 95_430)])
def test_a_clock_that_starts_anywhere(tmp_path, suffix, start_s):
    muxing = {"output_ts_offset": str(int(start_s))}
    source = make_video(tmp_path / f"a.{suffix}", numbered_images(COUNT), RATE, options=B_FRAMES, muxing=muxing)
    assert_steady(source)
    assert (probe(source, CAMERA).warning, is_stored_afresh(source)) == (None, False)


def test_frames_with_the_same_stamp_are_all_kept(tmp_path, plain):
    def to_whole_seconds(packet):
        packet.pts = packet.dts = packet.pts - packet.pts % round(1 / packet.time_base)

    assert_steady(remux(plain, tmp_path / "a.mkv", to_whole_seconds), slack_s=1)


def test_one_damaged_stamp_moves_no_other_frame(tmp_path, plain):
    clock_s = np.arange(COUNT) / RATE
    clock_s[41] += 300
    assert_steady(dahua_file(tmp_path / "a.dav", plain, clock_s))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("a.hevc", {"codec": "libx265", "options": {"x265-params": "log-level=none:pools=none:vui-timing-info=0"}}),
        ("a.mjpeg", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
    ],
)
def test_a_bare_stream_takes_its_rate_from_the_settings(tmp_path, name, encoding):
    assumed = make_video(tmp_path / name, numbered_images(70), **encoding)
    assert "25 frames per second are assumed. Set dataset.frame_rate" in probe(assumed, CAMERA).warning
    (source,) = read_inputs(tmp_path, DatasetSettings(frame_rate=2)).sources
    assert_steady(source, 70)
    assert (probe(source, CAMERA).warning, header_frame_rate(source)) == (None, 2)
    sources = assumed, source, replace(source, frame_rate=3)
    assert len({content_id(each, probe(each, CAMERA)) for each in sources}) == 3


@pytest.mark.parametrize("name", ["a.h264", "a.mp4"])
def test_a_stated_rate_is_kept(tmp_path, name):
    source = replace(make_video(tmp_path / name, numbered_images(10), 5), frame_rate=2)
    assert_steady(source, 10, 5)
    assert not is_stored_afresh(source)


def test_real_recorders(real_data):
    folder = real_data / "troubles/recorders"
    steady, stepped = (read_frames(folder / name) for name in ("steady.dav", "back_3s.dav"))
    assert [frame.time_s for frame in stepped] == pytest.approx([frame.time_s for frame in steady], abs=2e-3)
    bare = probe(read_inputs(folder / "20fps.hevc", DatasetSettings(frame_rate=20)).sources[0], CAMERA)
    assert (len(stepped), bare.frame_count, bare.duration_s) == (78, 260, 13)
