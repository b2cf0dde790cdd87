"""What a job hands to its workers, a stage of many items or a set of trials, and how each item ends."""

import logging
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from logging.handlers import BufferingHandler
from typing import Any, Self

import cloudpickle

from ddray import errors
from ddray.errors import DamagedFileError, DdrayError, InputError, VideoError
from ddray.offline import silence_libraries
from ddray.registry import from_outside

log = logging.getLogger(__name__)

TRIES = 3
GAVE_UP = f"its worker crashed, hung or ran out of memory in each of {TRIES} tries"


@dataclass(frozen=True)
class Stage[Item, Result]:
    name: str
    unit: str
    work: Callable[[Item], Result]
    """Copied to each worker, so it loads what is heavy on first use."""
    types: tuple[Any, Any]
    """Of an item and a result. They give the columns that Ray Data carries."""
    cost: Callable[[Item], float] = field(default=lambda _: 1)
    """The share of one task that an item fills. A task is some seconds of work, and cheap items travel many to one."""
    opens_videos: bool = False
    """A decoder can crash or hang, so such work never runs in the command's own process."""
    holds_networks: bool = False
    """Such workers are actors, which keep their networks from task to task."""
    gpus_per_worker: float = 0


type Config = dict[str, Any]
"""A trial's parameters."""
type Scores = Mapping[str, float]


@dataclass(frozen=True)
class Round:
    name: str
    series: Sequence[Sequence[Config]]
    """The trials of a series have work in common, such as a compiled function, and so follow each other on a worker."""
    step_count: int


@dataclass(frozen=True)
class Trials:
    first: Round
    later: Iterator[Round]
    """Each is asked for when the one before has ended, and takes over its workers."""
    objective: Callable[[Config], Iterator[Scores]]
    """Yields a trial's scores so far, after each of its steps."""
    title: Callable[[Config], str]


@dataclass(frozen=True)
class Failed:
    reason: str


@dataclass(frozen=True)
class Outcome[Result]:
    position: int
    """Of the item."""
    result: Result | None = None
    error: str | None = None
    """The name of a class in ddray.errors. A VideoError concerns this item alone."""
    message: str = ""
    warnings: tuple[str, ...] = ()

    @classmethod
    def of_error(cls, position: int, error: DdrayError) -> Self:
        return cls(position, error=type(error).__name__, message=str(error))

    @property
    def exception(self) -> DdrayError | None:
        return getattr(errors, self.error, DdrayError)(self.message) if self.error else None

    @property
    def ends_job(self) -> bool:
        """Going on after a damaged file finds the others in the same pass."""
        return bool(self.error) and not isinstance(self.exception, VideoError | DamagedFileError)


def attempt[Item, Result](work: Callable[[Item], Result], position: int, item: Item) -> Outcome[Result]:
    try:
        return Outcome(position, work(item))
    except DdrayError as error:
        return Outcome.of_error(position, error)
    except OSError as error:  # The store's own failures are DdrayErrors, so this is the input's.
        return Outcome.of_error(position, VideoError(error))
    except Exception as error:
        log.debug("Unexpected error", exc_info=True)
        return Outcome.of_error(position, VideoError(f"unexpected {type(error).__name__}: {error}"))


@contextmanager
def warnings_kept() -> Iterator[list[logging.LogRecord]]:
    """Users see a worker's own log only with --verbose."""
    handler = BufferingHandler(capacity=sys.maxsize)
    handler.setLevel(logging.WARNING)
    logging.getLogger("ddray").addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger("ddray").removeHandler(handler)


def pack(work: Callable[..., Any]) -> bytes:
    """Return code for another process of this job, together with what the user has registered."""
    try:
        return cloudpickle.dumps((from_outside(), work))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"What you registered cannot be sent to the workers: {error}") from error


def unpack(packed: bytes) -> Callable[..., Any]:
    silence_libraries()
    try:
        registrations, work = pickle.loads(packed)
    except Exception as error:
        raise DdrayError(
            f"A worker could not start: {type(error).__name__}: {error}. "
            "Every machine needs this version of ddray, and the modules of what you registered."
        ) from error
    registrations.adopt()
    return work
