"""Files that may be local or on S3. A path is a string, and is never taken for a pattern."""

import os
import posixpath
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import fsspec

from ddray.errors import InputError

S3_PREFIX = "s3://"
PARTIAL_SUFFIX = ".partial"

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class FileInfo:
    path: str
    size: int
    stamp: str
    """The ETag or the modification time: it changes when the content does."""


def is_remote(path: str) -> bool:
    return path.startswith(S3_PREFIX)


def absolute(path: PathLike) -> str:
    """Return the form of `path` that means the same on every worker, with forward slashes."""
    text = os.fspath(path)
    if is_remote(text):
        return S3_PREFIX + posixpath.normpath(text.removeprefix(S3_PREFIX))
    if "://" in text:
        raise InputError(f'"{text}" is neither a local path nor an {S3_PREFIX} address.')
    return Path(os.path.abspath(os.path.expanduser(text))).as_posix()


def join(folder: str, *names: str) -> str:
    return posixpath.join(folder, *names)


def filesystem(path: str) -> fsspec.AbstractFileSystem:
    if is_remote(path):
        # Cached listings would hide the files of other writers.
        return fsspec.filesystem("s3", use_listings_cache=False)
    return fsspec.filesystem("file")


def exists(path: str) -> bool:
    return filesystem(path).exists(path)


def is_folder(path: str) -> bool:
    return filesystem(path).isdir(path)


def file_info(path: str) -> FileInfo:
    return _to_file_info(path, filesystem(path).info(path))


def list_files(folder: str) -> list[FileInfo]:
    """Return every finished file below `folder`, sorted by path, from one listing. A missing folder is empty."""
    if is_remote(folder):
        found = filesystem(folder).find(folder, detail=True)
        files = [_to_file_info(S3_PREFIX + name, info) for name, info in found.items() if not name.endswith("/")]
    else:
        files = _list_local(folder, frozenset())
    return sorted((file for file in files if not file.path.endswith(PARTIAL_SUFFIX)), key=lambda file: file.path)


def open_file(path: str) -> IO[bytes]:
    """Open a file for streaming, seekable reads."""
    return filesystem(path).open(path, "rb") if is_remote(path) else open(path, "rb")


def read_bytes(path: str) -> bytes:
    return filesystem(path).cat_file(path)


def write_bytes(path: str, content: bytes) -> None:
    """Write a file that appears whole or not at all."""
    if is_remote(path):
        filesystem(path).pipe_file(path, content)
        return
    partial = Path(path).with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove(path: str) -> None:
    """Remove one file, if it is there."""
    if is_remote(path):
        filesystem(path).rm_file(path)
    else:
        Path(path).unlink(missing_ok=True)


def _list_local(folder: str, ancestors: frozenset[str]) -> list[FileInfo]:
    """Follow links, since data sets are often assembled from them, but not round a loop."""
    real = os.path.realpath(folder)
    if real in ancestors or not os.path.isdir(real):
        return []
    files = []
    for child in os.scandir(folder):
        path = join(folder, child.name)
        if child.is_dir():
            files += _list_local(path, ancestors | {real})
        elif not path.endswith(PARTIAL_SUFFIX) and child.is_file():
            status = child.stat()
            files.append(_to_file_info(path, {"size": status.st_size, "mtime": status.st_mtime}))
    return files


def _to_file_info(path: str, info: dict[str, Any]) -> FileInfo:
    return FileInfo(path, info["size"], str(info.get("ETag") or info.get("mtime")))
