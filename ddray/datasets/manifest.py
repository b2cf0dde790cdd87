"""A table that lists clips by path."""

import re
import sys

from ddray import storage
from ddray.datasets.draft import Draft
from ddray.datasets.listing import encoding_fault
from ddray.datasets.table import Sheet, plain, read_table
from ddray.datasets.times import decimal_marks, parse_clock_time, parse_seconds
from ddray.errors import InputError
from ddray.video.source import Source
from ddray.wording import quoted, some_of

LABELS = ("performer", "action")
OPTIONAL = ("start_s", "end_s", "fold", "started_at")
TRAINING_FOLDS = frozenset({"train", "training", "val", "valid", "validation", "dev"})
MAX_LABEL_LENGTH = 200
MAX_PATH_LENGTH = 2_000
MAX_NAME_LENGTH = 255

_EDGE = "start|begin|end|stop|finish|from|to|onset|offset"
_UNIT = "t|time|timestamp|frame|idx|index|in|s|ss|sec|secs|seconds|ms|msec|min|mm|hh"
_LIKE_A_SPAN = re.compile(f"({_UNIT}){{0,3}}({_EDGE}|firstframe|lastframe)({_UNIT}){{0,5}}")
_LIKE_A_LENGTH = re.compile(f"(duration|dur|length)({_UNIT}){{0,5}}")
_UNTIDY_PATH = re.compile(r"(^|/)\.{0,2}(/|$)")
_FORMULA_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)")


def read_manifest(draft: Draft, path: str) -> None:
    shown = draft.shown(path)
    required = ("path", *LABELS) if draft.labelled else ("path",)
    table = read_table(path, shown, required, (*LABELS, *OPTIONAL))
    if not table.rows and not table.problems:
        raise InputError(f"{shown} has a header but no rows. List one clip in each row.")
    draft.problems += table.problems
    _check_other_columns(draft, table, shown)
    marks = decimal_marks((row.get(name, "") for _, row in table for name in ("start_s", "end_s")), table.delimiter)
    sources: dict[str, Source] = {}
    open_spans, unlabelled = [], []
    for number, row in table:
        if draft.labelled and not row["action"] and row.get("start_s") and row.get("end_s"):
            unlabelled.append(number)
            continue
        _read_row(draft, row, f"{shown}, row {number}", marks, sources)
        if bool(row.get("start_s")) != bool(row.get("end_s")):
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


def _read_row(draft: Draft, row: dict[str, str], origin: str, marks: str, sources: dict[str, Source]) -> None:
    """Add the row's clip, or each of the things that are wrong with it."""
    problems_before = len(draft.problems)
    name = row["path"].replace("\\", "/")
    with draft.collecting(origin):
        sources[name] = sources.get(name) or _find(draft, name)
    for column in (*LABELS, "fold"):
        if fault := _label_fault(row.get(column, ""), required=draft.labelled and column in LABELS):
            draft.problems.append(f"{origin}: the {column} {fault}")
    with draft.collecting(origin):
        span = _span(row.get("start_s", ""), row.get("end_s", ""), marks)
    with draft.collecting(origin):
        started_at = parse_clock_time(row["started_at"]) if row.get("started_at") else None
    if len(draft.problems) == problems_before:
        performer, action, fold = (sys.intern(row.get(column, "")) or None for column in (*LABELS, "fold"))
        fold = None if fold and fold.lower() in TRAINING_FOLDS else fold
        draft.add(sources[name], origin, performer, action, span, fold, started_at, name)


def _find(draft: Draft, name: str) -> Source:
    if not name:
        raise InputError("the path is empty. Fill it in or remove the row.")
    if len(name) > MAX_PATH_LENGTH or max(map(len, name.encode().split(b"/"))) > MAX_NAME_LENGTH:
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
        raise InputError(f'"{name}" cannot be read: {reason}')
    near = draft.listing.near(path)
    hint = f' Did you mean "{draft.relative(near) if is_relative else near}"?' if near else ""
    place = f" in {draft.shown(draft.root).rstrip('/')}/" if is_relative else ""
    raise InputError(f'"{name}" not found{place}.{hint}')


def _label_fault(label: str, required: bool) -> str | None:
    if not label:
        return "is empty. Fill it in or remove the row." if required else None
    if len(label) > MAX_LABEL_LENGTH:
        return f"{quoted(label)} is longer than {MAX_LABEL_LENGTH} characters. Shorten it."
    if _FORMULA_ERROR.fullmatch(label):
        return f'"{label}" is the error of a formula. Correct it in the spreadsheet.'
    return None


def _span(start: str, end: str, marks: str) -> tuple[float | None, float | None]:
    start_s, end_s = (parse_seconds(text, marks) if text else None for text in (start, end))
    if end_s is not None and end_s <= (start_s or 0):
        raise InputError(f'the span ends at "{end}", which is not after its start "{start or 0}". Correct either time.')
    return start_s, end_s


def _check_other_columns(draft: Draft, table: Sheet, shown: str) -> None:
    """A span under another heading must not quietly become the whole recording."""
    edges = {"start_s", "end_s"}.intersection(table.columns)
    patterns = [_LIKE_A_SPAN, _LIKE_A_LENGTH] if edges else [_LIKE_A_SPAN]  # Alone, a length is the whole clip's.
    alike = [name for name in table.other_columns if any(pattern.fullmatch(plain(name)) for pattern in patterns)]
    if len(edges) < 2 and alike:
        draft.problems.append(
            f'{shown}: spans are read from "start_s" and "end_s", in seconds, and not from {some_of(alike)}. '
            "Rename the columns, to something else if they are not spans."
        )
    elif unread := [name for name in table.other_columns if plain(name) != "picture"]:  # as `ddray segment` writes
        draft.notes.append(f"{shown}: columns that are not read: {some_of(unread)}.")
