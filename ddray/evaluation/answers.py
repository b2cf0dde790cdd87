"""A run's predictions as arrays of codes, split by experiment and protocol."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ddray.arrays import Array, BoolArray, FloatArray, IntArray
from ddray.datasets.dataset import NO_DRIVER
from ddray.errors import InputError
from ddray.evaluation.runs import Run

BY_PERFORMER = "performer"
PROTOCOLS = (BY_PERFORMER, "holdout", "kfold")


@dataclass(frozen=True)
class Answers:
    """What one experiment answered under one protocol: each array has a value per prediction."""

    experiment: str
    protocol: str
    performer_names: Sequence[str]
    repeats: IntArray
    clips: IntArray
    performers: IntArray
    actions: IntArray
    predicted: IntArray
    """A label's index, or the number of labels for `no_driver`."""
    confidences: FloatArray
    """The probability of the predicted label."""

    @property
    def correct(self) -> BoolArray:
        return self.actions == self.predicted


def answers_of(run: Run) -> list[Answers]:
    """Return the run's answers in the order of its experiments, those by performer first."""
    table, labels = run.predictions, run.info.labels
    if not len(table):
        return []
    experiments, _ = _encode(table, "experiment", run.info.experiments)
    protocols, _ = _encode(table, "protocol", PROTOCOLS)
    performers, performer_names = _encode(table, "performer")
    clips, _ = _encode(table, "clip")
    actions, _ = _encode(table, "action", labels)
    predicted, _ = _encode(table, "predicted", [*labels, NO_DRIVER])
    probabilities = _view(table["probabilities"].combine_chunks().values).reshape(len(table), len(labels))
    # The row of a no_driver answer is all zero, so any of its columns will do.
    confidences = probabilities[np.arange(len(table)), np.minimum(predicted, len(labels) - 1)]
    repeats = _view(table["repeat"].combine_chunks())
    columns: list[Array] = [repeats, clips, performers, actions, predicted, confidences]

    groups = protocols * len(run.info.experiments) + experiments
    answers = []
    for group in np.flatnonzero(np.bincount(groups)):
        protocol, experiment = divmod(group, len(run.info.experiments))
        rows = np.flatnonzero(groups == group)
        values = (column[rows] for column in columns)
        answers.append(Answers(run.info.experiments[experiment], PROTOCOLS[protocol], performer_names, *values))
    return answers


def _encode(table: pa.Table, column: str, names: Sequence[str] | None = None) -> tuple[IntArray, Sequence[str]]:
    """Return each row's index in `names`. Those are sorted by default, so that the order of rows does not matter."""
    # Arrow's own dictionary_encode imports its compute module, which takes longer than this does.
    values = table[column].to_pylist()
    found = dict.fromkeys(values)
    names = sorted(found) if names is None else names
    index = {name: position for position, name in enumerate(names)}
    if unknown := [name for name in found if name not in index]:
        raise InputError(f'The predictions have the {column} "{unknown[0]}", which is not of this run. Evaluate again.')
    return np.array([index[name] for name in values]), names


def _view(array: pa.Array) -> Array:
    # Arrow's own to_numpy imports pandas, which takes longer than the whole report.
    return np.from_dlpack(array)
