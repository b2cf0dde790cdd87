import os
import random
import shutil
from dataclasses import replace

import pytest

from ddray.detection import clips
from ddray.detection.clips import write_clip
from ddray.detection.events import Event
from ddray.detection.ledger import open_history
from ddray.errors import FootageGoneError, InputError
from ddray.settings import Camera
from ddray.video import decode
from ddray.video.probe import probe
from tests.detection.histories import filmed_trip, history_of
from tests.saved_formats import SAVED
from tests.videos import make_images, make_video, number_of, numbered_image, numbered_images, read_frames

FPS = 10.0


def numbers_in(path):
    return [number_of(frame) for frame in read_frames(path)]


@pytest.fixture
def history(tmp_path):
    """Three files of 4 s. The second repeats the last second of the first."""
    sources = [
        make_video(tmp_path / f"{name}.mp4", map(numbered_image, range(first, first + 40)), FPS)
        for name, first in zip("abc", (0, 30, 70), strict=True)
    ]
    trip = filmed_trip(sources, [Event(0, 11, "safe")], skips_s=[0, 1, 0], store=tmp_path / "store")
    return history_of([trip], store=str(tmp_path / "store"))


def test_a_clip_runs_through_the_files_of_a_trip_and_shows_each_moment_once(history, tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "probe", None)
    monkeypatch.setattr(clips, "probe_and_hash", None)
    clip = write_clip(history, "b.mp4", -1, 5, f"{tmp_path}/clip.mp4")
    frames = read_frames(clip.path)
    assert (clip.start_s, clip.end_s) == (-1, 5)
    assert list(map(number_of, frames)) == list(range(20, 80))
    assert [frame.time_s for frame in frames] == pytest.approx([number / FPS for number in range(60)], abs=1e-3)


def test_a_clip_stops_with_the_trip_and_at_a_neighbour_that_is_gone_and_needs_no_store(history, tmp_path):
    (tmp_path / "a.mp4").unlink()
    shutil.rmtree(tmp_path / "store")
    clip = write_clip(history, "b.mp4", -100, 100, f"{tmp_path}/clip.mp4")
    assert (clip.start_s, clip.end_s, numbers_in(clip.path)) == (1, 8, list(range(40, 110)))
    assert not (tmp_path / "store").exists()


def test_footage_that_has_expired_or_changed_is_named_and_a_copy_will_do(history, tmp_path):
    out = f"{tmp_path}/clip.mp4"
    (tmp_path / "a.mp4").unlink()
    make_video(tmp_path / "b.mp4", numbered_images(40), FPS)
    for video, start_s, message in [("a.mp4", 1, "a.mp4.* has expired"), ("b.mp4", 1, "b.mp4.* has changed")]:
        with pytest.raises(FootageGoneError, match=message):
            write_clip(history, video, start_s, 3, out)
    for video, start_s, message in [("d.mp4", 0, "no video"), ("c.mp4", 50, "no footage from 50 s")]:
        with pytest.raises(InputError, match=message):
            write_clip(history, video, start_s, 60, out)
    assert not os.path.exists(out)
    os.utime(tmp_path / "c.mp4", (5, 5))
    assert numbers_in(write_clip(history, "c.mp4", 0, 1, out).path) == list(range(70, 80))


def test_a_clip_is_small_and_has_the_camera_as_detection_saw_it(tmp_path):
    on_its_side = (numbered_image(number, (960, 640)).swapaxes(0, 1)[:, ::-1] for number in range(30))
    source = make_video(tmp_path / "van" / "a.mkv", on_its_side, 30)
    trip = filmed_trip([source], [Event(0, 1, "safe")], findings=["turned"])
    history = history_of([trip], inherited_cameras=[{"files": "van/*", "rotate": 90}])
    frames = read_frames(write_clip(history, "a.mkv", 0, 1, f"{tmp_path}/clip.mp4").path)
    assert (frames[0].size[0], list(map(number_of, frames))) == (640, list(range(0, 30, 2)))


def test_numbered_images_make_a_clip(tmp_path):
    make_images(tmp_path / "drive", numbered_images(20), FPS)
    source = clips.Finder(clips.Listing(), FPS).find(f"{tmp_path}/drive")
    history = history_of([filmed_trip([source], [Event(0, 2, "safe")])], frame_rate=FPS)
    assert numbers_in(write_clip(history, "drive", 0.5, 1.5, f"{tmp_path}/clip.mp4").path) == list(range(5, 15))


def test_a_detection_of_format_1_finds_its_footage_in_its_input(tmp_path):
    history = open_history(str(SAVED / "v1" / "detection"))
    history = replace(history, info=history.info.model_copy(update={"input": str(SAVED / "v1" / "clip.mp4")}))
    assert read_frames(write_clip(history, "clip.mp4", 0, 1, f"{tmp_path}/clip.mp4").path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("closed.mp4", {"g": "12"}),
        ("open.ts", {"x264-params": "keyint=12:open-gop=1"}),
        ("decode-times.avi", {"g": "12"}),
        ("bare.h264", {"g": "12"}),
        ("refreshed.mkv", {"x264-params": "keyint=12:intra-refresh=1"}),
    ],
)
def test_any_stretch_has_the_frames_of_a_whole_decode_and_starts_at_a_near_keyframe(
    name, options, tmp_path, monkeypatch
):
    source = make_video(tmp_path / name, numbered_images(350), 5, options=options)
    info, whole, chance = probe(source, Camera()), read_frames(source), random.Random(0)
    decoded, decode_packets = [], decode.decode_packets
    monkeypatch.setattr(
        decode, "decode_packets", lambda *args: (decoded.append(1) or it for it in decode_packets(*args))
    )
    for start_s in (0, 29.9, 30, *(chance.uniform(0, 69) for _ in range(12))):
        decoded.clear()
        found = decode.decode_between(source, Camera(), info, start_s, start_s + 2)
        expected = [frame for frame in whole if start_s <= frame.time_s < start_s + 2]
        assert [(it.index, it.time_s, number_of(it)) for it in found] == [
            (it.index, it.time_s, it.index) for it in expected
        ]
        assert len(decoded) < 60 or "refreshed" in name
