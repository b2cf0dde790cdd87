"""All that a detection folder has found, as a table of videos and a table of events. It outlives the footage."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from ddray.arrays import FloatArray, IntArray
from ddray.datasets.dataset import Failure
from ddray.detection.events import SAME_TIME_S, Event, within
from ddray.detection.health import ROAD_FACING, STATES
from ddray.detection.scores import EventScores
from ddray.extractors.plan import FeatureOrigin
from ddray.keys import make_key

WHOLE, INCOMPLETE = "whole", "incomplete"
"""A video's status is one of these, or ROAD_FACING."""
VIDEOS = pa.schema(
    [
        ("video", pa.string()),  # its name, which never changes
        ("path", pa.string()),  # where it was last seen
        ("size", pa.int64()),
        ("stamp", pa.string()),
        ("content_id", pa.string()),
        ("seen", pa.string()),  # a key of how it was listed and scored, which spares an unchanged file a look
        ("basis", pa.string()),  # a key of the model and the settings that found its events
        ("model", pa.string()),
        ("key", pa.string()),  # names its file of probabilities
        ("features", pa.string()),  # as JSON, the keys under which the store keeps them
        ("status", pa.string()),
        ("camera", pa.string()),
        ("width", pa.int64()),
        ("height", pa.int64()),
        ("vehicle", pa.string()),
        ("performer", pa.string()),
        ("listed_performer", pa.string()),  # by a manifest, which wins over the roster
        ("started_at", pa.string()),  # as text, since each recording may have its own time zone
        ("clock_s", pa.float64()),  # the same on its wall clock, in seconds since 1970
        ("chapter_of", pa.string()),
        ("duration_s", pa.float64()),
        ("trip", pa.string()),  # the name of its trip's first video
        ("trip_start_s", pa.float64()),  # where in the trip it takes over
        ("skip_s", pa.float64()),  # how much of its start repeats the video before
        *((f"{state}_s", pa.float64()) for state in STATES),
        ("findings", pa.list_(pa.string())),
        ("facing_left_s", pa.float64()),
        ("facing_right_s", pa.float64()),
    ]
)
EVENTS = pa.schema(
    [
        ("video", pa.string()),  # in which it starts
        ("start_s", pa.float64()),
        ("end_s", pa.float64()),  # past that video's end, if it goes on in the next
        ("action", pa.string()),
        ("confidence", pa.float64()),
        ("started_at", pa.string()),
        ("ended_at", pa.string()),
        ("note", pa.string()),
    ]
)
MOST_SLICES = 2000
type VideoRow = dict[str, Any]


class SavedClip(BaseModel):
    """A file in the folder `clips`, and the event that it shows."""

    file: str
    video: str
    start_s: float
    end_s: float
    action: str


class DetectionInfo(BaseModel):
    """Of the latest run, except that the actions are those of all runs."""

    key: str
    """Made from the model and the settings of detection."""
    basis: str = ""
    """Made from those and the settings of extraction and of every camera."""
    model: str
    model_name: str = ""
    """As the column `model` has it."""
    experiment: str
    labels: list[str]
    normal: str
    normals: list[str] = []
    distractions: list[str]
    severities: dict[str, float] = {}
    input: str
    store: str | None = None
    settings: dict[str, Any]
    extraction: dict[str, Any] = {}
    """The settings of extraction and of the cameras."""
    inherited_cameras: list[dict[str, Any]] = []
    """The model's camera groups, which apply before those."""
    frame_rate: float | None = None
    """The setting `dataset.frame_rate`."""
    origins: dict[str, FeatureOrigin] = {}
    scores: EventScores | None
    truth_keys: dict[str, str] = {}
    """Of the true spans of each video that was scored."""
    clips: list[SavedClip] = []
    """Of all runs."""
    failures: list[Failure]
    notes: list[str]


@dataclass(frozen=True)
class TripRecord:
    videos: list[VideoRow]
    """In order of time."""
    events: list[Event]
    """In the trip's time, from its start to its end."""

    @property
    def edges_s(self) -> list[float]:
        """Where each video takes over, and where the last ends."""
        lengths_s = (row["duration_s"] - row["skip_s"] for row in self.videos)
        return [round(edge_s, 6) for edge_s in accumulate(lengths_s, initial=0.0)]

    @property
    def offsets_s(self) -> list[float]:
        """What turns each video's time into the trip's."""
        return [edge_s - row["skip_s"] for row, edge_s in zip(self.videos, self.edges_s, strict=False)]

    def events_in(self, video: str) -> list[Event]:
        """Return the events of one of its videos, cut at its ends and in its own time."""
        place, edges_s = [row["video"] for row in self.videos].index(video), self.edges_s
        return within(self.events, edges_s[place], edges_s[place + 1], -self.offsets_s[place])

    def without(self, videos: Collection[str]) -> Iterator[TripRecord]:
        """Yield the unbroken runs of its other videos, each as a trip."""
        return (
            part for part in self.parts(lambda row: row["video"] in videos) if part.videos[0]["video"] not in videos
        )

    def parts(self, key: Callable[[VideoRow], object]) -> Iterator[TripRecord]:
        """Yield each run of videos that have the same `key` as a trip."""
        edges_s = self.edges_s
        for _, run in groupby(enumerate(self.videos), key=lambda pair: key(pair[1])):
            places, rows = zip(*run, strict=True)
            start_s, end_s = edges_s[places[0]], edges_s[places[-1] + 1]
            yield TripRecord(list(rows), within(self.events, start_s, end_s, -start_s))

    def video_rows(self) -> Iterator[VideoRow]:
        for row, edge_s in zip(self.videos, self.edges_s, strict=False):
            yield row | {"trip": self.videos[0]["video"], "trip_start_s": edge_s}

    def event_rows(self) -> Iterator[dict[str, Any]]:
        edges_s, offsets_s = np.array(self.edges_s[:-1]), self.offsets_s
        for event in self.events:
            first, last = np.searchsorted(edges_s, [event.start_s + SAME_TIME_S, event.end_s - SAME_TIME_S]) - 1
            shifts_s = -offsets_s[first], -offsets_s[last]
            yield {
                "video": self.videos[first]["video"],
                "start_s": round(event.start_s + shifts_s[0], 6) + 0.0,
                "end_s": round(event.end_s + shifts_s[0], 6),
                "action": event.action,
                "confidence": event.confidence,
                "started_at": clock_text(self.videos[first]["started_at"], event.start_s + shifts_s[0]),
                "ended_at": clock_text(self.videos[last]["started_at"], event.end_s + shifts_s[1]),
                "note": event.note,
            }


@dataclass(frozen=True)
class History:
    info: DetectionInfo | None = None
    """None before the first run."""
    videos: pa.Table = field(default_factory=VIDEOS.empty_table)
    """In order of name."""
    events: pa.Table = field(default_factory=EVENTS.empty_table)
    """In order of video and time."""
    erased: frozenset[str] = frozenset()
    """The `tombstone` of each video that must not come back, though its file may still be there."""
    generation: int = 0
    """How often it had been saved when it was read."""

    def rows(self, column: str, values: Iterable[Any]) -> list[VideoRow]:
        """Return the videos that have one of `values` in a column."""
        return self.videos.filter(among(self.videos[column], values)).to_pylist()

    def forgot(self, video: str) -> bool:
        """Whether a video of that name has been erased. Each has a tombstone of size 0 too."""
        return bool(self.erased) and tombstone(video, 0) in self.erased

    def trips(self, names: Iterable[str]) -> list[TripRecord]:
        videos = {row["video"]: row for row in sorted(self.rows("trip", names), key=lambda row: row["trip_start_s"])}
        trips: dict[str, TripRecord] = defaultdict(lambda: TripRecord([], []))
        for row in videos.values():
            trips[row["trip"]].videos.append(row)
        for event in self.events.filter(among(self.events["video"], videos)).to_pylist():
            row = videos[event["video"]]
            start_s, end_s = (round(event[name] + row["trip_start_s"] - row["skip_s"], 6) for name in EVENTS.names[1:3])
            trips[row["trip"]].events.append(Event(start_s, end_s, event["action"], event["confidence"], event["note"]))
        return [replace(trip, events=sorted(trip.events, key=lambda each: each.start_s)) for trip in trips.values()]

    def with_trips(self, trips: Sequence[TripRecord] = (), without: Collection[str] = ()) -> History:
        """Return it with `trips` in the place of what it held of their videos, and `without` some videos.

        What is left of a trip that loses videos keeps its events.
        """
        going = {*without, *(row["video"] for trip in trips for row in trip.videos)}
        touched = self.trips({row["trip"] for row in self.rows("video", going)})
        trips = [*trips, *(part for trip in touched for part in trip.without(going))]
        going |= {row["video"] for trip in touched for row in trip.videos}
        videos = _exchanged(self.videos, going, (row for trip in trips for row in trip.video_rows()), ["video"])
        events = _exchanged(self.events, going, (row for trip in trips for row in trip.event_rows()), EVENTS.names[:2])
        return replace(self, videos=videos, events=events)

    def with_changes(self, changes: Mapping[str, Mapping[str, Any]]) -> History:
        """Return it with other values in some columns of the named videos."""
        rows = [row | dict(changes[row["video"]]) for row in self.rows("video", changes)]
        return replace(self, videos=_exchanged(self.videos, changes, rows, ["video"]))

    def with_one_driver_a_trip(self) -> History:
        """Return it with each trip cut where its driver changes."""
        counts = self.videos.group_by("trip").aggregate([("performer", "count_distinct", pc.CountOptions("all"))])
        shared = counts["trip"].filter(pc.greater(counts["performer_count_distinct"], 1)).to_pylist()
        return self.with_trips([part for trip in self.trips(shared) for part in trip.parts(itemgetter("performer"))])

    def is_from_earlier_model(self, key: str) -> pa.ChunkedArray:
        """For each video, whether another model or setting than `key` found its events, wherever its folder lay."""
        is_own = pc.ends_with(self.videos["model"], model_name("", key))
        return pc.and_(pc.invert(is_own), pc.not_equal(self.videos["status"], ROAD_FACING))

    @cached_property
    def video_of_events(self) -> IntArray:
        """The row in `videos` of each event."""
        return pc.index_in(self.events["video"], self.videos["video"].combine_chunks()).to_numpy().astype(np.int64)

    @cached_property
    def zeros_s(self) -> FloatArray:
        """Where each video's time 0 lies on one axis, on which all trips follow each other."""
        order = pc.sort_indices(self.videos, [("trip", "ascending"), ("trip_start_s", "ascending")]).to_numpy()
        durations_s, skips_s = (self.videos[name].to_numpy() for name in ("duration_s", "skip_s"))
        zeros_s = np.empty(len(order))
        zeros_s[order] = np.cumsum((durations_s - skips_s)[order]) - durations_s[order]
        return zeros_s

    @cached_property
    def event_bounds_s(self) -> FloatArray:
        """(events, 2): their starts and ends on that axis."""
        own_s = np.column_stack([self.events[name].to_numpy() for name in ("start_s", "end_s")])
        return np.asarray(own_s + self.zeros_s[self.video_of_events, None])


def among(column: pa.ChunkedArray, values: Iterable[Any]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(list(values), column.type))


def model_name(path: str, key: str) -> str:
    """A folder may be trained into again, so its name alone would not tell two models apart."""
    return f"{posixpath.basename(path)}@{key[:8]}"


def tombstone(video: str, size: int | None) -> str:
    """It does not tell the video's name, which may hold a driver's."""
    return make_key(video, size)


def clock_text(started_at: str | None, time_s: float) -> str | None:
    if started_at is None:
        return None
    return (datetime.fromisoformat(started_at) + timedelta(seconds=round(time_s, 6))).isoformat(" ", "milliseconds")


def _exchanged(
    table: pa.Table, videos: Collection[str], rows: Iterable[Mapping[str, Any]], order: list[str]
) -> pa.Table:
    if not videos:
        return table
    (left,) = np.nonzero(~among(table["video"], videos).to_numpy())
    both = pa.concat_tables([table, pa.Table.from_pylist(list(rows), table.schema)])
    kept = np.append(left, np.arange(len(table), len(both)))
    places = kept[pc.sort_indices(both.select(order).take(kept), [(name, "ascending") for name in order])]
    # A night changes a long history in few places, and slices of the rest cost no memory.
    runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
    if not len(places) or len(runs) > MOST_SLICES:
        return both.take(places)
    return pa.concat_tables(both.slice(run[0], len(run)) for run in runs)
