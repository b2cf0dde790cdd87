"""A history's tables and its saving, with made-up trips."""

import csv
import io
from dataclasses import replace
from datetime import datetime
from itertools import count, pairwise

import numpy as np
import pytest

from ddray import storage
from ddray.detection.actions import ActionRules, default_severity
from ddray.detection.events import Event
from ddray.detection.folder import Detection, revise, save
from ddray.detection.history import History
from ddray.detection.ledger import Overtaken, next_generation, open_history
from ddray.errors import InputError
from ddray.settings import ActionSettings
from tests.detection.histories import history_of, trip_of


def events_of(*script):
    ends_s = np.cumsum([0, *(seconds for _, seconds in script)]).tolist()
    return [Event(*span, action, 0.9) for span, (action, _) in zip(pairwise(ends_s), script, strict=True)]


def no_page(detection):
    return ""


def saved(folder, trips):
    with next_generation(str(folder), History()) as new:
        return save(new, history_of(trips), no_page)


def add(folder, *trips):
    return revise(str(folder), no_page, lambda history: history.with_trips(trips))


def rows_in(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize("seed", range(20))
def test_a_trip_comes_back_whole_and_what_is_left_of_it_keeps_its_time(seed):
    random = np.random.default_rng(seed)
    actions = ["safe", "phone", "uncertain"]
    events = events_of(*((actions[n % 3], int(random.integers(1, 40)) / 2) for n in range(random.integers(1, 12))))
    trip = trip_of("a", events, files=int(random.choice([1, 2, 4, 5])))
    for row in trip.videos[1:]:
        row["skip_s"], row["duration_s"] = 1.0, row["duration_s"] + 1
    history = history_of([trip, trip_of("b", events_of(("phone", 3)))])
    assert history.trips(["a"])[0].events == events

    before = {row["video"]: row for row in Detection.of("", history).videos.to_pylist()}
    for name in (row["video"] for row in trip.videos):
        own_s = sum(each.duration_s for each in trip.events_in(name) if each.action == "phone")
        assert before[name]["distracted_s"] == pytest.approx(own_s, abs=1e-3)
    gone = str(random.choice([row["video"] for row in trip.videos]))
    after = Detection.of("", history.with_trips(without=[gone])).videos.to_pylist()
    assert [row["video"] for row in after] == [name for name in before if name != gone]
    for name in ("normal_s", "distracted_s", "uncertain_s"):
        assert [row[name] for row in after] == pytest.approx([before[row["video"]][name] for row in after], abs=1e-3)


def test_an_event_across_files_is_one_row_and_counts_once():
    trip = trip_of("a", events_of(("safe", 8), ("phone", 4), ("safe", 8)), 2, started_at=datetime(2024, 3, 1))
    detection = Detection.of("", history_of([trip]))
    call = detection.events.to_pylist()[1]
    assert (call["video"], call["start_s"], call["end_s"], call["ended_at"][-9:]) == ("a", 8, 12, "00:12.000")
    assert detection.videos.select(["events", "distracted_s"]).to_pydict() == {"events": [1, 0], "distracted_s": [2, 2]}
    assert detection.trips.select(["videos", "phone_longest_s"]).to_pylist() == [{"videos": 2, "phone_longest_s": 4}]


def test_summaries_leave_out_what_was_not_judged():
    events = events_of(("safe", 6), ("eat", 2), ("no_driver", 10), ("eat", 4))
    trips = [trip_of("a", events, performer="007"), trip_of("b", events_of(("uncertain", 9)), performer="007")]
    detection = Detection.of("", history_of(trips))
    assert detection.videos["distracted_share"].to_pylist() == [0.5, None]
    (row,) = detection.performers.to_pylist()
    assert (row["videos"], row["duration_s"], row["eat_events"], row["eat_longest_s"]) == (2, 31, 2, 4)


def test_who_texts_ranks_above_who_chats_and_a_moment_of_footage_above_neither():
    scripts = {
        "chats": [("talking_to_passenger", 170), ("safe", 10)] * 10,
        "texts": [("texting_left", 3), ("safe", 897)] * 2,
        "glimpsed": [("phone", 10)],
        "unseen": [("no_driver", 3600)],
    }
    trips = [trip_of(name, events_of(*script), performer=name) for name, script in scripts.items()]
    ranked = Detection.of("", history_of(trips)).performers
    assert ranked.select(["performer", "weighted_events_per_hour", "judged_h", "rank"]).to_pydict() == {
        "performer": ["texts", "chats", "glimpsed", "unseen"],
        "weighted_events_per_hour": [12, 0, 720, None],
        "judged_h": [0.5, 0.5, 0.0028, 0],
        "rank": [1, 2, 3, None],
    }


def test_each_action_has_its_own_severity_and_threshold_or_is_ignored():
    assert list(map(default_severity, ["Talking on the phone - right", "talking", "c9", "c1", "radio"])) == [
        2,
        0,
        0,
        3,
        1,
    ]
    settings = {"texting": {"min_confidence": 0.95}, "Texting left": {"severity": 9}, "radio": {"ignore": True}}
    labels = ["safe", "texting_left", "texting_right", "radio"]
    with pytest.raises(InputError, match="weighted_events"):
        ActionRules.make([*labels, "weighted"], ["safe"], {})
    rules = ActionRules.make(labels, ["safe"], {name: ActionSettings(**own) for name, own in settings.items()})
    assert (rules.severities["texting_left"], rules.severities["texting_right"]) == (9, 3)
    events = rules.applied(events_of(("safe", 2), ("radio", 2), ("safe", 2), ("texting_left", 2)))
    assert [(event.action, event.end_s) for event in events] == [("safe", 6), ("uncertain", 8)]
    with pytest.raises(InputError, match='Did you mean "radio"'):
        ActionRules.make(labels, ["safe"], {"radoi": ActionSettings()})


def test_a_camera_that_has_gone_dark_is_not_hidden_by_its_good_weeks():
    days = [(day, "safe" if day < 25 else "no_driver") for day in range(1, 29)]
    trips = [trip_of(str(day), events_of((action, 60)), started_at=datetime(2024, 3, day)) for day, action in days]
    assert Detection.of("", history_of(trips)).cameras["health"].to_pylist() == ["no_driver"]


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8"), (";", "cp1252"), ("\t", "utf-16")])
def test_what_a_reviewer_entered_outlasts_new_trips_and_other_events(tmp_path, delimiter, encoding):
    saved(tmp_path, [trip_of("=é", events_of(("safe", 2.5), ("phone", 3), ("eat", 3)), performer="007")])
    for name in ("events", "performers"):
        rows = rows_in(tmp_path / f"{name}.csv")[::-1]
        for row in rows:
            row |= {key: cell.replace(".", "," if delimiter == ";" else ".") for key, cell in row.items()}
            row["performer"] = "7"
            row["Geprüft"] = {"phone": "'=yes,\nsurely", "safe": ""}.get(row.get("action"), "née")
        rows[0] |= {"action": "drink"} if name == "events" else {}
        writer = csv.DictWriter(text := io.StringIO(), rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
        (tmp_path / f"{name}.csv").write_bytes(typed := text.getvalue().encode(encoding))

    def entered():
        with (tmp_path / "events.csv").open(encoding="utf-8-sig", newline="") as file:
            return [(row["action"], row["Geprüft"]) for row in csv.DictReader(file) if row["video"] == "'=é"]

    for name in ("b", "c"):
        add(tmp_path, trip_of(name, events_of(("safe", 5)), performer="Bo"))
        assert entered() == [("safe", ""), ("phone", "'=yes,\nsurely"), ("drink", "née")]
    assert {row["performer"]: row["Geprüft"] for row in rows_in(tmp_path / "performers.csv")} == {
        "007": "née",
        "Bo": "",
    }
    add(tmp_path, trip_of("=é", events_of(("safe", 2), ("phone", 6.5))))
    assert entered() == [("safe", ""), ("phone", "'=yes,\nsurely; née")]
    assert [path.read_bytes() for path in tmp_path.glob("edited/performers-*")] == [typed]


def type_into(path, typed):
    rows = [row | typed(row) for row in rows_in(path)]
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    path.write_text(text.getvalue())


def test_entries_in_ddrays_own_columns_stay_and_its_own_changes_are_not_taken_for_them(tmp_path):
    def shown():
        return [[row[name] for name in ("action", "note", "performer", "unnamed")] for row in rows_in(events)]

    events = tmp_path / "events.csv"
    saved(tmp_path, [trip_of("a", events_of(("safe", 2), ("phone", 3), ("eat", 3)))])
    typed = {"safe": {"note": "sunny", "performer": "Ann", "": "x"}, "eat": {"action": "drink"}, "phone": {}}
    type_into(events, lambda row: {"note": "", "performer": "", "": ""} | typed[row["action"]])
    add(tmp_path, trip_of("a", events_of(("safe", 2), ("uncertain", 3), ("eat", 3))))
    assert shown() == [["safe", "sunny", "Ann", "x"], ["uncertain", "", "", ""], ["drink", "", "", ""]]
    for driver in ("Bo", None):
        add(tmp_path, trip_of("a", events_of(("safe", 4), ("eat", 4)), performer=driver))
        assert [row["note"] for row in rows_in(events)] == ["sunny", "corrected to drink"]
        assert {row.get("performer") for row in rows_in(events)} == {driver}


def test_an_entry_is_found_again_though_a_spreadsheet_has_respelt_its_row(tmp_path):
    saved(tmp_path, [trip_of("é", events_of(("safe", 1200.5), ("phone", 3)))])
    respelt = {"video": "e\u0301", "end_s": "1,200.50", "seen": "yes"}
    type_into(tmp_path / "events.csv", lambda row: respelt if row["action"] == "safe" else {})
    add(tmp_path)
    assert [row["seen"] for row in rows_in(tmp_path / "events.csv")] == ["yes", ""]


def test_an_entry_stays_with_its_trip_whatever_that_gains_or_loses(tmp_path):
    whole = trip_of("a", events_of(("safe", 8), ("phone", 22)), files=3)
    saved(tmp_path, [*whole.without(["a"]), trip_of("b", events_of(("eat", 30)))])
    for name, column in (("events", "video"), ("trips", "trip")):
        type_into(tmp_path / f"{name}.csv", lambda row, column=column: {"seen": "" if row[column] == "b" else "yes"})
    add(tmp_path, whole)
    assert [(row["trip"], row["seen"]) for row in rows_in(tmp_path / "trips.csv")] == [("a", "yes"), ("b", "")]

    def with_another_model(history):
        info = history.info.model_copy(update={"distractions": ["phone"]})
        return replace(history, info=info).with_trips(without=["a+1", "a+2"])

    revise(str(tmp_path), no_page, with_another_model)
    assert [row["seen"] for row in rows_in(tmp_path / "events.csv")] == ["", "yes", ""]
    assert "eat_events" not in rows_in(tmp_path / "trips.csv")[0]


def test_a_table_that_can_no_longer_be_read_is_set_aside(tmp_path):
    saved(tmp_path, [trip_of("a", events_of(("safe", 5)))])
    add(tmp_path)
    assert not (tmp_path / "edited").exists()
    (tmp_path / "events.csv").write_text("my own notes")
    add(tmp_path)
    assert [path.read_text() for path in tmp_path.glob("edited/*")] == ["my own notes"]
    assert len(rows_in(tmp_path / "events.csv")) == 1


def test_the_second_of_two_jobs_learns_that_it_was_overtaken(tmp_path):
    saved(tmp_path, [trip_of("a", events_of(("safe", 5)))])
    before = open_history(str(tmp_path))
    add(tmp_path, trip_of("b", events_of(("safe", 5))))
    add(tmp_path, trip_of("c", events_of(("safe", 5))))
    with pytest.raises(Overtaken), next_generation(str(tmp_path), before) as new:
        save(new, before.with_trips([trip_of("d", events_of(("safe", 5)))]), no_page)
    assert [row["video"] for row in rows_in(tmp_path / "events.csv")] == ["a", "b", "c"]


def test_a_job_that_is_killed_at_any_write_loses_nothing(tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    def until_killed(change):
        def changed(*arguments):
            if next(left) >= 0:
                raise Killed
            return change(*arguments)

        return changed

    for moment in count():
        folder, left = tmp_path / str(moment), count(-moment)
        saved(folder, [trip_of("a", events_of(("safe", 5)))])
        header, row = (folder / "events.csv").read_text().splitlines()
        (folder / "events.csv").write_text(f"{header},seen\n{row},yes\n")
        with monkeypatch.context() as patch:
            for name in ("write_bytes", "create", "move", "remove"):
                patch.setattr(storage, name, until_killed(getattr(storage, name)))
            try:
                add(folder, trip_of("b", events_of(("safe", 5))))
                break
            except Killed:
                pass
        add(folder, trip_of("b", events_of(("safe", 5))))
        assert [(row["video"], row["seen"]) for row in rows_in(folder / "events.csv")] == [("a", "yes"), ("b", "")]
        assert len({path.name[:39] for path in folder.glob("history/*-*")}) == 1
    assert moment > 20


def test_a_damaged_history_is_refused_and_never_begun_anew(tmp_path):
    saved(tmp_path, [trip_of("a", events_of(("safe", 5)))])
    next(tmp_path.glob("history/*-events.parquet")).write_bytes(b"damaged")
    with pytest.raises(InputError, match="cannot be read"):
        open_history(str(tmp_path))
    for path in tmp_path.glob("history/*"):
        path.unlink()
    with pytest.raises(InputError, match="has lost its folder"):
        open_history(str(tmp_path))
