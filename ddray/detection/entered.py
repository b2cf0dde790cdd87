"""What people have typed into a detection's CSV files, carried into the next version of each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray.arrays import IntArray
from ddray.datasets.table import plain, text_rows
from ddray.detection.history import History
from ddray.errors import InputError
from ddray.storage.csv_output import unguarded

CORRECTABLE = ("action", "note")
"""Spreadsheets change numbers and dates by themselves, so only these cells of ddray's own count as corrections."""
ROWS_AT_ONCE = 10_000
type Cells = dict[str, list[str]]
"""By the heading of a column."""


def with_added_columns(table: pa.Table, content: bytes, shown: str, own: Iterable[str]) -> pa.Table:
    """Return a summary with the columns that people added to its earlier file. Its first column names its rows."""
    key = table.column_names[0]
    added, batches = _read(content, shown, [key], own)
    entries = _Entries(added)
    for cells in batches if added else ():
        entries.add(cells, _places(cells[key], table[key]))
    return entries.appended_to(table)


def with_entries(table: pa.Table, history: History, content: bytes, shown: str, own: Iterable[str]) -> pa.Table:
    """Return the events with what people entered in their earlier file.

    An added cell goes to the event that now lies at the middle of its row's time. A corrected cell stays for as long
    as its event is unchanged.
    """
    added, batches = _read(content, shown, ["video", "start_s", "end_s", "confidence"], own)
    entries, corrections = _Entries(added), defaultdict[str, dict[int, str]](dict)
    bounds_s = history.event_bounds_s
    order = np.argsort(bounds_s[:, 0])
    confidences = table["confidence"].fill_null(np.nan).to_numpy()
    for cells in batches if len(table) else ():
        videos = _places(cells["video"], history.videos["video"])
        spans_s = history.zeros_s[videos, None] + np.column_stack([_numbers(cells[n]) for n in ("start_s", "end_s")])
        places = order[np.searchsorted(bounds_s[:, 0], spans_s.mean(axis=1), "right", sorter=order) - 1]
        places[(videos < 0) | np.isnan(spans_s).any(axis=1)] = -1
        entries.add(cells, places)
        is_same = np.isclose(confidences[places], _numbers(cells["confidence"]), rtol=0, atol=1e-6, equal_nan=True)
        (same,) = np.nonzero((places >= 0) & is_same & (np.abs(bounds_s[places] - spans_s).max(axis=1) < 1e-3))
        for name in cells.keys() & CORRECTABLE:
            for row, found in zip(same.tolist(), table[name].take(places[same]).to_pylist(), strict=True):
                if cells[name][row].strip() not in ("", found):
                    corrections[name][int(places[row])] = cells[name][row]
    for name, values in corrections.items():
        corrected = pc.coalesce(_column(values, len(table)), table[name])
        table = table.set_column(table.column_names.index(name), name, corrected)
    return entries.appended_to(table)


class _Entries:
    def __init__(self, headings: Sequence[str]) -> None:
        self._columns: dict[str, dict[int, list[str]]] = {heading: defaultdict(list) for heading in headings}

    def add(self, cells: Cells, places: IntArray) -> None:
        for heading, column in self._columns.items():
            for place, cell in zip(places.tolist(), cells[heading], strict=True):
                if cell and place >= 0 and cell not in column[place]:
                    column[place].append(cell)

    def appended_to(self, table: pa.Table) -> pa.Table:
        for heading, column in self._columns.items():
            texts = {place: "; ".join(cells) for place, cells in column.items()}
            table = table.append_column(heading, _column(texts, len(table)))
        return table


def _read(content: bytes, shown: str, needed: Sequence[str], own: Iterable[str]) -> tuple[list[str], Iterator[Cells]]:
    """Return the headings that are not among `own`, and the rows in batches."""
    names = {plain(name): name for name in own}
    rows = text_rows(content, shown, {plain(name) for name in needed})[1]
    header = next((row for row in rows if plain(needed[0]) in map(plain, row)), [])
    headings = _numbered([names.get(plain(cell), unguarded(cell).strip()) for cell in header])
    if not set(needed) <= set(headings):
        raise InputError(f"{shown} no longer has the columns {', '.join(needed)}.")
    added = [heading for heading in headings if heading and heading not in names.values()]
    wanted = {heading: place for place, heading in enumerate(headings) if heading in (*needed, *CORRECTABLE, *added)}

    def cell_reader(place: int) -> Callable[[list[str]], str]:
        return lambda row: unguarded(row[place]) if place < len(row) else ""

    batches = batched(rows, ROWS_AT_ONCE, strict=False)
    return added, ({name: list(map(cell_reader(place), batch)) for name, place in wanted.items()} for batch in batches)


def _numbered(headings: Sequence[str]) -> list[str]:
    """A second column of one name gets a number, so that neither hides the other."""
    return [
        f"{heading} ({before + 1})" if heading and (before := headings[:place].count(heading)) else heading
        for place, heading in enumerate(headings)
    ]


def _places(names: Sequence[str], column: pa.ChunkedArray) -> IntArray:
    """Return the row of each name, or -1. Spreadsheets drop the zeros before a driver's number."""
    given = pa.array([name.strip() for name in names], pa.string())
    exact = pc.index_in(given, column.combine_chunks())
    if exact.null_count:
        exact = pc.coalesce(exact, pc.index_in(given, pc.utf8_ltrim(column, "0").combine_chunks()))
    return np.array(exact.fill_null(-1), np.int64)


def _numbers(cells: Sequence[str]) -> np.ndarray:
    def number(cell: str) -> float:
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            return np.nan

    return np.array(list(map(number, cells)))


def _column(values: dict[int, str], length: int) -> pa.Array:
    return pa.array(map(values.get, range(length)), pa.string())
