"""What a user is told about an awkward input. One input needs no cluster."""

import os
import time

import pyarrow.parquet as pq
import pytest

import ddray
from ddray.errors import InputError
from tests.commands import run_ddray
from tests.datasets.listed_files import write
from tests.videos import make_images, make_video, numbered_images

pytestmark = pytest.mark.usefixtures("no_cluster")


def extract(path, tmp_path, features="motion", **options):
    (status,) = ddray.extract(path, features, store=tmp_path / "store", **options).statuses.to_pylist()
    return status


@pytest.mark.parametrize(
    ("name", "frame_count"),
    [
        ("100_0306.AVI", 41),
        ("Sony ILCE-7M3 (A7M3).mts", 13),
        ("portrait_4k60.mp4", 18),
        ("sample_edit_list.mp4", 77),
        ("sample_sef_slow_motion.mp4", 63),
        ("weird_aspect.small.mpg", 36),
    ],
)
def test_every_frame_of_a_real_cameras_file_is_stored(real_data, tmp_path, name, frame_count):
    status = extract(real_data / "camera-files" / name, tmp_path, fps="all")
    assert (status["status"], status["message"]) == ("extracted", None)
    (file,) = tmp_path.glob("store/motion/*/*.parquet")
    table = pq.read_table(file)
    assert table["frame"].to_pylist() == list(range(frame_count))
    assert table["time_s"][0].as_py() == 0


def test_the_command_says_how_much_of_a_cut_off_recording_is_missing(tmp_path):
    path = tmp_path / "=[red]運転 \x1b[2J; $(x)+1.2.AVI"
    make_video(path, numbered_images(100), 10, codec="rawvideo", pix_fmt="bgr24")
    os.truncate(path, path.stat().st_size * 6 // 10)
    result = run_ddray("extract", path, "--features", "motion", "--store", tmp_path / "store")
    assert r"=[red]運転 \u001b[2J; $(x)+1.2.AVI: the last 4.1 s of the 10.0 s" in result.stderr
    (file,) = tmp_path.glob("store/motion/*/*.parquet")
    assert pq.read_table(file)["video"].to_pylist() == [str(path)] * 59


def test_skipped_frames_are_reported(tmp_path, caplog):
    source = make_images(tmp_path / "clip", numbered_images(30))
    for number in 4, 5, 13:
        (tmp_path / f"clip/{number}.png").write_bytes(b"damaged")
    assert extract(source.path, tmp_path)["status"] == "extracted"
    assert f"{source.path}: damaged frames between 0.1 s and 0.4 s were skipped: 3." in caplog.messages


def test_a_name_that_is_not_utf8_is_named_before_any_work(tmp_path):
    try:
        write(tmp_path / "in" / os.fsdecode(b"zo\xeb.mp4"), b"")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    with pytest.raises(InputError, match=r'zo\\xeb\.mp4" is not UTF-8.*Rename'):
        extract(tmp_path / "in" / os.fsdecode(b"zo\xeb.mp4"), tmp_path)


@pytest.mark.skipif(not os.path.exists("/proc"), reason="only Linux takes the encoding of file names from the locale")
def test_a_locale_that_cannot_spell_a_path_is_named(tmp_path):
    write(tmp_path / "zoë/a.mp4", b"")
    write(tmp_path / "manifest.csv", "path\nzoë/a.mp4\n")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "Set PYTHONUTF8=1" in run_ddray("extract", tmp_path, env=ascii_locale, expect=2).stderr


def frame_too_large(folder):
    return write(folder / "a.y4m", b"YUV4MPEG2 W15000 H15000 F25:1 C420\nFRAME\n")


def recording_too_long(folder):
    times_s = range(0, 49 * 3600, 1000)
    return make_video(folder / "a.mkv", numbered_images(len(times_s)), times_s=list(times_s), fps=0.001).path


def too_many_people(folder):
    return write(folder / "a_keypoints.json", '{"people": [' + ",".join(['{"pose_keypoints": []}'] * 10**5) + "]}")


def json_too_large(folder):
    os.truncate(write(folder / "a_keypoints.json", "{"), 10**8)
    return folder / "a_keypoints.json"


def manifest_too_large(folder):
    os.truncate(write(folder / "manifest.csv", "path\n"), 10**8)
    return folder


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (frame_too_large, "8192"),
        (recording_too_long, "limit is 48"),
        (too_many_people, "limit of 100 people"),
        (json_too_large, "limit of 4 MB"),
        (manifest_too_large, "limit is 64 MiB"),
    ],
)
def test_past_a_limit_an_input_is_refused_at_once(tmp_path, make, words):
    path, run = make(tmp_path / "in"), ddray.extract  # Naming it imports it, which is not what is timed.
    started_s = time.process_time()
    try:
        (message,) = [failure.reason for failure in run(path, store=tmp_path / "store").failures]
    except InputError as error:
        message = str(error)
    assert words in message
    assert time.process_time() - started_s < 1
