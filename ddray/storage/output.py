"""Where `--out` points: the one guard against replacing inputs and earlier results."""

import os
import posixpath
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ddray import storage
from ddray.errors import DdrayError, InputError, StorageError


@dataclass(frozen=True)
class Output:
    path: str
    overwrite: bool
    files: tuple[str, ...]
    """The paths that the result takes."""

    @classmethod
    def claim(
        cls, out: storage.PathLike, overwrite: bool, inputs: Iterable[str], files: Sequence[str] | None = None
    ) -> Output:
        """Raise, before any work, if the result cannot be saved or would replace one of `inputs`.

        `files` are the names that the result has in its folder. Without them it is a single file.
        """
        path = storage.absolute(out)
        is_there = storage.exists(path)  # Wrong credentials or a missing bucket show here too.
        if is_there and storage.is_folder(path) != (files is not None):
            found, wanted = ("folder", "file") if files is None else ("file", "folder")
            raise InputError(f"{path} is a {found}, but --out names a {wanted} here.")
        written = {
            _identity(each): each for each in ([storage.join(path, name) for name in files] if files else [path])
        }
        for each in inputs:
            if clash := written.get(_identity(each)):
                what = "an input" if clash == each else f"the same file as {each}, which is an input"
                raise InputError(f"{clash} is {what}. Inputs are never overwritten: choose another --out.")
        if not can_write_in(path if files else posixpath.dirname(path)):
            raise StorageError(f"Cannot write {path}: its folder is read-only, or is a file. Choose another --out.")
        return cls(path, overwrite, tuple(written.values()))

    def refuse_to_replace(self, what: str) -> None:
        """Raise unless the user has allowed it. `what` says how the earlier result differs."""
        if not self.overwrite:
            raise InputError(f"{self.path} holds {what}. Choose another --out, or replace it with --overwrite.")

    def refuse_nothing(self, failures: Iterable[str]) -> None:
        """Raise for a job whose every input failed, which has nothing to put in an earlier result's place."""
        raise DdrayError("\n".join([*failures, f"Every input failed, so the earlier result in {self.path} is kept."]))

    def holds_file(self) -> bool:
        return storage.exists(self.path) and storage.file_info(self.path).size > 0

    def refuse_other_file(self, start: bytes, whole: bool = False) -> None:
        """Raise if the file is there and does not begin with `start`, or with `whole` is not just that."""
        if self.overwrite or not self.holds_file():
            return
        with storage.open_file(self.path) as file:
            found = file.read(len(start) + len(_BYTE_ORDER_MARK))
        if not (found == start if whole else found.removeprefix(_BYTE_ORDER_MARK).startswith(start)):
            self.refuse_to_replace("a different result")


_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def can_write_in(folder: str) -> bool:
    return storage.is_remote(folder) or ((nearest := nearest_existing(folder)).is_dir() and os.access(nearest, os.W_OK))


def nearest_existing(path: str) -> Path:
    return next(each for each in (Path(path), *Path(path).parents) if os.path.exists(each))


def _identity(path: str) -> object:
    """Equal for every way to one file: through links, mounts, or a disk that ignores letter case."""
    if storage.is_remote(path):
        return path
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


@dataclass
class Replacement:
    """The files of a folder's next result, kept under hidden names while an earlier one is in their place."""

    folder: str
    is_staged: bool
    staged: dict[str, str] = field(default_factory=dict)
    obsolete: set[str] = field(default_factory=set)
    """Paths of the earlier result that go, unless they are written again."""

    def file(self, *names: str) -> str:
        """Return the path at which to write the folder's file of that name."""
        path = storage.join(self.folder, *names)
        hidden = storage.join(posixpath.dirname(path), f".{uuid.uuid4().hex}{storage.PARTIAL_SUFFIX}")
        self.staged[path] = hidden if self.is_staged else path
        return self.staged[path]


@contextmanager
def replacing(folder: str, marker: str) -> Iterator[Replacement]:
    """Leave the folder's result as it is until the block has written the whole of the next, `marker` last."""
    marker = storage.join(folder, marker)
    new = Replacement(folder, is_staged=storage.exists(marker))
    try:
        yield new
    except BaseException:
        with suppress(OSError):
            for hidden in new.staged.values() if new.is_staged else ():
                storage.remove(hidden)
        raise
    if new.is_staged:
        storage.remove(marker)  # A mixture of the two must not pass for a finished result.
    for path in new.obsolete - new.staged.keys():
        storage.remove(path)
    for path, hidden in new.staged.items() if new.is_staged else ():
        storage.move(hidden, path)
