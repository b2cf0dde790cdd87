"""Everything that a report says about a run, as plain values. The field names are the keys of the JSON report."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from ddray.evaluation.answers import BY_PERFORMER, answers_of
from ddray.evaluation.metrics import Difference, Score, paired_differences, score
from ddray.evaluation.runs import TRAINING_ACCURACY, Run
from ddray.report.published import PAPERS, Paper

REPORT_VERSION = 1
LEAST_LEARNED = 0.25


@dataclass(frozen=True)
class ChosenSettings:
    fold: int
    settings: dict[str, Any]
    inner_accuracy: float | None


@dataclass(frozen=True)
class PoseCoverage:
    frames: int
    driver_share: float | None
    filled_share: float | None
    """The mean over the clips with a driver."""
    clips_without_driver: int


@dataclass(frozen=True)
class Forest:
    """Means over the outer folds' forests."""

    out_of_bag_error: float | None
    feature_importance: list[float]


@dataclass(frozen=True)
class TrainingScore:
    """How the outer folds' models score on their own training clips."""

    accuracy: float
    lowest_accuracy: float
    chance: float
    """The share of the commonest action."""
    fits: int
    unlearned_fits: int
    """Those that got less than a quarter of the way from chance to all right."""


@dataclass(frozen=True)
class Findings:
    report_version: int
    run: str
    dataset: str
    synthetic: bool
    created_at: str
    clips: int
    performers: list[str]
    labels: list[str]
    test_performers: list[list[str]]
    results: list[Score]
    training: dict[str, TrainingScore]
    differences: list[Difference]
    chosen_settings: dict[str, list[ChosenSettings]]
    papers: list[Paper]
    pose: PoseCoverage | None
    forests: dict[str, Forest]
    stage_seconds: dict[str, float]
    failures: list[dict[str, str]]
    skipped: dict[str, str]
    notes: list[str]
    settings: dict[str, Any]
    versions: dict[str, str]

    @property
    def by_performer(self) -> list[Score]:
        return [result for result in self.results if result.protocol == BY_PERFORMER]

    @property
    def random_splits(self) -> list[Score]:
        return [result for result in self.results if result.protocol != BY_PERFORMER]

    @property
    def ranked(self) -> list[Score]:
        """The results by performer, the most accurate first."""
        return sorted(self.by_performer, key=lambda result: -result.accuracy)


def findings_of(run: Run) -> Findings:
    info, answers = run.info, answers_of(run)
    return Findings(
        report_version=REPORT_VERSION,
        run=run.path,
        dataset=info.dataset,
        synthetic=info.synthetic,
        created_at=info.created_at,
        clips=len(run.clips),
        performers=sorted(set(run.clips["performer"].to_pylist())),
        labels=info.labels,
        test_performers=info.test_performers,
        results=[score(each, info.labels) for each in answers],
        training=_training(run),
        differences=paired_differences(answers),
        chosen_settings=_chosen_settings(run),
        papers=[paper for paper in PAPERS if any(figure.experiment in info.experiments for figure in paper.figures)],
        pose=_pose_coverage(run),
        forests=_forests(run),
        stage_seconds=info.stage_seconds,
        failures=[failure.model_dump() for failure in info.failures],
        skipped=info.skipped,
        notes=info.notes,
        settings=info.settings,
        versions=info.versions,
    )


def _chosen_settings(run: Run) -> dict[str, list[ChosenSettings]]:
    choices: dict[str, list[ChosenSettings]] = {experiment: [] for experiment in run.info.experiments}
    # Arrow's own filter imports its compute module, which takes an eighth of the time that the command has.
    for row in sorted((row for row in run.search.to_pylist() if row["chosen"]), key=lambda row: row["fold"]):
        choices[row["experiment"]].append(
            ChosenSettings(row["fold"], json.loads(row["settings"]), row["inner_accuracy"])
        )
    return choices


def _pose_coverage(run: Run) -> PoseCoverage | None:
    frames, found, filled = (
        np.array(run.clips[column].to_pylist(), float) for column in ("frames", "driver_frames", "filled_share")
    )
    if np.isnan(frames).all():
        return None
    total, has_driver = int(np.nansum(frames)), (found > 0) & np.isfinite(filled)
    return PoseCoverage(
        frames=total,
        driver_share=float(np.nansum(found)) / total if total else None,
        filled_share=float(filled[has_driver].mean()) if has_driver.any() else None,
        clips_without_driver=int(np.count_nonzero(np.isfinite(frames) & ~has_driver)),
    )


def _details(run: Run, *names: str) -> dict[tuple[str, str], list[np.ndarray]]:
    """Return the finite arrays of each fold, by experiment and name."""
    folds = defaultdict(list)
    for row, key in enumerate(zip(run.details["owner"].to_pylist(), run.details["name"].to_pylist(), strict=True)):
        if key[1] in names and np.isfinite(values := np.from_dlpack(run.details["values"][row].values)).all():
            folds[key].append(values)
    return folds


def beats_chance(accuracy: float, chance: float) -> bool:
    return accuracy - chance >= LEAST_LEARNED * (1 - chance)


def _training(run: Run) -> dict[str, TrainingScore]:
    training = {}
    for (experiment, _), folds in _details(run, TRAINING_ACCURACY).items():
        accuracies, chances = np.array(folds, float).round(6).T
        unlearned = sum(not beats_chance(*fold) for fold in zip(accuracies, chances, strict=True))
        means = float(accuracies.mean()), float(accuracies.min()), float(chances.mean())
        training[experiment] = TrainingScore(*means, len(folds), unlearned)
    return training


def _forests(run: Run) -> dict[str, Forest]:
    folds = _details(run, "out_of_bag_error", "feature_importance")
    forests = {}
    for experiment in run.info.experiments:
        errors, importances = folds[experiment, "out_of_bag_error"], folds[experiment, "feature_importance"]
        if importances:
            error = float(np.mean(errors)) if errors else None
            forests[experiment] = Forest(error, np.mean(importances, axis=0).tolist())
    return forests
