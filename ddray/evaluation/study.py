"""A labelled data set made ready for fitting: what evaluation and training have in common."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from ddray.arrays import Array
from ddray.datasets.dataset import Dataset, Entry
from ddray.datasets.problems import evaluation_problems, training_problems
from ddray.descriptors.sequences import POSE_QUALITY
from ddray.errors import DdrayError, InputError, refuse
from ddray.evaluation.described import describe_clips
from ddray.evaluation.fits import Fit, FitData, title_of
from ddray.evaluation.folds import Split, given_splits, performer_splits
from ddray.evaluation.search import Choice, Search, choose, round_of, trials_of
from ddray.extractors.extraction import extract_clips
from ddray.extractors.inventory import Inventory, take_inventory
from ddray.extractors.pose import Pose
from ddray.keys import make_key
from ddray.models.experiment import EXPERIMENTS, Experiment
from ddray.models.protocol import best_labels, can_read
from ddray.models.saved import ModelInfo, NestedScore
from ddray.runtime.job import Job
from ddray.runtime.stage import GAVE_UP, Round
from ddray.settings import ExtractionSettings
from ddray.storage.output import Output
from ddray.store.files import FolderKind
from ddray.store.recording import Span
from ddray.wording import counted

log = logging.getLogger(__name__)

RECORDED_PACKAGES = ("ddray", "ray", "av", "numpy", "openvino", "scikit-learn", "keras", "tensorflow")


@dataclass(frozen=True)
class Study:
    job: Job
    inventory: Inventory
    entries: list[Entry]
    spans: list[Span]
    labels: list[str]
    data: FitData
    outer: list[Split]

    @property
    def everything(self) -> Split:
        return Split(np.arange(len(self.entries)), np.arange(0))

    def with_seed(self, seed: int) -> Study:
        """Return it with the folds and the random numbers of another seed."""
        outer = _outer_splits(self.entries, self.job.settings.evaluation.outer_folds, seed)
        return replace(self, data=replace(self.data, seed=seed), outer=outer)

    def search_and_score(
        self, experiments: Sequence[Experiment], splits: Sequence[Split], keeps_models: bool, others: Sequence[Fit] = ()
    ) -> list[Choice]:
        """Run the inner fits, then each choice's refit and `others`. Return a choice for each experiment and split.

        A refit that has no test clips and belongs on Ray Train is left to the caller.
        """
        settings = self.job.settings.evaluation
        searches = [Search.plan(self.data, each, split, settings) for each in experiments for split in splits]
        inner, choices = [fit for search in searches for fit in search.fits], list[Choice]()

        def stages() -> Iterator[tuple[str, Sequence[Fit]]]:
            yield "Searching", inner
            choices.extend(choose(self.data, search, keeps_models) for search in searches)
            refits = (choice.refit for choice in choices)
            on_tune = [fit for fit in refits if len(fit.split.test) or not EXPERIMENTS[fit.experiment].uses_ray_train]
            yield "Scoring", [*on_tune, *others]

        self.run_fits(stages(), [*splits, *(fit.split for fit in (*inner, *others))])
        return choices

    def run_fits(self, stages: Iterable[tuple[str, Sequence[Fit]]], splits: Sequence[Split]) -> None:
        """Run the fits that the store lacks, stage after stage on the same workers. `splits` has those of them all."""
        rounds = self._rounds(stages)
        if first := next(rounds, None):
            with self.job.timing("fitting"):
                self.job.tune(trials_of(self.data, splits, first, rounds))
        if next(rounds, None):
            raise DdrayError("Ray Tune ended before its last stage. The same command resumes.")

    def _rounds(self, stages: Iterable[tuple[str, Sequence[Fit]]]) -> Iterator[Round]:
        """Tune is silent about lost trials, so the store decides whether a round is done."""
        for name, fits in stages:
            if pending := self._unfinished(fits):
                self.job.cluster.require_worker()
                yield round_of(name, pending, self.job.cluster.worker_count())
            if pending and (lost := self._unfinished(pending)):
                raise DdrayError(
                    f"{counted(len(lost), 'fit')} did not finish, {title_of(lost[0].experiment, lost[0].point)} among "
                    f"them: {GAVE_UP}. The same command resumes; fewer --workers leaves each more memory."
                )

    def _unfinished(self, fits: Sequence[Fit]) -> list[Fit]:
        finished = self.data.finished()
        return list({fit.key: fit for fit in fits if fit.file_name not in finished}.values())

    def held_out_answers(self, refits: Sequence[Fit], without: Collection[str] = ()) -> dict[int, int]:
        """Return the label that each tested clip was given, but for the clips of the actions `without`."""
        return {
            clip: answer
            for refit, result in zip(refits, self.data.results(refits), strict=True)
            for clip, answer in zip(refit.split.test.tolist(), best_labels(result.probabilities).tolist(), strict=True)
            if self.entries[clip].action not in without
        }

    def nested_score(self, answers: Mapping[int, int]) -> NestedScore:
        return NestedScore(
            accuracy=float(np.mean(self.data.labels[list(answers)] == list(answers.values()))),
            performers=len({self.data.performers[clip] for clip in answers}),
            clips=len(answers),
        )

    def model_info(self, fit: Fit, score: NestedScore | None, key: str) -> ModelInfo:
        data, train, experiment = self.data, fit.split.train, EXPERIMENTS[fit.experiment]
        carried = {*ExtractionSettings.model_fields, "camera", "cameras"} - {"weights_folder"}
        shares, features = np.bincount(data.labels[train], minlength=len(self.labels)) / len(train), experiment.features
        return ModelInfo(
            key=key,
            experiment=fit.experiment,
            labels=self.labels,
            label_shares=[] if experiment.assumes_equal_shares else shares.tolist(),
            settings=dict(fit.point),
            extraction=self.job.settings.model_dump(mode="json", include=carried),
            origins={name: origin for name, origin in self.inventory.plan.origins.items() if name in features},
            code=experiment.code,
            performers=sorted({data.performers[index] for index in train}),
            clip_s=float(np.median([self.spans[index].end_s - self.spans[index].start_s for index in train])),
            nested_score=score,
            synthetic=self.inventory.dataset.synthetic,
            versions=package_versions(),
        )


class Opening(NamedTuple):
    study: Study
    key: str
    experiments: list[Experiment]
    skipped: dict[str, str]
    """Why each of the other experiments cannot run."""


def open_study(
    job: Job, dataset: Dataset, named: Sequence[Experiment], kind: FolderKind, out: Output, must_score: bool = True
) -> Opening:
    """Unless it `must_score`, a data set will do that can be learned from, and `outer` may be empty."""
    kind.refuse_foreign(out)
    skipped = {each.name: reason for each in named if (reason := _lacks_pictures(dataset, each))}
    experiments = _not_skipped(named, skipped)
    inventory = inspect_dataset(job, dataset, experiments, must_score)
    key = _result_key(job, inventory, experiments)
    kind.refuse_other(out, key)

    study = prepare_study(job, inventory, experiments, must_score)
    skipped |= {each.name: reason for each in experiments if (reason := _lacks_drivers(study, each))}
    experiments = _not_skipped(experiments, skipped)
    for name, reason in skipped.items():
        log.info("Skipping %s: %s", name, reason)
    return Opening(study, key, experiments, skipped)


def inspect_dataset(
    job: Job, dataset: Dataset, experiments: Sequence[Experiment], must_score: bool = True
) -> Inventory:
    refuse([*dataset.problems, *(evaluation_problems if must_score else training_problems)(dataset)])
    inventory = take_inventory(job, dataset, {feature for each in experiments for feature in each.features})
    refuse(inventory.problems)
    return inventory


def prepare_study(job: Job, inventory: Inventory, experiments: Sequence[Experiment], must_score: bool = True) -> Study:
    extract_clips(job, inventory)
    # Ordered by content, so that neither the order of rows nor the names of files change a result.
    clips = sorted(inventory.clips, key=lambda clip: (clip[0].performer, clip[1].identity(()), clip[0].action))
    entries, spans = [entry for entry, _ in clips], [span for _, span in clips]
    _require_enough(inventory, entries, must_score)

    names = [name for experiment in experiments for name in experiment.descriptors]
    described = describe_clips(job, spans, [*names, POSE_QUALITY] if Pose.name in inventory.plan.features else names)
    labels = sorted({str(entry.action) for entry in entries})
    numbers = np.searchsorted(labels, [str(entry.action) for entry in entries])
    performers = [str(entry.performer) for entry in entries]
    settings = job.settings.evaluation
    data = FitData(
        store=job.store,
        folder=make_key(sorted({span.recording.content_id for span in spans})),
        clips=described,
        labels=numbers,
        label_names=labels,
        performers=performers,
        digests={each.name: _digests(each, spans, numbers, performers) for each in experiments},
        seed=settings.seed,
    )
    outer = _outer_splits(entries, settings.outer_folds, settings.seed)
    return Study(job, inventory, entries, spans, labels, data, outer)


def _outer_splits(entries: Sequence[Entry], count: int, seed: int) -> list[Split]:
    if any(entry.fold is not None for entry in entries):
        splits = given_splits([entry.fold for entry in entries])
    else:
        splits = performer_splits([str(entry.performer) for entry in entries], np.arange(len(entries)), count, seed)
    return [replace(split, is_outer=True) for split in splits]


def _digests(experiment: Experiment, spans: Sequence[Span], labels: Array, performers: Sequence[str]) -> Array:
    fingerprint, features = experiment.fingerprint, tuple(sorted(experiment.features))
    clips = zip(spans, labels.tolist(), performers, strict=True)
    return np.array([make_key(fingerprint, span.identity(features), *rest) for span, *rest in clips], "S24")


def _require_enough(inventory: Inventory, entries: Sequence[Entry], must_score: bool) -> None:
    if not inventory.failed_entries:
        return
    left = replace(inventory.dataset, entries=tuple(entries))
    folds = {entry.fold for entry in entries}
    lost_a_side = any(entry.fold for entry in inventory.dataset.entries) and len(folds) < 2
    if len(left.actions) < 2 or (must_score and (len(left.performers) < 2 or lost_a_side)):
        aim = "fit on some performers and test on others" if must_score else "tell one action from another"
        raise DdrayError("\n".join([*map(str, inventory.failed_entries), f"Too few clips are left to {aim}."]))


def _result_key(job: Job, inventory: Inventory, experiments: Sequence[Experiment]) -> str:
    """Return a key that is equal for two jobs just when they would give the same result."""
    features = inventory.plan.features
    clips = [
        make_key(each.name, each.performer, each.action, each.fold, span.identity(features))
        for each, span in inventory.clips
    ]
    settings = job.settings.evaluation.model_dump(exclude={"experiments", "labels"})  # The clips show both.
    if settings.pop("beyond_paper") and any(added := [each.beyond_paper for each in experiments]):
        settings["beyond_paper"] = added  # Otherwise it changes nothing, and runs of ddray 0.1 do not name it.
    if settings["seeds"] == 1:  # Runs of ddray 0.1 do not name it.
        del settings["seeds"]
    return make_key(sorted(clips), settings, [[each.fingerprint, each.grid, each.quick_grid] for each in experiments])


def _lacks_pictures(dataset: Dataset, experiment: Experiment) -> str | None:
    needs_pictures = experiment.features != {Pose.name} and not experiment.inputs_optional
    if needs_pictures and not all(source.has_pictures for source in dataset.sources):
        return "it needs pictures, and OpenPose JSON files hold only keypoints"
    return None


def _lacks_drivers(study: Study, experiment: Experiment) -> str | None:
    model, settings = experiment.build(experiment.default, len(study.labels), 0), study.job.settings.evaluation
    if not model.needs_driver:
        return None
    readable = [can_read(model, clip) for clip in study.data.clips.load(model.descriptors)]
    splits = [*study.outer, study.everything]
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


def package_versions() -> dict[str, str]:
    return {name: version(name) for name in RECORDED_PACKAGES}
