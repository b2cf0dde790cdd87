"""The scores of a run. Shares are from 0 to 1, and a `no_driver` answer is an error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
import pyarrow as pa

from ddray.arrays import Array, BoolArray, FloatArray, IntArray
from ddray.datasets.dataset import NO_DRIVER
from ddray.evaluation.answers import BY_PERFORMER, Answers, answers_of
from ddray.evaluation.runs import Run

SUMMARY = pa.schema(
    [
        ("experiment", pa.string()),
        ("protocol", pa.string()),
        ("accuracy", pa.float64()),
        ("accuracy_low", pa.float64()),
        ("accuracy_high", pa.float64()),
        ("accuracy_std", pa.float64()),
        ("mean_class_accuracy", pa.float64()),
        ("macro_f1", pa.float64()),
        ("calibration_error", pa.float64()),
        ("clips", pa.int64()),
        ("repeats", pa.int64()),
        ("no_driver", pa.int64()),
    ]
)

RESAMPLES = 5000
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Tally:
    correct: int
    total: int
    accuracy: float


@dataclass(frozen=True)
class Confusion:
    actions: list[str]
    predicted: list[str]
    """The actions, then `no_driver` if it was answered."""
    counts: list[list[int]]
    """A row for each true action, summed over repeats."""


@dataclass(frozen=True)
class Score:
    experiment: str
    protocol: str
    accuracy: float
    """The mean over repeats."""
    accuracy_low: float | None
    accuracy_high: float | None
    """The 95% interval, for the split by performer."""
    accuracy_std: float | None
    """The standard deviation over repeats."""
    mean_class_accuracy: float
    macro_f1: float
    calibration_error: float | None
    clips: int
    repeats: int
    no_driver: int
    repeat_accuracies: list[float]
    per_performer: dict[str, Tally]
    per_action: dict[str, Tally]
    confusion: Confusion


@dataclass(frozen=True)
class Difference:
    """The accuracy of `experiment` minus that of the no more accurate `other`, by performer, on the same clips."""

    experiment: str
    other: str
    difference: float
    low: float | None
    high: float | None


def summary_table(run: Run) -> pa.Table:
    """Return one row for each experiment and protocol."""
    return pa.Table.from_pylist([vars(score(answers, run.info.labels)) for answers in answers_of(run)], SUMMARY)


def score(answers: Answers, labels: Sequence[str]) -> Score:
    correct, has_driver = answers.correct, answers.predicted < len(labels)
    confusion = confusion_matrix(answers.actions, answers.predicted, len(labels))
    columns = [*labels] if has_driver.all() else [*labels, NO_DRIVER]
    repeat_accuracies = [tally.accuracy for tally in _tallies(correct, answers.repeats).values()]
    by_performer = answers.protocol == BY_PERFORMER
    low, high = performer_interval(correct, answers.performers) if by_performer else (None, None)
    return Score(
        experiment=answers.experiment,
        protocol=answers.protocol,
        accuracy=float(np.mean(repeat_accuracies)),
        accuracy_low=low,
        accuracy_high=high,
        accuracy_std=float(np.std(repeat_accuracies, ddof=1)) if len(repeat_accuracies) > 1 else None,
        mean_class_accuracy=mean_class_accuracy(confusion),
        macro_f1=macro_f1(confusion),
        calibration_error=calibration_error(answers.confidences[has_driver], correct[has_driver]),
        clips=int(np.count_nonzero(np.bincount(answers.clips))),
        repeats=len(repeat_accuracies),
        no_driver=int(np.count_nonzero(~has_driver)),
        repeat_accuracies=repeat_accuracies,
        per_performer={
            answers.performer_names[code]: tally for code, tally in _tallies(correct, answers.performers).items()
        },
        per_action={labels[code]: tally for code, tally in _tallies(correct, answers.actions).items()},
        confusion=Confusion([*labels], columns, confusion[:, : len(columns)].tolist()),
    )


def paired_differences(all_answers: Sequence[Answers]) -> list[Difference]:
    """Compare every two experiments that were split by performer, the most accurate first."""
    by_performer = [answers for answers in all_answers if answers.protocol == BY_PERFORMER]
    differences = []
    for first, second in combinations(sorted(by_performer, key=lambda answers: -answers.correct.mean()), 2):
        tries = (each.repeats.astype(np.int64) << 32 | each.clips for each in (first, second))
        _, in_first, in_second = np.intersect1d(next(tries), next(tries), assume_unique=True, return_indices=True)
        gains = first.correct[in_first].astype(int) - second.correct[in_second]
        interval = performer_interval(gains, first.performers[in_first])
        differences.append(Difference(first.experiment, second.experiment, float(gains.mean()), *interval))
    return differences


def _tallies(correct: BoolArray, groups: IntArray) -> dict[int, Tally]:
    counts = zip(np.bincount(groups, correct).tolist(), np.bincount(groups).tolist(), strict=True)
    return {group: Tally(int(right), total, right / total) for group, (right, total) in enumerate(counts) if total}


def confusion_matrix(actions: IntArray, predicted: IntArray, label_count: int) -> IntArray:
    """Return counts by (true, predicted) label. The extra last column is for `no_driver`."""
    columns = label_count + 1
    return np.bincount(actions * columns + predicted, minlength=label_count * columns).reshape(label_count, columns)


def mean_class_accuracy(confusion: IntArray) -> float:
    """Return the mean recall of the actions that were tested."""
    tested = confusion.sum(axis=1)
    return float(np.mean(confusion.diagonal()[tested > 0] / tested[tested > 0]))


def macro_f1(confusion: IntArray) -> float:
    """Return the mean F1 of the actions that were tested. `no_driver` lowers recall and is no class of its own."""
    tested, answered = confusion.sum(axis=1), confusion.sum(axis=0)[: len(confusion)]
    return float(np.mean(2 * confusion.diagonal()[tested > 0] / (tested + answered)[tested > 0]))


def calibration_error(confidences: FloatArray, correct: BoolArray) -> float | None:
    """Return the mean gap between confidence and accuracy in bins of equal width, weighted by their clips."""
    if not len(confidences):
        return None
    bins = np.minimum((confidences * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidences.astype(float) - correct)).sum() / len(confidences))


def performer_interval(values: Array, performers: IntArray) -> tuple[float, float] | tuple[None, None]:
    """Return the 95% percentile bootstrap interval of the mean of `values`, of which each clip has one.

    Whole performers are drawn, because one person's clips are not independent. One performer gives no interval.
    """
    clips = np.bincount(performers)
    sums, clips = np.bincount(performers, values)[clips > 0], clips[clips > 0]
    if len(clips) < 2:
        return None, None
    times_drawn = _times_drawn(len(clips))
    means = np.sort(times_drawn @ sums / (times_drawn @ clips))
    tail = round(0.025 * RESAMPLES)
    return float(means[tail]), float(means[-1 - tail])


@lru_cache(maxsize=1)
def _times_drawn(performer_count: int) -> FloatArray:
    shares = np.full(performer_count, 1 / performer_count)
    return np.random.default_rng(0).multinomial(performer_count, shares, RESAMPLES).astype(float)
