"""Work in a child process, so that a decoder that crashes or hangs costs one try of one item, with or without Ray.

The child is a fresh interpreter, as a fork of one that has run TensorFlow or OpenVINO can hang. It is kept for later
stages and jobs, which then pay for no imports, unless it has run a user's code, and ends with its parent.
"""

import atexit
import faulthandler
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from typing import IO, Any, cast

from ddray.errors import DdrayError, VideoError
from ddray.registry import from_outside
from ddray.runtime.stage import GAVE_UP, TRIES, Outcome, attempt, unpack, warnings_kept

_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"
_DIED = (EOFError, OSError, pickle.UnpicklingError)
_STDERR = 2

_answers: IO[bytes] | None = None
"""In a child, the pipe to its parent."""

type Helper = Callable[[Any], Any]


@dataclass(frozen=True)
class _Question:
    content: Any


class _Child:
    def __init__(self, preload: str, is_heard: bool) -> None:
        command = [sys.executable, "-c", _PROGRAM, preload, *map(str, sys.path)]
        log = None if is_heard else subprocess.DEVNULL
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

    def ask(self, *request: object, helper: Helper | None = None) -> Any:
        requests, answers = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        _send(request, requests)
        while isinstance(answer := pickle.load(answers), _Question):
            _send(attempt(cast(Helper, helper), 0, answer.content), requests)
        return answer

    def end(self) -> None:
        with suppress(OSError), self.process:  # A request may be left in its pipe.
            self.process.kill()


_idle: list[_Child] = []


def start_early(preload: str, is_heard: bool) -> None:
    """Let a child import a module while this process does something else."""
    _idle.append(_take_idle() or _Child(preload, is_heard))


class Isolated:
    """Gives a child one item at a time, so that its death blames one. `helper` answers its `ask_parent`."""

    def __init__(self, stage: str, packed_work: bytes, is_heard: bool, helper: Helper | None = None) -> None:
        self._stage, self._packed_work, self._is_heard, self._helper = stage, packed_work, is_heard, helper
        self._child: _Child | None = None

    def __call__(self, position: int, item: Any) -> Outcome[Any]:
        has_started = False
        for _ in range(TRIES):
            child, self._child = self._child, None
            try:
                if child is None:
                    child = _take_idle() or _Child(__name__, self._is_heard)
                    child.ask("begin", self._packed_work, dict(os.environ), sys.path)
                has_started = True
                outcome, self._child = child.ask("work", position, item, helper=self._helper), child
                return outcome
            except _DIED:
                continue
            finally:
                if child and not self._child:
                    child.end()
        return Outcome.of_error(position, VideoError(GAVE_UP) if has_started else cannot_start(self._stage))

    def map(self, items: Iterable[Any]) -> Generator[Outcome[Any]]:
        with closing(self):
            yield from (self(position, item) for position, item in enumerate(items))

    def close(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(*_DIED):
                if child.ask("end"):
                    _idle.append(child)
                    return
            child.end()


def cannot_start(stage: str, detail: str = "") -> DdrayError:
    return DdrayError(
        f'The workers of "{stage}" die as they start. Check that every machine has this version of ddray and enough '
        f"memory; --verbose shows their logs. {detail}".strip()
    )


def _take_idle() -> _Child | None:
    with suppress(IndexError):
        while (child := _idle.pop()).process.poll() is not None:
            child.end()
        return child
    return None


@atexit.register
def _end_idle() -> None:
    while _idle:
        _idle.pop().end()


def serve(preload: str) -> None:
    """The child's side."""
    global _answers
    _answers = answers = os.fdopen(os.dup(1), "wb")
    os.dup2(_STDERR, 1)  # Libraries print.
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    logging.basicConfig()
    logging.getLogger("ddray").setLevel(logging.DEBUG)  # The parent decides whether anybody sees it.
    import_module(preload)
    with suppress(EOFError):
        while True:
            answer: object = None
            match pickle.load(sys.stdin.buffer):
                case "begin", packed_work, variables, search_path:
                    os.environ.clear()
                    os.environ.update(variables)
                    sys.path[:] = search_path
                    work = partial(_run, cache(partial(unpack, packed_work)))
                case "work", position, item:
                    with warnings_kept() as records:
                        outcome = attempt(work, position, item)
                        answer = replace(outcome, warnings=tuple(record.getMessage() for record in records))
                case ("end",):
                    del work  # It holds the networks.
                    answer = not from_outside().items  # A module that is edited would not be imported again.
            _send(answer, answers)


def ask_parent(question: Any) -> Any:
    """Return what the parent's helper answers. A child is no worker of Ray's, and cannot call an actor itself."""
    _send(_Question(question), cast(IO[bytes], _answers))
    outcome = pickle.load(sys.stdin.buffer)
    if error := outcome.exception:
        raise error
    return outcome.result


def _run(load: Callable[[], Callable[[Any], Any]], item: Any) -> Any:
    """Loading with the first item makes a failure to import come back like any other."""
    return load()(item)


def _end_with_parent(parent: int) -> None:
    """A child that is at work would not notice that its pipe has closed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def deadline(seconds: float) -> AbstractContextManager[None]:
    """End the child if the block outlasts `seconds`."""
    return exit_after(seconds) if _answers else nullcontext()


@contextmanager
def exit_after(seconds: float) -> Iterator[None]:
    """This works while native code holds the interpreter."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=_STDERR)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def watched[Item](items: Iterator[Item], seconds: float) -> Iterator[Item]:
    """Give each item its own deadline, so that the time spent on it afterwards does not count."""
    while True:
        with deadline(seconds):
            item = next(items, None)
        if item is None:
            return
        yield item
