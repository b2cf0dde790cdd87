"""`ddray eval`: every experiment that the input allows, under nested cross-validation by performer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from ddray.data.dataset import Dataset
from ddray.data.problems import evaluation_notes
from ddray.data.run import RUN, FoldModel, Run, RunInfo, save_run
from ddray.evaluation.experiment import Experiment
from ddray.evaluation.experiments import experiments_named
from ddray.evaluation.folds import random_splits
from ddray.pipeline.job import Job, package_versions
from ddray.pipeline.model_info import model_info, nested_score
from ddray.pipeline.opening import open_study
from ddray.pipeline.run_tables import Scored, clips_table, details_table, predictions_table, search_table
from ddray.pipeline.study import Study
from ddray.settings.home import home
from ddray.steps.search import Search, run_searches
from ddray.storage.output import Output


def evaluate_dataset(job: Job, dataset: Dataset, out: Output) -> Run:
    settings = job.settings.evaluation
    study, key, experiments, skipped = open_study(job, dataset, experiments_named(settings.experiments), RUN, out)
    searches = [Search.plan(study.data, each, outer, settings) for each in experiments for outer in study.outer]
    choices = run_searches(study.data, searches, settings.save_models, study.run_fits)
    nested = [Scored("performer", 0, index % len(study.outer), choice.refit) for index, choice in enumerate(choices)]
    scored = nested + _random_protocols(study, experiments)
    study.run_fits("Scoring", [each.fit for each in scored])

    predictions = predictions_table(study, scored)
    tables = predictions, search_table(study, choices), clips_table(study), details_table(study, nested, predictions)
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
    save_run(run, home(), _fold_models(study, nested))
    return run


def _random_protocols(study: Study, experiments: Sequence[Experiment]) -> list[Scored]:
    settings = study.job.settings.evaluation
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


def _fold_models(study: Study, nested: Sequence[Scored]) -> Iterator[FoldModel]:
    refits = defaultdict(list)
    for each in nested:
        if each.fit.keeps_model:
            refits[each.fit.experiment].append(each.fit)
    for fits in refits.values():
        score = nested_score(study.data, fits)
        for fold, fit in enumerate(fits):
            yield fold, model_info(study, fit, score, fit.key), study.data.model_state(fit)


def _fold_notes(study: Study) -> list[str]:
    settings, performers = study.job.settings.evaluation, study.data.performers
    notes = ["A quick run: small grids, and no random protocols."] if settings.quick else []
    if any(entry.fold for entry in study.entries):
        notes.append("The outer folds are the data set's own.")
    elif len(study.outer) < settings.outer_folds:
        notes.append(f"There are {len(study.outer)} outer folds, not {settings.outer_folds}: one for each performer.")
    fewest = min(len({performers[index] for index in outer.train}) for outer in study.outer)
    if 1 < fewest < settings.inner_folds:
        notes.append(f"There are as few as {fewest} inner folds, not {settings.inner_folds}: one for each performer.")
    return notes
