"""Extracted samples as Arrow tables with one row per sampled frame."""

import json
import math

import numpy as np
import pyarrow as pa

from ddray.arrays import Array, IntArray
from ddray.data.excerpt import Samples
from ddray.data.recording import Recording

VALUE_COLUMNS = {"pose": "keypoints", "motion": "mask"}


def to_table(feature: str, recording: Recording, frames: IntArray, samples: Samples) -> pa.Table:
    """Keypoints are nested lists, masks are bit-packed rows of pixels, and the rest are flat lists."""
    count, *shape = samples.values.shape
    rows = samples.values.reshape(count, math.prod(shape))
    if feature == "pose":
        values = _as_lists(_as_lists(pa.array(rows.ravel(), pa.float32()), 3), 18)
    elif feature == "motion":
        values = pa.array([row.tobytes() for row in np.packbits(rows, axis=1)], pa.binary())
    else:
        values = _as_lists(pa.array(rows.ravel(), pa.float16()), rows.shape[1])
    columns = {
        "video": pa.array([recording.source.path] * count, pa.string()),
        "content_id": pa.array([recording.content_id] * count, pa.string()),
        "frame": pa.array(frames, pa.int64()),
        "time_s": pa.array(samples.times_s, pa.float64()),
        VALUE_COLUMNS.get(feature, "values"): values,
    }
    return pa.table(columns, metadata={"ddray": json.dumps({"shape": shape, "rate_hz": samples.rate_hz})})


def from_table(feature: str, table: pa.Table) -> Samples:
    layout = json.loads(table.schema.metadata[b"ddray"])
    column = table[VALUE_COLUMNS.get(feature, "values")].combine_chunks()
    size = math.prod(layout["shape"])
    values: Array
    if feature == "motion":
        packed = np.frombuffer(b"".join(column.to_pylist()), np.uint8).reshape(len(table), -(-size // 8))
        values = np.unpackbits(packed, axis=1, count=size).view(bool)
    else:
        values = column.flatten(recursive=True).to_numpy()
    return Samples(table["time_s"].to_numpy(), values.reshape(len(table), *layout["shape"]), layout["rate_hz"])


def _as_lists(values: pa.Array, length: int) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(0, len(values) + 1, max(length, 1), dtype=np.int32), values)
