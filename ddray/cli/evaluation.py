"""`ddray demo`, `ddray eval` and `ddray report`."""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import ddray
from ddray.cli.job_options import Dataset, Overwrite, Quick, Seed, computing
from ddray.cli.output import finish, tell

if TYPE_CHECKING:
    from ddray.data.run import Run

Out = Annotated[str | None, Option(metavar="RUN", help="The run's folder. Default: a new one in ~/ddray/runs.")]
Experiments = Annotated[str | None, Option(metavar="A,B", help="Default: all that the input allows.")]


@computing
def demo(out: Out = None, overwrite: Overwrite = False, **options: Any) -> None:
    """Generate a small data set, evaluate it, and print the report."""
    _conclude(ddray.run_demo(out, overwrite=overwrite, **options))


@computing
def evaluate(
    dataset: Dataset,
    out: Out = None,
    experiments: Experiments = None,
    quick: Quick = False,
    seed: Seed = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Score experiments on performers that they never saw, by nested cross-validation."""
    _conclude(
        ddray.evaluate(dataset, out, experiments=experiments, quick=quick, seed=seed, overwrite=overwrite, **options)
    )


@computing
def full_eval(
    dataset: Annotated[str | None, Argument(metavar="[DATASET]", help="Default: the demo data.")] = None,
    out: Out = None,
    experiments: Experiments = None,
    quick: Quick = False,
    seed: Seed = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """`ddray eval` as a Ray job."""
    options |= {"out": out, "experiments": experiments, "seed": seed, "overwrite": overwrite}
    _conclude(ddray.run_demo(**options) if dataset is None else ddray.evaluate(dataset, quick=quick, **options))


def report(
    run: Annotated[str | None, Argument(metavar="[RUN]", help="Default: the latest run.")] = None,
    format: Annotated[Literal["table", "json", "csv", "markdown", "latex", "html"], Option()] = "table",
    frames: Annotated[bool, Option("--frames", help="Show video frames, and so faces, in the HTML page.")] = False,
) -> None:
    """Print a run's scores."""
    text = ddray.render_report(run, format, frames)
    if format == "table":
        sys.stdout.write(text)
    else:  # These are files, whatever the terminal's encoding.
        sys.stdout.buffer.write(text.encode())


def _conclude(run: Run) -> None:
    sys.stdout.write(ddray.render_report(run))
    sys.stdout.flush()
    tell(f"To see this report again: ddray report {shlex.quote(run.path)}")
    finish(run.info.failures)
