"""Named arrays of any shape as rows of an Arrow table that opens without ddray."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ddray.arrays import Array


def to_table(rows: Iterable[tuple[str, str, Array]], dtype: type = np.float32) -> pa.Table:
    """Return a table of (owner, name, array) rows. An owner is a clip or an experiment."""
    listed = list(rows)
    flat: list[Array] = [np.asarray(array, dtype).ravel() for _, _, array in listed]
    offsets = np.cumsum([0, *map(len, flat)])
    return pa.table(
        {
            "owner": pa.array([owner for owner, _, _ in listed], pa.string()),
            "name": pa.array([name for _, name, _ in listed], pa.string()),
            "shape": pa.array([np.shape(array) for _, _, array in listed], pa.list_(pa.int32())),
            "values": pa.LargeListArray.from_arrays(offsets, np.concatenate([np.empty(0, dtype), *flat])),
        }
    )


def from_table(table: pa.Table) -> list[tuple[str, str, Array]]:
    """Return the (owner, name, array) rows. The arrays are read-only views of the table."""
    owners, names, shapes = (table[column].to_pylist() for column in ("owner", "name", "shape"))
    flat = (np.asarray(values.values) for values in table["values"])
    return [
        (owner, name, row.reshape(shape)) for owner, name, shape, row in zip(owners, names, shapes, flat, strict=True)
    ]


def arrays_of(table: pa.Table, owner: str, name: str) -> list[Array]:
    rows = zip(table["owner"].to_pylist(), table["name"].to_pylist(), strict=True)
    return [from_table(table.slice(index, 1))[0][2] for index, row in enumerate(rows) if row == (owner, name)]
