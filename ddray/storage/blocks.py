"""Reading a remote file in blocks, so that little is fetched that is not used, or fetched twice."""

import io
import math
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable

BLOCKS_PER_FILE = 512
SMALLEST_BLOCK_BYTES = 16 << 10
LARGEST_BLOCK_BYTES = 1 << 20
SMALL_FILE_BYTES = 1 << 20
"""A file up to this size is one block, since a request takes longer than its bytes do."""
MOST_AHEAD_BYTES = 8 << 20
AHEAD_SHARE = 1 / 8
"""Of what has been read in one run, which bounds what is wasted when the run ends."""
KEPT_BYTES = 32 << 20


class RecentBlocks:
    """Every chunk of a video needs its header and index, and a process reads many chunks."""

    def __init__(self) -> None:
        self._blocks: OrderedDict[Hashable, bytes] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> bytes | None:
        with self._lock:
            if key in self._blocks:
                self._blocks.move_to_end(key)
            return self._blocks.get(key)

    def add(self, key: Hashable, block: bytes) -> None:
        with self._lock:
            self._size += len(block) - len(self._blocks.pop(key, b""))
            self._blocks[key] = block
            while self._size > KEPT_BYTES:
                self._size -= len(self._blocks.popitem(last=False)[1])


recent_blocks = RecentBlocks()


class BlockFile(io.IOBase):
    def __init__(self, version: Hashable, size: int, fetch: Callable[[int, int], bytes]) -> None:
        """`version` changes with the content. `fetch` takes the first byte's position and a count."""
        self._version, self._size, self._fetch = version, size, fetch
        share = min(max(size // BLOCKS_PER_FILE, SMALLEST_BLOCK_BYTES), LARGEST_BLOCK_BYTES)
        self._block_bytes = SMALL_FILE_BYTES if size <= SMALL_FILE_BYTES else share
        self._position = 0
        self._run = range(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError(f"cannot seek to byte {position}")
        self._position = position
        return position

    def read(self, count: int = -1) -> bytes:
        end = self._size if count < 0 else min(self._position + count, self._size)
        parts = []
        while self._position < end:
            number, offset = divmod(self._position, self._block_bytes)
            block = recent_blocks.get((self._version, number)) or self._load(number, end)
            parts.append(block[offset : offset + end - self._position])
            self._position += len(parts[-1])
        return b"".join(parts)

    def _load(self, first: int, end: int) -> bytes:
        """Fetch a block and those after it that are wanted or likely to be, and return the first."""
        size = self._block_bytes
        run_start = self._run.start if first == self._run.stop else first
        wanted_bytes = min(max(end - first * size, (first - run_start) * size * AHEAD_SHARE), MOST_AHEAD_BYTES)
        numbers = range(first, first + math.ceil(wanted_bytes / size))
        stop = next((number for number in numbers[1:] if recent_blocks.get((self._version, number))), numbers.stop)
        content = self._fetch(first * size, (stop - first) * size)
        if len(content) != min(stop * size, self._size) - first * size:  # Kept, it would pass for the file's end.
            raise OSError(f"the answer to a request for the bytes from {first * size} on has the wrong length")
        self._run = range(run_start, stop)
        for start in range(0, len(content), size):
            recent_blocks.add((self._version, first + start // size), content[start : start + size])
        return content[:size]
