"""What reviewers decide, in the rankings and in labels.csv."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from ddray import storage
from ddray.detection.decisions import (
    Decision,
    add_decision,
    erase_decisions,
    read_decisions,
    remove_decisions,
    update_labels,
)
from ddray.detection.events import Event
from ddray.detection.folder import Detection, revise, save, show_decisions
from ddray.detection.label_files import clip_file
from ddray.detection.ledger import latest, next_generation, open_history
from ddray.report.timeline_page import timeline_page
from ddray.settings import Camera, make_settings
from tests.detection.histories import history_of, trip_of
from tests.review.reviews import rows


def drive(start_s=10, end_s=20):
    spans = [
        (0, start_s, "safe"),
        (start_s, end_s, "phone"),
        (end_s, 55, "safe"),
        (55, 65, "texting"),
        (65, 120, "safe"),
    ]
    return [Event(*span, 0.9) for span in spans]


def fleet(**span):
    return history_of([trip_of("a", drive(**span), 2, "Ann", "van-1"), trip_of("b", drive(), 1, None, "van-2")])


def page(_):
    return "page"


@pytest.fixture
def folder(tmp_path):
    with next_generation(str(tmp_path), open_history(str(tmp_path))) as new:
        save(new, fleet(), page)
    return str(tmp_path)


def decide(folder, video, start_s, end_s, action, content=None, **more):
    decision = Decision(video=video, start_s=start_s, end_s=end_s, action=action, is_normal=action == "safe", **more)
    add_decision(folder, decision)
    storage.write_bytes(clip_file(folder, decision.id, 3, 3 + end_s - start_s), content or decision.id.encode())
    update_labels(folder, open_history(folder))
    return decision


def ann(folder, history=None):
    (row,) = Detection.of(folder, history or open_history(folder)).performers.to_pylist()
    return row


def test_a_rejected_event_leaves_the_rankings_and_keeps_its_row(folder):
    decide(folder, "a", 10, 20, "safe")
    show_decisions(folder, page)
    assert [(row["events"], row["phone_events"]) for row in rows(folder, "performers")] == [("1", "0")]
    reviewed = [(row["video"], row["action"], row["reviewed_action"]) for row in rows(folder, "events")]
    assert [row for row in reviewed if row[2]] == [("a", "phone", "safe")]
    assert latest(folder)[0] == 1, "a commit would make a running job start again"
    assert not storage.exists(f"{folder}/edited")


def test_decisions_survive_a_model_that_finds_a_longer_event(folder):
    decide(folder, "a", 10, 20, "safe")
    assert ann(folder, fleet(start_s=8, end_s=23))["phone_events"] == 0
    revise(folder, page, lambda history: fleet(start_s=8, end_s=23))
    assert rows(folder, "performers")[0]["distracted_s"] == "10.0"


def test_rejecting_a_moment_within_an_event_adds_none_and_rejections_add_up(folder):
    decide(folder, "a", 13, 15, "safe")
    assert (ann(folder)["phone_events"], ann(folder)["phone_longest_s"]) == (1, 5)
    decide(folder, "a", 15, 19, "safe")
    assert ann(folder)["phone_events"] == 0


def test_relabelled_moved_and_marked_events_count_as_decided(folder):
    decide(folder, "a", 55, 65, "smoking")
    decide(folder, "a", 12, 24, "phone", about_s=(10, 20))
    decide(folder, "a+1", 30, 34, "phone")
    row = ann(folder)
    assert (row["texting_events"], row["smoking_events"], row["phone_events"]) == (0, 1, 2)
    assert (row["distracted_s"], row["phone_longest_s"]) == (26, 12)


def test_moments_of_one_act_count_once_unless_a_reviewer_saw_it_pause(folder):
    for start_s in 32, 35, 21:
        decide(folder, "a", start_s, start_s + 2, "phone")
    assert [ann(folder)[name] for name in ("phone_events", "phone_longest_s", "distracted_s")] == [2, 13, 28]
    decide(folder, "a", 34, 35, "safe")
    assert ann(folder)["phone_events"] == 3
    decide(folder, "a", 39, 41, "phone")
    decide(folder, "a", 42, 44, "texting")
    assert [ann(folder)[name] for name in ("phone_events", "distracted_s")] == [4, 31]


@pytest.mark.parametrize("action", [".smoking", "[0]", 'a,b"c', "=1+1", "</script>"])
def test_no_name_of_an_action_stops_the_next_run(folder, action):
    decide(folder, "a", 10, 20, action)
    assert revise(folder, timeline_page).performers[f"{action}_events"].to_pylist() == [1]


def test_the_latest_decision_stands_until_it_is_undone(folder):
    decide(folder, "a", 10, 20, "texting")
    second = decide(folder, "a", 10, 20, "safe")
    assert [row["action"] for row in rows(folder)] == ["safe"]
    remove_decisions(folder, [second.id])
    update_labels(folder, open_history(folder))
    assert [row["action"] for row in rows(folder)] == ["texting"]
    assert ann(folder)["texting_events"] == 2
    assert len(storage.list_files(f"{folder}/review/clips")) == 1


def test_labels_do_not_overlap_and_the_vehicle_stands_in(folder):
    decide(folder, "b", 30, 40, "safe")
    decide(folder, "b", 37, 39, "phone")
    decide(folder, "a", 10, 20, "uncertain")
    found = [(row["performer"], row["action"], row["start_s"], row["end_s"]) for row in rows(folder)]
    assert found == [("van-2", "safe", "3", "10"), ("van-2", "phone", "3", "5")]


def test_the_same_footage_has_one_performer(folder):
    decide(folder, "a", 10, 20, "phone", b"same")
    decide(folder, "b", 10, 20, "phone", b"same")
    decide(folder, "b", 55, 65, "texting", b"else")
    assert [row["performer"] for row in rows(folder)] == ["Ann", "Ann", "van-2"]


def test_what_a_person_entered_stays_and_the_roster_still_applies(folder):
    decide(folder, "a", 10, 20, "phone")
    decide(folder, "a", 55, 65, "=texting")
    first, second = rows(folder)
    typed = [
        "Path;Performer;Action;start_s;end_s;video;video_start_s;video_end_s;Coach",
        f"{first['path']};Ann;calling;3,0;13,0;a;10;20;Zoë",
        f"{second['path']};Ann;'=texting;3;13;a;55;65;Max",
        "own.mp4;Bo;eating;1,5;4;;;;",
    ]
    storage.write_bytes(f"{folder}/labels.csv", "\r\n".join(typed).encode("cp1252"))
    decide(folder, "a", 55, 65, "drinking")
    revise(folder, page, lambda history: history.with_changes({"a": {"performer": "Cy"}}))
    found = [(row["performer"], row["action"], row["start_s"], row["Coach"]) for row in rows(folder)]
    assert found == [("Cy", "calling", "3", "Zoë"), ("Cy", "drinking", "3", "Max"), ("Bo", "eating", "1.5", "")]


def test_a_labelled_clip_is_not_put_right_a_second_time(folder):
    decide(folder, "a", 10, 20, "phone")
    camera = {"mirror": True, "rotate": 90, "crop": (0, 0, 0.5, 1), "track": 1, "driver_region": (0, 0, 0.25, 1)}
    settings = make_settings({"camera": camera})
    assert settings.camera_for(f"{folder}/{rows(folder)[0]['path']}") == Camera(driver_region=(0.75, 0, 1, 1))
    assert settings.camera_for(f"{folder}/review/clips/own.mp4").mirror


def test_a_file_that_is_no_table_is_kept_aside(folder):
    storage.write_bytes(f"{folder}/labels.csv", b"my notes")
    decide(folder, "a", 10, 20, "phone")
    assert [storage.read_bytes(file.path) for file in storage.list_files(f"{folder}/edited")] == [b"my notes"]
    assert len(rows(folder)) == 1


def test_a_record_that_a_power_cut_emptied_stops_nothing(folder):
    decide(folder, "a", 10, 20, "phone")
    storage.write_bytes(f"{folder}/review/written.json", b"")
    decide(folder, "a", 55, 65, "texting")
    assert [row["action"] for row in rows(folder)] == ["phone", "texting"]


def test_erasing_leaves_nothing_of_a_video(folder):
    decide(folder, "a", 55, 65, "texting", b"face", videos=("a", "a+1"), performer="Ann")
    decide(folder, "b", 10, 20, "phone")
    erase_decisions(folder, ["a+1"])
    assert [row["performer"] for row in rows(folder)] == ["van-2"]
    left = b"".join(storage.read_bytes(file.path) for file in storage.list_files(f"{folder}/review"))
    assert b"Ann" not in left
    assert b"face" not in left


def test_reviewers_at_once_lose_nothing(folder):
    with ThreadPoolExecutor(4) as reviewers:
        list(reviewers.map(lambda start_s: decide(folder, "b", start_s, start_s + 2, "phone"), range(0, 60, 3)))
    assert len(rows(folder)) == len(read_decisions(folder)) == 20


def test_any_decisions_leave_a_trip_whole(folder):
    chance = random.Random(0)
    for _ in range(25):
        start_s = round(chance.uniform(0, 110), 1)
        about_s = chance.choice([None, (start_s + 1, start_s + 5)])
        action = chance.choice(["safe", "phone", "eating"])
        decide(folder, "a", start_s, start_s + chance.randint(1, 9), action, about_s=about_s)
        (trip,) = Detection.of(folder, open_history(folder)).decided.trips(["a"])
        assert (trip.events[0].start_s, trip.events[-1].end_s) == (0, 120)
        assert all(one.end_s == pytest.approx(other.start_s, abs=3e-3) for one, other in pairwise(trip.events))
        middle_s = start_s + 0.5
        assert [each.action for each in trip.events if each.start_s <= middle_s < each.end_s] == [action]
