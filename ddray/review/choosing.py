"""The order in which moments are worth a reviewer's time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import BoolArray, FloatArray, IntArray

UNSURE, UNLIKE, NORMAL = "unsure", "unlike anything labelled", "normal driving"
TURNS = (UNLIKE, NORMAL, UNLIKE, UNLIKE, UNSURE, UNLIKE, UNLIKE, UNLIKE)
SURE = 0.9
ODD, ODD_WIDTH = 1.6, 0.15
"""At this oddness a moment is as likely an action as not."""
UNREST_COST = 2.0
DRIVER_COST = 0.1
NOISE = 0.05


@dataclass(frozen=True)
class Candidates:
    """Each array has a row per moment. `Pool` describes those that it has too."""

    bounds_s: FloatArray
    """On one axis for all videos."""
    drivers: IntArray
    cameras: IntArray
    directions: FloatArray
    oddness: FloatArray
    unrest: FloatArray
    normal_shares: FloatArray
    confidences: FloatArray


@dataclass(frozen=True)
class Decided:
    drivers: IntArray
    cameras: IntArray
    is_normal: BoolArray
    directions: FloatArray
    """Of some of them."""


def overlapping(bounds_s: FloatArray, others_s: FloatArray) -> BoolArray:
    """Return which spans share time with any of the others."""
    starts_s, ends_s = np.sort(np.reshape(others_s, (-1, 2)), axis=0).T
    begun, ended = np.searchsorted(starts_s, bounds_s[:, 1] - 1e-3), np.searchsorted(ends_s, bounds_s[:, 0] + 1e-3)
    return np.asarray(begun > ended)


def in_order_of_worth(pool: Candidates, decided: Decided, is_open: BoolArray) -> Iterator[tuple[int, str]]:
    """Yield the index of each open moment that is worth most if those before it are labelled, and the reason."""
    is_open, novelty = is_open.copy(), _Novelty(pool.directions, decided.directions)
    size = 1 + max(np.max(codes, initial=0) for codes in (pool.drivers, pool.cameras, decided.drivers, decided.cameras))
    by_driver = np.bincount(decided.drivers, minlength=size)
    normal_by_camera = np.bincount(decided.cameras[decided.is_normal], minlength=size)
    is_action = np.maximum(scipy.special.expit((pool.oddness - ODD) / ODD_WIDTH), 1 - pool.normal_shares)
    steadiness = np.exp(-UNREST_COST * pool.unrest)
    suits = {UNLIKE: is_open, UNSURE: pool.confidences < SURE, NORMAL: is_action < 0.25}
    turn = len(decided.drivers)
    while is_open.any():
        reason = TURNS[turn % len(TURNS)]
        reason = reason if (is_open & suits[reason]).any() else UNLIKE
        worth = (
            novelty.left * steadiness / (1 + DRIVER_COST * (by_driver - by_driver[pool.drivers].min()))[pool.drivers]
        )
        worth = worth - normal_by_camera[pool.cameras] if reason == NORMAL else worth * is_action
        best = int(np.where(is_open & suits[reason], worth, -np.inf).argmax())
        yield best, reason
        is_open &= ~overlapping(pool.bounds_s, pool.bounds_s[best])
        novelty.add(best)
        by_driver[pool.drivers[best]] += 1
        normal_by_camera[pool.cameras[best]] += reason == NORMAL
        turn += 1


class _Novelty:
    """The share of each moment that the labelled ones do not explain: a Gaussian process's variance."""

    def __init__(self, directions: FloatArray, labelled: FloatArray) -> None:
        self._directions = directions
        root = np.linalg.cholesky(_likeness(labelled, labelled) + NOISE * np.eye(len(labelled), dtype=np.float32))
        self._explained = scipy.linalg.solve_triangular(root, _likeness(labelled, directions), lower=True)
        self.left = np.maximum(1 - np.square(self._explained).sum(axis=0), 0)

    def add(self, index: int) -> None:
        likeness = _likeness(self._directions[[index]], self._directions)[0]
        row = (likeness - self._explained[:, index] @ self._explained) / np.sqrt(self.left[index] + NOISE)
        self._explained = np.vstack([self._explained, row])
        self.left = np.maximum(self.left - np.square(row), 0)


def _likeness(some: FloatArray, others: FloatArray) -> FloatArray:
    return np.asarray(np.exp(some @ others.T - 1))
