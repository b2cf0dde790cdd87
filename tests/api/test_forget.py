"""`forget` and `trim`."""

import csv
import io
import os
import shutil
import time
from datetime import UTC, date, datetime
from itertools import count
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import ddray
from ddray import storage
from ddray.demo.dataset import draw_frames
from ddray.detection.decisions import Decision, add_decision, remove_decisions
from ddray.detection.events import Event
from ddray.detection.folder import save
from ddray.detection.history import History
from ddray.detection.label_files import clip_file
from ddray.detection.ledger import next_generation, open_history
from ddray.detection.saved_clips import with_clips
from ddray.report.timeline_page import timeline_page
from ddray.store.store import Store
from tests.commands import run_ddray
from tests.detection.histories import history_of, trip_of
from tests.minio import running_minio
from tests.saved_formats import MODELS
from tests.videos import make_video

MODEL, FPS = MODELS / "adf-key-svm", 2
HERS, HIS = "van-1/20240301_080000.mp4", "van-2/20240301_090000.mp4"
PARTIAL = f".{'0' * 32}.partial"


def texts(*folders):
    """All that each file says, with its name. Parquet is compressed, so it is read."""
    found = {}
    for file in (file for folder in folders for file in storage.list_with_unfinished(str(folder))):
        content = storage.read_bytes(file.path)
        rows = pq.read_table(io.BytesIO(content)).to_pylist() if content.startswith(b"PAR1") else content
        found[file.path] = f"{file.path} {rows}"
    return found


def naming(words, *folders):
    return [path for path, text in texts(*folders).items() if any(word in text for word in words)]


def film(vans, name, driver, seconds):
    frames = list(draw_frames(driver, [("safe_driving", 3), ("phone", 3), ("safe_driving", 1)], FPS))
    make_video(vans / name, frames[: seconds * FPS], FPS)


@pytest.fixture(params=["disk", pytest.param("S3", marks=pytest.mark.slow)])
def place(request, tmp_path):
    if request.param == "disk":
        yield str(tmp_path / "kept")
    else:
        with running_minio(tmp_path) as server:
            yield server.new_bucket()


def test_no_byte_names_a_forgotten_driver_and_the_next_night_does_not_bring_her_back(in_this_process, place, tmp_path):
    vans, out, store = tmp_path / "vans", f"{place}/events", f"{place}/store"
    film(vans, HERS, 1, seconds=2), film(vans, HIS, 2, seconds=7)
    (vans / "roster.csv").write_text("vehicle,from,to,driver\nvan-1,,,Marguerite\nvan-2,,,Bob\n")
    (vans / "manifest.csv").write_text(f"path\n{HIS}\n")  # So a note names her video.
    earlier = ddray.detect(MODEL, vans, out, store=store).history.rows("video", [HERS])[0]
    film(vans, HERS, 1, seconds=7)
    found = ddray.detect(MODEL, vans, out, store=store, clips=5, overwrite=True)
    words = [
        "Marguerite",
        "van-1",
        "080000",
        earlier["content_id"],
        found.history.rows("video", [HERS])[0]["content_id"],
    ]
    for video in HERS, HIS:
        add_decision(out, Decision(video=video, start_s=3, end_s=6, action="phone"))
    rows = list(csv.reader(storage.read_bytes(f"{out}/events.csv").decode().splitlines()))
    edited = "\n".join(";".join([*row, "seen" if number else "comment"]) for number, row in enumerate(rows))
    storage.write_bytes(f"{out}/events.csv", edited.encode("utf-16"))
    for left in (f"{out}/history/{PARTIAL}", f"{out}/probabilities/{'a' * 24}.parquet", f"{store}/kept/{PARTIAL}"):
        storage.write_bytes(left, HERS.encode())
    before, footage = texts(out, store), texts(vans)
    assert len(found.info.clips) == 2

    told = ddray.forget(out, driver="marguerite ", dry_run=True)
    assert (told.videos, told.events, told.clips, texts(out, store)) == ([HERS], 1, 1, before)
    assert ddray.forget(out, driver="marguerite ") == told
    assert (naming(words, out, store), texts(vans)) == ([], footage)
    his = found.history.rows("video", [HIS])[0]
    assert (
        len(naming([his["content_id"]], store))
        == sum(his["content_id"] in it for path, it in before.items() if path.startswith(store))
        > 3
    )
    assert len(storage.list_files(f"{out}/clips")) == len(storage.list_files(f"{out}/review/decisions")) == 1
    (copy,) = storage.list_files(f"{out}/edited")
    for path in copy.path, f"{out}/events.csv":
        assert storage.read_bytes(path).count(b"seen") == sum(row[0] == HIS for row in rows)

    in_this_process.clear()
    again = ddray.detect(MODEL, vans, out, store=store)
    assert (again.videos["video"].to_pylist(), in_this_process, naming(words, out, store)) == ([HIS], [], [])
    (vans / "manifest.csv").write_text(f"path\n{HIS}\n{HERS}\n")
    (vans / HERS).rename(vans / "moved.mp4")
    again = ddray.detect(MODEL, vans, out, store=store)
    assert (again.videos["video"].to_pylist(), again.failures) == ([HIS], [])

    assert ddray.trim(store, older_than_days=1).files == 0
    assert ddray.trim(store, max_size="0B").videos == 1
    assert naming([his["content_id"]], store) == []
    assert ddray.detect(MODEL, vans, f"{place}/anew", store=store).history.rows("video", [HIS])[0]["key"] == his["key"]


def made_up(folder):
    """Ann drives three files of a minute over midnight, and calls at the very end of the first."""
    events = [Event(0, 55, "safe", 1), Event(55, 59, "phone", 0.9), Event(59, 180, "safe", 1)]
    trips = [
        trip_of("first", events, 3, "Ann", "van-1", datetime(2024, 3, 1, 23, 58), content_id="a" * 24),
        trip_of("zoned", events, 1, "Bob", "van-2", datetime.fromisoformat("2024-03-05 12:00+02:00")),
        trip_of("untimed", events, 1, "Bob", "van-1"),
    ]
    store = Store.open(f"{folder}/store")
    storage.write_bytes(store.file("windows", "0" * 24, f"{'a' * 24}-00000.parquet"), b"x")
    storage.write_bytes(f"{folder}/out/clips/phone-{'0' * 24}.mp4", b"x")
    history = with_clips(history_of(trips, store=store.path), {1: f"phone-{'0' * 24}.mp4"})
    with next_generation(f"{folder}/out", History()) as new:
        save(new, history, timeline_page)
    return f"{folder}/out"


def test_what_is_selected_and_what_is_refused(tmp_path):
    out = made_up(tmp_path)
    for selection, videos in [
        ({"end": "2024-03-01"}, ["first", "first+1"]),
        ({"start": date(2024, 3, 2)}, ["first+2", "zoned"]),
        ({"driver": "Bob", "vehicle": "VAN-1"}, ["untimed"]),
        ({"start": datetime(2024, 3, 5, 10, 2, tzinfo=UTC)}, ["zoned"]),
    ]:
        assert ddray.forget(out, **selection, dry_run=True).videos == videos
    for selection, message in [
        ({}, "Say what to erase"),
        ({"driver": "Anne"}, 'no driver "Anne".*Did you mean "Ann"'),
        ({"driver": "", "vehicle": "van-1"}, 'no driver ""'),
        ({"start": "", "driver": "Ann"}, "not a whole date"),
        ({"start": "2024-03-05 10:04Z"}, "No video"),
        ({"start": "2024-03-05", "end": "2024-03-01"}, "must be before"),
        ({"driver": "Ann", "store": tmp_path}, "is not a store"),
    ]:
        with pytest.raises(ddray.InputError, match=message):
            ddray.forget(out, **selection)
    assert len(open_history(out).videos) == 5

    said = run_ddray("forget", out, "--from", "2024-03-01 23:59", "--to", "2024-03-01").stdout
    assert said.startswith('Erased 1 video (60.0 s), with 0 distraction events and 1 clip: "first+1".')
    assert [row["trip"] for row in open_history(out).rows("performer", ["Ann"])] == ["first", "first+2"]
    Path(out, "mine.txt").write_text("Talk to Ann.")
    assert ddray.forget(out, driver="Ann").still_named_in == [f"{out}/mine.txt"]


@pytest.mark.slow
def test_a_run_that_dies_at_any_change_of_a_file_is_finished_by_the_next(tmp_path, monkeypatch):
    out, left = made_up(tmp_path / "live"), [0]
    Path(out, "performers.csv").write_text("performer,comment\nAnn,late\nBob,fine\n")
    shutil.copytree(tmp_path / "live", tmp_path / "start")

    def dying(change):
        def changed(*arguments):
            left[0] -= 1
            if left[0] == 0:
                raise KeyboardInterrupt
            return change(*arguments)

        return changed

    for name in "create", "move", "remove":
        monkeypatch.setattr(storage, name, dying(getattr(storage, name)))
    monkeypatch.setattr("ddray.commands.forget.timeline_page", lambda _: "")
    for changes in count(1):
        shutil.rmtree(tmp_path / "live")
        shutil.copytree(tmp_path / "start", tmp_path / "live")
        left[0] = changes
        try:
            ddray.forget(out, driver="Ann")
        except KeyboardInterrupt:
            ddray.forget(out, driver="Ann")
        assert naming(["Ann", "first", "a" * 24, ".mp4"], tmp_path / "live") == [], changes
        assert "fine" in Path(out, "performers.csv").read_text()
        if left[0] > 0:
            break
    assert changes > 15


def test_trim_removes_the_oldest_first_and_a_video_whole_and_only_in_a_store(tmp_path):
    store, key = Store.open(str(tmp_path / "store")), "0" * 24
    ages_days = {
        f"pose/{key}/{'a' * 24}-00000.parquet": 40,
        f"windows/{key}/{'a' * 24}-00001.parquet": 35,
        f"kept/{key}/{'b' * 24}-00000.parquet": 50,
        f"windows/{key}/{'b' * 24}-00000.parquet": 2,
        f"fits/{key}/{key}.npz": 10,
        f"kept/{key}/{'c' * 24}-00000.parquet": 1,
        f"pose/{key}/settings.json": 99,
        "my notes.parquet": 99,
    }
    for name, days in ages_days.items():
        storage.write_bytes(store.file(name), bytes(1000))
        os.utime(store.file(name), (time.time() - days * 86400,) * 2)

    def left():
        return [days for name, days in ages_days.items() if os.path.exists(store.file(name))]

    for options, message in [
        ({"store": tmp_path, "older_than_days": 0}, "is not a store"),
        ({"store": store.path}, "Say what to remove"),
        ({"store": store.path, "older_than_days": -1}, "0 days or more"),
        *(({"store": store.path, "max_size": size}, "is not a size") for size in ("50", "1,5GB", "-1GB", "GB", -1)),
    ]:
        with pytest.raises(ddray.InputError, match=message):
            ddray.trim(**options)
    assert (ddray.trim(store.path, max_size="1k", dry_run=True).files, len(left())) == (6, 8)
    said = run_ddray("trim", "--store", store.path, "--older-than", "30").stdout
    assert (said.startswith("Removed 2 files (2.0 kB)"), left()) == (True, [50, 2, 10, 1, 99, 99])
    assert (ddray.trim(store.path, max_size="4.9 kB").left_bytes < 4900, left()) == (True, [1, 99, 99])


def test_the_features_of_a_forgotten_drivers_labelled_clips_go_too(in_this_process, tmp_path):
    out, store, clips = str(tmp_path / "events"), tmp_path / "store", {}
    with next_generation(out, open_history(out)) as new:
        drive = [Event(0, 60, "safe", 0.9)]
        save(new, history_of([trip_of("a", drive, 1, "Ann", "van-1"), trip_of("b", drive, 1, "Bo", "van-2")]), str)
    for driver, (name, video) in enumerate({"hers": "a", "undone": "a", "his": "b"}.items()):
        add_decision(out, decision := Decision(video=video, start_s=driver, end_s=driver + 1, action="phone"))
        clips[name] = decision.id
        film(Path(out), clip_file(out, decision.id, 0, 1), driver + 1, seconds=1)
        ddray.extract(clip_file(out, decision.id, 0, 1), features="motion", store=store)
    remove_decisions(out, [clips["undone"]])
    assert all(naming([each], store) for each in clips.values())

    assert ddray.forget(out, driver="Ann", store=store).clips == 1
    assert [name for name, each in clips.items() if naming([each], out, store)] == ["his"]
    assert len(list(store.glob("motion/*/*.parquet"))) == 1
