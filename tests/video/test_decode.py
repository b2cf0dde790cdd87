from pathlib import Path

import av
import numpy as np
import pytest

from ddray import storage
from ddray.settings import Camera
from ddray.video.decode import decode_chunk, decode_sampled
from ddray.video.probe import probe
from ddray.video.sampling import sample
from tests.videos import make_images, make_video, number_of, numbered_images, read_frames, remux, source_of

CAMERA = Camera()
OPEN_GOP = {"x264-params": "open-gop=1:keyint=25:min-keyint=25:scenecut=0:bframes=3:b-adapt=0"}
MPEG = {"bf": "2", "g": "15", "qmax": "3"}
HEVC = {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:keyint=24:bframes=3"}
RATES, AMONG = {"pose": 1.7, "motion": 1.7, "cnn": 0.9, "dinov2": 0.4}, {"dinov2": "pose"}


def pictures(frames):
    return [(frame.index, frame.time_s, frame.grey(frame.size).tobytes()) for frame in frames]


def assert_sampling_skips_nothing_needed(source):
    info = probe(source, CAMERA)
    for chunk in range(len(info.chunk_first_frames)):
        quick = list(decode_sampled(source, CAMERA, info, chunk, RATES, AMONG))
        plain = list(sample(decode_chunk(source, CAMERA, info, chunk), RATES, AMONG))
        assert [names for _, names in quick] == [names for _, names in plain]
        assert pictures(frame for frame, _ in quick) == pictures(frame for frame, _ in plain)


def packet_spans(source):
    with av.open(source.path) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def overwrite(source, position, size):
    content = bytearray(Path(source.path).read_bytes())
    content[position : position + size] = b"\xfe" * size
    Path(source.path).write_bytes(content)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("closed.mp4", {"options": {"g": "30"}}),
        ("fragments.mp4", {"options": {"g": "35"}, "muxing": {"movflags": "frag_keyframe+empty_moov"}}),
        ("refresh.mp4", {"options": {"x264-params": "intra-refresh=1:keyint=20:scenecut=0"}}),
        *[(f"open.{suffix}", {"options": OPEN_GOP}) for suffix in ("mp4", "mkv", "ts", "avi", "flv", "h264")],
        ("wrapping.ts", {"options": OPEN_GOP, "muxing": {"output_ts_offset": "95400"}}),
        ("no-cues.mkv", {"options": OPEN_GOP, "muxing": {"live": "1"}}),
        ("hevc.mp4", {"codec": "libx265", "options": HEVC}),
        ("bare.hevc", {"codec": "libx265", "options": HEVC}),
        ("mpeg2.mpg", {"codec": "mpeg2video", "options": MPEG}),
        ("mpeg4.avi", {"codec": "mpeg4", "options": MPEG}),
        ("wmv2.wmv", {"codec": "wmv2", "options": {"qmax": "3"}}),
        ("vp8.webm", {"codec": "libvpx", "options": {"deadline": "realtime", "g": "40"}}),
        ("mjpeg.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
        ("raw.avi", {"codec": "rawvideo", "pix_fmt": "bgr24"}),
    ],
)
def test_chunks_hold_the_frames_of_a_straight_decode(tmp_path, name, encoding):
    source = make_video(tmp_path / name, numbered_images(312), 5, **encoding)
    info, frames = probe(source, CAMERA), read_frames(source)

    assert (info.frame_count, info.chunk_first_frames, info.warning) == (312, (0, 150, 300), None)
    assert info.duration_s == pytest.approx(62.4)
    assert info.chunk_keyframes[2] is not None
    assert [frame.index for frame in frames] == [number_of(frame) for frame in frames] == list(range(312))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(312) / 5)
    with av.open(source.path) as container:
        for frame, straight in zip(frames, container.decode(video=0), strict=True):
            if frame.index % 150 < 6:
                assert np.array_equal(frame.rgb(), straight.to_ndarray(format="rgb24", threads=1))
    assert_sampling_skips_nothing_needed(source)


def test_variable_rate_with_a_start_offset_and_a_gap(tmp_path):
    times_s = np.cumsum(np.random.default_rng(0).choice([0.03, 0.07, 0.2], 120))
    times_s[80:] += 70
    source = make_video(tmp_path / "a.mkv", numbered_images(120), times_s=times_s + 7, options={"g": "20"})
    info = probe(source, CAMERA)

    assert info.chunk_first_frames == (0, 80, 80)
    assert list(decode_chunk(source, CAMERA, info, 1)) == []
    assert [frame.time_s for frame in read_frames(source)] == pytest.approx(times_s - times_s[0], abs=1e-3)
    assert_sampling_skips_nothing_needed(source)


def test_a_recording_of_exactly_one_chunk_has_no_second(tmp_path):
    info = probe(make_video(tmp_path / "a.mp4", numbered_images(60), 2), CAMERA)
    assert (info.chunk_first_frames, info.duration_s) == ((0,), 30)


def test_one_frame(tmp_path):
    source = make_video(tmp_path / "a.mp4", numbered_images(1))
    info = probe(source, CAMERA)
    assert info.duration_s == pytest.approx(1 / 30)
    assert [names for _, names in decode_sampled(source, CAMERA, info, 0, RATES, AMONG)] == [set(RATES)]


def test_an_edit_list_hides_the_first_frames(tmp_path):
    def start_early(packet):
        shift = round(1.4 / packet.time_base)
        packet.pts, packet.dts = packet.pts - shift, packet.dts - shift

    whole = make_video(tmp_path / "a.mp4", numbered_images(200), 5, options=OPEN_GOP)
    frames = read_frames(remux(whole, tmp_path / "b.mp4", start_early))
    assert [(frame.index, number_of(frame)) for frame in frames] == [(index, index + 7) for index in range(193)]
    assert frames[150].time_s == 30


def test_b_frames_stamped_in_the_order_of_decoding(tmp_path):
    def forget_order(packet):
        packet.pts = packet.dts = packet.dts + round(1 / packet.time_base)

    whole = make_video(tmp_path / "a.mp4", numbered_images(200), 5, options=OPEN_GOP)
    frames = read_frames(remux(whole, tmp_path / "b.mkv", forget_order))
    assert [(number_of(frame), frame.time_s) for frame in frames] == [(number, number / 5) for number in range(200)]


def test_joined_transport_streams_run_on_through_a_change_of_size(tmp_path):
    first = make_video(tmp_path / "a.ts", numbered_images(100), 5, options={"g": "20"})
    second = make_video(tmp_path / "b.ts", list(numbered_images(200, (192, 128)))[100:], 5, options={"g": "20"})
    (tmp_path / "joined.ts").write_bytes(storage.read_bytes(first.path) + storage.read_bytes(second.path))
    frames = read_frames(tmp_path / "joined.ts")

    assert [(number_of(frame), frame.time_s) for frame in frames] == [(number, number / 5) for number in range(200)]
    assert {frame.rgb().shape for frame in frames} == {(64, 96, 3)}


def test_a_stream_that_starts_between_keyframes(tmp_path):
    whole = make_video(tmp_path / "a.ts", numbered_images(60), 5, options={"g": "20", "sc_threshold": "0"})
    (tmp_path / "b.ts").write_bytes(storage.read_bytes(whole.path)[packet_spans(whole)[9][0] :])
    frames = read_frames(tmp_path / "b.ts")

    assert [(frame.index, number_of(frame)) for frame in frames] == [(index, index + 20) for index in range(40)]
    assert frames[0].time_s == 0
    assert "cannot be decoded" in probe(source_of(tmp_path / "b.ts"), CAMERA).warning


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("a.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}), ("a.mp4", {"options": {"g": "1"}})],
)
def test_damaged_frames_are_skipped_and_the_rest_keep_their_times(tmp_path, name, encoding):
    source = make_video(tmp_path / name, numbered_images(200), 5, **encoding)
    damaged = [50, 51, 150, 153]
    for position, size in [packet_spans(source)[number] for number in damaged]:
        overwrite(source, position, size)

    found = [(frame.index, number_of(frame), frame.time_s) for frame in read_frames(source)]
    assert found == [(number, number, number / 5) for number in range(200) if number not in damaged]
    assert_sampling_skips_nothing_needed(source)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_the_timeline_recovers_from_damage_to_predicted_frames(tmp_path, suffix):
    source = make_video(tmp_path / f"a.{suffix}", numbered_images(200), 5, options={"g": "20", "sc_threshold": "0"})
    position, size = packet_spans(source)[63]
    overwrite(source, position, size)

    found = [(number_of(frame), frame.time_s) for frame in read_frames(source) if not 12 <= frame.time_s < 20]
    assert found == [(number, number / 5) for number in range(200) if not 60 <= number < 100]


@pytest.mark.parametrize("stage", ["probe", "decode"])
def test_a_failing_read_is_not_taken_for_the_end(tmp_path, stage):
    source = make_video(tmp_path / "a.avi", numbered_images(60), codec="rawvideo", pix_fmt="bgr24")
    if stage == "probe":
        Path(source.path).unlink()
        with pytest.raises(FileNotFoundError):
            probe(source, CAMERA)
        return
    frames = decode_chunk(source, CAMERA, probe(source, CAMERA), 0)
    next(frames)
    Path(source.path).write_bytes(b"")
    with pytest.raises(OSError, match="could not be read"):
        list(frames)


def test_numbered_images(tmp_path):
    source = make_images(tmp_path, numbered_images(70), fps=2)
    Path(source.parts[20]).write_bytes(b"\x89PNG damaged")
    info = probe(source, CAMERA)

    assert (info.width, info.height, info.duration_s, info.chunk_first_frames) == (96, 64, 35, (0, 60))
    found = [(frame.index, number_of(frame), frame.time_s) for frame in read_frames(source)]
    assert found == [(number, number, number / 2) for number in range(70) if number != 20]
    assert_sampling_skips_nothing_needed(source)
    Path(source.parts[21]).unlink()
    with pytest.raises(FileNotFoundError):
        read_frames(source)


@pytest.mark.parametrize(
    ("name", "count", "size"),
    [
        ("100_0306.AVI", 41, (320, 240)),
        ("Sony ILCE-7M3 (A7M3).mts", 13, (1920, 1080)),
        ("portrait_4k60.mp4", 18, (2160, 3840)),
        ("sample_edit_list.mp4", 77, (1080, 1920)),
        ("sample_sef_slow_motion.mp4", 63, (320, 240)),
        ("weird_aspect.small.mpg", 36, (501, 288)),
    ],
)
def test_files_from_real_cameras(real_data, name, count, size):
    source = source_of(real_data / "camera-files" / name)
    info = probe(source, CAMERA)
    assert (info.frame_count, (info.width, info.height), info.warning) == (count, size, None)
    assert [frame.index for frame in decode_chunk(source, CAMERA, info, 0)] == list(range(count))
