"""The one writer of CSV files."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from numbers import Real

# Apostrophes already there are matched too, so that `unguarded` can always take exactly one off.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(?:\.\d+)?")


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Return a UTF-8 table in which no text is a spreadsheet formula. None and NaN are empty cells."""
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    text = table.getvalue()
    # Excel needs a byte-order mark to read UTF-8, but scripts trip over one, so plain ASCII goes without.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def unguarded(cell: str) -> str:
    """Return the text that `csv_bytes` was given for `cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, Real):
        return "" if math.isnan(value) else str(value)
    text = value.isoformat(sep=" ") if isinstance(value, datetime) else str(value)
    return "'" + text if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
