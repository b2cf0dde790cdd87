"""Ending a worker whose decoder hangs. Ray replaces the worker, and the pipeline counts the try."""

import faulthandler
from collections.abc import Iterator
from contextlib import contextmanager

STDERR = 2


@contextmanager
def deadline(seconds: float | None) -> Iterator[None]:
    """End this process if the block outlasts `seconds`. This works while native code holds the interpreter."""
    if seconds is None:
        yield
        return
    faulthandler.dump_traceback_later(seconds, exit=True, file=STDERR)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def watched[Item](items: Iterator[Item], seconds: float | None) -> Iterator[Item]:
    """Give each item its own deadline, so that the time spent on it afterwards does not count."""
    while True:
        with deadline(seconds):
            item = next(items, None)
        if item is None:
            return
        yield item
