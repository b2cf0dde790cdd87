"""Files that may be local or on S3. A path is a string, and is never taken for a pattern.

A StorageError concerns the whole job: a failed write, an outage, wrong credentials or a missing bucket. Any other
OSError concerns one file, and FileNotFoundError always means that the storage answered and the file is not there.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import ModuleType
from typing import IO

from ddray.storage import local
from ddray.storage.paths import PARTIAL_SUFFIX, S3_PREFIX, FileInfo, PathLike, absolute, is_remote, join

__all__ = ["PARTIAL_SUFFIX", "S3_PREFIX", "FileInfo", "PathLike", "absolute", "is_remote", "join"]

PARALLEL_REQUESTS = 10


def exists(path: str) -> bool:
    return _backend(path).kind(path) is not None


def is_folder(path: str) -> bool:
    return _backend(path).kind(path) == "directory"


def file_info(path: str) -> FileInfo:
    return _backend(path).file_info(path)


def list_files(folder: str) -> list[FileInfo]:
    """Return every finished file below `folder`, sorted by path, from one listing. A missing folder is empty."""
    return sorted(_finished(_backend(folder).list_files(folder)), key=lambda file: file.path)


def list_with_unfinished(folder: str, is_deep: bool = True) -> list[FileInfo]:
    """Return the files below `folder`, or directly in it, with those that are being written or that a job left."""
    return _backend(folder).list_files(folder) if is_deep else _backend(folder).list_folder(folder)[0]


def list_folder(folder: str) -> tuple[list[FileInfo], set[str]]:
    """Return the finished files directly in `folder`, and the names of its subfolders. A missing folder is empty."""
    files, subfolders = _backend(folder).list_folder(folder)
    return _finished(files), subfolders


def open_file(path: str) -> IO[bytes]:
    """Open a file for streaming, seekable reads."""
    return _backend(path).open_file(path)


def read_bytes(path: str) -> bytes:
    return _backend(path).read_bytes(path)


def read_each[Content](read: Callable[[str], Content], paths: Sequence[str]) -> list[Content]:
    """Call `read` on each path. On S3, where the time goes into waiting, several are read at once."""
    if len(paths) < 2 or not is_remote(paths[0]):
        return [read(path) for path in paths]
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as readers:
        return list(readers.map(read, paths))


def write_bytes(path: str, content: bytes) -> None:
    """Write a file that appears whole or not at all."""
    _backend(path).write_bytes(path, content)


def create(path: str, content: bytes) -> bool:
    """Write a file that outlasts a power cut, unless it is there. Of several jobs that try at once, one gets True."""
    return _backend(path).create(path, content)


def copy_in(local_file: PathLike, path: str) -> None:
    """Like `write_bytes`, for a file of this machine that may not fit in memory."""
    _backend(path).copy_in(os.fspath(local_file), path)


def move(path: str, target: str) -> None:
    """Give a file another name on the same disk or bucket, replacing what has it."""
    _backend(path).move(path, target)


def remove(path: str) -> None:
    """Remove one file, if it is there."""
    _backend(path).remove(path)


def _backend(path: str) -> ModuleType:
    return import_module("ddray.storage.s3") if is_remote(path) else local  # The S3 client is slow to import.


def _finished(files: list[FileInfo]) -> list[FileInfo]:
    return [file for file in files if not file.path.endswith(PARTIAL_SUFFIX)]
