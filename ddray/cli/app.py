"""The `ddray` command."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from ddray.cli import commands, upkeep
from ddray.cli.output import tell_error
from ddray.errors import DdrayError

GC_THRESHOLD = 100_000


class _PlainFlags:
    """Typer's help shows a flag as `--overwrite <bool>`, as if it took a value."""

    def format_help(self, context: Any, formatter: Any) -> None:
        command: Any = super()
        for parameter in command.get_params(context):
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        command.format_help(context, formatter)


class _Command(_PlainFlags, TyperCommand): ...


class _Group(_PlainFlags, TyperGroup): ...


app = typer.Typer(cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": commands.demo,
    "check": commands.check,
    "extract": commands.extract,
    "segment": commands.segment,
    "eval": commands.evaluate,
    "report": commands.report,
    "train": commands.train,
    "predict": commands.predict,
    "detect": commands.detect,
    "review": commands.review,
    "render": commands.render,
    "forget": upkeep.forget,
    "trim": upkeep.trim,
}
for name, command in COMMANDS.items():
    app.command(name, cls=_Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ddray {version('ddray')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Distracted-driver action recognition from in-cabin video, as batch jobs on Ray."""


def main() -> None:
    _run(app)


def run_as_job(command: Callable[..., None]) -> None:
    """Run one command as the whole program, for `python -m ddray.jobs.NAME`."""
    job = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    job.command(cls=_Command)(command)
    _run(job)


def _run(program: typer.Typer) -> None:
    """Turn the errors that users can act on into a message and an exit status."""
    # Imports make objects that live to the end. Searching them for garbage took a fifth of `ddray report`'s time.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label may not fit the terminal's encoding.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unwinding ends the job's processes.
    # Or a thread of Ray Data's that outlives a stopped job would start a new cluster, with none of ddray's settings.
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
    try:
        program()
    except (DdrayError, OSError) as error:
        logging.getLogger("ddray").debug("The error came from here:", exc_info=True)
        tell_error(str(error))
        sys.exit(getattr(error, "exit_status", 1))
