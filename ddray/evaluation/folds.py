"""Which clips each fit learns from and which it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ddray.arrays import Array, BoolArray, IntArray

HOLDOUT_SHARE = 0.2
RANDOM_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Split:
    train: IntArray
    test: IntArray
    name: str = "all"
    is_outer: bool = False


def performer_splits(
    performers: Sequence[str], among: IntArray, count: int, seed: int, name: str = "fold"
) -> list[Split]:
    """Deal the performers of the clips `among` into `count` folds, or one each if they are fewer.

    A lone performer gives no split.
    """
    names, owners = np.unique(np.asarray(performers)[among], return_inverse=True)
    if len(names) < 2:
        return []
    folds = np.random.default_rng(seed).permutation(len(names))[owners] % count
    return [_split(among, folds == fold, f"{name} {fold}") for fold in range(min(count, len(names)))]


def given_splits(folds: Sequence[str | None]) -> list[Split]:
    """Return the data set's own splits. A clip without a fold is only trained on."""
    names = sorted({fold for fold in folds if fold is not None}, key=lambda name: (len(name), name))
    return [_split(np.arange(len(folds)), np.array([fold == name for fold in folds]), f"fold {name}") for name in names]


def random_splits(protocol: str, labels: IntArray, repeat: int, seed: int) -> list[Split]:
    """Return one repeat of the motion paper's protocols, which ignore performers. Every model gets the same."""
    clips = np.arange(len(labels))
    generator = np.random.default_rng([seed, repeat, protocol == "kfold"])
    count = round(1 / HOLDOUT_SHARE) if protocol == "holdout" else RANDOM_FOLDS
    folds = _stratified_folds(labels, count, generator)
    tested = range(1 if protocol == "holdout" else min(count, len(labels)))
    return [_split(clips, folds == fold, f"{protocol} {repeat}, fold {fold}") for fold in tested]


def _stratified_folds(labels: IntArray, count: int, generator: np.random.Generator) -> Array:
    action_order = generator.permutation(labels.max() + 1)[labels]
    order = np.lexsort((generator.random(len(labels)), action_order))
    return np.argsort(order) % count


def _split(clips: IntArray, is_tested: BoolArray, name: str) -> Split:
    return Split(clips[~is_tested], clips[is_tested], name)
