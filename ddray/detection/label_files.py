"""`labels.csv`, the manifest of what reviewers decided, and the clips that keep those moments after their footage."""

import hashlib
import json
import logging
import math
import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import lru_cache

from filelock import FileLock

from ddray import storage
from ddray.datasets.manifest import REVIEW_COLUMNS
from ddray.datasets.table import plain, text_rows
from ddray.errors import InputError
from ddray.settings import REVIEWED_CLIP, Region
from ddray.storage.csv_output import csv_bytes, unguarded
from ddray.store.files import read_record

log = logging.getLogger(__name__)

LABELS_FILE, LABELLED = "labels.csv", "review/clips"
COLUMNS = ("path", "performer", "action", "start_s", "end_s", *REVIEW_COLUMNS)
LEAST_LABEL_S = 0.2
_CORRECTABLE = COLUMNS[1:5]
_RECORD = "review/written.json"
"""The cells that ddray last gave each row, which tells them from a person's corrections."""

type _Cells = dict[str, str]


@dataclass(frozen=True)
class LabelledClip:
    path: str
    size: int
    start_s: float
    end_s: float
    """Of the moment, in the clip's own time."""


@dataclass(frozen=True)
class LabelRow:
    id: str
    """Of its decision."""
    performer: str
    action: str
    origin: tuple[str, ...]
    """The cells of REVIEW_COLUMNS."""
    content_id: str | None
    start_s: float
    end_s: float
    """The part of the moment that has this action, counted from the moment's start."""


def clip_file(folder: str, id: str, start_s: float, end_s: float, driver_region: Region | None = None) -> str:
    """Its name tells where the moment lies in it, and where the driver sits."""
    parts = ("-".join(str(round(1000 * each)) for each in part) for part in ((start_s, end_s), driver_region) if part)
    return storage.join(folder, LABELLED, f"{id}_{'_'.join(parts)}.mp4")


def labelled_clips(folder: str) -> dict[str, LabelledClip]:
    """Return them by the id of their decision."""
    return {
        found["id"]: LabelledClip(file.path, file.size, int(found["start"]) / 1000, int(found["end"]) / 1000)
        for file in storage.list_folder(storage.join(folder, LABELLED))[0]
        if (found := REVIEWED_CLIP.search(file.path))
    }


def alone(folder: str, task: str) -> AbstractContextManager[object]:
    """Keep the other processes of this machine from that task. S3 has no locks, so writers also check afterwards."""
    return nullcontext() if storage.is_remote(folder) else FileLock(storage.join(folder, "review", f".{task}.lock"))


def write_labels(folder: str, labels: Sequence[LabelRow], clips: Mapping[str, LabelledClip]) -> None:
    """Write the labels that have a clip. Rows, columns and corrections that a person entered stay."""
    path, record = storage.join(folder, LABELS_FILE), storage.join(folder, _RECORD)
    own = {row["path"]: row for row in _rows(labels, clips)}
    if not (own or storage.exists(record)):
        return
    headings, earlier = _read(path)
    written = read_record(record)  # Without it, whatever differs from the decisions is taken for a correction.
    added = [row for row in earlier if not _is_own(row)]
    by_path = {_name(row): row for row in earlier if _is_own(row)}
    # A moment that is decided again gets another clip, and takes along what was written beside it.
    left = [row for name, row in by_path.items() if name not in own]
    rows = []
    for name, row in own.items():
        before = by_path.get(name, {})
        as_written = dict(zip(_CORRECTABLE, written.get(name, ()), strict=False))
        corrected = {
            column: before[column]
            for column in before.keys() & _CORRECTABLE
            if not any(_is_same(before[column], each.get(column)) for each in (row, as_written))
        }
        rows.append((before or next((each for each in left if _overlap(each, row)), {})) | row | corrected)
    headings = list(dict.fromkeys([*headings, *COLUMNS]))
    cells = ([row.get(heading, "") for heading in headings] for row in [*rows, *added])
    storage.write_bytes(path, csv_bytes(headings, cells))
    as_given = {name: [row[column] for column in _CORRECTABLE] for name, row in own.items()}
    storage.write_bytes(record, json.dumps(as_given).encode())


def _rows(labels: Sequence[LabelRow], clips: Mapping[str, LabelledClip]) -> Iterator[_Cells]:
    """Copies of one piece of footage share the first one's performer, or they would leak into testing."""
    sizes, performers = Counter(clip.size for clip in clips.values()), dict[str, str]()
    for label in labels:
        if not (clip := clips.get(label.id)):
            continue
        start_s, end_s = clip.start_s + label.start_s, min(clip.start_s + label.end_s, clip.end_s)
        if end_s - start_s >= LEAST_LABEL_S:
            digest = _digest(clip.path) if sizes[clip.size] > 1 else None
            identities = [each for each in (digest, label.content_id) if each]
            performer = next((performers[each] for each in identities if each in performers), label.performer)
            performers |= {each: performers.get(each, performer) for each in identities}
            name, times = f"{LABELLED}/{posixpath.basename(clip.path)}", (f"{round(s, 3):g}" for s in (start_s, end_s))
            yield dict(zip(COLUMNS, (name, performer, label.action, *times, *label.origin), strict=True))


@lru_cache(maxsize=2**14)
def _digest(path: str) -> str | None:
    try:
        return hashlib.sha256(storage.read_bytes(path)).hexdigest()
    except FileNotFoundError:  # It was just undone.
        return None


def _name(row: _Cells) -> str:
    return row["path"].replace("\\", "/")


def _is_own(row: _Cells) -> bool:
    return bool(REVIEWED_CLIP.fullmatch(f"/{_name(row)}"))


def _overlap(one: _Cells, other: _Cells) -> bool:
    starts_s, ends_s = ([_number(row.get(f"video_{edge}_s")) for row in (one, other)] for edge in ("start", "end"))
    return one.get("video") == other["video"] and starts_s[0] < ends_s[1] and starts_s[1] < ends_s[0]


def _is_same(cell: str, own: str | None) -> bool:
    """Spreadsheets write numbers in their own way, a driver's too."""
    return cell == own or _number(cell) == _number(own)


def _number(cell: str | None) -> float:
    try:
        return float((cell or "").replace(",", "."))
    except ValueError:
        return math.nan


def _read(path: str) -> tuple[list[str], list[_Cells]]:
    """A file that is no table of clips is moved to `edited`."""
    if not storage.exists(path) or not (content := storage.read_bytes(path)).strip():
        return [], []
    try:
        return _parsed(content, path)
    except InputError as error:
        copy = storage.join(posixpath.dirname(path), "edited", f"labels-{hashlib.sha256(content).hexdigest()[:12]}.csv")
        storage.write_bytes(copy, content)
        log.warning("%s It is written anew, and a copy is %s.", error, copy)
        return [], []


def _parsed(content: bytes, path: str) -> tuple[list[str], list[_Cells]]:
    names = {plain(name): name for name in COLUMNS}
    delimiter, lines = text_rows(content, path, names)
    header = next((line for line in lines if "path" in map(plain, line)), None)
    if header is None:
        raise InputError(f"{path} no longer has the column path.")
    table = [[unguarded(cell).strip() for cell in line] for line in lines if any(map(str.strip, line))]
    headings: list[str] = []
    for place in range(max(map(len, [header, *table]))):
        cell = unguarded(header[place]).strip() if place < len(header) else ""
        heading = names.get(plain(cell), cell)
        headings.append(heading if heading and heading not in headings else f"{cell or 'column'} ({place + 1})")
    rows = [dict.fromkeys(headings, "") | dict(zip(headings, line, strict=False)) for line in table]
    for row in rows if delimiter != "," else ():  # Their times join others that have a decimal point.
        row |= {column: row[column].replace(",", ".") for column in ("start_s", "end_s") if column in row}
    is_named = [place < len(header) and header[place].strip() for place in range(len(headings))]
    return [each for each, named in zip(headings, is_named, strict=True) if named or any(r[each] for r in rows)], rows
