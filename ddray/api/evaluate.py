"""`ddray eval` and `ddray demo`."""

import logging
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Unpack

from ddray import storage
from ddray.api.options import JobOptions, input_files, names_in, settings_from
from ddray.data.readers import read_dataset
from ddray.data.run import RUN_FILES, Run
from ddray.demo import DEMO_VERSION, write_demo_dataset
from ddray.pipeline.evaluation import evaluate_dataset
from ddray.pipeline.job import run_job
from ddray.settings.home import home
from ddray.storage import PathLike
from ddray.storage.output import Output

log = logging.getLogger(__name__)

DEMO_EXPERIMENTS = ("adf-key-lstm", "adf-key-svm", "phog-rf")


def evaluate(
    dataset: PathLike,
    out: PathLike | None = None,
    *,
    experiments: str | Iterable[str] | None = None,
    quick: bool = False,
    seed: int | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Run:
    """Score experiments on performers that they never saw, and save the run in `out`."""
    evaluation = {"experiments": names_in(experiments), "quick": quick or None, "seed": seed}
    settings = settings_from(options, evaluation=evaluation)
    listed = read_dataset(dataset, settings.dataset)
    name = f"{datetime.now(UTC):%Y-%m-%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    output = Output.claim(out or storage.join(home(), "runs", name), overwrite, input_files(options, listed), RUN_FILES)
    return run_job(settings, lambda job: evaluate_dataset(job, listed, output), output.path)


def run_demo(
    out: PathLike | None = None,
    *,
    experiments: str | Iterable[str] | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Run:
    """Generate videos of drawn drivers, and evaluate three experiments on them with small grids."""
    settings_from(options)  # A misspelt setting should not have to wait for the drawing.
    folder = storage.join(home(), f"demo-{DEMO_VERSION}")
    log.info("The demo data set: %s", folder)
    write_demo_dataset(folder)
    names = experiments or DEMO_EXPERIMENTS
    return evaluate(folder, out, experiments=names, quick=True, seed=seed, overwrite=overwrite, **options)
