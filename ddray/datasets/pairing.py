"""One data set to train on and another to score on, under the same labels."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ddray.datasets.dataset import Dataset, Entry
from ddray.errors import did_you_mean
from ddray.wording import some_of

log = logging.getLogger(__name__)

IGNORE = "ignore"
TEST_FOLD = "test"


def relabelled(datasets: Sequence[Dataset], labels: Mapping[str, str]) -> list[Dataset]:
    """Give each action the name that `labels` maps it to, and leave out the clips of those mapped to IGNORE."""
    actions = {action for dataset in datasets for action in dataset.actions}
    for name in labels.keys() - actions:  # It may be an action of a data set that this command is not given.
        log.warning('evaluation.labels maps "%s", which no clip has.%s', name, did_you_mean(name, actions))

    def entries(dataset: Dataset) -> Iterator[Entry]:
        for entry in dataset.entries:
            if (name := labels.get(entry.action or "")) != IGNORE:
                yield replace(entry, action=name) if name else entry

    return [replace(dataset, entries=tuple(entries(dataset))) for dataset in datasets]


def paired(train: Dataset, test: Dataset) -> Dataset:
    """Return one data set whose only outer fold tests all of `test`. The folds of either play no part."""
    problems = [*train.problems, *test.problems]
    if both := [name for name in test.performers if name.casefold() in map(str.casefold, train.performers)]:
        problems.append(
            f"Both data sets have {some_of(both)}, so a model may be tested on someone it was trained on. "
            "Remove them from one or, if they are different people, rename them."
        )
    if unknown := [action for action in test.actions if action not in train.actions]:
        problems.append(
            f"{test.path} has actions that {train.path} lacks: {some_of(unknown)}. Under evaluation.labels in the "
            f'config, map the two to the same names, or map an action to "{IGNORE}".'
        )
    if not (test.entries or problems):
        problems.append(f"evaluation.labels leaves no clip of {test.path} to test on.")
    names = {entry.name for entry in train.entries}
    prefix = "" if names.isdisjoint(entry.name for entry in test.entries) else f"{test.path}/"
    return Dataset(
        train.path,
        (
            *(replace(entry, fold=None) for entry in train.entries),
            *(replace(entry, fold=TEST_FOLD, name=prefix + entry.name) for entry in test.entries),
        ),
        tuple(problems),
        (f"Trained on all of {train.path}, and scored on {test.path} alone.", *train.notes, *test.notes),
        train.synthetic or test.synthetic,
        {**train.unreadable, **test.unreadable},
        (*train.tables, test.path, *test.tables),
        is_paired=True,
    )
