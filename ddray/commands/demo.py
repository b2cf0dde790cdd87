"""`ddray demo`."""

import logging
from collections.abc import Iterable
from typing import Unpack

from ddray import storage
from ddray.commands.evaluate import evaluate
from ddray.commands.options import JobOptions, settings_from
from ddray.demo.dataset import DEMO_VERSION, write_demo_dataset
from ddray.evaluation.runs import Run
from ddray.settings import home
from ddray.storage import PathLike

log = logging.getLogger(__name__)

DEMO_EXPERIMENTS = ("adf-key-lstm", "adf-key-svm", "phog-rf")


def run_demo(
    out: PathLike | None = None,
    *,
    experiments: str | Iterable[str] | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Run:
    """Generate videos of drawn drivers, and evaluate three experiments on them with small grids.

    Args:
        out: The run's folder. By default, a new one in ~/ddray/runs.
        experiments: Others to evaluate, as a list or joined by commas.
        seed: Decides the folds and the models' random numbers.
        overwrite: Whether a different result at `out` may be replaced.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    settings_from(options)  # A misspelt setting should not have to wait for the drawing.
    folder = storage.join(home(), f"demo-{DEMO_VERSION}")
    log.info("The demo data set: %s", folder)
    write_demo_dataset(folder)
    names = experiments or DEMO_EXPERIMENTS
    return evaluate(folder, out, experiments=names, quick=True, seed=seed, overwrite=overwrite, **options)
