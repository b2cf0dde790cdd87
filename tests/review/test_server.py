"""The review's server, asked as its page asks."""

import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import ddray
from ddray import storage
from ddray.detection.folder import revise
from ddray.detection.ledger import open_history
from ddray.errors import InputError, VideoError
from ddray.report.timeline_page import timeline_page
from ddray.review import playback
from ddray.settings import Camera, make_settings
from tests.minio import running_minio
from tests.review.reviews import MARKUP, Client, reviewing, rows, write_detection
from tests.saved_formats import SAVED
from tests.videos import number_of, read_frames


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    with ddray.open_review(write_detection(tmp_path_factory.mktemp("review")), browser=False) as review:
        yield Client(review.address)


def numbers_in(content, path):
    path.write_bytes(content)
    return [number_of(frame) for frame in read_frames(str(path))]


def test_events_come_worst_first_and_filters_narrow_them(unchanged, monkeypatch):
    def found(**query):
        return [(item["video"], item["action"]) for item in unchanged("events", **query)["items"]]

    assert found() == [("a.mp4", "texting"), ("c.mp4", "phone"), ("a.mp4", "phone"), ("d.mp4", MARKUP)]
    assert found(driver="Ann", action="phone") == [("a.mp4", "phone")]
    assert found(vehicle="van-2") == found(since="2027-01-05", until="2027-01-05") == [("c.mp4", "phone")]
    assert found(until="2027-01-04") == []
    monkeypatch.setattr("ddray.review.queues.PAGE_LENGTH", 3)
    assert found(after=unchanged("events")["after"]) == [("d.mp4", MARKUP)]


def test_a_clip_runs_into_the_next_file(unchanged, tmp_path):
    status, content = unchanged.send("/api/clip", video="a.mp4", start_s=18, end_s=22)
    assert (status, numbers_in(content, tmp_path / "clip.mp4")) == (200, list(range(90, 110)))


@pytest.mark.parametrize("path", ["/", "/page/review.js", "/api/events", "/api/clip", "/api/undo", "/nothing"])
def test_nothing_is_served_without_the_token_or_to_another_site(unchanged, path):
    for wrong in [
        {"token": ""},
        {"token": "é"},
        {"headers": {"Host": "example.org"}},
        {"headers": {"Host": "127.0.0.1.example.org:80"}},
        {"headers": {"Origin": "http://example.org"}},
        {"headers": {"Origin": "http://127.0.0.1:1"}},
        {"headers": {"Origin": "null"}},
    ]:
        assert unchanged.send(path, {"ids": []} if "undo" in path else None, **wrong)[0] == 403


def test_it_listens_on_loopback_and_serves_no_other_file(unchanged, tmp_path):
    port = int(unchanged.address.split(":")[2].split("/")[0])
    own = [each.laddr.ip for each in psutil.Process().net_connections() if each.laddr.port == port]
    assert set(own) == {"127.0.0.1"}
    shutil.copy(SAVED / "v1" / "clip.mp4", tmp_path)
    for video in (tmp_path / "clip.mp4", "../vans/a.mp4"):
        assert unchanged.send("/api/clip", video=video, start_s=0, end_s=1)[0] == 410
    assert unchanged.send("/page/../routes.py")[0] == 404


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"action": " "}, b"Name the action"),
        ({"action": "a\x1b[2J"}, b"control character"),
        ({"action": "x" * 300}, b"longer than"),
        ({"action": "#N/A"}, b"formula"),
        ({"end_s": 5}, b"at least"),
        ({"start_s": 400, "end_s": 405}, b"at least"),
        ({"start_s": "soon"}, b"start_s"),
        ({"video": "e.mp4"}, b"no longer holds"),
    ],
)
def test_a_decision_that_cannot_be_a_label_is_refused(unchanged, change, words):
    status, body = unchanged.send("/api/decide", {"video": "a.mp4", "start_s": 5, "end_s": 9, "action": "x"} | change)
    assert (status // 100, words in body) == (4, True)
    assert unchanged("decided")["total"] == 0


def test_what_needs_features_says_that_they_are_not_kept(unchanged):
    for name, query in [("skeletons", {"video": "a.mp4", "start_s": 5, "end_s": 9}), ("search", {"words": "a cup"})]:
        status, body = unchanged.send(f"/api/{name}", **query)
        assert (status, b"kept" in body) == (422, True)


def test_labels_show_their_moments_after_the_footage_has_expired(tmp_path, no_cluster):
    folder = write_detection(tmp_path)
    with ddray.open_review(folder, browser=False) as one, ddray.open_review(folder, browser=False) as other:
        first, second = Client(one.address), Client(other.address)
        answers = [
            (first, "a.mp4", 18, 22, "Phone "),
            (second, "c.mp4", 6, 12, "phone"),
            (first, "c.mp4", 14, 17, "Normal driving"),
            (second, "a.mp4", 30, 33, "safe"),
        ]
        with ThreadPoolExecutor(2) as reviewers:
            list(reviewers.map(lambda answer: Client.decide(*answer), answers))
        figures = {each.pop("action"): each for each in first("progress")["actions"]}
        assert figures["phone"] == {"reviewed": 1, "right": 1, "examples": 2, "drivers": 2}
        assert figures["texting"] == {"reviewed": 1, "right": 0, "examples": 0, "drivers": 0}
        assert second("events")["total"] == 2
        shutil.rmtree(tmp_path / "vans")
        assert "expired" in first.decide("d.mp4", 15, 19, "safe")["no_clip"]
    found = {}
    for row in rows(folder):
        frames = read_frames(f"{folder}/{row['path']}")
        own = [number_of(each) for each in frames if float(row["start_s"]) <= each.time_s + 1e-3 < float(row["end_s"])]
        found[row["performer"], row["action"], row["found_action"], row["video"]] = own[0], own[-1]
    assert found == {
        ("Ann", "phone", "texting", "a.mp4"): (90, 109),
        ("Ann", "safe", "safe", "b.avi"): (150, 164),
        ("van-2", "phone", "phone", "c.mp4"): (430, 459),
        ("van-2", "safe", "safe", "c.mp4"): (470, 484),
    }
    checked = ddray.check(f"{folder}/labels.csv")
    assert (checked.clips, checked.problems, [note for note in checked.notes if "not read" in note]) == (4, [], [])
    assert {row["performer"]: row["texting_events"] for row in rows(folder, "performers")}["Ann"] == "0"


def test_a_label_keeps_its_vans_driver_region_and_is_corrected_after_its_footage_has_expired(tmp_path):
    cameras = {"camera": {"driver_region": (0, 0, 0.4, 1)}, "cameras": [{"files": "vans/c.mp4", "mirror": True}]}
    folder = write_detection(tmp_path, extraction=cameras)
    with ddray.open_review(folder, browser=False) as review:
        Client(review.address).decide("c.mp4", 6, 12, "phone")
    watched = storage.read_bytes(f"{folder}/{rows(folder)[0]['path']}")
    shutil.rmtree(tmp_path / "vans")
    with ddray.open_review(folder, browser=False) as review:
        client = Client(review.address)
        assert client.send("/api/clip", video="c.mp4", start_s=3, end_s=15) == (200, watched)
        assert client.decide("c.mp4", 7, 13, "eating")["no_clip"] is None
    (row,) = rows(folder)
    assert (row["action"], row["start_s"], row["end_s"], row["found_action"]) == ("eating", "4", "10", "phone")
    for settings in (make_settings(cameras), make_settings()):
        assert settings.camera_for(f"{folder}/{row['path']}") == Camera(driver_region=(0.6, 0, 1, 1))


@pytest.mark.slow
def test_a_decision_survives_a_kill_and_the_next_run_counts_it(tmp_path):
    folder = write_detection(tmp_path)
    with reviewing(folder) as (_, address):
        Client(address).decide("c.mp4", 6, 12, "safe")
    assert [(row["performer"], row["action"]) for row in rows(folder)] == [("van-2", "safe")]
    revise(folder, timeline_page)
    assert {row["vehicle"]: row["events"] for row in rows(folder, "vehicles")}["van-2"] == "0"


def test_a_decoder_that_crashes_or_hangs_costs_only_its_clip(tmp_path, monkeypatch):
    class Faulty(playback._Cutter):
        def __call__(self, stretch):
            from ddray.runtime.isolation import deadline

            video = stretch.parts[0].video
            if video == "c.mp4":
                os.kill(os.getpid(), signal.SIGKILL)
            with deadline(0.1):
                threading.Event().wait(60 if video == "d.mp4" else 0)
            return super().__call__(stretch)

    monkeypatch.setattr(playback, "_Cutter", Faulty)
    monkeypatch.setattr("ddray.runtime.isolation.TRIES", 1)
    history, player = open_history(write_detection(tmp_path)), playback.Player()
    for video in ("c.mp4", "d.mp4"):
        with pytest.raises(VideoError, match="crashed, hung"):
            player.clip(history, video, 1, 2)
    assert numbers_in(player.clip(history, "a.mp4", 1, 2).content, tmp_path / "clip.mp4") == [5, 6, 7, 8, 9]
    player.close()


def test_a_folder_without_a_detection_and_a_busy_port_are_named(tmp_path, unchanged):
    with pytest.raises(InputError, match="holds no detection"):
        ddray.open_review(tmp_path / "nowhere", browser=False)
    assert not (tmp_path / "nowhere").exists()
    with pytest.raises(InputError, match="port"):
        ddray.open_review(tmp_path, browser=False, port=int(unchanged.address.split(":")[2].split("/")[0]))


@pytest.mark.slow
def test_footage_and_labels_on_s3(tmp_path):
    with running_minio(tmp_path) as server:
        folder = write_detection(tmp_path, f"{server.new_bucket()}/events")
        with ddray.open_review(folder, browser=False) as review:
            client = Client(review.address)
            client("undo", {"ids": [client.decide("c.mp4", 6, 12, "phone")["id"]]})
            client.decide("a.mp4", 18, 22, "safe")
        (row,) = rows(folder)
        assert numbers_in(storage.read_bytes(f"{folder}/{row['path']}"), tmp_path / "clip.mp4") == list(range(75, 125))
        assert [each["reviewed_action"] for each in rows(folder, "events") if each["action"] == "texting"] == ["safe"]


@pytest.mark.slow
def test_a_detection_of_format_1_is_reviewed(tmp_path):
    folder = shutil.copytree(SAVED / "v1" / "detection", tmp_path / "events")
    marker, footage = folder / "detection.json", str(SAVED / "v1" / "clip.mp4")
    marker.write_text(json.dumps(json.loads(marker.read_text()) | {"input": footage}))
    with ddray.open_review(folder, browser=False) as review:
        client, (row,) = Client(review.address), rows(folder, "events")
        client.decide(row["video"], float(row["start_s"]), float(row["end_s"]), "eating")
        assert len(client("timeline", video=row["video"])["decisions"]) == 1
    assert [(each["action"], each["reviewed_action"]) for each in rows(folder, "events")] == [(row["action"], "eating")]
    assert [each["action"] for each in rows(folder)] == ["eating"]
