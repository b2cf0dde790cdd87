"""All that a store holds, from one listing, and removing some of it. Files that ddray did not write are left alone."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from ddray import storage
from ddray.errors import DamagedFileError, InputError
from ddray.storage import FileInfo
from ddray.store.files import read_table
from ddray.store.index import remove_from_index
from ddray.store.store import STORE, Store

_CHUNK = re.compile(r"(?P<folder>[^/]+)/[0-9a-f]{24}/(?P<content_id>[0-9a-f]{24})-\d{5,}\.parquet")
_DESCRIPTORS = re.compile(r"clips/[^/]+-[0-9a-f]{24}\.parquet")
_FITS = re.compile(r"(fits/[^/]+)/[^/]+\.npz")
_UNFINISHED = re.compile(rf"(^|/)\.[0-9a-f]{{32}}{re.escape(storage.PARTIAL_SUFFIX)}$")
_NAMELESS = ("windows", "cabins")
"""The folders whose files do not say which video they are of."""


@dataclass
class Holdings:
    store: Store
    videos: dict[str, list[FileInfo]] = field(default_factory=lambda: defaultdict(list))
    """The chunk files of each content id."""
    studies: dict[str, list[FileInfo]] = field(default_factory=lambda: defaultdict(list))
    """The fits of each study, and each table of descriptors."""
    unfinished: list[FileInfo] = field(default_factory=list)
    size: int = 0

    @classmethod
    def of(cls, path: str) -> Holdings:
        if STORE.read(path) is None:
            raise InputError(f"{path} is not a store: it has no {STORE.marker_name}. Nothing was removed.")
        holdings = cls(Store(path))
        for file in storage.list_with_unfinished(path):
            name = holdings._name(file)
            holdings.size += file.size
            if chunk := _CHUNK.fullmatch(name):
                holdings.videos[chunk["content_id"]].append(file)
            elif fit := _FITS.fullmatch(name):
                holdings.studies[fit[1]].append(file)
            elif _DESCRIPTORS.fullmatch(name):
                holdings.studies[name].append(file)
            elif is_unfinished(file):
                holdings.unfinished.append(file)
        return holdings

    def read_from(self, is_wanted: Callable[[str], bool], known: Collection[str]) -> set[str]:
        """Return the content ids, other than `known`, that a file at a wanted path once had, as before it grew."""
        named = {own: list(filter(self._is_named, files)) for own, files in self.videos.items() if own not in known}
        smallest = {own: min(files, key=lambda file: file.size).path for own, files in named.items() if files}
        found = storage.read_each(_video_of, list(smallest.values()))
        return {own for own, path in zip(smallest, found, strict=True) if path and is_wanted(path)}

    def files_of(self, content_ids: Iterable[str]) -> list[FileInfo]:
        return [file for content_id in content_ids for file in self.videos.get(content_id, ())]

    def remove_videos(self, content_ids: Collection[str]) -> None:
        """The files by which a video can be found go last, so that a job that is killed can be run again."""
        remove_from_index(self.store, content_ids)
        files = self.files_of(content_ids)
        remove_all([file for file in files if not self._is_named(file)])
        remove_all([file for file in files if self._is_named(file)])

    def _name(self, file: FileInfo) -> str:
        return file.path.removeprefix(f"{self.store.path}/")

    def _is_named(self, file: FileInfo) -> bool:
        return self._name(file).partition("/")[0] not in _NAMELESS


def is_unfinished(file: FileInfo) -> bool:
    """An empty one holds nothing, and may be how a running job's workers recognise the folder."""
    return bool(file.size and _UNFINISHED.search(file.path))


def remove_all(files: Sequence[FileInfo]) -> None:
    storage.read_each(storage.remove, [file.path for file in files])


def _video_of(path: str) -> str | None:
    try:
        table = read_table(path)
    except DamagedFileError, FileNotFoundError:
        return None
    return table["video"][0].as_py() if len(table) and "video" in table.column_names else None
