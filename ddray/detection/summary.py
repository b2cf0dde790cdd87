"""How much time was distracted, and by what, for each video and each performer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.events import Timeline
from ddray.detection.labels import is_distraction


def distractions_among(actions: Iterable[str], normal: str) -> list[str]:
    return [action for action in dict.fromkeys(actions) if is_distraction(action, normal)]


def totals(timelines: Iterable[Timeline], normal: str, distractions: Sequence[str]) -> dict[str, Any]:
    """The distracted share is of the time that could be judged, so it leaves out no_driver and uncertain."""
    durations_s = defaultdict(list)
    for timeline in timelines:
        for event in timeline.events:
            durations_s[event.action].append(event.duration_s)
    distracted_s = sum(sum(durations_s[action]) for action in distractions)
    judged_s = distracted_s + sum(durations_s[normal])
    row = {
        "duration_s": round(sum(map(sum, durations_s.values())), 3),
        "normal_s": round(sum(durations_s[normal]), 3),
        "distracted_s": round(distracted_s, 3),
        "uncertain_s": round(sum(durations_s[UNCERTAIN]), 3),
        "no_driver_s": round(sum(durations_s[NO_DRIVER]), 3),
        "distracted_share": round(distracted_s / judged_s, 4) if judged_s else None,
        "events": sum(len(durations_s[action]) for action in distractions),
    }
    for action in distractions:
        row[f"{action}_events"] = len(durations_s[action])
        row[f"{action}_longest_s"] = round(max(durations_s[action], default=0), 3)
    return row


def videos_table(timelines: Iterable[Timeline], normal: str, distractions: Sequence[str]) -> pa.Table:
    rows = [
        {"video": each.video, "performer": each.performer, **totals([each], normal, distractions)} for each in timelines
    ]
    return pa.Table.from_pylist(rows, _schema([("video", pa.string()), ("performer", pa.string())], distractions))


def performers_table(timelines: Iterable[Timeline], normal: str, distractions: Sequence[str]) -> pa.Table:
    """Videos without a performer are in no row."""
    by_performer = defaultdict(list)
    for timeline in timelines:
        if timeline.performer is not None:
            by_performer[timeline.performer].append(timeline)
    rows = [
        {"performer": performer, "videos": len(own), **totals(own, normal, distractions)}
        for performer, own in sorted(by_performer.items())
    ]
    return pa.Table.from_pylist(rows, _schema([("performer", pa.string()), ("videos", pa.int64())], distractions))


def _schema(first: list[tuple[str, pa.DataType]], distractions: Sequence[str]) -> pa.Schema:
    names = totals([], "", distractions)
    return pa.schema([*first, *((name, pa.int64() if name.endswith("events") else pa.float64()) for name in names)])
