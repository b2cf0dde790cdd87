"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

log = logging.getLogger(__name__)

LOG_EVERY_S = 30
LEAST_TIMED_S = 15
LEAST_TIMED_ITEMS = 10

type Advance = Callable[[int], None]


class Pace:
    """Times a stage from its first result, as starting workers and loading networks says nothing of the rest."""

    def __init__(self, total: int, is_steady: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self.total, self.done = total, 0
        self._is_steady, self._clock, self._started = is_steady, clock, clock()
        self._first: tuple[float, int] | None = None

    def advance(self, count: int) -> None:
        self.done = min(self.done + count, self.total)
        if self.done and not self._first:
            self._first = self._clock(), self.done

    def __str__(self) -> str:
        """The time left, once there is enough to go by, and until then the time taken."""
        now = self._clock()
        timed_s, timed = (now - self._first[0], self.done - self._first[1]) if self._first else (0, 0)
        if self._is_steady and self.done < self.total and timed_s >= LEAST_TIMED_S and timed >= LEAST_TIMED_ITEMS:
            return f"{timedelta(seconds=round((self.total - self.done) * timed_s / timed))} left"
        return f"{timedelta(seconds=round(now - self._started))} taken"


@contextmanager
def progress(stage: str, total: int, unit: str, is_steady: bool = True) -> Iterator[Advance]:
    """Yield a function that counts finished work. Nothing shows unless ddray's log is at INFO or below.

    `unit` is singular. Work whose items differ a thousandfold in cost is not steady, and gets no estimate.
    """
    console, pace, units = Console(stderr=True), Pace(total, is_steady), unit if total == 1 else f"{unit}s"
    has_bar = console.is_terminal and log.isEnabledFor(logging.INFO)
    columns = TextColumn(stage), BarColumn(), MofNCompleteColumn(), TextColumn(units), TextColumn("{task.fields[pace]}")
    bar = Progress(*columns, console=console, refresh_per_second=2)
    task, logged_at = bar.add_task(stage, total=total, pace=pace), time.monotonic()

    def advance(count: int) -> None:
        nonlocal logged_at
        pace.advance(count)
        bar.update(task, completed=pace.done)
        if not has_bar and time.monotonic() - logged_at > LOG_EVERY_S:
            logged_at = time.monotonic()
            log.info("%s: %d/%d %s, %s", stage, pace.done, total, units, str(pace))

    if not has_bar:
        log.info("%s: %d %s", stage, total, units)
    with bar if has_bar else nullcontext():
        yield advance
