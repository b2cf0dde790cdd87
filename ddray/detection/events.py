"""What detection finds in a recording or a trip."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pyarrow as pa

from ddray.arrays import FloatArray
from ddray.runtime.columns import FloatRows, Floats

SAME_TIME_S = 1e-5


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


def within(events: Iterable[Event], start_s: float, end_s: float, shift_s: float = 0) -> list[Event]:
    """Return the parts of `events` that lie in a stretch of time, moved by `shift_s`."""
    parts = ((each, max(each.start_s, start_s), min(each.end_s, end_s)) for each in events)
    return [
        replace(event, start_s=round(first_s + shift_s, 6), end_s=round(last_s + shift_s, 6))
        for event, first_s, last_s in parts
        if last_s - first_s > SAME_TIME_S
    ]


def end_to_end(parts: Iterable[Sequence[Event]], cuts_s: Iterable[float] = ()) -> list[Event]:
    """Return the events of all parts. Like ones become one where parts meet, and at the times `cuts_s`."""
    events: list[Event] = []
    cuts = {round(cut_s, 4) for cut_s in cuts_s}
    for part in parts:
        for number, event in enumerate(part):
            last = events[-1] if events and (number == 0 or round(event.start_s, 4) in cuts) else None
            if last and (last.action, last.note) == (event.action, event.note) and event.start_s - last.end_s < 1e-3:
                events[-1] = replace(last, end_s=event.end_s, confidence=_mean_confidence(last, event))
            else:
                events.append(event)
    return events


def _mean_confidence(*events: Event) -> float | None:
    known = [(event.confidence, event.duration_s) for event in events if event.confidence is not None]
    return round(sum(value * s for value, s in known) / sum(s for _, s in known), 4) if known else None


@dataclass(frozen=True)
class Windows:
    """Stretches of time in order, each with a probability for every label, or zeros where there was no driver."""

    starts_s: Floats
    ends_s: Floats
    probabilities: FloatRows

    @classmethod
    def joined(cls, parts: Sequence[Windows]) -> Windows:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def digest(self) -> str:
        return hashlib.sha256(b"".join(getattr(self, each.name).tobytes() for each in fields(self))).hexdigest()

    def within(self, start_s: float, end_s: float, shift_s: float) -> Windows:
        """Return the parts that lie in a stretch of time, moved by `shift_s`."""
        starts_s, ends_s = np.maximum(self.starts_s, start_s), np.minimum(self.ends_s, end_s)
        inside = ends_s - starts_s > SAME_TIME_S
        starts_s, ends_s = ((times_s[inside] + shift_s).round(6) for times_s in (starts_s, ends_s))
        return Windows(starts_s, ends_s, self.probabilities[inside])


def rows_column(rows: FloatArray) -> pa.Array:
    """Return a matrix as a column of lists, without a Python object for each value."""
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
    return pa.ListArray.from_arrays(offsets, rows.astype(np.float32).ravel())


def column_rows(column: pa.ChunkedArray) -> FloatArray:
    return np.asarray(column.combine_chunks().flatten()).reshape(len(column), -1)
