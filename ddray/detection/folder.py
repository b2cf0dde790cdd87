"""The result of one detection, and its folder."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from ddray import storage
from ddray.datasets.dataset import Failure
from ddray.detection.events import Event, Timeline, Windows, rows_column
from ddray.detection.health import VideoHealth
from ddray.errors import DamagedFileError
from ddray.extractors.plan import FeatureOrigin
from ddray.storage.csv_output import csv_bytes
from ddray.storage.output import Output, Replacement
from ddray.store.files import FolderKind, read_table, write_json, write_table
from ddray.wording import some_of

DETECTION = FolderKind("detection", version=1)
PAGE = "timeline.html"
PROBABILITIES = "probabilities"
EVENTS = pa.schema(
    [
        ("video", pa.string()),
        ("start_s", pa.float64()),
        ("end_s", pa.float64()),
        ("action", pa.string()),
        ("confidence", pa.float64()),
        ("performer", pa.string()),
        ("started_at", pa.string()),  # as text, since each recording may have its own time zone
        ("ended_at", pa.string()),
        ("note", pa.string()),
    ]
)
_PLAIN_FILES = ("events.csv", "videos.csv", "performers.csv", "cameras.csv", "scores.json", PAGE)
DETECTION_FILES = (*_PLAIN_FILES, "events.parquet", DETECTION.marker_name)
_OWN_FILE = re.compile(r"[0-9a-f]{24}\.parquet")


class EventScores(BaseModel):
    """Each ratio is None when there was nothing to divide by."""

    labelled_s: float
    normal_s: float
    frame_accuracy: float | None
    true_events: int
    event_precision: float | None
    event_recall: float | None
    event_f1: float | None
    false_alarms: int
    false_alarms_per_hour: float | None
    overlap_score: float | None


class DetectionInfo(BaseModel):
    key: str
    """Made from the model and the settings, but not the videos, so that a folder may grow."""
    model: str
    experiment: str
    labels: list[str]
    normal: str
    distractions: list[str]
    input: str
    settings: dict[str, Any]
    scores: EventScores | None
    failures: list[Failure]
    notes: list[str]
    video_keys: dict[str, str]
    """Each changes with what its video holds, and names the video's file of probabilities."""
    truth_keys: dict[str, str] = {}
    """Of the true spans of each video that was scored."""
    content_ids: dict[str, str] = {}
    origins: dict[str, FeatureOrigin] = {}
    """With `content_ids`, tells why a video's key has changed. ddray 0.1 recorded neither."""
    health: dict[str, VideoHealth] = {}


@dataclass(frozen=True)
class Detection:
    path: str
    info: DetectionInfo
    events: pa.Table
    videos: pa.Table
    performers: pa.Table
    cameras: pa.Table

    @property
    def scores(self) -> EventScores | None:
        return self.info.scores

    @property
    def failures(self) -> list[Failure]:
        return self.info.failures

    @property
    def page(self) -> str:
        return storage.join(self.path, PAGE)


def events_table(timelines: Iterable[Timeline]) -> pa.Table:
    batches = [pa.RecordBatch.from_pylist(list(_event_rows(timeline)), EVENTS) for timeline in timelines]
    return pa.Table.from_batches(batches, EVENTS).combine_chunks()


def earlier_results(out: Output, now: DetectionInfo) -> dict[str, tuple[list[Event], VideoHealth]]:
    """Return the events and health that `out` holds, by video. Raise if adding to it would lose any, or its scores."""
    folder = out.path
    if out.overwrite or DETECTION.read(folder) is None:
        return {}
    info = DETECTION.open(folder, DetectionInfo)
    earlier = info.video_keys
    if lost := [video for video, known in earlier.items() if now.video_keys.get(video) != known]:
        out.refuse_to_replace(_how_they_differ(lost, info, now))
    if info.scores and (
        rescored := [each for each in earlier if now.truth_keys.get(each) != info.truth_keys.get(each)]
    ):
        out.refuse_to_replace(f"scores against other true spans of {some_of(rescored)} than this --truth gives")
    try:
        table = read_table(storage.join(folder, "events.parquet"))
    except DamagedFileError, FileNotFoundError:
        return {}
    present = _probability_files(folder)
    events = defaultdict(list)
    names = [name for name in (*EVENTS.names[:5], "note") if name in table.column_names]
    for video, *fields in _rows(table.select(names)):
        if video in earlier and f"{earlier[video]}.parquet" in present:
            events[video].append(Event(*fields))
    return {video: (own, info.health.get(video) or VideoHealth.of(own)) for video, own in events.items()}


def _how_they_differ(videos: Sequence[str], before: DetectionInfo, now: DetectionInfo) -> str:
    if gone := [video for video in videos if video not in now.video_keys]:
        return f"the events of videos that failed or are not in this input: {some_of(gone)}"
    if changed := [video for video in videos if before.content_ids.get(video) not in (None, now.content_ids[video])]:
        return f"the events of videos that have changed: {some_of(changed)}"
    for feature, origin in before.origins.items():
        if change := origin.change_to(now.origins.get(feature)):
            return f"events that were found with another {feature} feature: {change}"
    causes = "camera or extraction settings, performers or start times"
    causes += "" if before.content_ids else ", another precision or network, or other content"
    return f"events of {some_of(videos)} that were found with other {causes}"


def write_probabilities(new: Replacement, video: str, video_key: str, windows: Windows, labels: list[str]) -> None:
    columns = {
        "video": pa.repeat(video, len(windows.starts_s)),
        "start_s": windows.starts_s,
        "end_s": windows.ends_s,
        "probabilities": rows_column(windows.probabilities),
    }
    table = pa.table(columns, metadata={"labels": json.dumps(labels)})
    write_table(new.file(PROBABILITIES, f"{video_key}.parquet"), table)


def write_detection(new: Replacement, detection: Detection, page: str) -> None:
    folder, events = detection.path, detection.events
    write_table(new.file("events.parquet"), events)
    given = [name for name in EVENTS.names[5:] if events[name].null_count < len(events)]
    tables = {
        "events": events.select([*EVENTS.names[:5], *given]),
        "videos": detection.videos,
        "performers": detection.performers,
        "cameras": detection.cameras,
    }
    for name, table in tables.items():
        storage.write_bytes(new.file(f"{name}.csv"), csv_bytes(table.column_names, _rows(table)))
    if detection.scores:
        write_json(new.file("scores.json"), detection.scores.model_dump())
    storage.write_bytes(new.file(PAGE), page.encode())
    unused = _probability_files(folder) - {f"{key}.parquet" for key in detection.info.video_keys.values()}
    new.obsolete = {
        storage.join(folder, "scores.json"),
        *(storage.join(folder, PROBABILITIES, name) for name in unused),
    }
    DETECTION.write_marker(new.file(DETECTION.marker_name), detection.info.model_dump())


def _probability_files(folder: str) -> set[str]:
    names = (posixpath.basename(file.path) for file in storage.list_files(storage.join(folder, PROBABILITIES)))
    return set(filter(_OWN_FILE.fullmatch, names))


def _rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(4096):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _event_rows(timeline: Timeline) -> Iterator[dict[str, Any]]:
    for event in timeline.events:
        times_s = round(event.start_s, 6), round(event.end_s, 6)
        clock = [
            timeline.started_at and (timeline.started_at + timedelta(seconds=time_s)).isoformat(" ", "milliseconds")
            for time_s in times_s
        ]
        values = timeline.video, *times_s, event.action, event.confidence, timeline.performer, *clock, event.note
        yield dict(zip(EVENTS.names, values, strict=True))
