"""`ddray eval`: every experiment that the input allows, under nested cross-validation by performer."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Unpack

from ddray import storage
from ddray.commands.options import JobOptions, input_files, names_in, settings_from
from ddray.datasets.dataset import Dataset
from ddray.datasets.forms import read_dataset
from ddray.datasets.pairing import paired, relabelled
from ddray.datasets.problems import evaluation_notes
from ddray.evaluation.folds import random_splits
from ddray.evaluation.runs import RUN, RUN_FILES, Run, RunInfo, save_run
from ddray.evaluation.search import Choice
from ddray.evaluation.study import Study, open_study, package_versions
from ddray.evaluation.tables import Scored, clips_table, details_table, predictions_table, search_table
from ddray.models.experiment import Experiment, experiments_named
from ddray.models.saved import MODEL_FILES, write_model
from ddray.runtime.job import Job, run_job
from ddray.settings import home
from ddray.storage import PathLike
from ddray.storage.output import Output, Replacement


def evaluate(
    dataset: PathLike,
    out: PathLike | None = None,
    *,
    test: PathLike | None = None,
    experiments: str | Iterable[str] | None = None,
    quick: bool = False,
    seed: int | None = None,
    seeds: int | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Run:
    """Score experiments on performers that they never saw, and save the run in `out`.

    Args:
        dataset: A manifest, or a folder of labelled clips.
        out: The run's folder. By default, a new one in ~/ddray/runs.
        test: Another data set to score on, after training on all of `dataset`.
        experiments: Names, as a list or joined by commas. By default, all that the input allows.
        quick: Whether settings are chosen from a small grid.
        seed: Decides the folds and the models' random numbers.
        seeds: How many seeds to score with, from `seed` on. The report then gives means and spreads.
        overwrite: Whether a different result at `out` may be replaced.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    evaluation = {"experiments": names_in(experiments), "quick": quick or None, "seed": seed, "seeds": seeds}
    settings = settings_from(options, evaluation=evaluation)
    given = [read_dataset(path, settings.dataset) for path in (dataset, test) if path is not None]
    listed, *other = relabelled(given, settings.evaluation.labels)
    listed = paired(listed, *other) if other else listed
    name = f"{datetime.now(UTC):%Y-%m-%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    output = Output.claim(out or storage.join(home(), "runs", name), overwrite, input_files(options, *given), RUN_FILES)
    return run_job(settings, lambda job: _evaluate(job, listed, output), output)


def _evaluate(job: Job, dataset: Dataset, out: Output) -> Run:
    settings = job.settings.evaluation
    study, key, experiments, skipped = open_study(job, dataset, experiments_named(settings.experiments), RUN, out)
    at_random = _random_protocols(study, experiments)
    choices = study.search_and_score(experiments, study.outer, settings.save_models, [each.fit for each in at_random])
    nested, again = _scored(study, choices, repeat=0), []
    for repeat in range(1, settings.seeds):
        other = study.with_seed(settings.seed + repeat)
        again += _scored(other, other.search_and_score(experiments, other.outer, keeps_models=False), repeat)

    predictions = predictions_table(study, nested + again + at_random)
    details = details_table(study, nested + again, predictions)
    tables = predictions, search_table(study, choices), clips_table(study), details
    info = RunInfo(
        key=key,
        dataset=dataset.path,
        synthetic=dataset.synthetic,
        created_at=datetime.now(UTC).isoformat(timespec="seconds"),
        labels=study.labels,
        experiments=[each.name for each in experiments],
        skipped=skipped,
        test_performers=[sorted({study.data.performers[index] for index in outer.test}) for outer in study.outer],
        failures=study.inventory.failed_entries,
        notes=[*dataset.notes, *evaluation_notes(dataset), *_fold_notes(study), *study.inventory.warnings],
        stage_seconds=job.stage_seconds,
        settings=job.settings.model_dump(mode="json"),
        versions=package_versions(),
    )
    run = Run(out.path, info, *tables)
    save_run(run, home(), partial(_write_models, study, nested))
    return run


def _scored(study: Study, choices: Sequence[Choice], repeat: int) -> list[Scored]:
    return [Scored("performer", repeat, index % len(study.outer), each.refit) for index, each in enumerate(choices)]


def _random_protocols(study: Study, experiments: Sequence[Experiment]) -> list[Scored]:
    settings = study.job.settings.evaluation
    if study.inventory.dataset.is_paired:  # They would mix the two data sets.
        return []
    splits = [
        (protocol, repeat, fold, split)
        for protocol in dict.fromkeys(() if settings.quick else settings.random_protocols)
        for repeat in range(settings.repeats)
        for fold, split in enumerate(random_splits(protocol, study.data.labels, repeat, settings.seed))
    ]
    return [
        Scored(protocol, repeat, fold, study.data.plan(each.name, each.default, split))
        for each in experiments
        if each.random_protocols
        for protocol, repeat, fold, split in splits
    ]


def _write_models(study: Study, nested: Sequence[Scored], new: Replacement) -> None:
    earlier = (file.path for file in storage.list_files(storage.join(new.folder, "models")))
    new.obsolete = {
        path for path in earlier if "/fold-" in path.removeprefix(new.folder) and path.endswith(MODEL_FILES)
    }
    refits = defaultdict(list)
    for each in nested:
        if each.fit.keeps_model:
            refits[each.fit.experiment].append(each.fit)
    for fits in refits.values():
        score = study.nested_score(study.held_out_answers(fits))
        for fold, fit in enumerate(fits):
            info, state = study.model_info(fit, score, fit.key), study.data.model_state(fit)
            write_model(new, info, state, "models", fit.experiment, f"fold-{fold}")


def _fold_notes(study: Study) -> list[str]:
    settings, performers = study.job.settings.evaluation, study.data.performers
    notes = ["A quick run: small grids, and no random protocols."] if settings.quick else []
    if settings.seeds > 1:
        notes.append(f"Scores are over {settings.seeds} seeds. The folds, settings and models shown are the first's.")
    if any(entry.fold for entry in study.entries):
        notes += [] if study.inventory.dataset.is_paired else ["The outer folds are the data set's own."]
    elif len(study.outer) < settings.outer_folds:
        notes.append(f"There are {len(study.outer)} outer folds, not {settings.outer_folds}: one for each performer.")
    fewest = min(len({performers[index] for index in outer.train}) for outer in study.outer)
    if 1 < fewest < settings.inner_folds:
        notes.append(f"There are as few as {fewest} inner folds, not {settings.inner_folds}: one for each performer.")
    return notes
