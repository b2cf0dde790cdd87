"""What the page lists, from one state of the history and the decisions."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, NonNegativeInt

from ddray.arrays import BoolArray, IntArray
from ddray.detection.decisions import Decision, Ruling, rulings_of_events, standing
from ddray.detection.history import History, TripRecord, clock_text
from ddray.detection.worst import worst_events
from ddray.errors import InputError
from ddray.review.moments import Moment

PAGE_LENGTH = 40
WANTED_EXAMPLES, WANTED_DRIVERS = 10, 3
"""Of each action. With three drivers, settings can be chosen on one and scored on another."""

type Item = dict[str, Any]
"""A moment as the page shows it. Its times are those of its video."""


class Filters(BaseModel):
    driver: str = ""
    vehicle: str = ""
    action: str = ""
    since: date | None = None
    until: date | None = None
    with_decided: bool = False
    after: NonNegativeInt = 0
    """How many places of the whole queue, filtered or not, have been seen."""


@dataclass(frozen=True)
class Ranked:
    """What depends on the history alone."""

    history: History

    @cached_property
    def order(self) -> IntArray:
        """The rows of the distractions, worst first."""
        return worst_events(self.history, len(self.history.events))

    @cached_property
    def columns(self) -> pa.Table:
        """What filters look at, in that order."""
        events, videos = self.history.events, self.history.videos
        own = videos.select(["performer", "vehicle"]).take(self.history.video_of_events[self.order])
        days = pc.utf8_slice_codeunits(events["started_at"].take(self.order), 0, len("2027-01-01"))
        return own.append_column("action", events["action"].take(self.order)).append_column("day", days)

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        named = {"driver": "performer", "vehicle": "vehicle", "action": "action", "day": "day"}
        return {name: sorted(self.columns[own].drop_null().unique().to_pylist()) for name, own in named.items()}

    def matching(self, filters: Filters) -> BoolArray:
        tests = [
            (pc.equal, "performer", filters.driver),
            (pc.equal, "vehicle", filters.vehicle),
            (pc.equal, "action", filters.action),
            (pc.greater_equal, "day", filters.since),
            (pc.less_equal, "day", filters.until),
        ]
        matches = np.ones(len(self.order), bool)
        for test, column, value in tests:
            if value:
                matches &= test(self.columns[column], str(value)).fill_null(False).to_numpy()
        return matches


class Queues:
    def __init__(self, ranked: Ranked, decisions: Sequence[Decision]) -> None:
        assert ranked.history.info
        self.ranked, self.decisions = ranked, decisions
        self.history, self.info = ranked.history, ranked.history.info

    @cached_property
    def rulings(self) -> list[Ruling]:
        return standing(self.history, self.decisions)

    @cached_property
    def actions(self) -> list[str]:
        """All but normal driving: the model's, and then those of reviewers as they came, so that keys stay."""
        own = (each.action for each in self.decisions if each.is_label and not each.is_normal)
        return [each for each in dict.fromkeys([*self.info.distractions, *own]) if each != self.info.normal]

    def events(self, filters: Filters) -> dict[str, Any]:
        (places,) = np.nonzero(self.ranked.matching(filters) & (filters.with_decided | (self._ruling_places < 0)))
        shown = places[places >= filters.after][:PAGE_LENGTH]
        rows = self.history.events.select(["video", "start_s", "end_s", "action", "confidence"])
        moments = [Moment(**row) for row in rows.take(self.ranked.order[shown]).to_pylist()]
        after = int(shown[-1]) + 1 if len(shown) and shown[-1] < places[-1] else None
        return {"items": self.items(moments), "total": len(places), "after": after}

    def decided(self, after: int) -> dict[str, Any]:
        """Return the latest first."""
        shown, stop = self.rulings[::-1][after : after + PAGE_LENGTH], after + PAGE_LENGTH
        decisions = (each.decision for each in shown)
        items = self.items([Moment(it.video, *it.about_s or (it.start_s, it.end_s), "") for it in decisions])
        items = [item | {"decision": _brief(ruling)} for item, ruling in zip(items, shown, strict=True)]
        return {"items": items, "total": len(self.rulings), "after": stop if stop < len(self.rulings) else None}

    def labelled(self) -> list[Moment]:
        decisions = (each.decision for each in self.rulings)
        return [
            Moment(it.video, it.start_s, it.end_s, self.info.normal if it.is_normal else it.action) for it in decisions
        ]

    def items(self, moments: Sequence[Moment]) -> list[Item]:
        rows = {row["video"]: row for row in self.history.rows("video", {each.video for each in moments})}
        items = []
        for moment in moments:
            item = asdict(moment) | dict.fromkeys(("driver", "vehicle", "started_at", "decision"))
            if row := rows.get(moment.video):
                shift_s = row["trip_start_s"] - row["skip_s"]
                ruling = self.ruling_on(row["trip"], moment.start_s + shift_s, moment.end_s + shift_s)
                item |= {"driver": row["performer"], "vehicle": row["vehicle"]}
                item["started_at"] = clock_text(row["started_at"], moment.start_s)
                item["decision"] = ruling and _brief(ruling, shift_s)
            items.append(item)
        return items

    def ruling_on(self, trip: str, start_s: float, end_s: float) -> Ruling | None:
        return next((each for each in reversed(self._by_trip[trip]) if each.settles(start_s, end_s)), None)

    def trip_of(self, video: str) -> tuple[TripRecord, float]:
        """Return a video's trip, and what turns its time into the trip's."""
        for row in self.history.rows("video", [video]):
            (trip,) = self.history.trips([row["trip"]])
            return trip, row["trip_start_s"] - row["skip_s"]
        raise InputError(f'The history no longer holds "{video}".')

    def timeline(self, video: str) -> dict[str, Any]:
        """Return what the model found in a video's trip and what was decided, in that video's time."""
        trip, shift_s = self.trip_of(video)
        found = [
            Moment(video, round(it.start_s - shift_s, 6), round(it.end_s - shift_s, 6), it.action, it.confidence)
            for it in trip.events
            if it.action not in self.info.normals
        ]
        return {
            "start_s": -shift_s,
            "end_s": trip.edges_s[-1] - shift_s,
            "events": self.items(found),
            "decisions": [_brief(each, shift_s) for each in self._by_trip[trip.videos[0]["video"]]],
        }

    def progress(self, with_clips: Collection[str]) -> dict[str, Any]:
        """`with_clips` are the ids of the decisions that can be trained on."""
        (places,) = np.nonzero(self._ruling_places >= 0)
        found = self.ranked.columns["action"].take(places).to_pylist()
        answers = [self.rulings[place].decision.action for place in self._ruling_places[places]]
        seen, right = Counter(found), Counter(one for one, other in zip(found, answers, strict=True) if one == other)
        performers = defaultdict(list)
        for ruling in self.rulings:
            if (decision := ruling.decision).id in with_clips:
                performers[self.info.normal if decision.is_normal else decision.action].append(ruling.performer)
        actions = [
            {"action": action, "reviewed": seen[action], "right": right[action]}
            | {"examples": len(performers[action]), "drivers": len(set(performers[action]))}
            for action in (self.info.normal, *self.actions)
        ]
        return {
            "actions": actions,
            "events": len(self.ranked.order),
            "reviewed": len(places),
            "decisions": len(self.rulings),
            "wanted": {"examples": WANTED_EXAMPLES, "drivers": WANTED_DRIVERS},
        }

    @cached_property
    def _ruling_places(self) -> IntArray:
        """Of the ranked events."""
        return rulings_of_events(self.history, self.rulings)[self.ranked.order]

    @cached_property
    def _by_trip(self) -> dict[str, list[Ruling]]:
        by_trip = defaultdict(list)
        for ruling in self.rulings:
            by_trip[ruling.trip].append(ruling)
        return by_trip


def _brief(ruling: Ruling, shift_s: float | None = None) -> dict[str, Any]:
    """Its times are those of a video with that shift, or of its own."""
    start_s, end_s = (round(time_s - (ruling.shift_s if shift_s is None else shift_s), 6) for time_s in ruling.span_s)
    return {"id": ruling.decision.id, "action": ruling.decision.action, "start_s": start_s, "end_s": end_s}
