"""Decoding in a thread of its own, so that a GPU does not wait for frames."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

DEPTH = 32


def read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    with ThreadPoolExecutor(max_workers=1) as reader:
        coming = deque(reader.submit(next, items, None) for _ in range(DEPTH))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, items, None))
            yield item
