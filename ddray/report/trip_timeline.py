"""A trip as a lane of marks for each action. Their number does not grow with its length."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.events import Event
from ddray.detection.history import DetectionInfo, TripRecord
from ddray.report.detection_tables import elapsed, length
from ddray.wording import percent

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


def lanes_of(timeline: TripRecord, info: DetectionInfo) -> list[Lane]:
    """An action whose severity is 0 is shown like normal driving."""
    kinds = dict.fromkeys(info.normals, "normal")
    for action, severity in sorted(info.severities.items(), key=lambda pair: (pair[1] > 0, -pair[1])):
        kinds[action] = "distracted" if severity else "normal"
    kinds |= dict.fromkeys((UNCERTAIN, NO_DRIVER), "unjudged")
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


def ticks_of(timeline: TripRecord) -> list[Mark]:
    duration_s = timeline.edges_s[-1]
    step_s = next((step for step in TICK_STEPS_S if duration_s / step <= MOST_TICKS), int(duration_s / MOST_TICKS))
    return [
        Mark(round(100 * time_s / duration_s, 2), 0, elapsed(time_s))
        for time_s in range(0, int(duration_s) + 1, step_s)
    ]
