"""How evaluation and training begin: which experiments the input allows, and whether the output may be written."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from ddray.data.dataset import Dataset
from ddray.data.formats import Format
from ddray.errors import InputError
from ddray.evaluation.experiment import Experiment
from ddray.evaluation.folds import performer_splits
from ddray.keys import make_key
from ddray.models.classify import can_read
from ddray.pipeline.inventory import Inventory
from ddray.pipeline.job import Job
from ddray.pipeline.study import Study, inspect_dataset, prepare_study
from ddray.storage.output import Output

log = logging.getLogger(__name__)


class Opening(NamedTuple):
    study: Study
    key: str
    experiments: list[Experiment]
    skipped: dict[str, str]
    """Why each of the other experiments cannot run."""


def open_study(job: Job, dataset: Dataset, named: Sequence[Experiment], kind: Format, out: Output) -> Opening:
    kind.read(out.path)  # A result of a newer format is refused before any work.
    skipped = {each.name: reason for each in named if (reason := _lacks_pictures(dataset, each))}
    experiments = _not_skipped(named, skipped)
    inventory = inspect_dataset(job, dataset, experiments)
    key = _result_key(job, inventory, experiments)
    kind.refuse_other(out, key)

    study = prepare_study(job, inventory, experiments)
    skipped |= {each.name: reason for each in experiments if (reason := _lacks_drivers(study, each))}
    experiments = _not_skipped(experiments, skipped)
    for name, reason in skipped.items():
        log.info("Skipping %s: %s", name, reason)
    return Opening(study, key, experiments, skipped)


def _result_key(job: Job, inventory: Inventory, experiments: Sequence[Experiment]) -> str:
    """Return a key that is equal for two jobs just when they would give the same result."""
    features = inventory.recipe.features
    clips = [
        make_key(each.name, each.performer, each.action, each.fold, span.identity(features))
        for each, span in inventory.clips
    ]
    settings = job.settings.evaluation.model_dump(exclude={"experiments"})
    return make_key(sorted(clips), settings, [[each.fingerprint, each.grid, each.quick_grid] for each in experiments])


def _lacks_pictures(dataset: Dataset, experiment: Experiment) -> str | None:
    needs_pictures = experiment.features != {"pose"} and not experiment.inputs_optional
    if needs_pictures and any(source.kind == "openpose" for source in dataset.sources):
        return "it needs pictures, and OpenPose JSON files hold only keypoints"
    return None


def _lacks_drivers(study: Study, experiment: Experiment) -> str | None:
    model, settings = experiment.build(experiment.default, len(study.labels), 0), study.job.settings.evaluation
    if not model.needs_driver:
        return None
    readable = [can_read(model, clip) for clip in study.data.clips.load(model.features)]
    splits = list(study.outer)
    for outer in study.outer if len(experiment.points(settings.quick)) > 1 else ():
        splits += performer_splits(study.data.performers, outer.train, settings.inner_folds, settings.seed)
    if all(any(readable[index] for index in split.train) for split in splits):
        return None
    return (
        f"it needs a pose, and a driver was found in {sum(readable)} of {len(readable)} clips: too few for every fold"
    )


def _not_skipped(experiments: Sequence[Experiment], skipped: dict[str, str]) -> list[Experiment]:
    if remaining := [each for each in experiments if each.name not in skipped]:
        return remaining
    raise InputError("\n".join(f"{name} cannot run: {reason}." for name, reason in skipped.items()))
