"""A small stage without Ray, in a child process, so that a decoder that crashes or hangs does not end the command.

The child is a fresh interpreter, as a fork of one that has run TensorFlow or OpenVINO can hang. It is kept for later
stages and jobs, which then pay for no imports, and ends with this process.
"""

import atexit
import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, cast

from ddray.errors import DdrayError
from ddray.pipeline.worker import Batch, Worker

log = logging.getLogger(__name__)

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_DIED = (EOFError, OSError, pickle.UnpicklingError)


class _Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if log.isEnabledFor(logging.DEBUG) else subprocess.DEVNULL,
        )

    def ask(self, request: object) -> Batch:
        _send(request, cast(IO[bytes], self.process.stdin))
        return pickle.load(cast(IO[bytes], self.process.stdout))

    def end(self) -> None:
        with suppress(OSError), self.process:  # A request may be left in its pipe.
            self.process.kill()


_idle: list[_Child] = []


def start_early() -> None:
    """Let the child do its imports while this process does something else."""
    _idle.append(_take())


def run_in_child(start: bytes, items: Batch) -> Iterator[tuple[int, Any]]:
    """Yield the outcomes of the items whose child lived. It holds one at a time, so a death blames one."""
    queued = list(reversed(items))
    while queued:
        child = _take()
        try:
            _begin(child, start)
            while queued:
                yield from child.ask([queued.pop()])
            child.ask(None)
        except _DIED:
            child.end()
        except BaseException:
            child.end()
            raise
        else:
            _idle.append(child)


def _take() -> _Child:
    with suppress(IndexError):
        while (child := _idle.pop()).process.poll() is not None:
            child.end()
        return child
    return _Child()


def _begin(child: _Child, start: bytes) -> None:
    try:
        child.ask((start, dict(os.environ)))
    except _DIED:
        raise DdrayError("The process that reads the videos died as it started. --verbose shows its log.") from None


@atexit.register
def _end_idle() -> None:
    while _idle:
        _idle.pop().end()


def serve() -> None:
    """The child's side. A request is a new stage with the parent's environment, a batch of it, or None at its end."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Libraries print.
    logging.basicConfig()
    logging.getLogger("ddray").setLevel(logging.DEBUG)  # The parent decides whether anybody sees it.
    import_module("ddray.steps.identify")
    with suppress(EOFError):
        while True:
            match pickle.load(sys.stdin.buffer):
                case tuple((start, environment)):
                    os.environ.clear()
                    os.environ.update(environment)
                    worker = Worker(start)
                    _send([], answers)
                case list(batch):
                    _send(worker.run(batch), answers)
                case None:
                    del worker  # It holds the networks.
                    _send([], answers)


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
