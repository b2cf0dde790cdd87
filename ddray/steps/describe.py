"""Descriptors of a batch of clips, computed from the store and kept in it as Arrow tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ddray.arrays import Array
from ddray.data import arrays_table
from ddray.data.formats import read_table, write_table
from ddray.data.recording import Span
from ddray.data.store import Store, read_all
from ddray.errors import DamagedFileError
from ddray.features.catalogue import describe, descriptors_of, features_read_by
from ddray.features.descriptor import Clip, Descriptor
from ddray.keys import make_key

BATCH_CLIPS = 32
FOLDER = "clips"


@dataclass(frozen=True)
class Batch:
    spans: Sequence[Span]

    def file_name(self, descriptor: Descriptor) -> str:
        key = make_key(descriptor.names, descriptor.version, [span.identity(descriptor.reads) for span in self.spans])
        return f"{descriptor.names[0]}-{key}.parquet"


def batches_of(spans: Sequence[Span]) -> list[Batch]:
    return [Batch(spans[first : first + BATCH_CLIPS]) for first in range(0, len(spans), BATCH_CLIPS)]


@dataclass(frozen=True)
class Describer:
    store: Store

    def __call__(self, work: tuple[Batch, list[str]]) -> None:
        batch, names = work
        features = features_read_by(names)
        clips, damage = [], None
        for span in batch.spans:
            try:
                clips.append(describe(self.store.read_excerpt(span, features), names))
            except DamagedFileError as error:
                damage = error  # Going on finds the other damaged files in this same pass.
        if damage:
            raise damage
        for descriptor in descriptors_of(names):
            rows = [
                (str(row), name, clip[name])
                for row, clip in enumerate(clips)
                for name in descriptor.names
                if name in clip
            ]
            dtype = np.float16 if all(array.dtype == np.float16 for _, _, array in rows) else np.float32
            write_table(self.store.file(FOLDER, batch.file_name(descriptor)), arrays_table.to_table(rows, dtype))


@dataclass(frozen=True)
class DescribedClips:
    """Where a data set's descriptors lie. Workers read them from there, so they never pass through the driver."""

    count: int
    files: dict[str, tuple[str, ...]]
    """The tables that hold each descriptor, one per batch."""

    @classmethod
    def locate(cls, store: Store, batches: Sequence[Batch], names: Sequence[str]) -> DescribedClips:
        files = {}
        for descriptor in descriptors_of(names):
            paths = tuple(store.file(FOLDER, batch.file_name(descriptor)) for batch in batches)
            files.update(dict.fromkeys(descriptor.names, paths))
        return cls(sum(len(batch.spans) for batch in batches), files)

    def load(self, names: Sequence[str]) -> list[Clip]:
        families = tuple(self.files[descriptor.names[0]] for descriptor in descriptors_of(names))
        clips = _load(families)
        return [clips.get(index, {}) for index in range(self.count)]


@lru_cache(maxsize=1)
def _load(families: tuple[tuple[str, ...], ...]) -> dict[int, dict[str, Array]]:
    """Cached, as the fits that a worker runs in a row read the same tables."""
    clips: dict[int, dict[str, Array]] = defaultdict(dict)
    numbered = [(number, path) for paths in families for number, path in enumerate(paths)]
    for (number, _), table in zip(numbered, read_all(read_table, [path for _, path in numbered]), strict=True):
        for row, name, array in arrays_table.from_table(table):
            clips[number * BATCH_CLIPS + int(row)][name] = array
    return dict(clips)
