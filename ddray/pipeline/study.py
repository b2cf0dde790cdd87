"""A labelled data set made ready for fitting: what evaluation and training have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ddray.arrays import Array
from ddray.data.dataset import Dataset, Entry
from ddray.data.problems import evaluation_problems
from ddray.data.recording import Span
from ddray.errors import DdrayError
from ddray.evaluation.experiment import Experiment
from ddray.evaluation.folds import Split, given_splits, performer_splits
from ddray.keys import make_key
from ddray.pipeline.description import describe_clips, extract_clips
from ddray.pipeline.inventory import Inventory, refuse, take_inventory
from ddray.pipeline.job import Job
from ddray.steps.fit import Fit, FitData

POSE_QUALITY = "pose-quality"


@dataclass(frozen=True)
class Study:
    job: Job
    inventory: Inventory
    entries: list[Entry]
    spans: list[Span]
    labels: list[str]
    data: FitData
    outer: list[Split]

    def run_fits(self, stage: str, fits: Sequence[Fit]) -> None:
        """Run those of `fits` that the store lacks."""
        finished = self.data.finished()
        pending = list({fit.key: fit for fit in fits if fit.file_name not in finished}.values())
        if pending:
            with self.job.timing("fitting"):
                self.job.cluster.start()  # Before Ray is imported, which reads its switches then.
                from ddray.pipeline.tuning import tune_fits

                tune_fits(self.job.cluster, self.data, stage, pending)


def inspect_dataset(job: Job, dataset: Dataset, experiments: Sequence[Experiment]) -> Inventory:
    refuse([*dataset.problems, *evaluation_problems(dataset)])
    inventory = take_inventory(job, dataset, {feature for each in experiments for feature in each.features})
    refuse(inventory.problems)
    return inventory


def prepare_study(job: Job, inventory: Inventory, experiments: Sequence[Experiment]) -> Study:
    extract_clips(job, inventory)
    # Ordered by content, so that neither the order of rows nor the names of files change a result.
    clips = sorted(inventory.clips, key=lambda clip: (clip[0].performer, clip[1].identity(()), clip[0].action))
    entries, spans = [entry for entry, _ in clips], [span for _, span in clips]
    _require_enough(inventory, entries)

    names = [name for experiment in experiments for name in experiment.descriptors]
    described = describe_clips(job, spans, [*names, POSE_QUALITY] if "pose" in inventory.recipe.features else names)
    labels = sorted({str(entry.action) for entry in entries})
    numbers = np.searchsorted(labels, [str(entry.action) for entry in entries])
    performers = [str(entry.performer) for entry in entries]
    settings = job.settings.evaluation
    data = FitData(
        store=job.store,
        folder=make_key(sorted({span.recording.content_id for span in spans})),
        clips=described,
        labels=numbers,
        label_count=len(labels),
        performers=performers,
        digests={each.name: _digests(each, spans, numbers, performers) for each in experiments},
        seed=settings.seed,
    )
    if any(entry.fold is not None for entry in entries):
        outer = given_splits([entry.fold for entry in entries])
    else:
        outer = performer_splits(performers, np.arange(len(entries)), settings.outer_folds, settings.seed)
    return Study(job, inventory, entries, spans, labels, data, outer)


def _digests(experiment: Experiment, spans: Sequence[Span], labels: Array, performers: Sequence[str]) -> Array:
    fingerprint, features = experiment.fingerprint, tuple(sorted(experiment.features))
    clips = zip(spans, labels.tolist(), performers, strict=True)
    return np.array([make_key(fingerprint, span.identity(features), *rest) for span, *rest in clips], "S24")


def _require_enough(inventory: Inventory, entries: Sequence[Entry]) -> None:
    if not inventory.failed_entries:
        return
    left = replace(inventory.dataset, entries=tuple(entries))
    folds = {entry.fold for entry in entries}
    lost_a_side = any(entry.fold for entry in inventory.dataset.entries) and len(folds) < 2
    if len(left.performers) < 2 or len(left.actions) < 2 or lost_a_side:
        failures = [f"{failure.input}: {failure.reason}" for failure in inventory.failed_entries]
        raise DdrayError("\n".join([*failures, "Too few clips are left to fit on some performers and test on others."]))
