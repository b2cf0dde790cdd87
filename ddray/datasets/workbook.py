"""The cells of an .xlsx workbook, as text that says what the spreadsheet shows."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from typing import Any

import openpyxl

from ddray.errors import InputError

MAX_UNPACKED_BYTES = 128 * 2**20
MAX_COLUMNS = 256


def visible_sheets(content: bytes, shown: str) -> dict[str, Iterator[list[str]]]:
    """Return the rows of each sheet by its title. They are read as they are asked for."""
    with _damage_reported(shown), warnings.catch_warnings(action="ignore"):  # about styles and extensions
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{shown} unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB. Save it as CSV.")
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    return {sheet.title: _rows(sheet, shown) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}


@contextmanager
def _damage_reported(shown: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(f"{shown} is not a readable workbook ({error}). Save it again as .xlsx or .csv.") from None


def _rows(sheet: Any, shown: str) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs write a size that leaves rows out
    with _damage_reported(shown):
        for row in sheet.iter_rows():
            yield [_text(cell) for cell in row[:MAX_COLUMNS]]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        return value.date().isoformat()  # As the end of a shift, a day is not its first moment.
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value) - datetime.min
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        # Excel takes a typed 1:30 for an hour and a half, but goes on showing 1:30.
        if not seconds and "s" not in cell.number_format.lower():
            minutes, seconds = divmod(minutes, 60)
        return f"{minutes:.0f}:{seconds:09.6f}"
    if isinstance(value, int | float) and not isinstance(value, bool) and float(value).is_integer():
        width = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0
        return str(int(value)).zfill(width)
    return str(value)
