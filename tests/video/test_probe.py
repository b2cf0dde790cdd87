import re
import tracemalloc
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest

from ddray.errors import VideoError
from ddray.settings import Camera
from ddray.video.probe import header_frame_rate, probe
from ddray.video.source import content_id
from tests.videos import make_images, make_video, number_of, numbered_images, read_frames, source_of

CAMERA = Camera()


def cut(source, share):
    content = Path(source.path).read_bytes()
    Path(source.path).write_bytes(content[: int(len(content) * share)])
    return source_of(source.path)


@pytest.mark.parametrize(("name", "muxing"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})])
def test_a_cut_off_file_gives_its_start_and_says_how_much_is_missing(tmp_path, name, muxing):
    source = cut(make_video(tmp_path / name, numbered_images(100), 10, options={"g": "1"}, muxing=muxing), 0.6)
    info, frames = probe(source, CAMERA), read_frames(source)

    assert 30 < info.frame_count < 70
    assert [number_of(frame) for frame in frames] == list(range(info.frame_count))
    assert (
        info.warning == f"the last {10 - len(frames) / 10:.1f} s of the 10.0 s that its header announces are missing."
    )


def test_a_cut_off_transport_stream(tmp_path):
    source = cut(make_video(tmp_path / "a.ts", numbered_images(100), 10), 0.617)
    assert "cut off after" in probe(source, CAMERA).warning


def test_an_mp4_file_that_lost_its_index(tmp_path):
    with pytest.raises(VideoError, match="loses power"):
        probe(cut(make_video(tmp_path / "a.mp4", numbered_images(100)), 0.5), CAMERA)


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{real}\n#EXT-X-ENDLIST\n",
        '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><BaseURL>{real}</BaseURL></MPD>',
    ],
)
def test_a_file_that_points_elsewhere_is_not_followed(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    real = make_video(tmp_path / "real.ts", numbered_images(10))
    (tmp_path / "list.mp4").write_text(text.format(real=real.path))
    with pytest.raises(VideoError, match="not followed"):
        probe(source_of(tmp_path / "list.mp4"), CAMERA)


def test_files_without_the_video_asked_for(tmp_path):
    (tmp_path / "empty.mp4").touch()
    with av.open(str(tmp_path / "sound.mp4"), "w") as container:
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        stream = container.add_stream("aac", 8000)
        container.mux(stream.encode(silence) + stream.encode(None))

    with pytest.raises(VideoError, match="empty"):
        probe(source_of(tmp_path / "empty.mp4"), CAMERA)
    with pytest.raises(VideoError, match="no video track"):
        probe(source_of(tmp_path / "sound.mp4"), CAMERA)
    with pytest.raises(VideoError, match="track 1 was asked for"):
        probe(make_video(tmp_path / "a.mp4", numbered_images(1)), Camera(track=1))


def test_limits(tmp_path):
    wide = [np.zeros((16, 8200, 3), np.uint8)]
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W15000 H15000 F25:1 C420\nFRAME\n")
    for source in make_video(tmp_path / "a.mp4", wide), make_images(tmp_path, wide), source_of(tmp_path / "huge.y4m"):
        with pytest.raises(VideoError, match="8192"):
            probe(source, CAMERA)
    for muxing in {}, {"live": "1"}:
        source = make_video(
            tmp_path / "a.mkv",
            numbered_images(350),
            1,
            times_s=np.arange(350) * 500,
            options={"bf": "0"},
            muxing=muxing,
        )
        with pytest.raises(VideoError, match="the limit is 48"):
            probe(source, CAMERA)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_random_damage_gives_ordered_frames_or_a_video_error(tmp_path, suffix):
    source = make_video(tmp_path / f"a.{suffix}", numbered_images(40), 1, options={"g": "8"})
    whole, random, usable = np.fromfile(source.path, np.uint8), np.random.default_rng(0), 0
    for _ in range(25):
        damaged = whole.copy()
        damaged[random.integers(len(whole), size=12)] = random.integers(256, size=12)
        damaged.tofile(source.path)
        try:
            frames = read_frames(source)
        except VideoError:
            continue
        usable += 1
        assert np.all(np.diff([(frame.index, frame.time_s) for frame in frames], axis=0) > 0)
    assert usable > 5


def test_memory_does_not_grow_with_the_number_of_frames(tmp_path):
    peaks = []
    for count in 100, 3000:
        images = [np.zeros((16, 16, 3), np.uint8)] * count
        source = make_video(tmp_path / "a.avi", images, codec="rawvideo", pix_fmt="bgr24")
        tracemalloc.start()
        probe(source, CAMERA)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 50_000


def test_names_are_neither_patterns_nor_protocols(tmp_path):
    path = tmp_path / "運転 [1];a+b %d.v2.MP4"
    Path(make_video(tmp_path / "a.mp4", numbered_images(3), 30000 / 1001).path).rename(path)
    assert len(read_frames(path)) == 3
    assert header_frame_rate(source_of(path)) == pytest.approx(29.97, abs=1e-3)


def test_content_id_follows_the_content_and_not_the_name(tmp_path):
    video = make_video(tmp_path / "a.mp4", numbered_images(3))
    images = make_images(tmp_path / "one", numbered_images(3))
    assert re.fullmatch("[0-9a-f]{24}", content_id(video))
    assert content_id(video) == content_id(make_video(tmp_path / "b.mp4", numbered_images(3)))
    assert content_id(images) == content_id(make_images(tmp_path / "two", numbered_images(3)))
    changed = [
        make_video(tmp_path / "c.mp4", numbered_images(4)),
        replace(images, frame_rate=10.0),
        replace(images, parts=images.parts[::-1]),
    ]
    assert len({content_id(source) for source in [video, images, *changed]}) == 5


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("a.mp4", {"creation_time": "2024-03-01T08:15:00Z"}, "2024-03-01T08:15:00+00:00"),
        ("a.mkv", {"creation_time": "2024-03-01T08:15:00Z"}, "2024-03-01T08:15:00+00:00"),
        (
            "a.mov",
            {"creation_time": "2024-03-01T07:15:00Z", "com.apple.quicktime.creationdate": "2024-03-01T08:15:00+0100"},
            "2024-03-01T08:15:00+01:00",
        ),
        ("a.mp4", {}, None),
        ("a.mp4", {"creation_time": "1970-01-01T00:03:20Z"}, None),
        ("a.mp4", {"creation_time": "2016-01-01T00:00:00Z"}, None),
        ("a.mkv", {"creation_time": "2106-02-07T06:28:15Z"}, None),
        ("a.mov", {"com.apple.quicktime.creationdate": "last week"}, None),
    ],
)
def test_the_time_of_creation_is_read_unless_it_was_never_set(tmp_path, name, tags, expected):
    muxing = {"movflags": "use_metadata_tags"} if name == "a.mov" else {}
    source = make_video(
        tmp_path / name,
        numbered_images(2),
        muxing=muxing,
        prepare=lambda stream: stream.container.metadata.update(tags),
    )
    assert probe(source, CAMERA).created_at == expected
