"""Hashing a file while something else reads it, so that it is read only once."""

import hashlib
import io
import os
from typing import IO

BLOCK_BYTES = 4 << 20


class HashingFile(io.IOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._hash = hashlib.sha256()
        self._hashed = 0
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def read(self, count: int = -1) -> bytes:
        """What a short seek passed over is hashed too. After a long one, as to an index at the end, nothing is."""
        if 0 < self._position - self._hashed <= BLOCK_BYTES:
            self._hash_more(self._position - self._hashed)
        self._file.seek(self._position)
        content = self._file.read(count)
        if self._position <= self._hashed:
            self._add(content[self._hashed - self._position :])
        self._position += len(content)
        return content

    def digest(self) -> str:
        """Read the rest, and return the SHA-256 of the whole."""
        while self._hash_more(BLOCK_BYTES):
            pass
        return self._hash.hexdigest()

    def _hash_more(self, count: int) -> int:
        self._file.seek(self._hashed)
        return self._add(self._file.read(count))

    def _add(self, content: bytes) -> int:
        self._hash.update(content)
        self._hashed += len(content)
        return len(content)
