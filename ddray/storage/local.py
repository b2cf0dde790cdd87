"""Files on this machine's disks and mounts."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ddray.errors import StorageError
from ddray.storage.paths import PARTIAL_SUFFIX, FileInfo, join

_NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
_ROOT_ONLY_FOLDER = "lost+found"


@dataclass(frozen=True, slots=True)
class Skipped:
    """What a listing met and could not follow."""

    path: str
    reason: str
    hides_files: bool = False
    """Whether it is a folder whose files are missing from the listing."""


type OnSkip = Callable[[Skipped], None]


def kind(path: str) -> str | None:
    status = _status(path)
    return status and ("directory" if stat.S_ISDIR(status.st_mode) else "file")


def file_info(path: str) -> FileInfo:
    return _to_file_info(path, os.stat(path))


def list_files(
    folder: str, on_skip: OnSkip | None = None, ancestors: frozenset[str] = frozenset(), left_out: Container[str] = ()
) -> list[FileInfo]:
    """Follow links, since data sets are often assembled from them, but not round a loop.

    `on_skip` is told of each broken link, and of what cannot be opened, which is an error without it.
    """
    real = os.path.realpath(folder)
    if ancestors and real in left_out:
        return []
    if real in ancestors:
        if on_skip:
            on_skip(Skipped(folder, "it is a link back to a folder that holds it."))
        return []
    try:
        files, subfolders = list_folder(folder, on_skip)
    except OSError as error:
        if not (on_skip and ancestors):
            raise
        on_skip(Skipped(folder, f"the folder cannot be opened: {error.strerror}.", hides_files=True))
        return []
    for name in subfolders - {_ROOT_ONLY_FOLDER}:
        files += list_files(join(folder, name), on_skip, ancestors | {real}, left_out)
    return files


def walk(folder: str, on_skip: OnSkip, left_out: Iterable[str] = ()) -> list[FileInfo]:
    """Like `storage.list_files`, for a user's folder, of which one bad part must not cost the rest."""
    files = list_files(folder, on_skip, left_out=set(map(os.path.realpath, left_out)))
    finished = (file for file in files if not file.path.endswith(PARTIAL_SUFFIX))
    return sorted(finished, key=lambda file: file.path)


def list_folder(folder: str, on_skip: OnSkip | None = None) -> tuple[list[FileInfo], set[str]]:
    files, subfolders = [], set()
    for name in os.listdir(folder) if kind(folder) == "directory" else ():
        path = join(folder, name)
        try:
            status = _status(path)  # Another job may have removed it since.
        except OSError as error:
            if not on_skip:
                raise
            # A name without a suffix may well be a folder's.
            on_skip(Skipped(path, f"it cannot be opened: {error.strerror}.", hides_files="." not in name))
            continue
        if status and stat.S_ISDIR(status.st_mode):
            subfolders.add(name)
        elif status and stat.S_ISREG(status.st_mode):
            files.append(_to_file_info(path, status))
        elif on_skip and status:
            on_skip(Skipped(path, "it is a pipe, a socket or a device, and not a file."))
        elif on_skip and os.path.islink(path):
            on_skip(Skipped(path, _why_broken(path)))
    return files, subfolders


def open_file(path: str) -> IO[bytes]:
    return open(path, "rb")


def read_bytes(path: str) -> bytes:
    return Path(path).read_bytes()


def write_bytes(path: str, content: bytes) -> None:
    with _replacing(path) as partial:
        partial.write_bytes(content)


def create(path: str, content: bytes) -> bool:
    with _beside(path) as partial:
        _write_new(partial, content)
        try:
            os.link(partial, path)
        except FileExistsError:
            return False
        except OSError:  # exFAT and some network drives have no links, so there the file is empty for a moment.
            try:
                _write_new(Path(path), content)
            except FileExistsError:
                return False
    return True


def copy_in(local_file: str, path: str) -> None:
    with _replacing(path) as partial:
        shutil.copyfile(local_file, partial)


def move(path: str, target: str) -> None:
    with _changing(target):
        os.replace(path, target)


def remove(path: str) -> None:
    with _changing(path):
        Path(path).unlink(missing_ok=True)


@contextmanager
def _replacing(path: str) -> Iterator[Path]:
    with _beside(path) as partial:
        yield partial
        partial.replace(path)


def _write_new(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _beside(path: str) -> Iterator[Path]:
    partial = Path(path).with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with _changing(path):
            partial.parent.mkdir(parents=True, exist_ok=True)
            yield partial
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


def _why_broken(link: str) -> str:
    is_loop = os.path.islink(os.path.realpath(link))  # Resolving stops at the link that it meets again.
    fault = "leads round a loop of links" if is_loop else "does not exist"
    return f'it is a link to "{os.readlink(link)}", which {fault}. Repair or remove the link.'


def _to_file_info(path: str, status: os.stat_result) -> FileInfo:
    return FileInfo(path, status.st_size, str(status.st_mtime), status.st_mtime)
