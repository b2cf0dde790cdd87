"""Reading the named columns of a table, as a spreadsheet saved it."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from ddray import storage
from ddray.datasets.listing import suffix
from ddray.errors import InputError, did_you_mean
from ddray.storage.csv_output import unguarded
from ddray.wording import some_of

WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm")
TABLE_EXTENSIONS = (".csv", ".tsv", ".txt", *WORKBOOK_EXTENSIONS)
DELIMITERS = ",;\t|"
MAX_BYTES = 64 * 2**20
MAX_ROWS = 500_000
MAX_ROWS_WITH_EMPTY = 2**20
"""All that a spreadsheet has."""
MAX_LINE_LENGTH = 100_000
MAX_HEADER_ROW = 50


@dataclass(frozen=True)
class Sheet:
    columns: tuple[str, ...]
    """Those of the wanted columns that it has."""
    other_columns: tuple[str, ...]
    delimiter: str | None
    rows: list[tuple[int, tuple[str, ...]]]
    """The number that a spreadsheet shows, and the cells of `columns`."""
    problems: list[str]

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        return ((number, dict(zip(self.columns, cells, strict=True))) for number, cells in self.rows)


def plain(name: str) -> str:
    """Return `name` without letter case, spaces and punctuation, so that "Start (s)" is "start_s"."""
    return re.sub(r"[\W_]+", "", name).casefold()


def read_table(path: str, shown: str, required: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
    """Return the rows below the header, which is the early row that names the most wanted columns."""
    if (size := storage.file_info(path).size) > MAX_BYTES:
        raise InputError(f"{shown} has {size / 2**20:,.0f} MiB; the limit is {MAX_BYTES // 2**20} MiB. Split it.")
    wanted = {plain(name): name for name in [*required, *optional]}
    if suffix(path) in WORKBOOK_EXTENSIONS:
        delimiter, rows = None, _sheet_rows(storage.read_bytes(path), shown, wanted)
    else:
        delimiter, rows = _text_rows(storage.read_bytes(path), shown, wanted)
    numbered = enumerate(rows, start=1)
    top = list(islice(numbered, MAX_HEADER_ROW))
    if not any(cell.strip() for _, row in top for cell in row):
        raise InputError(f"{shown} is empty. It needs a header with the columns {some_of(required)}.")
    header_number, header = max(top, key=lambda row: (_count(row[1], wanted), sum(map(bool, row[1]))))
    places = _places(header, f"{shown}, row {header_number}", wanted, required)
    others = tuple(name.strip() for name in header if name.strip() and plain(name) not in wanted)
    table = Sheet(tuple(places), others, delimiter, [], [])
    header_cells = tuple(header[place].strip() for place in places.values())
    for number, row in chain(top[header_number:], numbered):
        cells = tuple(row[place].strip() if place < len(row) else "" for place in places.values())
        if delimiter and any(cell.strip() for cell in row[len(header) :]):
            table.problems.append(
                f"{shown}, row {number}: it has {len(row)} cells and the header has {len(header)}. "
                f"Put double quotes around a value that holds {delimiter!r}."
            )
        elif any(cells) and cells != header_cells:  # files that were joined repeat their header
            table.rows.append((number, tuple(unguarded(cell).strip() for cell in cells) if delimiter else cells))
        if len(table.rows) + len(table.problems) > MAX_ROWS or number > MAX_ROWS_WITH_EMPTY:
            raise InputError(f"{shown} has more than the limit of {MAX_ROWS:,} rows. Split it.")
    return table


def _count(row: Iterable[str], wanted: Collection[str]) -> int:
    return len({plain(cell) for cell in row}.intersection(wanted))


def _places(header: list[str], origin: str, wanted: dict[str, str], required: Sequence[str]) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, cell in enumerate(header):
        if (name := wanted.get(plain(cell))) and places.setdefault(name, place) != place:
            raise InputError(f'{origin}: two columns are called "{name}". Rename or remove one.')
    if missing := [name for name in required if name not in places]:
        found = [cell.strip() for cell in header if cell.strip()]
        others = [cell for cell in found[:100] if plain(cell) not in wanted]
        hint = next(filter(None, (did_you_mean(cell, missing) for cell in others)), "")
        raise InputError(f"{origin}: the header lacks {some_of(missing)}. It has {some_of(found)}.{hint}")
    return places


def _text_rows(content: bytes, shown: str, wanted: Collection[str]) -> tuple[str, Iterator[list[str]]]:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f'{shown} is not a text file. Save it as "CSV UTF-8", or as a workbook named .xlsx.')
    lines = _lines(text, shown)
    top = list(islice(lines, MAX_HEADER_ROW))

    def header_fit(delimiter: str) -> int:
        return max((_count(line.split(delimiter), wanted) for line in top), default=0)

    delimiter = max(DELIMITERS, key=header_fit)
    return delimiter, _parsed(chain(top, lines), delimiter, shown)


def _lines(text: str, shown: str) -> Iterator[str]:
    for match in re.finditer(r"(?!\Z)[^\r\n]*(?:\r\n|\r|\n)?", text):  # lazily, and without a copy of the text
        line = match[0]
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(f"{shown} has a line of more than {MAX_LINE_LENGTH:,} characters. Is it a table?")
        yield line


def _parsed(lines: Iterable[str], delimiter: str, shown: str) -> Iterator[list[str]]:
    number = 1
    try:
        # Without `strict`, a quote that is never closed swallows the rest of the file.
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            yield row
            number += 1
    except csv.Error as error:
        raise InputError(f"{shown}, row {number}: its double quotes are not in pairs around cells ({error}).") from None


def _sheet_rows(content: bytes, shown: str, wanted: Collection[str]) -> Iterator[list[str]]:
    from ddray.datasets.workbook import visible_sheets

    fits, rows = {}, {}
    for title, sheet in visible_sheets(content, shown).items():
        top = list(islice(sheet, MAX_HEADER_ROW))
        fits[title] = max((_count(row, wanted) for row in top), default=0)
        rows[title] = chain(top, sheet)
    best = [title for title, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and fits[best[0]]:
        raise InputError(f"{shown}: the sheets {some_of(best)} each list clips. Join them, or hide all but one.")
    return rows[best[0]] if best else iter(())
