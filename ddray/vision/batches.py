"""Frames gathered for a network that takes several at once."""

from collections.abc import Callable, Iterable

import numpy as np

from ddray.arrays import Array
from ddray.vision.inference import BATCH_SIZE


class Batches[Result]:
    """Applies `compute`, which gives a result for each input, as soon as a batch is full.

    A CPU gains too: a network empties its caches, so the steps before and after it are quicker many times in a row.
    """

    def __init__(self, compute: Callable[[Array], Iterable[Result]]) -> None:
        self._compute = compute
        self._waiting: list[Array] = []
        self._results: list[Result] = []

    def add(self, item: Array) -> None:
        if self._waiting and self._waiting[0].shape != item.shape:
            self._flush()
        self._waiting.append(item)
        if len(self._waiting) == BATCH_SIZE:
            self._flush()

    def finish(self) -> list[Result]:
        if self._waiting:
            self._flush()
        return self._results

    def _flush(self) -> None:
        self._results.extend(self._compute(np.stack(self._waiting)))
        self._waiting.clear()
