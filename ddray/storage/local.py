"""Files on this machine's disks and mounts."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ddray.errors import StorageError
from ddray.storage.paths import PARTIAL_SUFFIX, FileInfo, join

_NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
_ROOT_ONLY_FOLDER = "lost+found"


def kind(path: str) -> str | None:
    status = _status(path)
    return status and ("directory" if stat.S_ISDIR(status.st_mode) else "file")


def file_info(path: str) -> FileInfo:
    return _to_file_info(path, os.stat(path))


def list_files(folder: str, ancestors: frozenset[str] = frozenset()) -> list[FileInfo]:
    """Follow links, since data sets are often assembled from them, but not round a loop."""
    real = os.path.realpath(folder)
    if real in ancestors:
        return []
    files, subfolders = list_folder(folder)
    for name in subfolders - {_ROOT_ONLY_FOLDER}:
        files += list_files(join(folder, name), ancestors | {real})
    return files


def list_folder(folder: str) -> tuple[list[FileInfo], set[str]]:
    files, subfolders = [], set()
    for name in os.listdir(folder) if kind(folder) == "directory" else ():
        path = join(folder, name)
        status = _status(path)  # Another job may have removed it since.
        if status and stat.S_ISDIR(status.st_mode):
            subfolders.add(name)
        elif status and stat.S_ISREG(status.st_mode):
            files.append(_to_file_info(path, status))
    return files, subfolders


def open_file(path: str) -> IO[bytes]:
    return open(path, "rb")


def read_bytes(path: str) -> bytes:
    return Path(path).read_bytes()


def write_bytes(path: str, content: bytes) -> None:
    with _replacing(path) as partial:
        partial.write_bytes(content)


def copy_in(local_file: str, path: str) -> None:
    with _replacing(path) as partial:
        shutil.copyfile(local_file, partial)


def remove(path: str) -> None:
    with _changing(path):
        Path(path).unlink(missing_ok=True)


@contextmanager
def _replacing(path: str) -> Iterator[Path]:
    partial = Path(path).with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with _changing(path):
            partial.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def _changing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StorageError.full(path) from error
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from error


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except ValueError:  # a null byte
        return None
    except OSError as error:
        if error.errno in _NOTHING_THERE:
            return None
        raise


def _to_file_info(path: str, status: os.stat_result) -> FileInfo:
    return FileInfo(path, status.st_size, str(status.st_mtime))
