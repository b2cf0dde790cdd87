"""No command replaces an input, or loses an earlier result to one that is not whole."""

import shutil
import subprocess

import pytest

import ddray
from ddray.demo import write_recording
from ddray.errors import StorageError
from ddray.models.saved import read_state
from ddray.storage import local
from tests.commands import DDRAY
from tests.namespaces import with_own_disk
from tests.saved_formats import MODELS


@pytest.fixture
def drives(tmp_path):
    write_recording(str(tmp_path / "drives/a.mp4"), 0, [("safe_driving", 1), ("phone", 2)])
    (tmp_path / "link").symlink_to(tmp_path / "drives")
    return tmp_path / "drives"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "out", ["link/a.mp4", "alias.mp4", "hard.mp4", "link/manifest.csv", "job.yaml", "m/model.json"]
)
@pytest.mark.parametrize("given", ["drives", "link"])
def test_no_way_to_an_input_is_overwritten_or_costs_any_work(no_cluster, drives, tmp_path, given, out):
    (tmp_path / "alias.mp4").symlink_to(drives / "a.mp4")
    (tmp_path / "hard.mp4").hardlink_to(drives / "a.mp4")
    (config := tmp_path / "job.yaml").write_text("cluster: {stall_s: 60}")
    model = shutil.copytree(MODELS / "phog-rf", tmp_path / "m")
    before = contents(tmp_path)
    with pytest.raises(ddray.InputError, match="is an input"):
        ddray.predict(model, tmp_path / given, tmp_path / out, overwrite=True, config=config, store=tmp_path / "store")
    assert contents(tmp_path) == before


def test_a_manifest_is_safe_from_every_command_through_a_link(no_cluster, drives, tmp_path):
    for name in ("events.csv", "run.json.csv"):
        (drives / name).write_text("path\na.mp4\n")
    with pytest.raises(ddray.InputError, match="is an input"):
        ddray.detect(MODELS / "phog-rf", drives / "events.csv", tmp_path / "link", overwrite=True)
    with pytest.raises(ddray.InputError, match="is an input"):
        ddray.detect(
            MODELS / "phog-rf", drives / "a.mp4", tmp_path / "link", truth=drives / "events.csv", overwrite=True
        )
    with pytest.raises(ddray.InputError, match="is an input"):
        ddray.segment(drives / "events.csv", tmp_path / "link/events.csv", overwrite=True)


def test_a_file_that_is_no_prediction_is_refused_before_any_work(no_cluster, drives, tmp_path):
    (tmp_path / "notes.csv").write_text("mine")
    with pytest.raises(ddray.InputError, match="different result"):
        ddray.predict(MODELS / "phog-rf", drives, tmp_path / "notes.csv", store=tmp_path / "store")
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("command", ["predict", "detect", "segment"])
def test_an_earlier_result_outlasts_a_job_whose_every_input_fails(no_cluster, drives, tmp_path, command):
    model = [] if command == "segment" else [MODELS / "phog-rf"]
    arguments = *model, drives, tmp_path / "results/out.csv"
    getattr(ddray, command)(*arguments)
    before = contents(tmp_path / "results")
    (drives / "a.mp4").write_bytes(b"not a video")
    with pytest.raises(ddray.DdrayError, match=r"(?s)a\.mp4: not a video.*earlier result .* is kept"):
        getattr(ddray, command)(*arguments, overwrite=True)
    assert contents(tmp_path / "results") == before


@pytest.mark.parametrize("command", ["evaluate", "train", "detect"])
def test_an_earlier_result_outlasts_a_write_that_fails_at_any_file(
    without_ray, drawn_clips, drives, tmp_path, monkeypatch, command
):
    out = tmp_path / "out"

    def run(changed):
        if command == "detect":
            config = {"detect": {"min_confidence": 0.5 + 0.1 * changed}}
            return ddray.detect(MODELS / "phog-rf", drives, out, overwrite=True, config=config)
        name = {"experiments" if command == "evaluate" else "experiment": "phog-knn"}
        return getattr(ddray, command)(drawn_clips, out, quick=True, seed=int(changed), overwrite=True, **name)

    run(changed=False)
    before, write, room = contents(out), local.write_bytes, [0]

    def write_while_there_is_room(path, content):
        room[0] -= path.startswith(str(out))
        if room[0] < 0:
            raise StorageError.full(path)
        write(path, content)

    monkeypatch.setattr(local, "write_bytes", write_while_there_is_room)
    writes = len(before) - 3 * (command == "detect")  # A history's own files are created, not replaced.
    for room[0] in sorted({0, 1, writes // 2, writes - 1 - (command == "detect")}):
        with pytest.raises(StorageError, match="disk is full"):
            run(changed=True)
        assert contents(out) == before
    room[0] = len(before)
    run(changed=True)
    assert len(contents(out)) == len(before) + (command == "detect")
    assert contents(out) != before


def test_a_really_full_disk_keeps_the_earlier_model(tmp_path):
    disk = tmp_path / "disk"
    script = f"""
import shutil, contextlib
from ddray.models.saved import *
from ddray.errors import StorageError
old, new, out = {str(MODELS / "adf-key-svm")!r}, {str(MODELS / "fusion")!r}, {str(disk / "model")!r}
shutil.copytree(old, out)
try:
    save_model(out, MODEL.open(new, ModelInfo), read_state(new))
except StorageError as error:
    print(error, MODEL.open(out, ModelInfo).experiment, sorted(read_state(out)))
"""
    result = subprocess.run([*with_own_disk(disk, "size=100k"), DDRAY[0], "-c", script], capture_output=True, text=True)
    assert "the disk is full" in result.stdout, result.stderr
    assert f"adf-key-svm {sorted(read_state(str(MODELS / 'adf-key-svm')))}" in result.stdout


@pytest.mark.parametrize(("command", "name"), [("train", "arrays.npz"), ("evaluate", "predictions.parquet")])
def test_a_users_own_file_in_the_folder_is_kept(no_cluster, drawn_clips, tmp_path, command, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ddray.InputError, match=f"{name} that is not from"):
        getattr(ddray, command)(drawn_clips, tmp_path)
