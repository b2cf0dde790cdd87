"""A detection's figures as text. Every table has a bounded number of rows; the CSV files have them all."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ddray.arrays import IntArray
from ddray.detection.folder import Detection
from ddray.detection.health import needing_attention
from ddray.detection.saved_clips import CLIPS, clips_by_event
from ddray.detection.scores import EventScores
from ddray.detection.summary import severities_of
from ddray.detection.worst import events_within, gravities, worst_events
from ddray.report.table import Table, table
from ddray.wording import MISSING, counted, percent, some_of

MOST_ROWS = 50
NAMED_EVENTS, NAMED_RANKS, NAMED_CAMERAS = 5, 3, 10
NOUNS = {"performer": "driver", "vehicle": "vehicle"}


@dataclass(frozen=True)
class ShownEvent:
    trip: str
    performer: str | None
    vehicle: str | None
    action: str
    when: str | None
    length: str
    confidence: str
    place: str
    clip: str | None
    """Relative to the detection's folder."""


def elapsed(time_s: float) -> str:
    """Return a time as a video player shows it."""
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def length(time_s: float) -> str:
    if time_s < 120:
        return f"{time_s:.1f} s"
    return f"{time_s / 60:.1f} min" if time_s < 7200 else f"{time_s / 3600:,.1f} h"


def clock(started_at: str | None) -> str | None:
    """Return a moment as the camera's clock showed it, to the second."""
    return started_at and started_at[:19]


def rate(per_hour: float | None) -> str:
    return MISSING if per_hour is None else f"{per_hour:,.1f}"


def judged(row: Mapping[str, Any]) -> str:
    return length(row["normal_s"] + row["distracted_s"])


def headline(detection: Detection) -> list[str]:
    videos = detection.videos
    whole_s, normal_s, distracted_s, uncertain_s, no_driver_s, events = (
        pc.sum(videos[name], min_count=0).as_py()
        for name in ("duration_s", "normal_s", "distracted_s", "uncertain_s", "no_driver_s", "events")
    )
    failed = f"; {len(detection.failures):,} failed" if detection.failures else ""
    lines = [f"{counted(events, 'distraction event')} in {counted(len(videos), 'video')} ({length(whole_s)}){failed}."]
    if judged_s := normal_s + distracted_s:
        lines.append(f"Distracted for {length(distracted_s)}: {percent(distracted_s / judged_s)} of the judged time.")
    unjudged_s = {"uncertain": uncertain_s, "with no driver in view": no_driver_s}
    if parts := [f"{length(time_s)} {why}" for why, time_s in unjudged_s.items() if time_s]:
        lines.append(f"Not judged: {', '.join(parts)}.")
    return lines


def camera_lines(detection: Detection) -> list[str]:
    lines = [f"Camera {name}: {matter}" for name, matter in needing_attention(detection.cameras)]
    more = [f"{len(lines):,} cameras need attention. All are in cameras.csv."] if len(lines) > NAMED_CAMERAS else []
    return [*lines[:NAMED_CAMERAS], *more]


def score_rows(scores: EventScores) -> list[tuple[str, str]]:
    def figure(value: float | None, decimals: int = 3) -> str:
        return MISSING if value is None else f"{value:.{decimals}f}"

    return [
        ("Frame accuracy", f"{percent(scores.frame_accuracy)} of {length(scores.labelled_s)} labelled"),
        (
            "Event F1",
            f"{figure(scores.event_f1)} (precision {figure(scores.event_precision)}, "
            f"recall {figure(scores.event_recall)}, {counted(scores.true_events, 'true event')})",
        ),
        (
            "False alarms per hour of normal driving",
            f"{figure(scores.false_alarms_per_hour, 1)} ({scores.false_alarms:,} in {length(scores.normal_s)})",
        ),
        ("AI City overlap score", figure(scores.overlap_score)),
    ]


def shown_events(detection: Detection, rows: IntArray, clips: Mapping[int, str]) -> list[ShownEvent]:
    """`rows` are those of the decided history, and `clips` are by them."""
    history = detection.decided
    videos = history.videos.select(["trip", "performer", "vehicle"]).take(history.video_of_events[rows]).to_pylist()
    return [
        ShownEvent(
            **video,
            action=event["action"],
            when=clock(event["started_at"]),
            length=length(event["end_s"] - event["start_s"]),
            confidence=percent(event["confidence"], 0),
            place=f"{event['video']} at {elapsed(event['start_s'])}",
            clip=f"{CLIPS}/{clips[row]}" if row in clips else None,
        )
        for row, event, video in zip(rows.tolist(), history.events.take(rows).to_pylist(), videos, strict=True)
    ]


def closing_lines(detection: Detection) -> Iterator[str]:
    """What a run ends with in the terminal."""
    yield from headline(detection)
    yield from (f"{name}: {value}" for name, value in (score_rows(detection.scores) if detection.scores else ()))
    history, news = detection.decided, detection.news
    is_new = events_within(history, [*news.added, *news.redone])
    yield _news_line(detection, int((gravities(history)[is_new] > 0).sum()))
    worst = shown_events(detection, worst_events(history, NAMED_EVENTS, is_new), clips_by_event(history))
    if worst:
        yield "The worst new events:"
    for event in worst:
        parts = event.when, event.performer or event.vehicle, f"{event.action} for {event.length}", event.place
        yield "  " + ", ".join(filter(None, [*parts, event.clip]))
    by, ranked = ("performer", detection.performers) if len(detection.performers) else ("vehicle", detection.vehicles)
    if top := ranked.filter(pc.greater(ranked["weighted_events"], 0))[:NAMED_RANKS].to_pylist():
        yield f"{NOUNS[by].capitalize()}s with the most weighted events per judged hour:"
    for row in top:
        basis = f"{counted(row['events'], 'event')} in {judged(row)}" + ", which is little" * row["little_footage"]
        yield f"  {row['rank']}. {row[by]}: {rate(row['weighted_events_per_hour'])} ({basis})"
    yield from camera_lines(detection)


def _news_line(detection: Detection, events: int) -> str:
    news = detection.news
    kinds = {
        "added": news.added,
        "scored again": news.redone,
        "incomplete": news.incomplete,
        "skipped as road-facing": news.road_facing,
    }
    parts = [f"{counted(len(videos), 'video')} {kind}" for kind, videos in kinds.items() if videos]
    found = f"; {counted(events, 'distraction event')}" if news.added or news.redone else ""
    return f"This run: {', '.join(parts)}{found}." if parts else "This run: nothing new."


def cameras_table(detection: Detection) -> Table:
    cameras = list(needing_attention(detection.cameras))
    note = rest(len(cameras), "cameras.csv")
    return table("Cameras that need attention", ["Camera", "Why"], cameras[:MOST_ROWS], note, (0, 1))


def further_tables(detection: Detection) -> list[Table]:
    scores, failures = detection.scores, [(failure.input, failure.reason) for failure in detection.failures[:MOST_ROWS]]
    tables = [
        _by_action(detection),
        table("Against the true spans", ["Measure", "Result"], score_rows(scores) if scores else [], words=(0, 1)),
        table("Failed", ["Input", "Reason"], failures, rest(len(detection.failures), "detection.json"), (0, 1)),
    ]
    return [each for each in tables if each.rows]


def _by_action(detection: Detection) -> Table:
    events, severities = detection.decided.events, detection.info.severities
    lengths = pa.table({"action": events["action"], "length_s": pc.subtract(events["end_s"], events["start_s"])})
    lengths = lengths.filter(severities_of(events["action"], detection.info) > 0)
    totals = lengths.group_by("action").aggregate([("length_s", name) for name in ("count", "sum", "max")])
    rows = [
        (
            *(row["action"], f"{severities[row['action']]:g}", f"{row['length_s_count']:,}"),
            *(length(row["length_s_sum"]), length(row["length_s_max"])),
        )
        for row in totals.sort_by([("length_s_sum", "descending"), ("action", "ascending")])[:MOST_ROWS].to_pylist()
    ]
    harmless = [action for action, severity in severities.items() if not severity]
    note = rest(len(totals), "videos.csv")
    note += f" Not counted, as their severity is 0: {some_of(harmless)}." if harmless else ""
    return table("By action", ["Action", "Severity", "Events", "Time", "Longest"], rows, note.strip())


def rest(count: int, file: str, shown: int = MOST_ROWS) -> str:
    return f"The first {shown} of {count:,}. All are in {file}." if count > shown else ""
