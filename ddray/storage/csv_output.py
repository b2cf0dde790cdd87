"""The one writer of CSV files."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

ROWS_AT_ONCE = 10_000

# Apostrophes already there are matched too, so that `unguarded` can always take exactly one off.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(?:\.\d+)?")


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Return a UTF-8 table in which no text is a spreadsheet formula. None and NaN are empty cells."""
    return _encoded(header, [(map(_cell, row) for row in rows)])


def table_bytes(table: pa.Table) -> bytes:
    """Like `csv_bytes`, and quick for long tables: each distinct value of a batch is made into a cell once."""

    def cells(column: pa.Array) -> list[str]:
        coded = column.dictionary_encode(null_encoding="encode")
        values = coded.dictionary.to_pylist()
        return list(map(list(map(_cell, values)).__getitem__, coded.indices.to_numpy().tolist()))

    batches = (zip(*map(cells, batch.columns), strict=True) for batch in table.to_batches(ROWS_AT_ONCE))
    return _encoded(table.column_names, batches)


def _encoded(header: Sequence[str], batches: Iterable[Iterable[Iterable[str]]]) -> bytes:
    content = io.BytesIO()
    for rows in chain([[map(_cell, header)]], batches):
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        content.write(text.getvalue().encode(errors="backslashreplace"))
    # Excel needs a byte-order mark to read UTF-8, but scripts trip over one, so plain ASCII goes without.
    return plain if (plain := content.getvalue()).isascii() else codecs.BOM_UTF8 + plain


def unguarded(cell: str) -> str:
    """Return the text that `csv_bytes` was given for `cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _cell(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str) and isinstance(value, float | Real):
        return "" if math.isnan(value) else str(value)
    text = value.isoformat(sep=" ") if isinstance(value, datetime) else str(value)
    return "'" + text if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
