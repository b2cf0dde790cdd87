from pathlib import Path

import numpy as np
import pytest

from ddray.errors import VideoError
from ddray.settings import Camera
from ddray.video.probe import probe
from tests.videos import make_video, numbered_images, source_of

KINDS = {
    "index first": ("a.mp4", {"movflags": "faststart"}),
    "index last": ("a.mp4", {}),
    "fragments": ("a.mp4", {"movflags": "frag_keyframe+empty_moov+skip_trailer"}),
    "matroska": ("a.mkv", {}),
    "avi": ("a.avi", {}),
    "transport stream": ("a.ts", {}),
}


def whole_file(folder, kind):
    name, muxing = KINDS[kind]
    path = Path(make_video(folder / name, numbered_images(100), 10, options={"g": "10"}, muxing=muxing).path)
    return path, path.read_bytes()


def is_incomplete(path, content):
    path.write_bytes(content)
    try:
        info = probe(source_of(path), Camera())
    except VideoError as error:
        return "incomplete, perhaps still being written or uploaded" in str(error)
    assert bool(info.warning) == info.is_incomplete
    return info.is_incomplete


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_is_incomplete_until_its_last_byte_has_come(tmp_path, kind):
    path, content = whole_file(tmp_path, kind)
    sizes = [0, *np.random.default_rng(0).integers(len(content) // 3, len(content), 25).tolist()]
    between_packets = [size for size in sizes if kind == "transport stream" and size and size % 188 == 0]
    assert [size for size in sizes if not is_incomplete(path, content[:size])] == between_packets
    assert not is_incomplete(path, content)


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_was_given_its_size_first_is_incomplete_while_its_end_is_zeros(tmp_path, kind):
    path, content = whole_file(tmp_path, kind)
    for size in 0, len(content) // 2:
        assert is_incomplete(path, content[:size].ljust(len(content), b"\0"))


@pytest.mark.parametrize("kind", ["index first", "index last", "avi"])
@pytest.mark.parametrize("trailer", [bytes(5000), b"a maker's own notes, which are no box", b"\n"], ids=len)
def test_what_a_camera_appends_to_a_finished_file_does_not_make_it_incomplete(tmp_path, kind, trailer):
    path, content = whole_file(tmp_path, kind)
    assert not is_incomplete(path, content + trailer)


def test_a_live_stream_that_states_no_size_is_whole(tmp_path):
    source = make_video(tmp_path / "a.mkv", numbered_images(20), muxing={"live": "1"})
    assert not probe(source, Camera()).is_incomplete
