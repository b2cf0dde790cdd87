"""The file formats under stores, runs and models: versioned JSON, and checksummed Parquet and plain arrays."""

import io
import json
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from ddray import storage
from ddray.arrays import Array
from ddray.errors import DamagedFileError, DamagedMarkerError, InputError
from ddray.storage.output import Output
from ddray.store import checksum

ROW_GROUP_BYTES = 16 << 20
"""Arrow needs several times a row group's size to write or read it, and the process keeps that memory."""


@dataclass(frozen=True)
class FolderKind:
    """A kind of folder. Its `<kind>.json` is written last, so a folder that has one is finished."""

    kind: str
    version: int

    @property
    def marker_name(self) -> str:
        return f"{self.kind}.json"

    def marker(self, folder: str) -> str:
        return storage.join(folder, self.marker_name)

    def write_marker(self, path: str, fields: Mapping[str, Any]) -> None:
        write_json(path, {"format_version": self.version, **fields})

    def read(self, folder: str) -> dict[str, Any] | None:
        """Return the fields of a finished folder, or None."""
        try:
            fields = json.loads(storage.read_bytes(self.marker(folder)))
            self.refuse_newer(folder, fields["format_version"])
        except FileNotFoundError:
            return None
        except NotADirectoryError:
            raise InputError(f"{folder} is a file, but a {self.kind} is a folder.") from None
        except ValueError, KeyError, TypeError:
            raise DamagedMarkerError(f"{self.marker(folder)} is damaged, or was not written by ddray.") from None
        return fields

    def refuse_newer(self, folder: str, version: int) -> None:
        if version > self.version:
            raise InputError(
                f"The {self.kind} {folder} has format version {version}, "
                f"and this ddray reads up to {self.version}. Upgrade ddray."
            )

    def open[Info: BaseModel](self, folder: str, info: type[Info]) -> Info:
        fields = self.read(folder)
        if fields is None:
            raise InputError(f"{folder} is not a finished {self.kind}: it has no {self.kind}.json.")
        try:
            return info.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise InputError(f"{self.marker(folder)} is damaged at {where}: {problem['msg']}") from None

    def refuse_foreign(self, out: Output) -> None:
        """Raise if saving would replace, unasked, a file that ddray did not write."""
        found = [] if self.read(out.path) else [path for path in out.files if storage.exists(path)]
        # An interrupted job has no marker yet, but the first file that it writes has ddray's checksum.
        ours = (checksum.MARK in storage.read_bytes(path) for path in found if path.endswith((".parquet", ".npz")))
        if found and not any(ours):
            out.refuse_to_replace(f"a {posixpath.basename(found[0])} that is not from a {self.kind}")

    def refuse_other(self, out: Output, key: str) -> None:
        """Raise if `out` holds a finished result other than the one that `key` names, and is not to be overwritten."""
        fields = self.read(out.path)
        if fields is not None and fields.get("key") != key:
            out.refuse_to_replace(f"a {self.kind} made from other data or settings")


def write_json(path: str, fields: Mapping[str, Any]) -> None:
    storage.write_bytes(path, json.dumps(fields, indent=2, ensure_ascii=False).encode() + b"\n")


def read_record(path: str) -> dict[str, Any]:
    """Return JSON that ddray can do without, or nothing if it is missing or a power cut has emptied it."""
    try:
        return json.loads(storage.read_bytes(path))
    except FileNotFoundError, ValueError:
        return {}


def write_table(path: str, table: pa.Table) -> None:
    storage.write_bytes(path, parquet_bytes(table))


def parquet_bytes(table: pa.Table) -> bytes:
    buffer = io.BytesIO()
    text_columns = [field.name for field in table.schema if field.type == pa.string()]
    rows = max(1, len(table) * ROW_GROUP_BYTES // table.nbytes) if table.nbytes > ROW_GROUP_BYTES else None
    pq.write_table(
        table, buffer, row_group_size=rows, compression="zstd", use_dictionary=text_columns, write_page_checksum=True
    )
    return checksum.seal_parquet(buffer.getvalue())


def read_table(path: str) -> pa.Table:
    content = storage.read_bytes(path)
    try:
        checksum.check_parquet(content)
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        groups = [file.read_row_group(number, use_threads=False) for number in range(file.num_row_groups)]
        return pa.concat_tables(groups) if groups else file.schema_arrow.empty_table()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DamagedFileError(f"{path} is damaged: {error}") from None


def write_arrays(path: str, arrays: Mapping[str, Array]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    storage.write_bytes(path, checksum.seal_zip(buffer.getvalue()))


def read_arrays(path: str) -> dict[str, Array]:
    content = storage.read_bytes(path)
    try:
        checksum.check_zip(content)
        return dict(np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False))
    except Exception as error:  # Damage to a zip's or an array's header raises errors of many kinds.
        raise DamagedFileError(f"{path} is damaged: {error}") from None
