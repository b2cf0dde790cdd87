"""A detection's figures as text. Every table has a bounded number of rows; the CSV files have them all."""

import pyarrow as pa
import pyarrow.compute as pc

from ddray.detection.folder import Detection
from ddray.detection.health import needing_attention
from ddray.detection.scores import EventScores
from ddray.report.table import Table, table
from ddray.wording import MISSING, counted, percent

MOST_ROWS = 50
LONGEST_EVENTS = 10
NAMED_CAMERAS = 10


def elapsed(time_s: float) -> str:
    """Return a time as a video player shows it."""
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def length(time_s: float) -> str:
    if time_s < 120:
        return f"{time_s:.1f} s"
    return f"{time_s / 60:.1f} min" if time_s < 7200 else f"{time_s / 3600:,.1f} h"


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
    if uncertain_s or no_driver_s:
        lines.append(f"Not judged: {length(uncertain_s)} uncertain, {length(no_driver_s)} with no driver in view.")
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


def detection_tables(detection: Detection) -> list[Table]:
    scores, events = detection.scores, detection.events
    distractions = events.filter(pc.is_in(events["action"], pa.array(detection.info.distractions, pa.string())))
    distractions = distractions.append_column("length_s", pc.subtract(distractions["end_s"], distractions["start_s"]))
    failures = [(failure.input, failure.reason) for failure in detection.failures[:MOST_ROWS]]
    cameras = list(needing_attention(detection.cameras))
    tables = [
        table(
            "Cameras that need attention",
            ["Camera", "Why"],
            cameras[:MOST_ROWS],
            _rest(len(cameras), "cameras.csv"),
            (0, 1),
        ),
        table("Against the true spans", ["Measure", "Result"], score_rows(scores) if scores else [], words=(0, 1)),
        _by_action(distractions),
        _by_performer(detection.performers),
        _longest(distractions),
        table("Failed", ["Input", "Reason"], failures, _rest(len(detection.failures), "detection.json"), (0, 1)),
    ]
    return [each for each in tables if each.rows]


def _by_action(distractions: pa.Table) -> Table:
    totals = distractions.group_by("action").aggregate([("length_s", name) for name in ("count", "sum", "max")])
    rows = [
        (row["action"], f"{row['length_s_count']:,}", length(row["length_s_sum"]), length(row["length_s_max"]))
        for row in _top(totals, "length_s_sum", MOST_ROWS)
    ]
    return table("By action", ["Action", "Events", "Time", "Longest"], rows, _rest(len(totals), "videos.csv"))


def _by_performer(performers: pa.Table) -> Table:
    rows = [
        (
            *(row["performer"], row["videos"], length(row["duration_s"]), percent(row["distracted_share"])),
            *(f"{row['events']:,}", length(row["uncertain_s"]), length(row["no_driver_s"])),
        )
        for row in _top(performers, "distracted_share", MOST_ROWS)
    ]
    header = ["Performer", "Videos", "Recorded", "Distracted", "Events", "Uncertain", "No driver"]
    return table("By performer", header, rows, _rest(len(performers), "performers.csv"))


def _longest(distractions: pa.Table) -> Table:
    rows = [
        (row["video"], row["action"], elapsed(row["start_s"]), length(row["length_s"]), percent(row["confidence"], 0))
        for row in _top(distractions, "length_s", LONGEST_EVENTS)
    ]
    return table("Longest events", ["Video", "Action", "From", "Length", "Confidence"], rows, words=(0, 1))


def _top(rows: pa.Table, column: str, count: int) -> list[dict]:
    return rows.take(pc.sort_indices(rows, [(column, "descending")])[:count]).to_pylist()


def _rest(count: int, file: str) -> str:
    return f"The first {MOST_ROWS} of {count:,}. All are in {file}." if count > MOST_ROWS else ""
