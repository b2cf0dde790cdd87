"""What detection finds in one recording."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa

from ddray.arrays import FloatArray
from ddray.runtime.columns import FloatRows, Floats


@dataclass(frozen=True, slots=True)
class Event:
    start_s: float
    end_s: float
    action: str
    confidence: float | None = None
    """None where nothing was classified, and for a true span."""
    note: str | None = None
    """Why the model's own answer does not stand."""

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class Timeline:
    """A recording's events, which follow each other from its start to its end."""

    video: str
    performer: str | None
    started_at: datetime | None
    events: list[Event]

    @property
    def duration_s(self) -> float:
        return self.events[-1].end_s


@dataclass(frozen=True)
class Windows:
    """Stretches of time in order, each with a probability for every label, or zeros where there was no driver."""

    starts_s: Floats
    ends_s: Floats
    probabilities: FloatRows


def rows_column(rows: FloatArray) -> pa.Array:
    """Return a matrix as a column of lists, without a Python object for each value."""
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
    return pa.ListArray.from_arrays(offsets, rows.astype(np.float32).ravel())


def column_rows(column: pa.ChunkedArray) -> FloatArray:
    return np.asarray(column.combine_chunks().flatten()).reshape(len(column), -1)
