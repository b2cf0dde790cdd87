"""`detect` run again and again over footage that comes, grows and goes."""

import csv
import shutil
from itertools import accumulate, pairwise

import numpy as np
import pytest

import ddray
from ddray import storage
from ddray.demo.dataset import draw_frames, write_recording
from ddray.errors import InputError
from tests.manifests import write_manifest
from tests.minio import running_minio
from tests.roads import road_frames
from tests.saved_formats import CONFIG, MODELS
from tests.videos import make_video

MODEL, FPS = MODELS / "adf-key-svm", 5
DRIVE = [("safe_driving", 4), ("phone", 3), ("safe_driving", 3), ("dashboard", 5)]


@pytest.fixture(scope="module")
def frames():
    return list(draw_frames(1, DRIVE, FPS))


def name_at(second, van="van-1", minute=15):
    return f"{van}/20240301_08{minute}{int(second):02}_NI.mp4"


def write_cut(folder, frames, cuts_s, repeats_s=0):
    for start_s, end_s in pairwise([0, *cuts_s, len(frames) / FPS]):
        part = frames[round(start_s * FPS) : round((end_s + repeats_s) * FPS)]
        make_video(folder / name_at(start_s), part, FPS, muxing={"movflags": "+faststart"})


def in_trip(detection):
    (trip,) = detection.history.trips(detection.trips["trip"].to_pylist())
    return [(event.action, event.end_s) for event in trip.events]


def test_a_recording_cut_at_any_point_gives_the_events_of_the_uncut_one(in_this_process, frames, tmp_path):
    write_cut(tmp_path / "uncut", frames, [])
    uncut = in_trip(ddray.detect(MODEL, tmp_path / "uncut", tmp_path / "uncut-events"))
    assert [action for action, _ in uncut] == [action for action, _ in DRIVE]
    anywhere = sorted(np.random.default_rng(0).choice(14, 3, replace=False) + 1.4)
    for number, (cuts_s, repeats_s) in enumerate([([5.2, 12.6], 0), (anywhere, 0), ([5, 11], 1)]):
        write_cut(tmp_path / str(number), frames, cuts_s, repeats_s)
        cut = ddray.detect(MODEL, tmp_path / str(number), tmp_path / f"{number}-events")
        assert in_trip(cut) == [(action, pytest.approx(end_s, abs=0.5)) for action, end_s in uncut]
        assert cut.trips.select(["events", "duration_s"]).to_pylist() == [{"events": 2, "duration_s": 15}]


def test_footage_that_grows_and_goes_and_is_scored_again_without_it(in_this_process, frames, tmp_path, caplog):
    vans, out, options = tmp_path / "vans", tmp_path / "events", {"store": tmp_path / "store"}
    write_cut(tmp_path / "card", frames, [5, 11])
    first, second, third = (name_at(start_s) for start_s in (0, 5, 11))
    shutil.copytree(tmp_path / "card", vans)
    whole = ddray.detect(MODEL, vans, tmp_path / "at once", store=tmp_path / "other store")
    content = (vans / second).read_bytes()
    (vans / second).write_bytes(content[: int(0.8 * len(content))])
    (vans / third).unlink()
    night = ddray.detect(MODEL, vans, out, **options)
    assert (night.news.incomplete, night.trips["status"].to_pylist()) == ([second], ["incomplete"])

    shutil.copytree(tmp_path / "card", vans, dirs_exist_ok=True)
    (vans / first).unlink()
    in_this_process.clear()
    night = ddray.detect(MODEL, vans, out, **options)
    assert in_this_process == [str(vans / second), str(vans / third)]
    assert (night.news.added, night.news.redone, night.events) == ([third], [second], whole.events)

    (vans / second).write_bytes(content[: int(0.8 * len(content))])  # as when it is uploaded again
    (vans / third).write_bytes(b"damaged")
    night = ddray.detect(MODEL, vans, out, **options)
    assert ([failure.input for failure in night.failures], night.events) == ([third], whole.events)

    shutil.rmtree(vans / "van-1")
    in_this_process.clear()
    assert ddray.detect(MODEL, vans, out, overwrite=True, **options).events == whole.events
    rescored = ddray.detect(MODEL, vans, out, config={"detect": {"step_s": 1}}, **options)
    assert len(rescored.news.redone) == 3
    (warning,) = (message for message in caplog.messages if "settings differ" in message)
    assert "detect.step_s" in warning
    assert all(end_s % 1 == 0 for _, end_s in in_trip(rescored))
    assert not in_this_process

    kept = ddray.detect(MODELS / "phog-rf", vans, out, **options)
    assert kept.events == rescored.events
    rows = csv.DictReader((out / "events.csv").read_text().splitlines())
    assert {row["model"] for row in rows} == {rescored.info.model_name} != {kept.info.model_name}


def test_an_event_counts_once_though_part_of_its_trip_cannot_be_read_again(in_this_process, frames, tmp_path):
    vans, out, options = tmp_path / "vans", tmp_path / "events", {"store": tmp_path / "store"}
    write_cut(tmp_path / "card", frames, [5, 12], repeats_s=1)
    (vans / "van-1").mkdir(parents=True)
    for start_s in (0, 5):
        shutil.copy(tmp_path / "card" / name_at(start_s), vans / "van-1")
    ddray.detect(MODEL, vans, out, **options)
    (vans / name_at(0)).unlink()
    options["config"] = {"fleet": {"time_zone": "Europe/Berlin"}}  # Only the file that is left gets it.
    assert ddray.detect(MODEL, vans, out, **options).trips["events"].to_pylist() == [2]

    shutil.rmtree(tmp_path / "store")
    (vans / name_at(5)).unlink()
    shutil.copy(tmp_path / "card" / name_at(12), vans / "van-1")
    night = ddray.detect(MODEL, vans, out, **options)
    ends_s = accumulate(seconds for _, seconds in DRIVE)
    assert in_trip(night) == [(it[0], pytest.approx(end_s, abs=0.6)) for it, end_s in zip(DRIVE, ends_s, strict=True)]


def test_a_prefix_whose_files_have_all_expired_is_an_empty_input(in_this_process, frames, tmp_path):
    with running_minio(tmp_path) as server:
        vans = f"{server.new_bucket()}/vans"
        make_video(tmp_path / "a.mp4", frames[:5], FPS)
        storage.write_bytes(f"{vans}/a.mp4", (tmp_path / "a.mp4").read_bytes())
        before = ddray.detect(MODEL, vans, tmp_path / "events").events
        storage.remove(f"{vans}/a.mp4")
        assert ddray.detect(MODEL, vans, tmp_path / "events").events == before
        with pytest.raises(InputError, match="does not exist"):
            ddray.detect(MODEL, f"{vans}s", tmp_path / "events")


def test_features_can_be_turned_off_and_those_of_extract_spare_the_decoding(in_this_process, tmp_path):
    write_recording(str(tmp_path / "a.mp4"), 1, [("phone", 2)], FPS)
    config = {"fleet": {"keep_features": False}}
    plain = ddray.detect(MODEL, tmp_path / "a.mp4", tmp_path / "1", store=tmp_path / "off", config=config)
    ddray.detect(MODELS / "phog-rf", tmp_path / "a.mp4", tmp_path / "3", store=tmp_path / "off", config=config)
    assert {path.parent.parent.name for path in tmp_path.glob("off/*/*/*.parquet")} == {"windows", "cabins"}
    ddray.extract(tmp_path / "a.mp4", store=tmp_path / "on", config=CONFIG)
    in_this_process.clear()
    assert ddray.detect(MODEL, tmp_path / "a.mp4", tmp_path / "2", store=tmp_path / "on").events == plain.events
    assert not in_this_process


def test_a_manifest_hides_nothing_and_a_roster_names_old_trips_too(in_this_process, frames, tmp_path):
    vans, out, listed, new = tmp_path / "vans", tmp_path / "events", name_at(0), name_at(0, "van-2")
    make_video(vans / listed, frames[:10], FPS)
    write_manifest(vans / "manifest.csv", [{"path": listed, "performer": "Ann"}])
    ddray.detect(MODEL, vans, out)
    (vans / listed).unlink()
    make_video(vans / new, frames[1:11], FPS)
    night = ddray.detect(MODEL, vans, out)
    assert (night.failures, night.news.added) == ([], [new])
    assert any("Not listed" in note and new in note for note in night.info.notes)

    (vans / new).unlink()
    (vans / "roster.csv").write_text("vehicle,from,to,driver\nvan-1,2024-03-01,,Cy\nvan-2,2024-03-01,,Bo\n")
    assert ddray.detect(MODEL, vans, out).events["performer"].to_pylist() == ["Ann", "Bo"]
    (vans / "roster.csv").write_text("vehicle,from,to,driver\nvan-2,2024-04-01,,Di\n")
    assert ddray.detect(MODEL, vans, out).events["performer"].to_pylist() == ["Ann", "Bo"]
    (vans / "roster.csv").write_text("vehicle,from,to,driver\nvan-2,2024-02-01,2024-02-29,Bo\n")
    assert ddray.detect(MODEL, vans, out).events["performer"].to_pylist() == ["Ann", None]


def test_a_later_roster_cuts_a_trip_where_its_driver_changes(in_this_process, frames, tmp_path):
    vans, out = tmp_path / "vans", tmp_path / "events"
    write_cut(vans, frames[:10], [1])
    assert len(ddray.detect(MODEL, vans, out).trips) == 1
    shutil.rmtree(vans / "van-1")
    change = "2024-03-01 08:15:01"
    (vans / "roster.csv").write_text(f"vehicle,from,to,driver\nvan-1,,{change},Ann\nvan-1,{change},,Bo\n")
    assert ddray.detect(MODEL, vans, out).trips["performer"].to_pylist() == ["Ann", "Bo"]


def test_a_file_that_was_in_the_wrong_vans_folder_counts_once_and_loses_that_driver(in_this_process, frames, tmp_path):
    vans, out = tmp_path / "vans", tmp_path / "events"
    make_video(vans / name_at(0), frames[:10], FPS)
    (vans / "roster.csv").write_text("vehicle,from,to,driver\nvan-1,,,Ann\n")
    assert ddray.detect(MODEL, vans, out).performers["performer"].to_pylist() == ["Ann"]
    (vans / "van-1").rename(vans / "van-2")
    trips = ddray.detect(MODEL, vans, out).trips
    assert trips.select(["vehicle", "performer"]).to_pylist() == [{"vehicle": "van-2", "performer": None}]


def test_a_moved_or_copied_file_counts_once_and_a_namesake_replaces_nothing(in_this_process, frames, tmp_path):
    vans, out = tmp_path / "vans", tmp_path / "events"
    make_video(vans / name_at(0), frames[:10], FPS)
    make_video(vans / "van-1/plain.mp4", frames[22:32], FPS)
    before = ddray.detect(MODEL, vans, out).events
    (vans / "van-1/RO").mkdir()
    shutil.copy(vans / name_at(0), vans / "van-1/RO")
    assert ddray.detect(MODEL, vans, out).events == before
    (vans / name_at(0)).unlink()
    assert ddray.detect(MODEL, vans.rename(tmp_path / "moved"), out).events == before

    make_video(vans / "van-1/plain.mp4", frames[:10], FPS)
    assert ddray.detect(MODEL, vans, out).news.added == [str(vans / "van-1/plain.mp4")]
    make_video(tmp_path / "unrelated.mp4", frames[:10], FPS)
    assert len(ddray.detect(MODEL, tmp_path / "unrelated.mp4", out, overwrite=True).videos) == 1
    (tmp_path / "unrelated.mp4").unlink()
    assert len(ddray.detect(MODEL, vans, out, overwrite=True).videos) == 2


def write_stamped(path, frames, moment):
    make_video(path, frames, FPS, prepare=lambda stream: stream.container.metadata.update(creation_time=moment))


@pytest.mark.parametrize(("second", "trips"), [(2, 1), (1, 2)])
def test_metadata_joins_files_but_not_clips_that_were_exported_in_a_row(
    in_this_process, frames, tmp_path, second, trips
):
    for number in (0, second):
        write_stamped(tmp_path / f"van/{number}.mp4", frames[:10], f"2024-03-01T08:00:0{number}Z")
    durations_s = ddray.detect(MODEL, tmp_path / "van", tmp_path / "events").trips["duration_s"].to_pylist()
    assert durations_s == [4 / trips] * trips


def test_a_recorder_that_uses_a_name_again_replaces_nothing(in_this_process, frames, tmp_path):
    for day in (1, 2):
        write_stamped(tmp_path / "van/FILE0001.mp4", frames[day : day + 10], f"2024-03-0{day}T08:00:00Z")
        night = ddray.detect(MODEL, tmp_path / "van", tmp_path / "events")
    assert [start[:10] for start in night.trips["started_at"].to_pylist()] == ["2024-03-01", "2024-03-02"]


def test_chapters_that_arrive_in_any_order_move_and_share_their_number(in_this_process, frames, tmp_path):
    def starts(**options):
        videos = ddray.detect(MODEL, van, tmp_path / "events", **options).videos.sort_by("started_at")
        assert videos["trip"].value_counts().field("counts").to_pylist() == [2] * (len(videos) // 2)
        return [start[5:19] for start in videos["started_at"].to_pylist()]

    van = tmp_path / "van"
    for month, place in ((3, 2), (3, 1), (4, 1), (4, 2)):
        part = frames[2 * month + place :][:5]
        write_stamped(van / f"2024-0{month}-01/GX0{place}0001.MP4", part, f"2024-0{month}-01T08:00:00Z")
        if (month, place) == (3, 2):
            ddray.detect(MODEL, van, tmp_path / "events")
    expected = ["03-01 08:00:00", "03-01 08:00:01", "04-01 08:00:00", "04-01 08:00:01"]
    assert starts() == expected
    (van / "2024-03-01").rename(van / "DCIM")
    assert starts() == expected
    assert starts(config={"fleet": {"time_zone": "Asia/Tokyo"}}) == [it.replace(" 08", " 17") for it in expected]


def test_a_road_facing_camera_is_skipped_with_a_note(in_this_process, frames, tmp_path):
    road = name_at(0).replace("NI", "NF")
    make_video(tmp_path / "vans" / name_at(0), frames[:10], FPS)
    make_video(tmp_path / "vans" / road, road_frames(6, 10), 10)
    night = ddray.detect(MODEL, tmp_path / "vans", tmp_path / "events")
    assert (night.news.road_facing, night.videos["video"].to_pylist()) == ([road], [name_at(0)])
    assert night.cameras["health"].to_pylist() == ["road-facing", "judged"]
    assert in_this_process.count(str(tmp_path / "vans" / road)) == 0
    config = {"fleet": {"skip_road_facing": False}}
    assert len(ddray.detect(MODEL, tmp_path / "vans", tmp_path / "events", config=config).videos) == 2


@pytest.mark.parametrize("below", ["", "/DCIM/Movie"])
def test_jobs_on_each_vans_own_folder_share_a_history(in_this_process, frames, tmp_path, below):
    for van in ("van-1", "van-2"):
        make_video(tmp_path / name_at(0, van + below), frames[:10], FPS)
    for folder in ("van-1", "van-2", "van-1"):
        night = ddray.detect(MODEL, tmp_path / folder, tmp_path / "events")
    assert sorted(night.trips["vehicle"].to_pylist()) == ["van-1", "van-2"]
