"""A table that lists clips by path."""

import os
import re
import sys
from collections.abc import Mapping

from ddray import storage
from ddray.datasets.dataset import EarlierAnswer
from ddray.datasets.draft import Draft, FileGoneError
from ddray.datasets.listing import encoding_fault
from ddray.datasets.performers import is_in_paths, performer_in_path
from ddray.datasets.recordings import frame_rate_of
from ddray.datasets.span_columns import IN_SECONDS, doubtful_spans
from ddray.datasets.table import MissingColumnError, Sheet, headings_among, plain, read_table
from ddray.datasets.times import decimal_marks, parse_clock_time, parse_seconds
from ddray.datasets.video_search import VideoSearch, is_too_long
from ddray.errors import InputError
from ddray.video.source import Source
from ddray.wording import quoted, some_of

LABELS = ("performer", "action")
TIMES = ("start_s", "end_s", "duration")
OPTIONAL = ("start_s", "end_s", "fold", "started_at", "vehicle")
REVIEW_COLUMNS = ("found_by", "found_action", "video", "video_start_s", "video_end_s", "decided_at")
"""What `ddray review` adds. The first tells that a manifest is from there."""
TRAINING_FOLDS = frozenset({"train", "training", "val", "valid", "validation", "dev"})
MAX_LABEL_LENGTH = 200
SECONDS_IN = {"s": 1, "ms": 0.001, "min": 60}

_UNTIDY_PATH = re.compile(r"(^|/)\.{0,2}(/|$)")
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")
"""JSON can hold one, and no result file can."""
_FORMULA_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)")


def read_manifest(draft: Draft, path: str) -> None:
    shown = draft.shown(path)
    mapped = _mapped(draft, path)
    table = _read_columns(draft, path, mapped)
    if not (table.rows or table.problems or draft.files_expire):
        raise InputError(f"{shown} has a header but no rows. List one clip in each row.")
    draft.problems += table.problems
    _check_other_columns(draft, table, shown, mapped)
    rows = _Rows(draft, table, path, mapped)
    open_spans, unlabelled = [], []
    for number, row in table:
        has_start, has_end = bool(row.get("start_s")), any(row.get(name) for name in TIMES[1:] if name in table.columns)
        if draft.labelled and not row["action"] and has_start and has_end:
            unlabelled.append(number)
            continue
        rows.add({name: row[name] for name in table.columns}, f"{shown}, row {number}", _found(row))
        if has_start != has_end:
            open_spans.append(number)
    if unlabelled and len(unlabelled) == len(table.rows):
        raise InputError(f"{shown}: no row has an action. Fill in the action column for the spans to learn from.")
    if unlabelled:
        draft.notes.append(
            f"{shown}, row {unlabelled[0]}: a span whose action is empty has no label, and is left out. "
            f"Rows like this: {len(unlabelled):,} of {len(table.rows):,}."
        )
    if open_spans:
        draft.notes.append(
            f"{shown}, row {open_spans[0]}: a span with only one time runs from the recording's start or to its end. "
            f"Rows like this: {len(open_spans):,}."
        )
    by_zoning = {entry.started_at.tzinfo is None: entry for entry in reversed(draft.entries) if entry.started_at}
    if len(by_zoning) > 1:
        draft.problems.append(
            f"{by_zoning[True].origin}: started_at has no time zone, but it has one in {by_zoning[False].origin}. "
            "Give a zone in every row or in none."
        )


def _found(row: Mapping[str, str]) -> EarlierAnswer | None:
    if "found_by" not in row:
        return None
    return EarlierAnswer(row["found_by"], row.get("found_action", ""), row.get("video") or row["path"])


def _mapped(draft: Draft, path: str) -> dict[str, str]:
    """Return the headings that the settings give, by the manifest's own names for them.

    One job may read several tables, so they do not apply to one that has the manifest's headings in their place.
    """
    chosen = draft.settings.columns.model_dump(exclude_none=True)
    mapped = {f"{name}_s" if name in ("start", "end") else name: heading for name, heading in chosen.items()}
    there = mapped and headings_among(path, draft.shown(path), ["path", "start_s", "end_s", *mapped.values()])
    if there and there.isdisjoint(mapped.values()) and ("path" in mapped or {"start_s", "end_s"} <= there):
        return {}
    return mapped


def _read_columns(draft: Draft, path: str, mapped: Mapping[str, str]) -> Sheet:
    """A manifest's own headings serve where the mapped ones are missing."""
    labels = LABELS[1:] if is_in_paths(draft) else LABELS
    required = [
        "path",
        *(labels if draft.labelled else ()),
        *(name for name in mapped if name not in ("path", *LABELS)),
    ]
    optional = [*labels, *(name for name in OPTIONAL if name != "end_s" or "duration" not in mapped)]
    headings = IN_SECONDS | {name: (heading, name) for name, heading in mapped.items()}
    try:
        return read_table(path, draft.shown(path), required, optional, headings)
    except MissingColumnError as error:
        raise InputError(f"{error} The setting dataset.columns names a table's own headings.") from None


class _Rows:
    def __init__(self, draft: Draft, table: Sheet, path: str, mapped: Mapping[str, str]) -> None:
        self._draft, self._path = draft, path
        times = [name for name in TIMES if name in table.columns]
        self._marks = decimal_marks((row[name] for _, row in table for name in times), table.delimiter)
        in_use = {name for name, heading in mapped.items() if table.columns.get(name) == heading}
        self._units = {name: draft.settings.time_unit if name in in_use else "s" for name in TIMES}
        self._search = VideoSearch(draft) if "path" in in_use else None
        self._sources: dict[str, Source | None] = {}
        self._rates: dict[str, float] = {}

    def add(self, row: dict[str, str], origin: str, found: EarlierAnswer | None) -> None:
        """Add the row's clip, or each of the things that are wrong with it."""
        draft = self._draft
        problems_before = len(draft.problems)
        name, source = row["path"].replace("\\", "/"), None
        with draft.collecting(origin):
            source = self._sources[name] = self._sources.get(name) or self._unless_expired(name)
            if source and is_in_paths(draft):
                row["performer"] = performer_in_path(draft, source.path)
        for column in (*LABELS, "fold", "vehicle"):
            if column in row and (fault := label_fault(row[column], required=draft.labelled and column in LABELS)):
                draft.problems.append(f"{origin}: the {column} {fault}")
        with draft.collecting(origin):
            span = self._span(row, source)
        with draft.collecting(origin):
            started_at = parse_clock_time(row["started_at"]) if row.get("started_at") else None
        if source and len(draft.problems) == problems_before:
            performer, action, fold = (sys.intern(row.get(column, "")) or None for column in (*LABELS, "fold"))
            fold = None if fold and fold.lower() in TRAINING_FOLDS else fold
            listed_as, vehicle = None if self._search else name, row.get("vehicle") or None
            draft.add(source, origin, performer, action, span, fold, started_at, listed_as, vehicle, found)

    def _unless_expired(self, name: str) -> Source | None:
        try:
            return self._source(name)
        except FileGoneError as error:
            if not self._draft.files_expire:
                raise
            self._draft.missing[name] = str(error)
            return None

    def _source(self, name: str) -> Source:
        try:
            return _find(self._draft, name)
        except InputError:
            if not (self._search and name):
                raise
        return self._search.find(name, self._path)  # Another program's table need not have been written beside it.

    def _span(self, row: dict[str, str], source: Source | None) -> tuple[float | None, float | None]:
        start_s, end_s, duration_s = (
            self._seconds(name, row[name], source) if row.get(name) else None for name in TIMES
        )
        end_s = end_s if duration_s is None else round((start_s or 0) + duration_s, 9)
        if end_s is not None and end_s <= (start_s or 0):
            start, end = row.get("start_s") or 0, row.get("end_s") or start_s or 0
            raise InputError(f'the span ends at "{end}", which is not after its start "{start}". Correct either time.')
        return start_s, end_s

    def _seconds(self, column: str, text: str, source: Source | None) -> float:
        settings, unit = self._draft.settings, self._units[column]
        value = parse_seconds(text, self._marks)
        if unit == "s":
            return value
        if re.search("[:s]", text, re.IGNORECASE) or (unit != "min" and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text)):
            raise InputError(f'"{text}" is not a plain number, as dataset.time_unit "{unit}" needs.')
        if unit != "frames":
            return round(value * SECONDS_IN[unit], 9)
        if source and source.path not in self._rates:
            self._rates[source.path] = settings.label_rate or frame_rate_of(source)
        if column != "duration":
            value = max(value - settings.first_frame + (column == "end_s" and settings.end_frame_included), 0)
        return value / (self._rates[source.path] if source else 1)


def _find(draft: Draft, name: str) -> Source:
    if not name:
        raise InputError("the path is empty. Fill it in or remove the row.")
    if is_too_long(name):
        raise InputError(f"{quoted(name)} is too long to be a path.")
    is_relative = "://" not in name and not name.startswith(("/", "~/"))
    path = storage.join(draft.root, name) if is_relative else name
    if not is_relative or _UNTIDY_PATH.search(name):
        path = storage.absolute(path)
    if fault := encoding_fault(path):
        raise InputError(fault)
    if source := draft.finder.find(path):
        return source
    if reason := draft.listing.why_skipped(path):
        raise (FileGoneError if _leads_nowhere(path) else InputError)(f'"{name}" cannot be read: {reason}')
    near = draft.listing.near(path)
    hint = f' Did you mean "{draft.relative(near) if is_relative else near}"?' if near else ""
    place = f" in {draft.shown(draft.root).rstrip('/')}/" if is_relative else ""
    raise FileGoneError(f'"{name}" not found{place}.{hint}')


def _leads_nowhere(path: str) -> bool:
    return os.path.islink(path) and not os.path.exists(path)


def label_fault(label: str, required: bool) -> str | None:
    if not label:
        return "is empty. Fill it in or remove the row." if required else None
    if len(label) > MAX_LABEL_LENGTH:
        return f"{quoted(label)} is longer than {MAX_LABEL_LENGTH} characters. Shorten it."
    if _HALF_A_CHARACTER.search(label):
        return f"{quoted(ascii(label))} is not valid text. Type it again."
    if _FORMULA_ERROR.fullmatch(label):
        return f'"{label}" is the error of a formula. Correct it in the spreadsheet.'
    return None


def _check_other_columns(draft: Draft, table: Sheet, shown: str, mapped: Mapping[str, str]) -> None:
    known = REVIEW_COLUMNS if "found_by" in table.other_columns else ()
    others = [name for name in table.other_columns if name not in known]
    if alike := [name for name in doubtful_spans(table, mapped.values()) if name not in known]:
        draft.problems.append(
            f"{shown}: {some_of(alike)} may give spans, in a unit that is not known. Name the columns and their unit "
            'as dataset.columns and dataset.time_unit, or rename them: to "start_s" and "end_s" if they are seconds, '
            "and to something else if they are not spans."
        )
    elif unread := [name for name in others if plain(name) != "picture"]:  # as `ddray segment` writes
        draft.notes.append(f"{shown}: columns that are not read: {some_of(unread)}.")
