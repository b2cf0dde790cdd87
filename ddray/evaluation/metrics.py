"""The scores of a run. Shares are from 0 to 1, and a `no_driver` answer is an error."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa

from ddray.arrays import BoolArray, IntArray
from ddray.data.dataset import NO_DRIVER
from ddray.data.run import Run
from ddray.evaluation import statistics
from ddray.evaluation.answers import BY_PERFORMER, Answers, answers_of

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
    confusion = statistics.confusion_matrix(answers.actions, answers.predicted, len(labels))
    columns = [*labels] if has_driver.all() else [*labels, NO_DRIVER]
    repeat_accuracies = [tally.accuracy for tally in _tallies(correct, answers.repeats).values()]
    by_performer = answers.protocol == BY_PERFORMER
    low, high = statistics.performer_interval(correct, answers.performers) if by_performer else (None, None)
    return Score(
        experiment=answers.experiment,
        protocol=answers.protocol,
        accuracy=float(np.mean(repeat_accuracies)),
        accuracy_low=low,
        accuracy_high=high,
        accuracy_std=float(np.std(repeat_accuracies, ddof=1)) if len(repeat_accuracies) > 1 else None,
        mean_class_accuracy=statistics.mean_class_accuracy(confusion),
        macro_f1=statistics.macro_f1(confusion),
        calibration_error=statistics.calibration_error(answers.confidences[has_driver], correct[has_driver]),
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
        _, in_first, in_second = np.intersect1d(first.clips, second.clips, assume_unique=True, return_indices=True)
        gains = first.correct[in_first].astype(int) - second.correct[in_second]
        interval = statistics.performer_interval(gains, first.performers[in_first])
        differences.append(Difference(first.experiment, second.experiment, float(gains.mean()), *interval))
    return differences


def _tallies(correct: BoolArray, groups: IntArray) -> dict[int, Tally]:
    counts = zip(np.bincount(groups, correct).tolist(), np.bincount(groups).tolist(), strict=True)
    return {group: Tally(int(right), total, right / total) for group, (right, total) in enumerate(counts) if total}
