"""Results go to stdout; logs, failures and errors go to stderr."""

import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from ddray.storage.paths import without_credentials
from ddray.wording import printable

if TYPE_CHECKING:
    from ddray.datasets.dataset import Failure

SOME_INPUTS_FAILED = 3
MOST_ERROR_LINES = 30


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


def tell_error(message: str) -> None:
    """One slip can be a problem in each of a manifest's rows. The last line stays, as it may be the conclusion."""
    lines = without_credentials(message).splitlines()
    if len(lines) > MOST_ERROR_LINES:
        left_out = len(lines) - MOST_ERROR_LINES + 2
        lines[MOST_ERROR_LINES - 3 : -1] = [f"... and {left_out} more. `ddray check` lists a data set's problems."]
    tell("\n".join(f"error: {line}" for line in lines))


def say(line: str) -> None:
    print(printable(line))


def finish(failures: Sequence[Failure]) -> None:
    """List the inputs that failed, and exit with the status that says so."""
    for failure in failures:
        tell(f"failed: {printable(failure.input)}: {failure.reason}")
    if failures:
        raise typer.Exit(SOME_INPUTS_FAILED)
