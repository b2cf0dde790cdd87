"""Nested cross-validation: plans of fits, their trials on Ray Tune, and the choice of settings from their results."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ddray.evaluation.fits import Fit, FitData, FitResult, title_of
from ddray.evaluation.folds import Split, performer_splits
from ddray.models.experiment import EXPERIMENTS, Experiment, Point
from ddray.models.protocol import best_labels
from ddray.runtime.stage import Config, Round, Scores, Trials
from ddray.settings import EvaluationSettings

LEAST_PROBABILITY = 1e-6
LEAST_SERIES_PER_WORKER = 6


@dataclass(frozen=True)
class Search:
    """The choice of one experiment's settings for one outer split, from that split's training clips alone."""

    experiment: Experiment
    outer: Split
    candidates: list[tuple[Point, list[Fit]]]

    @classmethod
    def plan(cls, data: FitData, experiment: Experiment, outer: Split, settings: EvaluationSettings) -> Search:
        inner = performer_splits(data.performers, outer.train, settings.inner_folds, data.seed, f"{outer.name}, inner")
        points = experiment.points(settings.quick) if inner else (experiment.default,)
        if settings.beyond_paper:
            points = tuple({**point, **experiment.beyond_paper} for point in points)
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
    scores = [_score(data, fits, [next(results) for _ in fits]) for _, fits in search.candidates if fits]
    points = [point for point, _ in search.candidates]
    best = points[scores.index(max(scores))] if scores else points[0]
    accuracies: list[float | None] = [accuracy for accuracy, _ in scores] or [None]
    refit = data.plan(search.experiment.name, best, search.outer, keeps_model)
    return Choice(refit, list(zip(points, accuracies, strict=True)))


def _score(data: FitData, fits: Sequence[Fit], results: Sequence[FitResult]) -> tuple[float, float]:
    """Return the accuracy on the fits' test clips, and the mean logarithm of the true labels' probabilities."""
    probabilities = np.concatenate([result.probabilities for result in results])
    truth = np.concatenate([data.labels[fit.split.test] for fit in fits])
    likelihoods = np.maximum(probabilities[np.arange(len(truth)), truth], LEAST_PROBABILITY)
    return float(np.mean(best_labels(probabilities) == truth)), float(np.log(likelihoods).mean())


def trials_of(data: FitData, splits: Iterable[Split], first: Round, later: Iterator[Round]) -> Trials:
    """The trials may name any of `splits`."""
    objective = partial(_run_trial, data, {split.name: split for split in splits})
    return Trials(first, later, objective, lambda config: title_of(config["experiment"], config["settings"]))


def round_of(name: str, fits: Sequence[Fit], workers: int) -> Round:
    """A trial is one point of an experiment's grid, fitted and scored on the splits that it names."""
    series = []
    for related in related_fits(fits, workers):
        configs: dict[str, Config] = {}
        for fit in related:
            config = {"experiment": fit.experiment, "settings": dict(fit.point), "keeps_model": fit.keeps_model}
            configs.setdefault(json.dumps(config), {**config, "splits": []})["splits"].append(fit.split.name)
        series.append(list(configs.values()))
    return Round(name, series, len(fits))


def _run_trial(data: FitData, splits: Mapping[str, Split], config: Config) -> Iterator[Scores]:
    fits, results = [], []
    for name in config["splits"]:
        fits.append(data.plan(config["experiment"], config["settings"], splits[name], config["keeps_model"]))
        results.append(data.run(fits[-1]))
        is_scored = any(len(fit.split.test) for fit in fits)  # A final fit has no test clips.
        yield dict(zip(("accuracy", "log_likelihood"), _score(data, fits, results), strict=True)) if is_scored else {}


def related_fits(fits: Sequence[Fit], workers: int) -> list[list[Fit]]:
    """Fits that share a compiled function or a first stage stay together, unless that would leave workers idle.

    Grids run from small models to large ones. Taken backwards, the last fits are short and workers finish together.
    """
    groups: dict[str, dict[object, list[Fit]]] = defaultdict(lambda: defaultdict(list))
    for fit in fits:
        groups[fit.experiment][_shared_work(fit)].append(fit)
    ordered = [group for of_experiment in groups.values() for group in reversed(of_experiment.values())]
    size = math.ceil(len(fits) / (workers * LEAST_SERIES_PER_WORKER))
    return [group[first : first + size] for group in ordered for first in range(0, len(group), size)]


def _shared_work(fit: Fit) -> object:
    if EXPERIMENTS[fit.experiment].worker_per == "fold":
        return fit.split.train.tobytes()
    return json.dumps({**fit.point, "learning_rate": None})
