"""`ddray train`."""

from dataclasses import dataclass
from functools import partial
from typing import Unpack

import numpy as np

from ddray.commands.options import JobOptions, input_files, settings_from
from ddray.datasets.dataset import Dataset, Failure
from ddray.datasets.forms import read_dataset
from ddray.datasets.pairing import relabelled
from ddray.evaluation.fits import Fit, FitData
from ddray.evaluation.folds import Split
from ddray.evaluation.study import open_study
from ddray.models.experiment import EXPERIMENTS, Experiment
from ddray.models.saved import MODEL, MODEL_FILES, ModelInfo, save_model
from ddray.runtime.job import Job, run_job
from ddray.runtime.stage import Scores
from ddray.storage import PathLike
from ddray.storage.output import Output


@dataclass(frozen=True)
class Training:
    path: str
    info: ModelInfo
    failures: list[Failure]

    def __fspath__(self) -> str:
        return self.path


def train(
    dataset: PathLike,
    out: PathLike,
    *,
    experiment: str = "fusion",
    quick: bool = False,
    seed: int | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Training:
    """Choose settings by performer-wise cross-validation, fit on all the clips, and save the model in `out`.

    Args:
        dataset: A manifest, or a folder of labelled clips.
        out: The model's folder.
        experiment: The kind of model.
        quick: Whether settings are chosen from a small grid.
        seed: Decides the folds and the models' random numbers.
        overwrite: Whether a different result at `out` may be replaced.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    settings = settings_from(options, evaluation={"quick": quick or None, "seed": seed})
    chosen = EXPERIMENTS[experiment]
    given = read_dataset(dataset, settings.dataset)
    (listed,) = relabelled([given], settings.evaluation.labels)
    output = Output.claim(out, overwrite, input_files(options, given), MODEL_FILES)
    return run_job(settings, lambda job: _train(job, listed, chosen, output), output)


def _train(job: Job, dataset: Dataset, experiment: Experiment, out: Output) -> Training:
    study, key, *_ = open_study(job, dataset, [experiment], MODEL, out)

    # The outer folds give the score, exactly as evaluation does and from the same stored fits.
    everything = Split(np.arange(len(study.entries)), np.arange(0))
    choices = study.search_and_score([experiment], [*study.outer, everything], keeps_models=True)
    *outer_refits, final = (choice.refit for choice in choices)
    if not study.data.is_finished(final):
        job.train(experiment.name, partial(_epochs, study.data, final))

    info = study.model_info(final, study.nested_score(outer_refits), key)
    save_model(out.path, info, study.data.model_state(final))
    return Training(out.path, info, study.inventory.failed_entries)


def _epochs(data: FitData, fit: Fit) -> list[Scores]:
    """A whole fit is one compiled function, so its losses are known when it ends."""
    return [{"loss": float(loss)} for loss in data.run(fit).details.get("loss_per_epoch", ())]
