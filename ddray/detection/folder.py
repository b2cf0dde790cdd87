"""A history as people read it: its tables, and the files of its folder, which are written anew from it."""

import hashlib
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from ddray import storage
from ddray.datasets.dataset import Failure
from ddray.detection.decisions import as_decided, read_decisions, reviewed_actions, standing, update_labels
from ddray.detection.entered import with_added_columns, with_entries
from ddray.detection.events import Windows, rows_column
from ddray.detection.health import cameras_table
from ddray.detection.history import DetectionInfo, History
from ddray.detection.ledger import (
    DETECTION,
    HISTORY,
    Generation,
    Overtaken,
    existing_history,
    latest,
    next_generation,
    probabilities_file,
    uncommitted,
)
from ddray.detection.scores import EventScores
from ddray.detection.summary import events_table, ranking, trips_table, videos_table
from ddray.errors import InputError
from ddray.storage.csv_output import table_bytes
from ddray.store.files import read_record, write_json, write_table

log = logging.getLogger(__name__)

PAGE, SCORES, EDITED = "timeline.html", "scores.json", "edited"
REVIEWED = "reviewed_action"
TABLES = ("events", "videos", "trips", "performers", "vehicles", "cameras")
DETECTION_FILES = (*(f"{name}.csv" for name in TABLES), SCORES, PAGE, "events.parquet", DETECTION.marker_name)
_PLAIN, _WITH_ENTRIES = "plain", "with entries"
_RECORD = f"{HISTORY}/written.json"
"""The hash of each table as it was last written, and of the one before, in case the job was killed between."""


@dataclass(frozen=True)
class News:
    """What one run did, by the names of videos."""

    added: list[str] = field(default_factory=list)
    redone: list[str] = field(default_factory=list)
    """They had changed, or were scored with another model or setting."""
    incomplete: list[str] = field(default_factory=list)
    road_facing: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Detection:
    path: str
    info: DetectionInfo
    events: pa.Table
    videos: pa.Table
    trips: pa.Table
    performers: pa.Table
    vehicles: pa.Table
    """Like `performers`, worst first."""
    cameras: pa.Table
    history: History = field(repr=False)
    decided: History = field(repr=False)
    """The history with what reviewers decided in the place of the model's events. The summaries are of this."""
    news: News = field(default_factory=News)

    @classmethod
    def of(cls, path: str, history: History, news: News | None = None) -> Detection:
        rulings = standing(history, read_decisions(path))
        decided = as_decided(history, rulings)
        assert decided.info
        videos, distractions = videos_table(decided), decided.info.distractions
        performers, vehicles = (ranking(videos, by, distractions) for by in ("performer", "vehicle"))
        events = events_table(history).append_column(REVIEWED, reviewed_actions(history, rulings))
        tables = events, videos, trips_table(videos, distractions), performers, vehicles
        return cls(path, decided.info, *tables, cameras_table(history.videos), history, decided, news or News())

    @property
    def scores(self) -> EventScores | None:
        return self.info.scores

    @property
    def failures(self) -> list[Failure]:
        return self.info.failures

    @property
    def page(self) -> str:
        return storage.join(self.path, PAGE)


def write_probabilities(folder: str, video: str, key: str, windows: Windows, labels: list[str]) -> None:
    columns = {
        "video": pa.repeat(video, len(windows.starts_s)),
        "start_s": windows.starts_s,
        "end_s": windows.ends_s,
        "probabilities": rows_column(windows.probabilities),
    }
    write_table(probabilities_file(folder, key), pa.table(columns, metadata={"labels": json.dumps(labels)}))


def save(new: Generation, history: History, page: Callable[[Detection], str], news: News | None = None) -> Detection:
    """Commit a history together with the files that show it. Raise `Overtaken` if another job has saved one since."""
    assert history.info
    detection = Detection.of(new.folder, history, news)
    _write_views(new, detection, page)
    if detection.scores:
        write_json(new.file(SCORES), detection.scores.model_dump())
    DETECTION.write_marker(new.file(DETECTION.marker_name), history.info.model_dump())
    detection = replace(detection, history=new.commit(history))
    if not detection.scores:
        storage.remove(storage.join(new.folder, SCORES))
    update_labels(new.folder, history)  # The roster may name other drivers now.
    return detection


def revise(
    folder: str, page: Callable[[Detection], str], change: Callable[[History], History] = lambda history: history
) -> Detection:
    """Save a change to a folder's history, whatever other jobs save meanwhile, and write its files anew."""
    while True:
        before = existing_history(folder)
        with suppress(Overtaken), next_generation(folder, before) as new:
            return save(new, change(before), page)


def show_decisions(folder: str, page: Callable[[Detection], str]) -> None:
    """Write the tables and the page anew. It commits nothing, since that would make a running job start again."""
    while (history := existing_history(folder)).generation:
        with uncommitted(folder, history) as new:
            _write_views(new, Detection.of(folder, history), page)
        if latest(folder)[0] == history.generation:
            return
    revise(folder, page)  # Format 1 keeps its history in the files that would be replaced.


def _write_views(new: Generation, detection: Detection, page: Callable[[Detection], str]) -> None:
    _write_tables(new, detection)
    write_table(new.file("events.parquet"), detection.events)
    storage.write_bytes(new.file(PAGE), page(detection).encode())


def _write_tables(new: Generation, detection: Detection) -> None:
    written, record = read_record(storage.join(detection.path, _RECORD)), new.file(_RECORD)
    for name in TABLES:
        table, known = _with_what_was_entered(name, detection, new.before, written.get(name, {}))
        kind = _PLAIN if table is getattr(detection, name) else _WITH_ENTRIES
        content = table_bytes(_shown(name, table, detection))
        storage.write_bytes(new.file(f"{name}.csv"), content)
        written[name] = known | {_digest(content): kind}
    write_json(record, written)


def _with_what_was_entered(
    name: str, detection: Detection, before: History, kinds: dict[str, str]
) -> tuple[pa.Table, dict[str, str]]:
    """Return a table, and the kind of its earlier file by hash. One that ddray did not write is copied to `edited`."""
    table, path = getattr(detection, name), storage.join(detection.path, f"{name}.csv")
    if not storage.exists(path):
        return table, {}
    content = storage.read_bytes(path)
    kind = kinds.get(digest := _digest(content))
    if kind is None:
        copy = storage.join(detection.path, EDITED, f"{name}-{digest[:12]}.csv")
        storage.write_bytes(copy, content)
        if before.generation or not before.info:  # Format 1 did not record what it wrote.
            log.warning("%s is not as ddray last wrote it. Added columns are kept, and a copy is %s.", path, copy)
    try:
        if kind != _PLAIN and name == "events":
            table = with_entries(table, detection.history, before, content, path)
        elif kind != _PLAIN:
            table = with_added_columns(table, detection.history, content, path)
    except InputError as error:
        log.warning("Nothing is carried on from it: %s", error)
    return table, {digest: kind or _WITH_ENTRIES}


def _shown(name: str, table: pa.Table, detection: Detection) -> pa.Table:
    """Leave out of the events the columns that say nothing."""
    if name != "events":
        return table
    optional = ("performer", "started_at", "ended_at", "note", "vehicle", REVIEWED)
    empty = [each for each in optional if not pc.count(table[each]).as_py()]
    is_one_model = not pc.any(detection.history.is_from_earlier_model(detection.info.key), min_count=0).as_py()
    return table.drop_columns([*empty, "trip", *(["model"] if is_one_model else [])])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
