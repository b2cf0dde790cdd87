"""Nested cross-validation as plans of fits, and the choice of settings from their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ddray.evaluation.experiment import Experiment, Point
from ddray.evaluation.folds import Split, performer_splits
from ddray.models.classify import best_labels
from ddray.settings.job import EvaluationSettings
from ddray.steps.fit import Fit, FitData

LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Search:
    """The choice of one experiment's settings for one outer split, from that split's training clips alone."""

    experiment: Experiment
    outer: Split
    candidates: list[tuple[Point, list[Fit]]]

    @classmethod
    def plan(cls, data: FitData, experiment: Experiment, outer: Split, settings: EvaluationSettings) -> Search:
        inner = performer_splits(data.performers, outer.train, settings.inner_folds, settings.seed)
        points = experiment.points(settings.quick) if inner else (experiment.default,)
        if len(points) == 1:
            inner = []
        candidates = [(point, [data.plan(experiment.name, point, split) for split in inner]) for point in points]
        return cls(experiment, outer, candidates)

    @property
    def fits(self) -> list[Fit]:
        return [fit for _, fits in self.candidates for fit in fits]


@dataclass(frozen=True)
class Choice:
    refit: Fit
    """The chosen point, on the whole outer split."""
    inner_accuracies: list[tuple[Point, float | None]]


def choose(data: FitData, search: Search, keeps_model: bool) -> Choice:
    """Take the most accurate point. Small folds often tie, and then the likelihood of the true labels decides."""
    results = iter(data.results(search.fits))
    scores: list[tuple[float, float]] = []
    for _, fits in search.candidates:
        if fits:
            probabilities = np.concatenate([next(results).probabilities for _ in fits])
            truth = np.concatenate([data.labels[fit.split.test] for fit in fits])
            likelihoods = np.maximum(probabilities[np.arange(len(truth)), truth], LEAST_PROBABILITY)
            scores.append((float(np.mean(best_labels(probabilities) == truth)), float(np.log(likelihoods).mean())))
    points = [point for point, _ in search.candidates]
    best = points[scores.index(max(scores))] if scores else points[0]
    accuracies: list[float | None] = [accuracy for accuracy, _ in scores] or [None]
    refit = data.plan(search.experiment.name, best, search.outer, keeps_model)
    return Choice(refit, list(zip(points, accuracies, strict=True)))


def run_searches(
    data: FitData, searches: Sequence[Search], keeps_models: bool, run_fits: Callable[[str, Sequence[Fit]], None]
) -> list[Choice]:
    """Run the inner fits, and return the choices. Their refits are the caller's to run."""
    run_fits("Searching", [fit for search in searches for fit in search.fits])
    return [choose(data, search, keeps_models) for search in searches]
