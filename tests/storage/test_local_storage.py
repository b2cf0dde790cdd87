import subprocess
import sys

import pytest

import ddray
from ddray import storage
from ddray.cli.output import MOST_ERROR_LINES, tell_error
from ddray.errors import InputError, StorageError
from tests.commands import DDRAY
from tests.namespaces import with_own_disk
from tests.videos import make_video, numbered_images


def test_a_full_disk_fails_the_job_and_leaves_no_half_of_a_file(tmp_path):
    video, disk = make_video(tmp_path / "clip.mp4", numbered_images(30)).path, tmp_path / "disk"
    then_list = ["sh", "-c", '"$@"; status=$?; find "$0" -type f; exit $status', disk]
    command = [*DDRAY, "extract", video, "--features", "motion", "--store", disk]
    # One page each for the store's marker, the feature's settings and the index, and none for the chunk.
    result = subprocess.run([*with_own_disk(disk, "nr_blocks=3"), *then_list, *command], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"error: Cannot write {disk}/motion/")
    assert "the disk is full" in result.stderr
    assert len(result.stdout.split()) == 3


def test_a_store_that_cannot_be_written_is_not_the_videos_fault(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="Cannot write"):
        storage.write_bytes(f"{tmp_path}/file/store.json", b"{}")


def test_a_store_or_output_in_a_jobs_working_directory_is_refused(drawn_clips, tmp_path, monkeypatch):
    (folder := tmp_path / "session/runtime_resources/working_dir_files/_ray_pkg_1").mkdir(parents=True)
    monkeypatch.chdir(folder)
    for place in ("store", "out"):
        with pytest.raises(InputError, match=f"temporary working directory.* Give --{place} "):
            ddray.evaluate(drawn_clips, **{place: "results"})
    assert not any(folder.iterdir())


@pytest.mark.parametrize(
    "path", ["s3://me:hid/den@bucket/a", "https://me:hidden@host/a", "https://h/a?Signature=hidden"]
)
def test_credentials_in_an_address_are_refused_without_being_repeated(path):
    with pytest.raises(InputError) as refusal:
        storage.absolute(path)
    assert "hid" not in str(refusal.value)


def test_a_flood_of_problems_is_cut_short(capsys):
    tell_error("\n".join(f"row {number}" for number in range(1000)))
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) <= MOST_ERROR_LINES
    assert lines[-2].startswith(f"error: ... and {1000 - len(lines) + 1} more")
    assert lines[-1] == "error: row 999"


def test_local_files_need_no_s3_client():
    code = "import sys, ddray.storage as s; s.list_files(s.absolute('nowhere')); assert 'fsspec' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
