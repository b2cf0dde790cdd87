"""Reading a recording's bytes, so that a failure of storage is always an OSError."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from ddray import storage


@contextmanager
def failures_as_os_errors() -> Iterator[None]:
    """S3 clients raise kinds of their own, such as when the server is down."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise _unreadable(error) from error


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
        if self._failure:
            raise _unreadable(self._failure) from self._failure


@contextmanager
def open_reader(path: str) -> Iterator[Reader]:
    with failures_as_os_errors():
        file = storage.open_file(path)
    with file:
        yield Reader(file)


def _unreadable(cause: Exception) -> OSError:
    return OSError(f"the file could not be read: {cause}")
