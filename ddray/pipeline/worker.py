"""The worker's side of a stage."""

import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from typing import Any

from ddray.errors import DamagedFileError, DdrayError, VideoError
from ddray.offline import silence_libraries

log = logging.getLogger(__name__)

type Batch = list[tuple[int, Any]]
"""Items or their outcomes, each with its position."""
WARNING = -1
"""In place of a position, marks a warning that the driver is to show."""


@dataclass(frozen=True)
class Failed:
    reason: str


class Worker:
    """Starts with its first batch, so that a failure to import or load comes back like any other."""

    def __init__(self, pickled_start: bytes) -> None:
        silence_libraries()
        self._pickled_start = pickled_start
        self._work: Callable[[Any], Any] | None = None

    def run(self, batch: Batch) -> Batch:
        try:
            self._work = self._work or pickle.loads(self._pickled_start)()
        except Exception as error:
            log.exception("The worker could not start")
            why = DdrayError(f"A worker could not start: {type(error).__name__}: {error}")
            return [(position, error if isinstance(error, DdrayError) else why) for position, _ in batch]
        with _warnings_kept() as records:
            outcomes = list(attempt(self._work, batch))
            return [*((WARNING, record.getMessage()) for record in records), *outcomes]


@contextmanager
def _warnings_kept() -> Iterator[list[logging.LogRecord]]:
    """Users see a worker's own log only with --verbose."""
    handler = BufferingHandler(capacity=sys.maxsize)
    handler.setLevel(logging.WARNING)
    logging.getLogger("ddray").addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger("ddray").removeHandler(handler)


def attempt(work: Callable[[Any], Any], batch: Batch) -> Iterator[tuple[int, Any]]:
    """Yield a result or a Failed for each item, up to the first error that concerns the whole job."""
    for position, item in batch:
        try:
            outcome = work(item)
        except VideoError as error:
            outcome = Failed(str(error))
        except DamagedFileError as error:
            outcome = error  # Going on finds the other damaged files in this same pass.
        except DdrayError as error:
            yield position, error
            return
        except OSError as error:  # The store's own failures are DdrayErrors, so this is the input's.
            outcome = Failed(str(error))
        except Exception as error:
            log.debug("Unexpected error", exc_info=True)
            outcome = Failed(f"unexpected {type(error).__name__}: {error}")
        yield position, outcome
