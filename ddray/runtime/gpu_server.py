"""What a GPU worker does: it answers many workers' requests, and joins those that wait into one batch."""

import asyncio
import logging
import pickle
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from textwrap import shorten

import numpy as np

from ddray.arrays import Array
from ddray.errors import DdrayError
from ddray.offline import silence_libraries
from ddray.runtime.isolation import exit_after

log = logging.getLogger(__name__)

type Batched = Callable[[Array], list[Array]]
"""Takes any number of rows, and returns arrays that have a row for each."""
MOST_ROWS = 128
"""No further request joins a batch that has so many."""
MOST_LOADED = 8
ADVICE = "--verbose shows the logs. To run without GPUs, set cluster.gpus_per_worker to 0."


@dataclass(frozen=True)
class Request:
    key: str
    """Rows with the same key go through the same function."""
    packed_load: bytes
    """A pickled function, which loads that function."""
    rows: Array | None
    """Without any, the function is only loaded, and nobody waits for that."""


class GpuServer:
    """Each worker waits for its answer, so no more rows are held than one request of each."""

    def __init__(self, why_unusable: Callable[[], str | None], stall_s: float) -> None:
        silence_libraries()
        self._why_unusable, self._stall_s = why_unusable, stall_s
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._waiting: dict[str, list[tuple[Array, list[Array]]]] = defaultdict(list)
        self._loaded: dict[str, Batched] = {}

    async def is_there(self) -> bool:
        return True

    async def problem(self) -> str | None:
        """Say why this worker cannot use its GPU, if it cannot."""
        return await asyncio.wrap_future(self._thread.submit(lambda: self._problem))

    async def answer(self, request: Request) -> list[Array] | DdrayError | None:
        """Return None if the GPU cannot be used."""
        outputs: list[Array] = []
        if request.rows is not None:
            self._waiting[request.key].append((request.rows, outputs))
        turn = self._thread.submit(self._take_turn, request, outputs)
        return outputs if request.rows is None else await asyncio.wrap_future(turn)

    @cached_property
    def _problem(self) -> str | None:
        return self._why_unusable()

    def _take_turn(self, request: Request, outputs: list[Array]) -> list[Array] | DdrayError | None:
        """An earlier request's turn may have filled `outputs` already."""
        try:
            if not (outputs or self._problem):
                function = self._load(request)
                if request.rows is not None:
                    self._run_waiting(function, self._waiting[request.key])
            return outputs or None
        except DdrayError as error:
            return error
        except Exception as error:  # No video is to blame, so it ends the job.
            log.exception("A GPU worker failed")
            reason = shorten(str(error), 300).rstrip(".")
            return DdrayError(f"A GPU worker failed: {type(error).__name__}: {reason}. {ADVICE}")
        finally:
            if request.rows is not None and not outputs:
                del self._waiting[request.key][0]  # Turns come in the order of the requests.

    def _load(self, request: Request) -> Batched:
        function = self._loaded.pop(request.key, None) or pickle.loads(request.packed_load)()
        self._loaded[request.key] = function
        if len(self._loaded) > MOST_LOADED:
            del self._loaded[next(iter(self._loaded))]
        return function

    def _run_waiting(self, function: Batched, waiting: list[tuple[Array, list[Array]]]) -> None:
        batch = waiting.copy()
        ends = np.cumsum([len(rows) for rows, _ in batch])
        batch = batch[: np.searchsorted(ends, MOST_ROWS) + 1]
        with exit_after(self._stall_s):
            results = function(np.concatenate([rows for rows, _ in batch]))
        for (rows, outputs), end in zip(batch, ends, strict=False):
            outputs.extend(result[end - len(rows) : end] for result in results)
        del waiting[: len(batch)]
