"""Results go to stdout; logs, failures and errors go to stderr."""

import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from ddray.report.text import printable

if TYPE_CHECKING:
    from ddray.data.run import Failure

SOME_INPUTS_FAILED = 3


class _Stderr(logging.Handler):
    """Looks stderr up for each line, as a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(("warning: " if record.levelno == logging.WARNING else "") + self.format(record))


def show_logs(level: int) -> None:
    log = logging.getLogger("ddray")
    log.handlers, log.propagate = [_Stderr()], False
    log.setLevel(level)
    if level > logging.DEBUG:
        warnings.simplefilter("ignore")
    else:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0"


def tell(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def say(line: str) -> None:
    print(printable(line))


def finish(failures: Sequence["Failure"]) -> None:
    """List the inputs that failed, and exit with the status that says so."""
    for failure in failures:
        tell(f"failed: {printable(failure.input)}: {failure.reason}")
    if failures:
        raise typer.Exit(SOME_INPUTS_FAILED)
