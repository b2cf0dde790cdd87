"""The result of one detection, and its folder."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from ddray import storage
from ddray.data.csv_output import csv_bytes
from ddray.data.events import Event, Timeline, Windows, rows_column
from ddray.data.formats import Format, read_table, write_json, write_table
from ddray.data.result_file import refuse_to_replace_inputs
from ddray.data.run import Failure
from ddray.data.wording import some_of
from ddray.errors import DamagedFileError, InputError

DETECTION = Format("detection", version=1)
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
    ]
)
_PLAIN_FILES = ("events.csv", "videos.csv", "performers.csv", "scores.json", PAGE)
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


@dataclass(frozen=True)
class Detection:
    path: str
    info: DetectionInfo
    events: pa.Table
    videos: pa.Table
    performers: pa.Table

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


def refuse_to_lose_files(folder: str, inputs: Iterable[str], overwrite: bool) -> None:
    """Raise if saving in `folder` would replace an input, or unasked a file that no detection wrote."""
    paths = [storage.join(folder, name) for name in _PLAIN_FILES]
    refuse_to_replace_inputs(paths, inputs)
    # An interrupted detection has no marker yet, but writes events.parquet before the rest.
    if overwrite or DETECTION.read(folder) or storage.exists(storage.join(folder, "events.parquet")):
        return
    for path in filter(storage.exists, paths):
        raise InputError(f"{path} is not from a detection. Choose another --out, or replace it with --overwrite.")


def earlier_events(
    folder: str, key: str, video_keys: Mapping[str, str], truth_keys: Mapping[str, str]
) -> dict[str, list[Event]]:
    """Return the events that `folder` already holds, by video. Raise if adding to it would lose any, or its scores."""
    DETECTION.refuse_to_replace(folder, key)
    if DETECTION.read(folder) is None:
        return {}
    info = DETECTION.open(folder, DetectionInfo)
    earlier = info.video_keys
    if lost := [video for video, known in earlier.items() if video_keys.get(video) != known]:
        raise InputError(
            f"{folder} holds the events of videos that have changed, failed or are not in this input: {some_of(lost)}. "
            "Choose another --out, or replace it with --overwrite."
        )
    if info.scores and (rescored := [each for each in earlier if truth_keys.get(each) != info.truth_keys.get(each)]):
        raise InputError(
            f"{folder} holds scores against other true spans of {some_of(rescored)}. "
            "Give the same --truth, choose another --out, or replace it with --overwrite."
        )
    try:
        table = read_table(storage.join(folder, "events.parquet"))
    except DamagedFileError, FileNotFoundError:
        return {}
    present = _probability_files(folder)
    events = defaultdict(list)
    for video, *fields in _rows(table.select(EVENTS.names[:5])):
        if video in earlier and f"{earlier[video]}.parquet" in present:
            events[video].append(Event(*fields))
    return dict(events)


def write_probabilities(folder: str, video: str, video_key: str, windows: Windows, labels: list[str]) -> None:
    columns = {
        "video": pa.repeat(video, len(windows.starts_s)),
        "start_s": windows.starts_s,
        "end_s": windows.ends_s,
        "probabilities": rows_column(windows.probabilities),
    }
    table = pa.table(columns, metadata={"labels": json.dumps(labels)})
    write_table(storage.join(folder, PROBABILITIES, f"{video_key}.parquet"), table)


def save_detection(detection: Detection, page: str) -> None:
    folder, events = detection.path, detection.events
    write_table(storage.join(folder, "events.parquet"), events)
    given = [name for name in EVENTS.names[5:] if events[name].null_count < len(events)]
    tables = {
        "events": events.select([*EVENTS.names[:5], *given]),
        "videos": detection.videos,
        "performers": detection.performers,
    }
    for name, table in tables.items():
        storage.write_bytes(storage.join(folder, f"{name}.csv"), csv_bytes(table.column_names, _rows(table)))
    if detection.scores:
        write_json(storage.join(folder, "scores.json"), detection.scores.model_dump())
    else:
        storage.remove(storage.join(folder, "scores.json"))
    storage.write_bytes(detection.page, page.encode())
    for name in _probability_files(folder) - {f"{key}.parquet" for key in detection.info.video_keys.values()}:
        storage.remove(storage.join(folder, PROBABILITIES, name))
    DETECTION.finish(folder, detection.info.model_dump())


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
        values = timeline.video, *times_s, event.action, event.confidence, timeline.performer, *clock
        yield dict(zip(EVENTS.names, values, strict=True))
