"""`kill -9` of a whole job, its private cluster too."""

import pyarrow.parquet as pq
import pytest

from ddray.demo import write_recording
from tests.commands import run_ddray
from tests.saved_formats import MODELS
from tests.slow.faults import CHEAP, finish, kill_all, predictions, started

pytestmark = pytest.mark.slow

WORKERS = 2


def kill_before_writing(faults, command, text, after):
    """Kill the job when it has written `after` such files, and the next lies there whole but not yet named."""
    faults.forget()
    hold = faults.hold("write", text, after)
    with started(*command, env=faults.environment) as job:
        hold.wait(job)
        kill_all(job.pid)
    hold.release()


def files(store, pattern):
    return {str(path) for path in store.glob(pattern)}


def test_eval_resumes_after_being_killed_in_extraction_and_in_the_search(
    no_cluster, drawn_clips, undisturbed, no_dashboard, faults, tmp_path
):
    store, run = tmp_path / "store", tmp_path / "run"
    command = ["eval", drawn_clips, *CHEAP, *no_dashboard, "--store", store, "--out", run]
    kill_before_writing(faults, command, "-00000.parquet", after=5)
    chunks = files(store, "motion/*/*.parquet")
    assert 5 - WORKERS < len(chunks) <= 5
    for half_written in store.glob("motion/*/.*"):
        half_written.write_bytes(half_written.read_bytes()[:100])

    kill_before_writing(faults, command, "/fits/", after=20)
    assert (len(faults.paths("probe")), len(faults.paths("decode"))) == (0, 12 - len(chunks))
    fits = files(store, "fits/*/*.npz")
    assert 20 - WORKERS < len(fits) <= 20
    assert "not a finished run" in run_ddray("report", run, expect=2).stderr

    faults.forget()
    run_ddray(*command, env=faults.environment)
    assert faults.paths("decode") == []
    assert sorted(faults.paths("write", "/fits/")) == sorted(files(store, "fits/*/*.npz") - fits)
    assert predictions(run) == undisturbed


def test_detect_resumes_after_being_killed_and_then_takes_up_new_videos(no_cluster, no_dashboard, faults, tmp_path):
    def detect(name):
        places = ["--store", tmp_path / f"{name}-store", "--out", tmp_path / name]
        return ["detect", MODELS / "adf-key-svm", tmp_path / "drives", *no_dashboard, *places]

    write_recording(str(tmp_path / "drives/a.mp4"), 0, [("safe_driving", 25), ("phone", 25), ("dashboard", 45)], fps=2)
    kill_before_writing(faults, detect("killed"), "/windows/", after=2)
    finished = len(files(tmp_path / "killed-store", "windows/*/*-0000?.parquet"))
    assert finished in (1, 2)
    assert not (tmp_path / "killed/events.csv").exists()

    faults.forget()
    run_ddray(*detect("killed"), env=faults.environment)
    assert len(faults.paths("write", "/windows/")) == 4 - finished

    write_recording(str(tmp_path / "drives/b.mp4"), 1, [("phone", 10)], fps=2)
    faults.forget()
    with started(*detect("killed"), env=faults.environment) as grown, started(*detect("whole"), env={}) as whole:
        finish(grown)
        finish(whole)
    assert set(faults.paths("decode")) == {str(tmp_path / "drives/b.mp4")}
    events = (tmp_path / "killed/events.csv").read_text()
    assert events == (tmp_path / "whole/events.csv").read_text()
    assert all(word in events for word in ("a.mp4", "b.mp4", "phone"))
    killed, whole = (sorted((tmp_path / name).glob("probabilities/*")) for name in ("killed", "whole"))
    assert killed
    assert list(map(pq.read_table, killed)) == list(map(pq.read_table, whole))
