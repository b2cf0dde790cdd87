"""What people have typed into a detection's CSV files, carried into the next version of each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray.arrays import BoolArray, FloatArray, IntArray
from ddray.datasets.table import plain, text_rows
from ddray.datasets.times import parse_seconds
from ddray.detection.history import History
from ddray.detection.summary import events_table
from ddray.errors import InputError
from ddray.storage.csv_output import unguarded

FILLABLE = ("performer", "vehicle")
"""What is typed there stands for as long as ddray knows none."""
ROWS_AT_ONCE = 10_000
_SLACK_S = 1e-3
_UNNAMED = "unnamed"
type Cells = dict[str, list[str]]
"""By the heading of a column."""


def with_added_columns(table: pa.Table, history: History, content: bytes, shown: str) -> pa.Table:
    """Return a summary with the columns that people added to its earlier file. Its first column names its rows."""
    key = table.column_names[0]
    added, batches = _read(content, shown, [key], table.column_names)
    # An earlier model's actions had columns of their own.
    for action in [name.removesuffix("_longest_s") for name in added if name.endswith("_longest_s")]:
        added = [name for name in added if name not in (f"{action}_events", f"{action}_longest_s")]
    entries = _Entries(added)
    for cells in batches if added else ():
        names = cells[key]
        if key == "trip":  # It changes its name when an earlier file arrives.
            videos = _places(names, history.videos["video"])
            names = history.videos["trip"].take(pa.array(videos, mask=videos < 0)).fill_null("").to_pylist()
        entries.add(cells, _places(names, table[key]))
    return entries.appended_to(table)


def with_entries(table: pa.Table, history: History, before: History, content: bytes, shown: str) -> pa.Table:
    """Return the events with what people entered in their file, which was written from `before`.

    An entry goes to the event that now lies at the middle of its row's time. A corrected action stays for as long as
    its event is unchanged, and then becomes a note. Spreadsheets change numbers and dates by themselves, so those
    cells of ddray's own are not compared.
    """
    added, batches = _read(content, shown, ["video", "start_s", "end_s"], table.column_names)
    entries, typed = _Entries(added), _Entries(["action", "note", *FILLABLE])
    written, now, then = events_table(before), _EventLookup(history), _EventLookup(before)
    for cells in batches if len(table) else ():
        (places, is_same), (earlier, was_same) = now.events_at(cells), then.events_at(cells)
        entries.add(cells, places)
        own = _typed(cells, written.take(pa.array(earlier, mask=earlier < 0)), was_same)
        found = table["action"].take(np.maximum(places, 0)).to_pylist()
        for row in (row for row, action in enumerate(own["action"]) if action):
            if not (is_same[row] and found[row] == written["action"][earlier[row]].as_py()):
                correction, own["action"][row] = f"corrected to {own['action'][row]}", ""
                own["note"][row] = "; ".join(filter(None, [own["note"][row], correction]))
        typed.add(own, places)
    for name, column in typed.columns(len(table)).items():
        merged = pc.coalesce(table[name], column) if name in FILLABLE else pc.coalesce(column, table[name])
        table = table.set_column(table.column_names.index(name), name, merged)
    return entries.appended_to(table)


def _typed(cells: Cells, written: pa.Table, is_same: BoolArray) -> Cells:
    """Return the cells of ddray's own columns, empty unless a person changed them from what was `written` there."""
    typed = {}
    for name in ("action", "note", *FILLABLE):
        pairs = zip(cells.get(name, [""] * len(written)), written[name].to_pylist(), strict=True)
        typed[name] = ["" if cell.strip() in ("", was) or (was and name in FILLABLE) else cell for cell, was in pairs]
    return typed | {"action": [cell if same else "" for cell, same in zip(typed["action"], is_same, strict=True)]}


class _EventLookup:
    def __init__(self, history: History) -> None:
        self._history, self._order = history, np.argsort(history.event_bounds_s[:, 0])

    def events_at(self, cells: Cells) -> tuple[IntArray, BoolArray]:
        """Return the event of its own trip at the middle of each row, or -1, and whether it has the row's times."""
        history, bounds_s = self._history, self._history.event_bounds_s
        videos = _places(cells["video"], history.videos["video"])
        if not len(bounds_s):
            return np.full(len(videos), -1), np.zeros(len(videos), bool)
        zeros_s, own = (
            history.zeros_s[videos],
            history.videos.select(["trip", "skip_s", "duration_s"]).take(videos.clip(0)),
        )
        spans_s = zeros_s[:, None] + np.column_stack([_numbers(cells[name]) for name in ("start_s", "end_s")])

        def at(moments_s: FloatArray) -> IntArray:
            places = self._order[np.searchsorted(bounds_s[:, 0], moments_s, "right", sorter=self._order) - 1]
            trips = history.videos["trip"].take(history.video_of_events[places])
            return np.where(pc.equal(trips, own["trip"]).to_numpy(), places, -1)

        # Where the trip no longer reaches so far, the nearest moment of the row's video stands in.
        middles_s, first_s, last_s = spans_s.mean(axis=1), zeros_s + own["skip_s"], zeros_s + own["duration_s"]
        places = at(middles_s)
        places = np.where(places < 0, at(middles_s.clip(first_s + _SLACK_S, last_s - _SLACK_S)), places)
        places[(videos < 0) | np.isnan(middles_s)] = -1
        return places, (places >= 0) & (np.abs(bounds_s[places] - spans_s).max(axis=1) < _SLACK_S)


class _Entries:
    def __init__(self, headings: Sequence[str]) -> None:
        self._columns: dict[str, dict[int, list[str]]] = {heading: defaultdict(list) for heading in headings}

    def add(self, cells: Cells, places: IntArray) -> None:
        for heading, column in self._columns.items():
            for place, cell in zip(places.tolist(), cells[heading], strict=True):
                if cell and place >= 0 and cell not in column[place]:
                    column[place].append(cell)

    def columns(self, length: int) -> dict[str, pa.Array]:
        """Return those that hold something."""
        texts = {
            name: {place: "; ".join(it) for place, it in own.items()} for name, own in self._columns.items() if own
        }
        return {name: pa.array(map(own.get, range(length)), pa.string()) for name, own in texts.items()}

    def appended_to(self, table: pa.Table) -> pa.Table:
        filled = self.columns(len(table))
        for heading in self._columns:
            if heading in filled or not heading.startswith(_UNNAMED):
                table = table.append_column(heading, filled.get(heading, pa.nulls(len(table), pa.string())))
        return table


def _read(content: bytes, shown: str, needed: Sequence[str], own: Iterable[str]) -> tuple[list[str], Iterator[Cells]]:
    """Return the headings that are not among `own`, and the rows in batches."""
    names = {plain(name): name for name in own}
    rows = text_rows(content, shown, {plain(name) for name in needed})[1]
    header = next((row for row in rows if plain(needed[0]) in map(plain, row)), [])
    headings = _numbered([names.get(plain(cell), unguarded(cell).strip() or _UNNAMED) for cell in header])
    if not set(needed) <= set(headings):
        raise InputError(f"{shown} no longer has the columns {', '.join(needed)}.")
    added = [heading for heading in headings if heading not in names.values()]
    read = (*needed, "action", "note", *FILLABLE, *added)
    wanted = {heading: place for place, heading in enumerate(headings) if heading in read}

    def cell_reader(place: int) -> Callable[[list[str]], str]:
        return lambda row: unguarded(row[place]) if place < len(row) else ""

    batches = batched(rows, ROWS_AT_ONCE, strict=False)
    return added, ({name: list(map(cell_reader(place), batch)) for name, place in wanted.items()} for batch in batches)


def _numbered(headings: Sequence[str]) -> list[str]:
    """A second column of one name gets a number, so that neither hides the other."""
    return [
        f"{heading} ({before + 1})" if (before := headings[:place].count(heading)) else heading
        for place, heading in enumerate(headings)
    ]


def _places(names: Sequence[str], column: pa.ChunkedArray) -> IntArray:
    """Return the row of each name, or -1. Spreadsheets drop a driver's leading zeros, and may recompose accents."""
    given = pa.array([name.strip() for name in names], pa.string())
    exact = pc.index_in(given, column.combine_chunks())
    if exact.null_count:
        loose, known = (pc.utf8_normalize(pc.utf8_ltrim(each, "0"), "NFKD") for each in (given, column))
        exact = pc.coalesce(exact, pc.index_in(loose, known.combine_chunks()))
    return np.array(exact.fill_null(-1), np.int64)


def _numbers(cells: Sequence[str]) -> np.ndarray:
    def number(cell: str) -> float:
        with suppress(ValueError):
            return float(cell)
        with suppress(InputError):
            return parse_seconds(cell.strip(), marks=".,")
        return np.nan

    return np.array(list(map(number, cells)))
