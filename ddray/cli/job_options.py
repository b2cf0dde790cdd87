"""The options that every computing command takes, declared once."""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from ddray.cli.output import show_logs

PANEL = "Job"

DatasetPath = Annotated[str, Argument(metavar="DATASET", help="A manifest, or a folder of labelled clips.")]
InputPath = Annotated[
    str, Argument(metavar="INPUT", help="A video, a folder of videos or OpenPose files, or a data set.")
]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A folder made by `ddray train`, or `pretrained`.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a different result at --out.")]
Quick = Annotated[bool, Option("--quick", help="Choose settings from a small grid.")]
Seed = Annotated[int | None, Option(help="Decides the folds and the models' random numbers. Default: 0.")]


def _job_options(
    *,
    store: Annotated[
        str | None, Option(metavar="DIR", help="Keeps finished work. Default: ~/ddray/store.", rich_help_panel=PANEL)
    ] = None,
    config: Annotated[str | None, Option(metavar="FILE.yaml", help="Settings.", rich_help_panel=PANEL)] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Default: one per CPU.", rich_help_panel=PANEL)] = None,
    pose: Annotated[
        str | None, Option(metavar="blazepose|openpose", help="Default: blazepose.", rich_help_panel=PANEL)
    ] = None,
    pose_weights: Annotated[
        str | None, Option(metavar="PATH", help="Use these instead of downloading.", rich_help_panel=PANEL)
    ] = None,
    fps: Annotated[
        str | None,
        Option(metavar="N|all", help="Pose and motion samples a second. Default: 10.", rich_help_panel=PANEL),
    ] = None,
    verbose: Annotated[
        bool, Option("--verbose", help="Show Ray's and the workers' logs.", rich_help_panel=PANEL)
    ] = False,
) -> None: ...


def computing(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the job options, which it receives as `**options` to hand to the API."""

    @functools.wraps(command)
    def run(*, verbose: bool, **arguments: Any) -> None:
        show_logs(logging.DEBUG if verbose else logging.INFO)
        command(**arguments)

    own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    run.__signature__ = inspect.Signature([*own, *inspect.signature(_job_options).parameters.values()])  # type: ignore[attr-defined]
    run.__annotations__ = {**command.__annotations__, **_job_options.__annotations__}
    return run
