"""The page of a detection: timelines of the most distracted videos. Its size does not grow with the footage."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.events import Event
from ddray.detection.folder import Detection
from ddray.detection.history import TripRecord
from ddray.report.detection_tables import MOST_ROWS, detection_tables, elapsed, headline, length
from ddray.report.page import render_page
from ddray.wording import counted, percent

MOST_TIMELINES = 20
RESOLUTION = 400
"""Events of one action that are nearer to each other than this part of a timeline share a mark."""
MOST_TICKS = 8
TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400)


@dataclass(frozen=True)
class Mark:
    """Placed in per cent of the timeline."""

    left: float
    width: float
    text: str


@dataclass(frozen=True)
class Lane:
    action: str
    kind: str
    time: str
    marks: list[Mark]


def timeline_page(detection: Detection) -> str:
    info = detection.info
    rows = detection.trips.sort_by([("distracted_s", "descending")])[:MOST_TIMELINES].to_pylist()
    trips = {each.videos[0]["video"]: each for each in detection.decided.trips(row["trip"] for row in rows)}
    kinds = {**dict.fromkeys(info.normals, "normal"), **dict.fromkeys(info.distractions, "distracted")}
    kinds |= dict.fromkeys((UNCERTAIN, NO_DRIVER), "unjudged")
    shown = [
        {"video": row["trip"], "caption": _caption(row), "lanes": _lanes(trip, kinds), "ticks": _ticks(trip)}
        for row, trip in ((row, trips[row["trip"]]) for row in rows)
    ]
    return render_page(
        "timeline.html",
        info=info,
        headline=headline(detection),
        notes=info.notes[:MOST_ROWS],
        timelines=shown,
        video_count=len(detection.trips),
        tables=detection_tables(detection),
    )


def _caption(row: dict) -> str:
    share = row["distracted_share"]
    parts = [
        row["performer"],
        row["started_at"] and f"from {row['started_at']}",
        length(row["duration_s"]),
        "nothing could be judged" if share is None else f"{percent(share)} distracted",
        counted(row["events"], "event"),
    ]
    return " · ".join(str(part) for part in parts if part)


def _lanes(timeline: TripRecord, kinds: dict[str, str]) -> list[Lane]:
    by_action = defaultdict(list)
    for event in timeline.events:
        by_action[event.action].append(event)
    return [
        Lane(action, kind, length(sum(event.duration_s for event in events)), _marks(events, timeline.edges_s[-1]))
        for action, kind in kinds.items()
        if (events := by_action[action])
    ]


def _marks(events: Sequence[Event], duration_s: float) -> list[Mark]:
    groups: list[list[Event]] = []
    for event in events:
        if groups and event.end_s - groups[-1][0].start_s < duration_s / RESOLUTION:
            groups[-1].append(event)
        else:
            groups.append([event])
    return [_mark(group, duration_s) for group in groups]


def _mark(group: Sequence[Event], duration_s: float) -> Mark:
    first, last = group[0], group[-1]
    text = f"{elapsed(first.start_s)} to {elapsed(last.end_s)}"
    if len(group) > 1:
        text += f", {len(group)} spans"
    elif first.confidence is not None:
        text += f", confidence {percent(first.confidence, 0)}"
    return Mark(
        round(100 * first.start_s / duration_s, 2), round(100 * (last.end_s - first.start_s) / duration_s, 2), text
    )


def _ticks(timeline: TripRecord) -> list[Mark]:
    duration_s = timeline.edges_s[-1]
    step_s = next((step for step in TICK_STEPS_S if duration_s / step <= MOST_TICKS), int(duration_s / MOST_TICKS))
    return [
        Mark(round(100 * time_s / duration_s, 2), 0, elapsed(time_s))
        for time_s in range(0, int(duration_s) + 1, step_s)
    ]
