"""The page of a detection: timelines of the most distracted videos. Its size does not grow with the footage."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.events import Event, Timeline
from ddray.detection.folder import Detection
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


def timeline_page(detection: Detection, timelines: Sequence[Timeline]) -> str:
    """`timelines` are in the order of the detection's videos."""
    info = detection.info
    rows = detection.videos.select(["distracted_s", "distracted_share", "events"]).to_pylist()
    ranked = sorted(zip(timelines, rows, strict=True), key=lambda pair: -pair[1]["distracted_s"])
    kinds = {info.normal: "normal", **dict.fromkeys(info.distractions, "distracted")}
    kinds |= dict.fromkeys((UNCERTAIN, NO_DRIVER), "unjudged")
    shown = [
        {"video": each.video, "caption": _caption(each, row), "lanes": _lanes(each, kinds), "ticks": _ticks(each)}
        for each, row in ranked[:MOST_TIMELINES]
    ]
    return render_page(
        "timeline.html",
        info=info,
        headline=headline(detection),
        notes=info.notes[:MOST_ROWS],
        timelines=shown,
        video_count=len(timelines),
        tables=detection_tables(detection),
    )


def _caption(timeline: Timeline, row: dict) -> str:
    share = row["distracted_share"]
    parts = [
        timeline.performer,
        timeline.started_at and f"from {timeline.started_at.isoformat(' ', 'seconds')}",
        length(timeline.duration_s),
        "nothing could be judged" if share is None else f"{percent(share)} distracted",
        counted(row["events"], "event"),
    ]
    return " · ".join(str(part) for part in parts if part)


def _lanes(timeline: Timeline, kinds: dict[str, str]) -> list[Lane]:
    by_action = defaultdict(list)
    for event in timeline.events:
        by_action[event.action].append(event)
    return [
        Lane(action, kind, length(sum(event.duration_s for event in events)), _marks(events, timeline.duration_s))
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


def _ticks(timeline: Timeline) -> list[Mark]:
    duration_s = timeline.duration_s
    step_s = next((step for step in TICK_STEPS_S if duration_s / step <= MOST_TICKS), int(duration_s / MOST_TICKS))
    return [
        Mark(round(100 * time_s / duration_s, 2), 0, elapsed(time_s))
        for time_s in range(0, int(duration_s) + 1, step_s)
    ]
