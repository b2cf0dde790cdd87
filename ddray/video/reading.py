"""Reading a recording's bytes, so that a failure of storage is never taken for the video's fault."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from ddray import storage
from ddray.errors import StorageError


class Reader:
    """A nameless file for FFmpeg, which would take a failed read for damage or for the end."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        self._position = 0
        self._failure: Exception | None = None

    def read(self, count: int) -> bytes:
        if self._failure or self._position >= self.size:
            return b""
        try:
            self._file.seek(self._position)
            content = self._file.read(count)
        except Exception as error:
            self._failure = error
            return b""
        if not content:
            self._failure = OSError(f"it ended at byte {self._position} of {self.size}")
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def check(self) -> None:
        if isinstance(self._failure, StorageError):
            raise self._failure
        if self._failure:
            raise OSError(f"the file could not be read: {self._failure}") from self._failure


@contextmanager
def open_reader(path: str) -> Iterator[Reader]:
    with storage.open_file(path) as file:
        reader = Reader(file)
        try:
            yield reader
        except Exception:
            reader.check()  # Whatever was concluded from a failed read, such as that the file is empty, is false.
            raise
        reader.check()
