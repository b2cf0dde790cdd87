"""Taking videos, and every mention of them, out of a history and the files beside it."""

import posixpath
import re
import uuid
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import pyarrow.compute as pc
from pydantic import BaseModel

from ddray import storage
from ddray.datasets.dashcams import read_name
from ddray.datasets.table import plain, text_rows
from ddray.detection.clips import path_of
from ddray.detection.decisions import DECISIONS, decisions_on
from ddray.detection.folder import EDITED
from ddray.detection.history import INCOMPLETE, History, VideoRow, among, tombstone
from ddray.detection.ledger import HISTORY, PROBABILITIES, probabilities_file
from ddray.detection.saved_clips import CLIPS, without_clips_of
from ddray.errors import InputError
from ddray.settings import REVIEWED_CLIP
from ddray.storage import FileInfo
from ddray.storage.csv_output import csv_bytes, unguarded
from ddray.store.holdings import is_unfinished
from ddray.wording import MAX_QUOTED_LENGTH

_BEGUN = re.compile(r"forgetting-[0-9a-f]{32}\.json")
_PROBABILITIES = re.compile(rf"/{PROBABILITIES}/[0-9a-f]{{24}}\.parquet$")
_NAMING_COLUMNS = {"video", "trip", "performer", "vehicle", "camera", "cutfrom"}


class Erasure(BaseModel):
    """What is to go. It is saved first and removed last, so that a job that is killed can be finished."""

    videos: set[str] = set()
    paths: set[str] = set()
    content_ids: set[str] = set()
    tombstones: set[str] = set()
    decisions: set[str] = set()
    drivers: set[str] = set()
    others: set[str] = set()
    """The drivers, and the vehicles and cameras, of which no video is left."""

    @classmethod
    def of(cls, folder: str, history: History, rows: Sequence[VideoRow]) -> Erasure:
        assert history.info
        videos, paths = {row["video"] for row in rows}, [path_of(row, history.info) for row in rows]
        left = history.videos.filter(pc.invert(among(history.videos["video"], videos)))

        def gone(column: str) -> set[str]:
            return {row[column] for row in rows if row[column]} - set(pc.unique(left[column]).to_pylist())

        tombstones = {tombstone(row["content_id"], None) for row in rows if row["content_id"]}
        for row, path in zip(rows, paths, strict=True):
            for name in {row["video"], path.removeprefix(f"{history.info.input}/")}:
                # A recorder that counts its files will use the name again, for another recording.
                is_unique = row["status"] == INCOMPLETE or read_name(name).started_at
                tombstones |= {tombstone(name, None if is_unique else row["size"]), tombstone(name, 0)}
        return cls(
            videos=videos,
            paths=set(filter(None, paths)),
            content_ids={row["content_id"] for row in rows if row["content_id"]},
            tombstones=tombstones,
            decisions=decisions_on(folder, videos),
            drivers=gone("performer"),
            others=gone("vehicle") | gone("camera"),
        )

    def __or__(self, other: Erasure) -> Erasure:
        return Erasure(**{name: getattr(self, name) | getattr(other, name) for name in Erasure.model_fields})

    def applied(self, history: History) -> History:
        history = without_clips_of(history, self.videos).with_trips(without=self.videos)
        info = history.info
        assert info
        changes: dict[str, object] = {
            "notes": [note for note in info.notes if not self.is_mentioned(note)],
            "failures": [each for each in info.failures if not self.is_mentioned(f"{each.input} {each.reason}")],
        }
        if info.truth_keys.keys() & self.videos:  # The next run with true spans scores what is left.
            changes |= {"scores": None, "truth_keys": {}}
        return replace(history, info=info.model_copy(update=changes), erased=history.erased | self.tombstones)

    def shows(self, path: str, folder: str, decisions: Collection[str]) -> bool:
        """Whether the file is one of the videos, or a clip that review cut from one and `train` may have read.

        Of a decision that was undone, and so is not among the folder's `decisions`, nobody knows whom it showed.
        """
        if clip := REVIEWED_CLIP.search(path):
            return clip["id"] in self.decisions or (path.startswith(f"{folder}/") and clip["id"] not in decisions)
        return path in self.paths

    def is_mentioned(self, text: str) -> bool:
        names = (name[:MAX_QUOTED_LENGTH] for name in (*self.videos, *self.paths))
        return any(name in text for name in names) or bool(
            _words(self.drivers | self.others, re.IGNORECASE).search(text)
        )

    @cached_property
    def _names(self) -> set[str]:
        """Spreadsheets drop the zeros before a driver's number."""
        return {*self.videos, *(name.lstrip("0") for name in self.drivers | self.others)} | self.drivers | self.others

    def scrub_edited(self, folder: str, left: History) -> None:
        """Drop their rows from the copies of edited tables, and their names from the rows of others."""
        kept = {name for column in ("video", "trip") for name in left.videos[column].to_pylist()}
        for file in storage.list_folder(storage.join(folder, EDITED))[0]:
            content = storage.read_bytes(file.path)
            try:
                rows = [[unguarded(cell) for cell in row] for row in text_rows(content, file.path, _NAMING_COLUMNS)[1]]
            except InputError:  # Its quotes may be broken, so it is read as mere lines.
                lines = content.splitlines(keepends=True)
                clean = [line for line in lines if not self.is_mentioned(line.decode(errors="replace"))]
                if clean != lines and file.path.endswith(".csv"):
                    storage.write_bytes(file.path, b"".join(clean))
                continue
            if (scrubbed := self._scrubbed(rows, kept)) != rows:
                storage.write_bytes(file.path, csv_bytes(scrubbed[0], scrubbed[1:]) if scrubbed else b"")

    def _scrubbed(self, rows: Iterable[list[str]], kept: Collection[str]) -> list[list[str]]:
        scrubbed, places = [], None
        for row in rows:
            if places is None and (naming := [n for n, cell in enumerate(row) if plain(cell) in _NAMING_COLUMNS]):
                places = naming
            cells = {n: cell.strip() for n, cell in enumerate(row) if places is None or n in places}
            erased = {n for n, cell in cells.items() if cell and cell.rpartition(" at ")[0] in self.videos}
            erased |= {n for n, cell in cells.items() if cell and cell in self._names}
            is_of_another = not self.videos & {*list(cells.values())[:1]} and any(it in kept for it in cells.values())
            if not erased or is_of_another:
                scrubbed.append(["" if n in erased else cell for n, cell in enumerate(row)])
        return scrubbed

    def still_named_in(self, folder: str) -> list[str]:
        """Return the text files in which a person has written a driver's name. A mere number may be anything."""
        drivers = _words({name for name in self.drivers if not name.isdigit()}, re.NOFLAG)
        folders = folder, storage.join(folder, EDITED), storage.join(folder, DECISIONS)
        files = (file.path for each in folders for file in storage.list_folder(each)[0]) if self.drivers else ()
        paths = [path for path in files if path.lower().endswith((".csv", ".tsv", ".txt", ".json"))]
        found = storage.read_each(
            lambda path: bool(drivers.search(storage.read_bytes(path).decode(errors="replace"))), paths
        )
        return sorted(path for path, is_named in zip(paths, found, strict=True) if is_named)


def begun_erasures(folder: str) -> dict[str, Erasure]:
    """Return, by the path of its record, each that is not finished."""
    files = storage.list_folder(storage.join(folder, HISTORY))[0]
    paths = [file.path for file in files if file.size and _BEGUN.fullmatch(posixpath.basename(file.path))]
    return {path: Erasure.model_validate_json(storage.read_bytes(path)) for path in paths}


def begin(folder: str, erasure: Erasure) -> str:
    path = storage.join(folder, HISTORY, f"forgetting-{uuid.uuid4().hex}.json")
    storage.create(path, erasure.model_dump_json().encode())
    return path


def left_over(folder: str, history: History) -> list[FileInfo]:
    """Return what killed jobs left, which may be of any video, and the probabilities that `history` does not use."""
    files = storage.list_with_unfinished(folder, is_deep=False)
    for name in HISTORY, PROBABILITIES, CLIPS, EDITED, posixpath.dirname(DECISIONS):
        files += storage.list_with_unfinished(storage.join(folder, name))
    used = {probabilities_file(folder, key) for key in history.videos["key"].drop_null().to_pylist()}
    return [it for it in files if is_unfinished(it) or (_PROBABILITIES.search(it.path) and it.path not in used)]


def _words(names: Collection[str], flags: re.RegexFlag) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, sorted(names))) or '(?!)'})(?![^\W_])", flags)
