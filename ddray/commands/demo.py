"""`ddray demo`."""

import logging
from collections.abc import Iterable
from typing import Unpack

from ddray import storage
from ddray.commands.detect import detect
from ddray.commands.evaluate import evaluate
from ddray.commands.options import JobOptions, settings_from
from ddray.commands.train import train
from ddray.demo.dataset import DEMO_VERSION, write_demo_dataset
from ddray.demo.fleet import write_demo_fleet
from ddray.detection.folder import Detection
from ddray.evaluation.runs import Run
from ddray.settings import home
from ddray.storage import PathLike

log = logging.getLogger(__name__)

DEMO_EXPERIMENTS = ("adf-key-lstm", "adf-key-svm", "phog-rf")
DETECTING_EXPERIMENT = "adf-key-svm"
"""It needs only the pose, so nothing large is downloaded."""


def run_demo(
    out: PathLike | None = None,
    *,
    experiments: str | Iterable[str] | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Run:
    """Generate videos of drawn drivers, and evaluate three experiments on them with small grids.

    Args:
        out: The run's folder. By default, a new one in ~/ddray/runs.
        experiments: Others to evaluate, as a list or joined by commas.
        seed: Decides the folds and the models' random numbers.
        seeds: How many seeds to score with.
        overwrite: Whether a different result at `out` may be replaced.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    folder = _drawn_dataset(options)
    names = experiments or DEMO_EXPERIMENTS
    return evaluate(folder, out, experiments=names, quick=True, seed=seed, seeds=seeds, overwrite=overwrite, **options)


def detect_in_demo(out: PathLike | None = None, *, overwrite: bool = False, **options: Unpack[JobOptions]) -> Detection:
    """Train a small model on the demo's drawn drivers and find events in three drawn vans, for `open_review`.

    Args:
        out: The detection's folder. By default, one in ~/ddray.
        overwrite: Whether a different result at `out` may be replaced.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    clips = _drawn_dataset(options)
    vans, model, events = (storage.join(f"{clips}-review", name) for name in ("vans", "model", "events"))
    write_demo_fleet(vans)
    train(clips, model, experiment=DETECTING_EXPERIMENT, quick=True, overwrite=True, **options)
    log.info("The demo's events: %s", out or events)
    return detect(model, vans, out or events, overwrite=overwrite, **options)


def _drawn_dataset(options: JobOptions) -> str:
    settings_from(options)  # A misspelt setting should not have to wait for the drawing.
    folder = storage.join(home(), f"demo-{DEMO_VERSION}")
    log.info("The demo data set: %s", folder)
    write_demo_dataset(folder)
    return folder
