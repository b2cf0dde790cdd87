"""The page of a detection: the fleet, then a driver or a vehicle, then a trip. It does not grow with the footage."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray.arrays import BoolArray, IntArray
from ddray.detection.folder import Detection
from ddray.detection.health import ROAD_FACING
from ddray.detection.history import among
from ddray.detection.saved_clips import clips_by_event
from ddray.detection.worst import worst_events
from ddray.report import detection_tables as text
from ddray.report.detection_tables import MOST_ROWS, NOUNS, ShownEvent, clock, judged, length, rate, rest
from ddray.report.page import render_page
from ddray.report.trip_timeline import Lane, Mark, lanes_of, ticks_of
from ddray.report.weekly_trend import Bar, WeeklyTrend
from ddray.wording import counted, percent

FLEET_ROWS, OWN_ROWS = 10, 5
"""Of events and of trips: in the view of the fleet, and in each other view."""
MOST_TIMELINES, MOST_MARKS = 150, 10_000
RECENT_S = 7 * 86400

type Row = dict[str, Any]


@dataclass(frozen=True)
class RankedSection:
    """A driver or a vehicle."""

    name: str
    row: Row
    share: float
    """Its rate, in per cent of the highest."""
    mostly: str
    """The action that weighs the most."""
    trend: list[Bar]
    events: list[ShownEvent]
    trips: list[Row]


@dataclass(frozen=True)
class Timeline:
    row: Row
    caption: str
    lanes: list[Lane]
    ticks: list[Mark]
    events: list[ShownEvent]


def timeline_page(detection: Detection) -> str:
    fleet, info = _Fleet(detection), detection.info
    rankings = {
        by: fleet.ranked(by, table) for by, table in zip(NOUNS, (detection.performers, detection.vehicles), strict=True)
    }
    is_recent = fleet.recent_events()
    events, trips = fleet.shown(fleet.worst[is_recent[fleet.worst]][:FLEET_ROWS]), fleet.trips[:FLEET_ROWS].to_pylist()
    is_flat = len(detection.trips) == 1 or not any(rankings.values())
    wanted = [row["trip"] for row in trips]
    if not is_flat:
        wanted += [event.trip for event in events]
        # Everyone's worst trip comes before anyone's second.
        wanted += [name for ranked in rankings.values() for name in _in_turn(map(_trips_of, ranked))]
    timelines = list(fleet.timelines(list(dict.fromkeys(wanted))[:MOST_TIMELINES]))
    anchors = {(by, each.name): f"{NOUNS[by]}-{n}" for by in NOUNS for n, each in enumerate(rankings[by], start=1)}
    anchors |= {("trip", each.row["trip"]): f"trip-{n}" for n, each in enumerate(timelines, start=1)}
    return render_page(
        "timeline.html",
        info=info,
        headline=text.headline(detection),
        notes=info.notes[:MOST_ROWS],
        is_flat=is_flat,
        anchors={} if is_flat else anchors,
        trend=fleet.trend.of_fleet(),
        rankings={} if is_flat else rankings,
        counts={"performer": len(detection.performers), "vehicle": len(detection.vehicles), "trip": len(fleet.trips)},
        events=events,
        are_all_recent=bool(is_recent.all()),
        clips=fleet.latest_clips(),
        trips=trips,
        timelines=timelines,
        cameras=text.cameras_table(detection),
        tables=text.further_tables(detection),
        nouns=NOUNS,
        rate=rate,
        judged=judged,
        clock=clock,
        rest=rest,
        counted=counted,
    )


class _Fleet:
    def __init__(self, detection: Detection) -> None:
        self._detection, self._history = detection, detection.decided
        videos, all_videos = detection.videos, self._history.videos
        self._clocks_s = all_videos["clock_s"].fill_null(np.nan).to_numpy()
        self._clips = clips_by_event(self._history)
        self.worst = worst_events(self._history, len(self._history.events))
        self.trips = detection.trips.sort_by([("weighted_events", "descending"), ("distracted_s", "descending")])
        self.trend = WeeklyTrend(
            self._clocks_s[pc.not_equal(all_videos["status"], ROAD_FACING).to_numpy()],
            videos["weighted_events"].to_numpy(),
            pc.add(videos["normal_s"], videos["distracted_s"]).to_numpy(),
        )

    def shown(self, rows: IntArray) -> list[ShownEvent]:
        return text.shown_events(self._detection, rows, self._clips)

    def recent_events(self) -> BoolArray:
        """Tell those of the last days of footage, and those without a time. A clock in the future sets no end."""
        last_s = self._clocks_s[self._clocks_s < time.time() + RECENT_S].max(initial=-np.inf)
        return np.asarray(~(self._clocks_s <= last_s - RECENT_S))[self._history.video_of_events]

    def latest_clips(self) -> list[ShownEvent]:
        rows = self.worst[np.isin(self.worst, list(self._clips))]
        latest = np.argsort(-self._clocks_s[self._history.video_of_events[rows]], kind="stable")
        return self.shown(rows[latest[:MOST_ROWS]])

    def ranked(self, by: str, ranking: pa.Table) -> list[RankedSection]:
        rows, severities = ranking[:MOST_ROWS].to_pylist(), self._detection.info.severities
        names = [row[by] for row in rows]
        firm = [row for row in rows if not row["little_footage"]] or rows
        top = max((row["weighted_events_per_hour"] or 0 for row in firm), default=0) or 1
        trends = self.trend.of_groups(_places(self._detection.videos[by], names), len(names))
        places = _firsts(_places(self.trips[by], names), len(names))
        trips = iter(self.trips.take(np.concatenate([np.empty(0, int), *places])).to_pylist())

        def mostly(row: Row) -> str:
            weights = {action: row[f"{action}_events"] * severity for action, severity in severities.items()}
            return max(weights, key=weights.__getitem__) if row["events"] else ""

        return [
            RankedSection(
                *(row[by], row, round(100 * min((row["weighted_events_per_hour"] or 0) / top, 1), 1), mostly(row)),
                *(trend, events, list(islice(trips, len(own)))),
            )
            for row, trend, events, own in zip(rows, trends, self._worst_of(by, names), places, strict=True)
        ]

    def timelines(self, names: list[str]) -> Iterator[Timeline]:
        records = {each.videos[0]["video"]: each for each in self._history.trips(names)}
        rows = {row["trip"]: row for row in self.trips.filter(among(self.trips["trip"], names)).to_pylist()}
        marks = 0
        for name, events in zip(names, self._worst_of("trip", names), strict=True):
            lanes = lanes_of(records[name], self._detection.info)
            yield Timeline(rows[name], _caption(rows[name]), lanes, ticks_of(records[name]), events)
            if (marks := marks + sum(len(lane.marks) for lane in lanes)) > MOST_MARKS:
                return

    def _worst_of(self, column: str, names: list[str]) -> list[list[ShownEvent]]:
        groups = _places(self._history.videos[column], names)[self._history.video_of_events[self.worst]]
        places = _firsts(groups, len(names))
        events = iter(self.shown(self.worst[np.concatenate([np.empty(0, int), *places])]))
        return [list(islice(events, len(own))) for own in places]


def _places(column: pa.ChunkedArray, names: list[str]) -> IntArray:
    return np.asarray(pc.index_in(column, pa.array(names, pa.string())).fill_null(-1).to_numpy(), np.int64)


def _firsts(groups: IntArray, count: int) -> list[IntArray]:
    """Return where the first few of each group are."""
    (members,) = np.nonzero(groups >= 0)
    order = members[np.argsort(groups[members].astype(np.int16), kind="stable")]
    edges = np.searchsorted(groups[order], np.arange(count + 1))
    return [order[edges[group] : edges[group + 1]][:OWN_ROWS] for group in range(count)]


def _trips_of(ranked: RankedSection) -> list[str]:
    return list(_in_turn([[row["trip"] for row in ranked.trips], [event.trip for event in ranked.events]]))


def _in_turn(lists: Iterable[list[str]]) -> Iterator[str]:
    return filter(None, chain.from_iterable(zip_longest(*lists)))


def _caption(row: Row) -> str:
    share = row["distracted_share"]
    parts = [
        row["started_at"] and f"from {clock(row['started_at'])}",
        length(row["duration_s"]) + (f" in {row['videos']:,} files" if row["videos"] > 1 else ""),
        "nothing could be judged" if share is None else f"{percent(share)} distracted",
        counted(row["events"], "event"),
    ]
    return " · ".join(filter(None, parts))
