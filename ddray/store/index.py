"""What the store knows of each input file, so that an unchanged one is never read again."""

import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from ddray import storage
from ddray.errors import DamagedFileError
from ddray.keys import make_key
from ddray.settings import Camera
from ddray.store.files import read_table, write_table
from ddray.store.store import Store, read_all
from ddray.video.source import Source, VideoInfo

PROBE_VERSION = 4
MOST_FILES = 32


@dataclass(frozen=True, slots=True)
class Identity:
    content_id: str
    info: VideoInfo


_AS_JSON = TypeAdapter(Identity)


def index_key(source: Source, camera: Camera, json_frame_size: tuple[int, int] | None) -> str:
    frame_size = json_frame_size if source.kind == "openpose" else None
    return make_key(PROBE_VERSION, asdict(source), camera.track, camera.crop, camera.rotate, frame_size)


def add_to_index(store: Store, identities: Mapping[str, Identity]) -> None:
    """Write a file of its own, so that jobs which share a store never lose each other's rows."""
    rows = [{"key": key, "identity": _AS_JSON.dump_json(known).decode()} for key, known in identities.items()]
    if rows:
        write_table(_new_file(store), pa.Table.from_pylist(rows))


def look_up(store: Store, keys: Collection[str]) -> dict[str, Identity]:
    wanted = pc.field("key").isin(pa.array(keys, pa.string()))
    batches = (batch for table in _read_index(store, wanted) for batch in table.to_batches(1024))
    return {row["key"]: _AS_JSON.validate_json(row["identity"]) for batch in batches for row in batch.to_pylist()}


def remove_from_index(store: Store, content_ids: Collection[str]) -> None:
    """Each file that has such rows is written anew without them. A damaged one, which might, is removed."""
    going = pa.array(list(content_ids), pa.string())
    for path in [store.file("index", name) for name in store.finished("index")] if content_ids else ():
        with suppress(DamagedFileError):
            (table,) = read_all(read_table, [path])
            own = pc.struct_field(pc.extract_regex(table["identity"], r'"content_id":"(?P<id>\w+)"'), "id")
            if len(left := table.filter(pc.invert(pc.is_in(own, going)))) < len(table):
                if len(left):
                    write_table(_new_file(store), left)
                storage.remove(path)


def _read_index(store: Store, wanted: pc.Expression) -> list[pa.Table]:
    paths = [store.file("index", name) for name in store.finished("index")]
    tables = read_all(read_table, paths)
    if len(paths) > MOST_FILES:
        # Two jobs that merge at once each write every row, so repeats are dropped.
        merged = pa.concat_tables(tables).group_by(["key", "identity"], use_threads=False).aggregate([])
        write_table(_new_file(store), merged)
        for path in paths:
            storage.remove(path)
    return [table.filter(wanted) for table in tables]


def _new_file(store: Store) -> str:
    return store.file("index", f"{uuid.uuid4().hex}.parquet")
