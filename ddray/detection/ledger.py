"""How a history is saved, so that no killed job and no second job can lose any of it.

A job writes the whole next generation under names of its own, and then creates `history/<generation>.commit`, which
names them. Only one job can create it. Another that tried reads the history again, and adds its work to that.
"""

import json
import logging
import posixpath
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from ddray import storage
from ddray.datasets.dashcams import read_name
from ddray.datasets.times import clock_s
from ddray.detection.actions import default_severity
from ddray.detection.events import Event
from ddray.detection.health import VideoHealth
from ddray.detection.history import EVENTS, VIDEOS, WHOLE, DetectionInfo, History, model_name
from ddray.errors import DamagedFileError, InputError, StorageError
from ddray.store.files import FolderKind, parquet_bytes, read_table

log = logging.getLogger(__name__)

DETECTION = FolderKind("detection", version=2)
HISTORY, PROBABILITIES = "history", "probabilities"
_COMMIT = re.compile(r"(\d+)\.commit")
_PART = re.compile(r"((\d+)-[0-9a-f]{32})-[\w.]+")
_PROBABILITIES = re.compile(r"([0-9a-f]{24})\.parquet")


class Overtaken(Exception):
    """Another job saved the history after this one had read it."""


def open_history(folder: str) -> History:
    """Return what a folder holds, in any format version. One that holds no detection has an empty history."""
    generation, name = latest(folder)
    while name:
        try:
            return _read(folder, name, generation)
        except (FileNotFoundError, DamagedFileError, ValueError) as error:
            if (generation, name) == (newer := latest(folder)):
                raise InputError(f"The history in {folder} cannot be read: {error}. Restore it from a copy.") from None
            generation, name = newer
    marker = DETECTION.read(folder)
    if marker and marker["format_version"] > 1:
        raise InputError(f"{folder} has lost its folder `{HISTORY}`. Restore it, or choose another --out.")
    return replace(_migrated(folder, marker["video_keys"]) if marker else History(), generation=generation)


def existing_history(folder: str) -> History:
    if (history := open_history(folder)).info is None:
        raise InputError(f"{folder} holds no detection. Name the --out of `ddray detect`.")
    return history


def latest(folder: str) -> tuple[int, str | None]:
    """Return the highest generation, and the name of the latest that was saved whole."""
    files = storage.list_folder(storage.join(folder, HISTORY))[0]
    commits = {int(found[1]): file for file in files if (found := _COMMIT.fullmatch(posixpath.basename(file.path)))}
    whole = [generation for generation, file in commits.items() if file.size]
    return max(commits, default=0), storage.read_bytes(commits[max(whole)].path).decode() if whole else None


@dataclass
class Generation:
    """The next state of a folder, while it is being written. Nobody sees any of it before `commit`."""

    folder: str
    before: History
    name: str
    _staged: dict[str, str] = field(default_factory=dict)

    def file(self, name: str) -> str:
        """Return where to write the folder's file of that name, which then takes its place at the commit."""
        return self._staged.setdefault(name, _part(self.folder, self.name, f"next.{posixpath.basename(name)}"))

    def commit(self, history: History) -> History:
        """Save the history, and remove what only earlier generations need. Raise `Overtaken` if it is too late."""
        assert history.info
        folder, generation = self.folder, self.before.generation + 1
        fields = {"format_version": DETECTION.version, **history.info.model_dump(), "erased": sorted(history.erased)}
        storage.create(_part(folder, self.name, "info.json"), json.dumps(fields).encode())
        storage.create(_part(folder, self.name, "videos.parquet"), parquet_bytes(history.videos))
        storage.create(_part(folder, self.name, "events.parquet"), parquet_bytes(history.events))
        if not storage.create(storage.join(folder, HISTORY, f"{generation:06}.commit"), self.name.encode()):
            raise Overtaken
        try:
            for name, staged in self._staged.items():
                storage.move(staged, storage.join(folder, name))
        except StorageError:
            if latest(folder)[0] == generation:  # Or a later job has cleared them away, and writes its own.
                raise
        if latest(folder)[0] == generation:
            others = [(file, own) for file, own, number in _parts(folder) if number <= generation and own != self.name]
            # The parts of more than the one generation before show that a job was killed, or is about to be overtaken.
            is_tidy = len({own for _, own in others}) <= bool(self.before.generation)
            _remove_probabilities(folder, history, self.before if is_tidy else None)
            _remove(file for file, _ in others)
        return replace(history, generation=generation)


@contextmanager
def next_generation(folder: str, before: History) -> Iterator[Generation]:
    """A block that fails before its commit leaves the folder as it was."""
    new = Generation(folder, before, f"{before.generation + 1:06}-{uuid.uuid4().hex}")
    try:
        storage.write_bytes(_part(folder, new.name, "begun.txt"), b"")
        yield new
    except Exception:
        with suppress(OSError):
            generation, name = latest(folder)
            parts = _parts(folder)
            if generation == before.generation and {own for _, own, _ in parts} <= {name, new.name}:
                _remove_probabilities(folder, before, None)
            _remove(file for file, own, _ in parts if own == new.name != name)
            if name != new.name and generation != before.generation:  # It may have written probabilities since.
                storage.write_bytes(_part(folder, new.name, "begun.txt"), b"")
        raise


@contextmanager
def uncommitted(folder: str, history: History) -> Iterator[Generation]:
    """Replace files that show a history, and leave it as it is. A job that commits meanwhile writes its own."""
    new = Generation(folder, history, f"{history.generation:06}-{uuid.uuid4().hex}")
    try:
        yield new
        for name, staged in new._staged.items():
            if latest(folder)[0] == history.generation:
                storage.move(staged, storage.join(folder, name))
    except StorageError:
        if latest(folder)[0] == history.generation:
            raise
    finally:
        _remove(new._staged.values())


def probabilities_file(folder: str, key: str) -> str:
    return storage.join(folder, PROBABILITIES, f"{key}.parquet")


def _remove_probabilities(folder: str, history: History, before: History | None) -> None:
    """Remove those of `before` that `history` does not use, or else all such that a listing finds."""
    if before:
        keys = before.videos["key"].drop_null()
    else:
        names = (posixpath.basename(file.path) for file in storage.list_files(storage.join(folder, PROBABILITIES)))
        keys = pa.chunked_array([[it[1] for name in names if (it := _PROBABILITIES.fullmatch(name))]], pa.string())
    unused = keys.filter(pc.invert(pc.is_in(keys, history.videos["key"].combine_chunks())))
    _remove(probabilities_file(folder, key) for key in unused.to_pylist())


def _parts(folder: str) -> list[tuple[str, str, int]]:
    files = storage.list_folder(storage.join(folder, HISTORY))[0]
    return [(file.path, it[1], int(it[2])) for file in files if (it := _PART.fullmatch(posixpath.basename(file.path)))]


def _part(folder: str, name: str, part: str) -> str:
    return storage.join(folder, HISTORY, f"{name}-{part}")


def _remove(paths: Iterable[str]) -> None:
    storage.read_each(storage.remove, list(paths))


def _read(folder: str, name: str, generation: int) -> History:
    fields = json.loads(storage.read_bytes(_part(folder, name, "info.json")))
    DETECTION.refuse_newer(folder, fields["format_version"])
    videos, events = (read_table(_part(folder, name, f"{part}.parquet")) for part in ("videos", "events"))
    return History(DetectionInfo.model_validate(fields), videos, events, frozenset(fields["erased"]), generation)


def _migrated(folder: str, video_keys: dict[str, str]) -> History:
    """Format 1 knew each video by its name alone, and had no trips."""
    info = DETECTION.open(folder, DetectionInfo)
    info.model_name, info.normals = model_name(info.model, info.key), [info.normal]
    info.severities = {action: default_severity(action) for action in info.distractions}
    try:
        table = read_table(storage.join(folder, "events.parquet"))
    except (DamagedFileError, FileNotFoundError) as error:
        log.warning("The earlier events cannot be read, and are found again where there is footage: %s", error)
        return History(info)
    by_video: dict[str, list[dict]] = {}
    for row in table.to_pylist():
        by_video.setdefault(row["video"], []).append(row)
    videos = []
    for video, rows in sorted(by_video.items()):
        first, name = rows[0], read_name(video)
        started_at = first["started_at"] or (name.started_at and name.started_at.isoformat(" "))
        health = VideoHealth.of([Event(row["start_s"], row["end_s"], row["action"]) for row in rows])
        videos.append(
            {"video": video, "basis": info.key, "model": info.model_name, "key": video_keys.get(video), "status": WHOLE}
            | {"camera": name.camera, "vehicle": name.vehicle, "started_at": started_at}
            | {"performer": first["performer"], "listed_performer": first["performer"]}
            | {"clock_s": started_at and clock_s(datetime.fromisoformat(started_at), None)}
            | {"duration_s": rows[-1]["end_s"], "trip": video, "trip_start_s": 0, "skip_s": 0, **health.columns()}
        )
    events = pa.Table.from_pylist([row for video in sorted(by_video) for row in by_video[video]], EVENTS)
    return History(info, pa.Table.from_pylist(videos, VIDEOS), events)
