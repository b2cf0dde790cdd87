"""What reviewers have decided, kept as one file for each decision, so that no crash and no other reviewer loses any.

A decision is about a stretch of a video's time, and so outlasts the events that it was made on.
"""

import logging
import posixpath
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field, ValidationError

from ddray import storage
from ddray.arrays import IntArray
from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.actions import default_severity
from ddray.detection.events import Event, end_to_end, within
from ddray.detection.history import History, TripRecord
from ddray.detection.intervals import Intervals, joined, shared, total_s, without
from ddray.detection.label_files import LabelRow, alone, labelled_clips, write_labels
from ddray.detection.ledger import open_history

log = logging.getLogger(__name__)

DECISIONS = "review/decisions"
NOBODY = "unknown"
"""The performer of footage that names neither a driver nor a vehicle."""
_FILE = re.compile(r"([0-9a-f]{24})\.json")
_SLIVER_S = 0.1
_OFFCUT_S = 10.0
"""Where a decision cuts an event in two, a lesser part that is shorter goes, or a rejection would add an event."""
_BRIDGED_S = 2.0
"""The moments offered for labelling do not touch, so a shorter gap beside one says nothing of what happened in it."""


def _new_id() -> str:
    """They sort by time."""
    return f"{time.time_ns():016x}{uuid.uuid4().hex[:8]}"


class Decision(BaseModel, frozen=True):
    id: str = Field(default_factory=_new_id)
    video: str
    start_s: float
    end_s: float
    """In the video's time, and past its end if the moment goes on in the next."""
    action: str
    is_normal: bool = False
    about_s: tuple[float, float] | None = None
    """The moment as it was shown, if the reviewer moved its boundaries."""
    videos: tuple[str, ...] = ()
    """All that its clip shows."""
    performer: str = NOBODY
    """For when the history no longer holds the video."""
    found_by: str = ""
    found_action: str = ""
    """The model, and what it had said of the moment before anybody decided."""
    decided_at: str = Field(default_factory=lambda: datetime.now().astimezone().isoformat(" ", "seconds"))

    @property
    def is_label(self) -> bool:
        return self.action not in (NO_DRIVER, UNCERTAIN)


@dataclass(frozen=True)
class Ruling:
    """A decision, placed in its trip."""

    decision: Decision
    trip: str
    shift_s: float
    """What turns its video's time into the trip's."""
    performer: str
    content_id: str | None

    @property
    def span_s(self) -> tuple[float, float]:
        return self.decision.start_s + self.shift_s, self.decision.end_s + self.shift_s

    @property
    def settled_s(self) -> Intervals:
        """Its own time, and that of the moment which it answers."""
        start_s, end_s = self.decision.about_s or (self.decision.start_s, self.decision.end_s)
        return joined([self.span_s, (start_s + self.shift_s, end_s + self.shift_s)])

    def settles(self, start_s: float, end_s: float) -> bool:
        return total_s(shared([(start_s, end_s)], self.settled_s)) > (end_s - start_s) / 2


def add_decision(folder: str, decision: Decision) -> None:
    storage.create(_file(folder, decision.id), decision.model_dump_json().encode())


def read_decisions(folder: str) -> list[Decision]:
    """Return them oldest first, with those that later ones have overruled."""
    return list(filter(None, storage.read_each(_read, [_file(folder, each) for each in _ids(folder)])))


def remove_decisions(folder: str, ids: Collection[str]) -> None:
    """What they had overruled stands again. Their clips go with the next `update_labels`."""
    storage.read_each(storage.remove, [_file(folder, each) for each in ids])


def decisions_on(folder: str, videos: Collection[str]) -> set[str]:
    """Return the ids of those whose clip shows one of the videos."""
    names = set(videos)
    return {each.id for each in read_decisions(folder) if names & {each.video, *each.videos}}


def erase_decisions(folder: str, videos: Collection[str]) -> None:
    """Remove all that review has stored of those videos, and write `labels.csv` anew."""
    remove_decisions(folder, decisions_on(folder, videos))
    _read.cache_clear()
    update_labels(folder, open_history(folder))


def standing(history: History, decisions: Sequence[Decision]) -> list[Ruling]:
    """Return, oldest first, the decisions that no later one has settled otherwise."""
    rows = {row["video"]: row for row in history.rows("video", {each.video for each in decisions})}
    by_trip: dict[str, list[Ruling]] = defaultdict(list)
    for decision in reversed(decisions):
        ruling = Ruling(decision, decision.video, 0, decision.performer, None)
        if row := rows.get(decision.video):
            shift_s = row["trip_start_s"] - row["skip_s"]
            ruling = Ruling(decision, row["trip"], shift_s, performer_of(row), row["content_id"])
        start_s, end_s = ruling.span_s
        first_s, last_s = ruling.settled_s[0][0], ruling.settled_s[-1][1]
        about_s = np.add(decision.about_s, ruling.shift_s) if decision.about_s else ruling.span_s
        near = (it for it in by_trip[ruling.trip] if _may_reach(it, first_s, last_s))
        if not any(it.settles(start_s, end_s) or it.settles(*about_s) for it in near):
            by_trip[ruling.trip].append(ruling)
    return sorted((each for own in by_trip.values() for each in own), key=lambda each: each.decision.id)


def performer_of(row: dict) -> str:
    """Where no driver is named the vehicle stands in, so that one person is not both learned from and tested on."""
    return str(row["performer"] or row["vehicle"] or NOBODY)


def rulings_of_events(history: History, rulings: Sequence[Ruling]) -> IntArray:
    """Return for each event the place among `rulings` of the latest that settles most of it, or -1."""
    places = np.full(len(history.events), -1)
    if not (rulings and len(places)):
        return places
    bounds_s = history.event_bounds_s
    order = np.argsort(bounds_s[:, 0], kind="stable")
    starts_s, ends_s = bounds_s[order, 0], np.maximum.accumulate(bounds_s[order, 1])
    zeros_s = dict(zip(history.videos["video"].to_pylist(), history.zeros_s.tolist(), strict=True))
    for place, ruling in enumerate(rulings):
        if (zero_s := zeros_s.get(ruling.decision.video)) is not None:
            zero_s -= ruling.shift_s
            settled_s = ruling.settled_s
            first, stop = (
                ends_s.searchsorted(zero_s + settled_s[0][0]),
                starts_s.searchsorted(zero_s + settled_s[-1][1]),
            )
            places[[row for row in order[first:stop] if ruling.settles(*bounds_s[row] - zero_s)]] = place
    return places


def reviewed_actions(history: History, rulings: Sequence[Ruling]) -> pa.Array:
    """Return what was decided of each event, or null."""
    places = rulings_of_events(history, rulings)
    return pa.array([each.decision.action for each in rulings], pa.string()).take(pa.array(places, mask=places < 0))


def as_decided(history: History, rulings: Sequence[Ruling]) -> History:
    """Return the history with the decisions in the place of the model's events. It is for showing, never saved."""
    if not (rulings and (info := history.info)):
        return history
    named = (each.decision.action for each in rulings if each.decision.is_label and not each.decision.is_normal)
    known = {*info.normals, *info.severities}
    severities = info.severities | {action: default_severity(action) for action in named if action not in known}
    info = info.model_copy(update={"severities": severities, "distractions": list(severities)})
    history, by_trip = replace(history, info=info), defaultdict(list)
    for ruling in rulings:
        by_trip[ruling.trip].append(ruling)
    trips = history.trips(by_trip)
    return history.with_trips([_decided_trip(history, each, by_trip[each.videos[0]["video"]]) for each in trips])


def _decided_trip(history: History, trip: TripRecord, rulings: Sequence[Ruling]) -> TripRecord:
    """A distraction that is settled goes whole, so that a new model's slightly longer one leaves no remnant."""
    assert history.info
    normal, events, cuts_s = history.info.normal, trip.events, []
    found = {event for event in events if event.action in history.info.severities}
    for ruling in rulings:
        decision, (start_s, end_s) = ruling.decision, ruling.span_s
        action = normal if decision.is_normal else decision.action
        first_s, last_s = ruling.settled_s[0][0], ruling.settled_s[-1][1]
        touched = [event for event in events if event.end_s > first_s and event.start_s < last_s]
        parts = within([Event(start_s, end_s, action, 1.0)], 0, trip.edges_s[-1])
        for event in touched:
            if event in found and ruling.settles(event.start_s, event.end_s):
                event = Event(event.start_s, event.end_s, normal if decision.about_s else action, 1.0)
            rest = within([event], event.start_s, start_s) + within([event], end_s, event.end_s)
            for place, part in enumerate(sorted(rest, key=lambda part: part.duration_s, reverse=True)):
                is_offcut = place and event in found and event.action != action
                if part.duration_s < min(_OFFCUT_S if is_offcut else _SLIVER_S, event.duration_s):
                    part = replace(part, action=normal)
                elif event in found:
                    found.add(part)
                parts.append(part)
        cuts_s += [start_s, end_s]
        events = sorted([*(set(events) - set(touched)), *parts], key=lambda event: event.start_s)
    return TripRecord(trip.videos, _bridged(end_to_end([events], cuts_s), rulings, history.info.severities))


def _bridged(events: Sequence[Event], rulings: Sequence[Ruling], distractions: Collection[str]) -> list[Event]:
    """Join two events of one distraction over a short gap that a decision borders, and that none is about."""
    settled_s = joined([span_s for ruling in rulings for span_s in ruling.settled_s])
    events, cuts_s = list(events), []
    for first, second in pairwise([place for place, event in enumerate(events) if event.action in distractions]):
        action, start_s, end_s = events[first].action, events[first].end_s, events[second].start_s
        if (
            events[second].action == action
            and end_s - start_s < _BRIDGED_S
            and total_s(shared([(start_s, end_s)], settled_s)) < _SLIVER_S
            and shared([(start_s - _SLIVER_S, end_s + _SLIVER_S)], settled_s)
        ):
            for place in range(first + 1, second):
                events[place] = Event(events[place].start_s, events[place].end_s, action, events[first].confidence)
            cuts_s += [event.start_s for event in events[first + 1 : second + 1]]
    return end_to_end([events], cuts_s)


def update_labels(folder: str, history: History) -> None:
    """Write `labels.csv` from the decisions, and again if another reviewer has changed them meanwhile."""
    if not storage.exists(storage.join(folder, posixpath.dirname(DECISIONS))):
        return
    written = None
    with alone(folder, "labels"):
        while True:
            # A decision is saved before its clip, so in this order no clip is mistaken for one that was left behind.
            clips, ids = labelled_clips(folder), _ids(folder)
            storage.read_each(storage.remove, [clips.pop(each).path for each in clips.keys() - ids])
            decisions = read_decisions(folder)
            if written == (clips, decisions):
                return
            write_labels(folder, _label_rows(standing(history, decisions)), clips)
            written = clips, decisions


def _label_rows(rulings: Sequence[Ruling]) -> list[LabelRow]:
    """Where a later decision lies within an earlier one, the earlier keeps its longest other part."""
    rows, later = [], defaultdict[str, Intervals](list)
    for ruling in reversed(rulings):
        decision, parts = ruling.decision, without([ruling.span_s], later[ruling.trip])
        later[ruling.trip] = joined([*later[ruling.trip], ruling.span_s])
        if decision.is_label and parts:
            own_s = (time_s - ruling.span_s[0] for time_s in max(parts, key=lambda part: part[1] - part[0]))
            times = (str(round(time_s, 3)) for time_s in (decision.start_s, decision.end_s))
            origin = decision.found_by, decision.found_action, decision.video, *times, decision.decided_at
            rows.append(LabelRow(decision.id, ruling.performer, decision.action, origin, ruling.content_id, *own_s))
    return rows[::-1]


def _may_reach(ruling: Ruling, first_s: float, last_s: float) -> bool:
    start_s, end_s = ruling.span_s
    return bool(ruling.decision.about_s) or (start_s < last_s and end_s > first_s)


def _ids(folder: str) -> list[str]:
    files = storage.list_folder(storage.join(folder, DECISIONS))[0]
    return sorted(found[1] for file in files if file.size and (found := _FILE.fullmatch(posixpath.basename(file.path))))


def _file(folder: str, id: str) -> str:
    return storage.join(folder, DECISIONS, f"{id}.json")


@lru_cache(maxsize=2**17)
def _read(path: str) -> Decision | None:
    """A decision's file never changes."""
    try:
        return Decision.model_validate_json(storage.read_bytes(path))
    except FileNotFoundError:  # It was just undone.
        return None
    except ValidationError:
        log.warning("%s is damaged, so that decision does not count.", path)
        return None
