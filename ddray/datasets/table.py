"""Reading the named columns of a table, as a spreadsheet saved it."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile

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


class MissingColumnError(InputError):
    """The table was read, and is not the kind that was expected."""


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, str]
    """Those of the wanted columns that it has, each with the heading that was asked for and found."""
    other_columns: tuple[str, ...]
    delimiter: str | None
    preamble: list[list[str]]
    """The rows above the header."""
    rows: list[tuple[int, tuple[str, ...]]]
    """The number that a spreadsheet shows, and the cells of `other_columns` and `columns`."""
    problems: list[str]

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        names = *self.other_columns, *self.columns
        return ((number, dict(zip(names, cells, strict=True))) for number, cells in self.rows)


def plain(name: str) -> str:
    """Return `name` without letter case, spaces and punctuation, so that "Start (s)" is "start_s"."""
    return re.sub(r"[\W_]+", "", name).casefold()


def read_table(
    path: str,
    shown: str,
    required: Sequence[str],
    optional: Sequence[str] = (),
    headings: Mapping[str, Sequence[str]] | None = None,
    *,
    is_published: bool = False,
    keeps_long_rows: bool = False,
) -> Sheet:
    """Return the rows below the header, which is the early row that names the most wanted columns.

    A column is headed by its name, or by the first of its `headings` that the table has. A public data set's table
    has no cell of several lines, so a stray quote in it spoils no other row.
    """
    wanted = {name: (headings or {}).get(name, [name]) for name in [*required, *optional]}
    known = {plain(heading) for each in wanted.values() for heading in each}
    delimiter, numbered = _numbered_rows(path, shown, known, is_published)
    top = list(islice(numbered, MAX_HEADER_ROW))
    if not any(cell.strip() for _, row in top for cell in row):
        raise InputError(f"{shown} is empty. It needs a header with the columns {some_of(required)}.")
    header_number, header = max(top, key=lambda row: (_count(row[1], known), sum(map(bool, row[1]))))
    found, places = _places(header, f"{shown}, row {header_number}", wanted, required)
    others = [place for place, name in enumerate(header) if name.strip() and place not in places]
    other_names = tuple(header[place].strip() for place in others)
    table = Sheet(found, other_names, delimiter, [row for _, row in top[: header_number - 1]], [], [])
    header_cells = tuple(header[place].strip() for place in places)
    for number, row in chain(top[header_number:], numbered):
        cells = tuple(row[place].strip() if place < len(row) else "" for place in [*others, *places])
        if delimiter and not keeps_long_rows and any(cell.strip() for cell in row[len(header) :]):
            table.problems.append(
                f"{shown}, row {number}: it has {len(row)} cells and the header has {len(header)}. "
                f"Put double quotes around a value that holds {delimiter!r}."
            )
        elif any(own := cells[len(others) :]) and own != header_cells:  # files that were joined repeat their header
            table.rows.append((number, tuple(unguarded(cell).strip() for cell in cells) if delimiter else cells))
        if len(table.rows) + len(table.problems) > MAX_ROWS or number > MAX_ROWS_WITH_EMPTY:
            raise InputError(f"{shown} has more than the limit of {MAX_ROWS:,} rows. Split it.")
    return table


def headings_among(path: str, shown: str, headings: Collection[str]) -> set[str]:
    """Return those of `headings` that the header has, without reading the rows below it."""
    known = {plain(heading): heading for heading in headings}
    top = [row for _, row in islice(_numbered_rows(path, shown, known)[1], MAX_HEADER_ROW)]
    header = max(top, key=lambda row: _count(row, known), default=[])
    return {known[plain(cell)] for cell in header if plain(cell) in known}


def _numbered_rows(
    path: str, shown: str, wanted: Collection[str], by_line: bool = False
) -> tuple[str | None, Iterator[tuple[int, list[str]]]]:
    if (size := storage.file_info(path).size) > MAX_BYTES:
        raise InputError(f"{shown} has {size / 2**20:,.0f} MiB; the limit is {MAX_BYTES // 2**20} MiB. Split it.")
    if suffix(path) in WORKBOOK_EXTENSIONS:
        return None, enumerate(_sheet_rows(storage.read_bytes(path), shown, wanted), start=1)
    delimiter, rows = text_rows(storage.read_bytes(path), shown, wanted, by_line)
    return delimiter, enumerate(rows, start=1)


def _count(row: Iterable[str], wanted: Collection[str]) -> int:
    return len({plain(cell) for cell in row}.intersection(wanted))


def _places(
    header: list[str], origin: str, wanted: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[dict[str, str], list[int]]:
    """Return the heading of each wanted column that is there, and their places."""
    cells = [plain(cell) for cell in header]
    found = {name: there[0] for name in wanted if (there := [each for each in wanted[name] if plain(each) in cells])}
    for heading in found.values():
        if cells.count(plain(heading)) > 1:
            raise InputError(f'{origin}: two columns are called "{heading}". Rename or remove one.')
    places = [cells.index(plain(heading)) for heading in found.values()]
    if missing := [wanted[name][0] for name in required if name not in found]:
        others = [cell for place, cell in enumerate(header[:100]) if place not in places]
        hint = next(filter(None, (did_you_mean(cell.strip(), missing) for cell in others)), "")
        names = [cell.strip() for cell in header if cell.strip()]
        raise MissingColumnError(f"{origin}: the header lacks {some_of(missing)}. It has {some_of(names)}.{hint}")
    return found, places


def text_rows(
    content: bytes, shown: str, wanted: Collection[str], by_line: bool = False
) -> tuple[str, Iterator[list[str]]]:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f'{shown} is not a text file. Save it as "CSV UTF-8", or as a workbook named .xlsx.')
    lines = _lines(text, shown)
    top = list(islice(lines, MAX_HEADER_ROW))

    def header_fit(delimiter: str) -> int:
        return max((_count(line.split(delimiter), wanted) for line in top), default=0)

    delimiter = max(DELIMITERS, key=header_fit)
    # Comments above the header, such as VIA's, have quotes that are not a table's.
    comments = list(takewhile(lambda line: line.startswith("#") and _count(line.split(delimiter), wanted) < 2, top))
    lines = chain(top[len(comments) :], lines)
    if by_line:
        rows: Iterator[list[str]] = (_parsed_alone(line, delimiter) for line in lines)
    else:
        rows = _parsed(lines, delimiter, shown, len(comments) + 1)
    return delimiter, chain(([line.strip()] for line in comments), rows)


def _lines(text: str, shown: str) -> Iterator[str]:
    for match in re.finditer(r"(?!\Z)[^\r\n]*(?:\r\n|\r|\n)?", text):  # lazily, and without a copy of the text
        line = match[0]
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(f"{shown} has a line of more than {MAX_LINE_LENGTH:,} characters. Is it a table?")
        yield line


def _parsed(lines: Iterable[str], delimiter: str, shown: str, number: int) -> Iterator[list[str]]:
    try:
        # Without `strict`, a quote that is never closed swallows the rest of the file.
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            yield row
            number += 1
    except csv.Error as error:
        raise InputError(f"{shown}, row {number}: its double quotes are not in pairs around cells ({error}).") from None


def _parsed_alone(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return line.replace('"', "").split(delimiter)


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
