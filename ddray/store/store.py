"""The folder that keeps finished work, each piece under a key made from all that it depends on."""

import logging
import posixpath
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any

from ddray import storage
from ddray.errors import DamagedFileError, DamagedMarkerError, DdrayError, StorageError
from ddray.store.files import FolderKind, read_table
from ddray.store.recording import Chunk, Span
from ddray.store.samples import Excerpt, Samples, samples_of

log = logging.getLogger(__name__)

STORE = FolderKind("store", version=1)
MOST_ASKED_SINGLY = 20_000


@dataclass(frozen=True)
class Store:
    path: str

    @classmethod
    def open(cls, path: str) -> Store:
        try:
            if STORE.read(path) is None:
                STORE.write_marker(STORE.marker(path), {})
        except DamagedMarkerError:
            # Without an index, this may be a folder of the user's with a store.json of its own.
            if storage.file_info(STORE.marker(path)).size and not storage.is_folder(storage.join(path, "index")):
                raise
            log.warning("%s is damaged, and is written again.", STORE.marker(path))
            STORE.write_marker(STORE.marker(path), {})
        return cls(path)

    def file(self, *names: str) -> str:
        return storage.join(self.path, *names)

    def finished(self, *folder: str) -> set[str]:
        """Return the names of a folder's files, from one listing."""
        return {posixpath.basename(file.path) for file in storage.list_files(self.file(*folder)) if file.size}

    def has(self, path: str) -> bool:
        try:
            return storage.file_info(path).size > 0
        except FileNotFoundError:
            return False

    def present(self, paths: Collection[str]) -> set[str]:
        """Return those of its files that are there. A small job does not pay for listing a large store."""
        if len(paths) > MOST_ASKED_SINGLY and storage.is_remote(self.path):
            folders = {posixpath.dirname(path) for path in paths}
            return {file.path for folder in folders for file in storage.list_files(folder) if file.size} & {*paths}
        return set(compress(paths, storage.read_each(self.has, list(paths))))

    def chunk_file(self, feature: str, chunk: Chunk) -> str:
        return self.file(feature, chunk.recording.keys[feature], chunk.file_name)

    def read_excerpt(self, span: Span, features: Iterable[str]) -> Excerpt:
        """Return the samples of those `features` that the span's recording can give."""
        recording, chunks = span.recording, span.chunks
        wanted = [feature for feature in features if feature in recording.keys]
        tables = iter(read_all(read_table, [self.chunk_file(feature, chunk) for feature in wanted for chunk in chunks]))
        samples = {feature: Samples.joined([samples_of(next(tables)) for _ in chunks]) for feature in wanted}
        whole = Excerpt(chunks[0].start_s, chunks[-1].end_s, (recording.info.width, recording.info.height), samples)
        return whole.between(span.start_s, span.end_s)


def read_all[Content](read: Callable[[str], Content], paths: Iterable[str]) -> list[Content]:
    """Read files of a store. All damaged ones are removed before this raises, so that one more pass mends them."""
    damage: list[Exception] = []

    def read_or_remove(path: str) -> Any:
        try:
            return read(path)
        except DamagedFileError as error:
            storage.remove(path)
            damage.append(error)
        except FileNotFoundError:
            damage.append(DamagedFileError(f"{path} is missing"))
        except DdrayError:
            raise
        except OSError as error:
            raise StorageError(f"The store cannot be read: {error}") from error

    contents = storage.read_each(read_or_remove, list(paths))
    if damage:
        raise damage[0]
    return contents
