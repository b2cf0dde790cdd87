"""`ddray train`: settings chosen by performer-wise cross-validation, then one fit on all the data."""

import numpy as np

from ddray.data.dataset import Dataset
from ddray.data.model_folder import MODEL, ModelInfo, save_model
from ddray.data.run import Failure
from ddray.errors import InputError
from ddray.evaluation.experiment import Experiment
from ddray.evaluation.folds import Split
from ddray.pipeline.evaluation import lacks_drivers, lacks_pictures
from ddray.pipeline.job import Job
from ddray.pipeline.model_info import model_info
from ddray.pipeline.study import inspect_dataset, prepare_study, result_key
from ddray.steps.search import Search, run_searches


def train_model(
    job: Job, dataset: Dataset, experiment: Experiment, out: str, overwrite: bool
) -> tuple[ModelInfo, list[Failure]]:
    MODEL.read(out)  # A file, or a model of a newer format, is refused before any work.
    _refuse(experiment, lacks_pictures(dataset, experiment))
    inventory = inspect_dataset(job, dataset, [experiment])
    key = result_key(job, inventory, [experiment])
    if not overwrite:
        MODEL.refuse_to_replace(out, key)
    study = prepare_study(job, inventory, [experiment])
    _refuse(experiment, lacks_drivers(study, experiment))

    # The outer folds give the score, exactly as evaluation does and from the same stored fits.
    everything = Split(np.arange(len(study.entries)), np.arange(0))
    settings = job.settings.evaluation
    searches = [Search.plan(study.data, experiment, split, settings) for split in (*study.outer, everything)]
    *outer_refits, final = (choice.refit for choice in run_searches(study.data, searches, True, study.run_fits))
    study.run_fits("Scoring", outer_refits if experiment.neural else [*outer_refits, final])
    if not study.data.is_finished(final):
        job.cluster.start()
        from ddray.pipeline.final_fit import fit_with_ray_train

        fit_with_ray_train(study.data, final)

    info = model_info(study, final, outer_refits, key)
    save_model(out, info, study.data.model_state(final))
    return info, inventory.failed_entries


def _refuse(experiment: Experiment, reason: str | None) -> None:
    if reason:
        raise InputError(f"{experiment.name} cannot be trained: {reason}.")
