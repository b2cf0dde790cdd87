"""A fleet's week, with files that come, grow, break and expire, a killed job and two that overlap."""

import csv
import posixpath
import signal

import numpy as np
import pytest

import ddray
from ddray import storage
from ddray.commands import detect as command
from ddray.demo.dataset import draw_frames
from ddray.detection.folder import TABLES
from ddray.store.files import read_table
from tests.commands import run_python
from tests.minio import running_minio
from tests.saved_formats import MODELS
from tests.videos import make_video

pytestmark = pytest.mark.slow

MODEL, VANS, KEPT_NIGHTS, FILE_S = MODELS / "adf-key-svm", 20, 2, 4
OTHER_JOB = """
import math, os, sys
import ddray
from ddray import storage
from ddray.runtime import job

job.MOST_TASKS_WITHOUT_RAY = math.inf
model, root, fatal = sys.argv[1:]
for name in ("write_bytes", "move"):
    def change(*arguments, real=getattr(storage, name)):
        if any(fatal in each for each in arguments if isinstance(each, str)):
            os.kill(os.getpid(), 9)
        real(*arguments)
    setattr(storage, name, change)
ddray.detect(model, f"{root}/vans", f"{root}/events", store=f"{root}/store")
"""


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """For each night, the content of every file that the fleet's folder then holds."""
    folder, random = tmp_path_factory.mktemp("drawn"), np.random.default_rng(0)
    drives = []
    for driver, action in enumerate(["phone", "dashboard", "safe_driving"]):
        frames = list(draw_frames(driver, [("safe_driving", 2.6), (action, 3), ("safe_driving", 2.4)], 5))
        for half, part in enumerate((frames[:20], frames[20:])):
            make_video(folder / f"{half}.mp4", part, 5, muxing={"movflags": "+faststart"})
        drives.append([(folder / f"{half}.mp4").read_bytes() for half in (0, 1)])
    nights = [{} for _ in range(7)]
    for day in range(7):
        for van in range(VANS):
            fault = random.choice(["none", "late", "growing", "damaged"], p=[0.7, 0.1, 0.1, 0.1])
            for half, content in enumerate(drives[random.integers(len(drives))]):
                name = f"van-{van}/202403{day + 1:02}_0815{half * FILE_S:02}_NI.mp4"
                for night in nights[day : day + KEPT_NIGHTS]:
                    night[name] = b"damaged" if half and fault == "damaged" else content
                if half and fault == "late":
                    del nights[day][name]
                elif half and fault == "growing":
                    nights[day][name] = content[: int(0.9 * len(content))]
    return nights


def live_through(week, root, monkeypatch, is_disturbed):
    """Return the folder's tables after each night."""
    before, tables = {}, []
    for number, files in enumerate(week):
        for name in before.keys() - files.keys():
            storage.remove(f"{root}/vans/{name}")
        for name, content in files.items():
            if before.get(name) != content:
                storage.write_bytes(f"{root}/vans/{name}", content)
        before = files
        with monkeypatch.context() as patch:
            if is_disturbed and number in (1, 3):  # Before its commit, and between the files that follow it.
                fatal = "events.parquet" if number == 1 else "/events/trips.csv"
                run_python("-c", OTHER_JOB, MODEL, root, fatal, expect=-signal.SIGKILL)
            if is_disturbed and number == 4:
                patch.setattr(command, "save", overtaken_once(root, command.save))
            ddray.detect(MODEL, f"{root}/vans", f"{root}/events", store=f"{root}/store")
        tables.append({name: storage.read_bytes(f"{root}/events/{name}.csv").decode() for name in TABLES})
    files = storage.list_files(f"{root}/events/probabilities")
    return tables, {posixpath.basename(file.path): read_table(file.path) for file in files}


def overtaken_once(root, save):
    others = [OTHER_JOB]

    def save_later(*arguments):
        if others:
            run_python("-c", others.pop(), MODEL, root, "no such file")
        return save(*arguments)

    return save_later


def test_a_disturbed_week_leaves_the_history_of_an_undisturbed_one(
    in_this_process, week, tmp_path, monkeypatch, caplog
):
    undisturbed = nights, _ = live_through(week, str(tmp_path / "calm"), monkeypatch, is_disturbed=False)
    events = [list(csv.DictReader(night["events"].splitlines())) for night in nights]
    assert len(nights[-1]["trips"].splitlines()) == 1 + 7 * VANS
    assert any(row["action"] == "phone" and float(row["end_s"]) > FILE_S for row in events[-1])
    for day in range(1, 7):  # A day's trips are finished on the night after it.
        own = [[row for row in night if f"/2024030{day}_" in row["video"]] for night in events[day:]]
        assert all(later == own[0] != [] for later in own)

    assert live_through(week, str(tmp_path / "disk"), monkeypatch, is_disturbed=True) == undisturbed
    with running_minio(tmp_path / "minio") as server:
        assert live_through(week, server.new_bucket(), monkeypatch, is_disturbed=True) == undisturbed
    assert caplog.text.count("Another job has added") == 2
