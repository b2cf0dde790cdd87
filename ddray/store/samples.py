"""What was extracted from a stretch of one recording, and its Arrow table of one row per sampled frame."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from ddray.arrays import Array, FloatArray, IntArray
from ddray.store.recording import Recording

NEAR_S = 1.0

type ValueColumn = Literal["keypoints", "mask", "values"]
"""How a feature is stored: as 18 × 3 nested lists, as bit-packed pixels, or as a flat list of float16."""


@dataclass(frozen=True)
class Samples:
    """One extracted feature: a value for each sampled frame, in order of time."""

    times_s: FloatArray
    values: Array
    rate_hz: float
    """Of the grid that the frames were chosen for. A slower camera gives fewer samples than the grid has points."""

    @classmethod
    def joined(cls, parts: Sequence[Samples]) -> Samples:
        filled = [part for part in parts if len(part.times_s)] or parts[:1]
        if len(filled) == 1:
            return filled[0]
        times_s = np.concatenate([part.times_s for part in filled])
        return cls(times_s, np.concatenate([part.values for part in filled]), filled[0].rate_hz)

    def between(self, start_s: float, end_s: float) -> Samples:
        # Timestamps are rounded by their container, so a frame a hair before a boundary is on it.
        first, last = np.searchsorted(self.times_s, [start_s - 1e-4, end_s - 1e-4])
        if first == last and len(self.times_s):
            # A span between two samples still showed something: the nearest of them, unless it lies in a gap.
            distances_s = np.abs(self.times_s - (start_s + end_s) / 2)
            if distances_s.min() <= (end_s - start_s) / 2 + max(NEAR_S, 1 / self.rate_hz):
                first = distances_s.argmin()
                last = first + 1
        return Samples(self.times_s[first:last], self.values[first:last], self.rate_hz)


@dataclass(frozen=True)
class Excerpt:
    """The span [start_s, end_s) of a recording: a labelled clip, a detection window or a motion segment.

    `samples` has the extracted features that were asked for:

    - `pose`: (n, 18, 3) keypoints, NaN where missing
    - `motion`: (n, height, width) booleans, true where the picture changed since the sample before
    - any other: (n, ...) float16
    """

    start_s: float
    end_s: float
    frame_size: tuple[int, int]
    """Width and height of the picture that the keypoints refer to."""
    samples: Mapping[str, Samples]

    def between(self, start_s: float, end_s: float) -> Excerpt:
        samples = {name: values.between(start_s, end_s) for name, values in self.samples.items()}
        return Excerpt(start_s, end_s, self.frame_size, samples)


def samples_table(column: ValueColumn, recording: Recording, frames: IntArray, samples: Samples) -> pa.Table:
    count, *shape = samples.values.shape
    rows = samples.values.reshape(count, math.prod(shape))
    if column == "keypoints":
        values = _as_lists(_as_lists(pa.array(rows.ravel(), pa.float32()), 3), 18)
    elif column == "mask":
        values = pa.array([row.tobytes() for row in np.packbits(rows, axis=1)], pa.binary())
    else:
        values = _as_lists(pa.array(rows.ravel(), pa.float16()), rows.shape[1])
    columns = {
        "video": pa.array([recording.source.path] * count, pa.string()),
        "content_id": pa.array([recording.content_id] * count, pa.string()),
        "frame": pa.array(frames, pa.int64()),
        "time_s": pa.array(samples.times_s, pa.float64()),
        column: values,
    }
    return pa.table(columns, metadata={"ddray": json.dumps({"shape": shape, "rate_hz": samples.rate_hz})})


def samples_of(table: pa.Table) -> Samples:
    layout = json.loads(table.schema.metadata[b"ddray"])
    column = table.columns[-1].combine_chunks()
    size = math.prod(layout["shape"])
    values: Array
    if "mask" in table.column_names:
        packed = np.frombuffer(b"".join(column.to_pylist()), np.uint8).reshape(len(table), -(-size // 8))
        values = np.unpackbits(packed, axis=1, count=size).view(bool)
    else:
        values = column.flatten(recursive=True).to_numpy()
    return Samples(table["time_s"].to_numpy(), values.reshape(len(table), *layout["shape"]), layout["rate_hz"])


def _as_lists(values: pa.Array, length: int) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(0, len(values) + 1, max(length, 1), dtype=np.int32), values)
