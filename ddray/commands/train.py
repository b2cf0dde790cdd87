"""`ddray train`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

import numpy as np

from ddray.commands.options import JobOptions, input_files, settings_from
from ddray.datasets.dataset import NO_DRIVER, Dataset, Failure
from ddray.datasets.forms import read_dataset
from ddray.datasets.pairing import relabelled
from ddray.datasets.problems import unscorable_actions
from ddray.detection.labels import sounds_normal
from ddray.evaluation.fits import Fit, FitData
from ddray.evaluation.folds import Split, performer_splits
from ddray.evaluation.study import Study, open_study
from ddray.models.experiment import EXPERIMENTS, Experiment
from ddray.models.saved import MODEL, MODEL_FILES, ModelInfo, save_model
from ddray.review.comparison import Comparison, comparisons
from ddray.runtime.job import Job, run_job
from ddray.runtime.stage import Scores
from ddray.storage import PathLike
from ddray.storage.output import Output
from ddray.wording import some_of


@dataclass(frozen=True)
class Training:
    path: str
    info: ModelInfo
    failures: list[Failure]
    comparisons: list[Comparison]
    """With each model whose events were reviewed to give the labels."""
    notes: list[str]
    """What the labels were too few for."""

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
    study, key, *_ = open_study(job, dataset, [experiment], MODEL, out, must_score=False)
    usable = replace(dataset, entries=tuple(study.entries))
    is_lone_performer = len(usable.performers) == 1
    unscorable = [] if is_lone_performer else unscorable_actions(usable)

    # The outer folds give the score, exactly as evaluation does and from the same stored fits.
    outer = _by_video(study) if is_lone_performer else study.outer
    outer = [split for split in outer if len(set(study.data.labels[split.train])) > 1]
    choices = study.search_and_score([experiment], [*outer, study.everything], keeps_models=True)
    *outer_refits, final = (choice.refit for choice in choices)
    if not study.data.is_finished(final):
        job.train(experiment.name, partial(_epochs, study.data, final))

    answers = study.held_out_answers(outer_refits, without=unscorable)
    is_scored = not is_lone_performer and len(set(study.data.labels[list(answers)])) > 1
    info = study.model_info(final, study.nested_score(answers) if is_scored else None, key)
    save_model(out.path, info, study.data.model_state(final))

    names = {clip: study.labels[answer] if answer >= 0 else NO_DRIVER for clip, answer in answers.items()}
    compared = comparisons(study.entries, names, job.settings.evaluation.labels)
    return Training(out.path, info, study.inventory.failed_entries, compared, _notes(usable, unscorable, is_scored))


def _by_video(study: Study) -> list[Split]:
    """Return folds of a lone performer's reviewed videos. They serve the comparison, and give no accuracy.

    A fold is not tested on an action that it had no clip of, since the saved model has.
    """
    videos = [entry.found.video if entry.found else "" for entry in study.entries]
    settings, labels = study.job.settings.evaluation, study.data.labels
    splits = performer_splits(videos, study.everything.train, settings.outer_folds, settings.seed, "videos")
    fair = (replace(each, test=each.test[np.isin(labels[each.test], labels[each.train])]) for each in splits)
    return [each for each in fair if len(each.test)]


def _notes(dataset: Dataset, unscorable: Sequence[str], is_scored: bool) -> list[str]:
    notes = []
    if not is_scored:
        notes.append(
            "Accuracy on unseen performers cannot be measured until two performers have clips of the same two actions."
        )
    if unscorable:
        notes.append(f"Learned from one performer alone, and so not scored: {some_of(unscorable)}.")
    if any(entry.found for entry in dataset.entries) and not any(map(sounds_normal, dataset.actions)):
        notes.append(
            "No label is named like normal driving, which `detect` needs. "
            "Label some from the queue of moments worth labelling, or name it with `detect --normal`."
        )
    return notes


def _epochs(data: FitData, fit: Fit) -> list[Scores]:
    """A whole fit is one compiled function, so its losses are known when it ends."""
    return [{"loss": float(loss)} for loss in data.run(fit).details.get("loss_per_epoch", ())]
