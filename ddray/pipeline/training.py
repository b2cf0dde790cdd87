"""`ddray train`: settings chosen by performer-wise cross-validation, then one fit on all the data."""

import numpy as np

from ddray.data.dataset import Dataset
from ddray.data.model_folder import MODEL, ModelInfo, save_model
from ddray.data.run import Failure
from ddray.evaluation.experiment import Experiment
from ddray.evaluation.folds import Split
from ddray.pipeline.job import Job
from ddray.pipeline.model_info import model_info, nested_score
from ddray.pipeline.opening import open_study
from ddray.steps.search import Search, run_searches
from ddray.storage.output import Output


def train_model(job: Job, dataset: Dataset, experiment: Experiment, out: Output) -> tuple[ModelInfo, list[Failure]]:
    study, key, *_ = open_study(job, dataset, [experiment], MODEL, out)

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

    info = model_info(study, final, nested_score(study.data, outer_refits), key)
    save_model(out.path, info, study.data.model_state(final))
    return info, study.inventory.failed_entries
