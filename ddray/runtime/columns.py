"""Typed Python objects as the rows of an Arrow table, and back."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import PlainSerializer, PlainValidator, TypeAdapter, WithJsonSchema

from ddray.arrays import FloatArray

_NUMBERS = {"type": "array", "items": {"type": "number"}}
_AS_LISTS = PlainValidator(np.asarray), PlainSerializer(np.ndarray.tolist)

type Floats = Annotated[FloatArray, *_AS_LISTS, WithJsonSchema(_NUMBERS)]
type FloatRows = Annotated[FloatArray, *_AS_LISTS, WithJsonSchema({"type": "array", "items": _NUMBERS})]

_SCALARS = {"string": pa.string(), "integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_()}


class Columns[Row]:
    """A column for each field of a dataclass. Fields that are objects themselves become structs."""

    def __init__(self, row_type: type[Row]) -> None:
        self._adapter: TypeAdapter[list[Row]] = TypeAdapter(list[row_type])  # type: ignore[valid-type]
        described = self._adapter.json_schema()
        self.schema = pa.schema(_arrow_type(described["items"], described["$defs"]))

    def to_table(self, rows: list[Row]) -> pa.Table:
        return pa.Table.from_pylist(self._adapter.dump_python(rows, round_trip=True), self.schema)

    def from_table(self, table: pa.Table) -> list[Row]:
        return self._adapter.validate_python(table.to_pylist(maps_as_pydicts="strict"))


def _arrow_type(described: Mapping[str, Any], definitions: Mapping[str, Any]) -> pa.DataType:
    """Translate a JSON schema. Any Arrow value may be null, so of a union only the other member counts."""
    translate = partial(_arrow_type, definitions=definitions)
    match described:
        case {"$ref": reference}:
            return translate(definitions[reference.rpartition("/")[2]])
        case {"anyOf": [first, *_]}:
            return translate(first)
        case {"properties": fields}:
            return pa.struct({name: translate(member) for name, member in fields.items()})
        case {"additionalProperties": values}:
            return pa.map_(pa.string(), translate(values))
        case {"items": member} | {"prefixItems": [member, *_]}:
            return pa.list_(translate(member))
    return _SCALARS.get(described["type"], pa.null())
