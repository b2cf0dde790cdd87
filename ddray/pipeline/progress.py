"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

log = logging.getLogger(__name__)

LOG_EVERY_S = 30
SPEED_WINDOW_S = 300

type Advance = Callable[[int], None]


@contextmanager
def progress(stage: str, total: int, unit: str) -> Iterator[Advance]:
    """Yield a function that counts finished work. Nothing shows unless ddray's log is at INFO or below."""
    console = Console(stderr=True)
    has_bar = console.is_terminal and log.isEnabledFor(logging.INFO)
    columns = TextColumn(stage), BarColumn(), MofNCompleteColumn(), TextColumn(unit)
    bar = Progress(
        *columns,
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        speed_estimate_period=SPEED_WINDOW_S,
        refresh_per_second=2,
    )
    bar.add_task(stage, total=total)
    (task,) = bar.tasks
    bar.advance(task.id, 0)  # Speed is measured from the first sample, and results come in bursts.
    logged_at = time.monotonic()

    def advance(count: int) -> None:
        nonlocal logged_at
        bar.advance(task.id, min(count, task.remaining or 0))
        if not has_bar and time.monotonic() - logged_at > LOG_EVERY_S and task.time_remaining:
            logged_at = time.monotonic()
            log.info(
                "%s: %d/%d %s, %s left", stage, task.completed, total, unit, timedelta(seconds=task.time_remaining)
            )

    if has_bar:
        with bar:
            yield advance
    else:
        log.info("%s: %d %s", stage, total, unit)
        yield advance
