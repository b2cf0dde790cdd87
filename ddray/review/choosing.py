"""The order in which moments are worth a reviewer's time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import BoolArray, FloatArray, IntArray

UNSURE, UNLIKE, NORMAL = "unsure", "unlike anything labelled", "normal driving"
TURNS = (UNLIKE, NORMAL, UNLIKE, UNLIKE, UNSURE, UNLIKE, UNLIKE, UNLIKE)
SURE = 0.9
ODD, ODD_WIDTH = 1.6, 0.15
"""At this oddness a moment is as likely an action as not."""
FITTING, FITTING_WIDTH = 0.5, 0.05
"""And at this fit to a labelled action."""
PLAIN = 0.25
"""With a lower chance of an action, it stands for normal driving."""
USUAL_UNREST, UNREST_COST = 0.6, 2.0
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
    actions: Sequence[str | None]
    """Of the same. None is normal driving."""


def overlapping(bounds_s: FloatArray, others_s: FloatArray) -> BoolArray:
    """Return which spans share time with any of the others."""
    starts_s, ends_s = np.sort(np.reshape(others_s, (-1, 2)), axis=0).T
    begun, ended = np.searchsorted(starts_s, bounds_s[:, 1] - 1e-3), np.searchsorted(ends_s, bounds_s[:, 0] + 1e-3)
    return np.asarray(begun > ended)


def in_order_of_worth(pool: Candidates, decided: Decided, is_open: BoolArray) -> Iterator[tuple[int, str]]:
    """Yield the index of each open moment that is worth most if those before it are labelled, and the reason.

    An action is worth more the newer and the steadier it is, and the fewer labels its kind and its driver have.
    """
    is_open, process = is_open.copy(), _GaussianProcess(pool.directions, decided.directions)
    names = sorted(set(filter(None, decided.actions))) or [""]
    one_hot = np.equal.outer(np.array(decided.actions, object), names).astype(np.float32)
    fits = process.regressed(one_hot)
    guesses, by_action = fits.argmax(axis=1), one_hot.sum(axis=0)
    size = 1 + max(np.max(codes, initial=0) for codes in (pool.drivers, pool.cameras, decided.drivers, decided.cameras))
    by_driver = np.bincount(decided.drivers, minlength=size)
    normal_by_camera = np.bincount(decided.cameras[decided.is_normal], minlength=size)

    log_odds = np.maximum((pool.oddness - ODD) / ODD_WIDTH, (fits.max(axis=1) - FITTING) / FITTING_WIDTH)
    action_chances = np.maximum(scipy.special.expit(log_odds), 1 - pool.normal_shares)
    steadiness = np.exp(-UNREST_COST * np.maximum(pool.unrest - USUAL_UNREST, 0))
    is_plain = action_chances < PLAIN
    suits = {UNLIKE: np.ones_like(is_plain), UNSURE: (pool.confidences < SURE) & ~is_plain, NORMAL: is_plain}
    for turn in count(len(decided.drivers)):
        if not is_open.any():
            return
        reason = TURNS[turn % len(TURNS)]
        reason = reason if (is_open & suits[reason]).any() else UNLIKE
        leads = by_driver[pool.drivers] - by_driver[pool.drivers].min()
        worth = process.unexplained * steadiness / (1 + DRIVER_COST * leads)
        if reason == NORMAL:
            worth -= normal_by_camera[pool.cameras]
        else:
            worth *= action_chances / (1 + by_action[guesses])
        best = int(np.where(is_open & suits[reason], worth, -np.inf).argmax())
        yield best, NORMAL if is_plain[best] else reason
        is_open &= ~overlapping(pool.bounds_s, pool.bounds_s[best])
        process.add(best)
        by_driver[pool.drivers[best]] += 1
        normal_by_camera[pool.cameras[best]] += is_plain[best]
        by_action[guesses[best]] += not is_plain[best]


class _GaussianProcess:
    """What the labelled moments tell of all the others."""

    def __init__(self, directions: FloatArray, labelled: FloatArray) -> None:
        self._directions = directions
        self._root = np.linalg.cholesky(_likeness(labelled, labelled) + NOISE * np.eye(len(labelled), dtype=np.float32))
        self._explained = scipy.linalg.solve_triangular(self._root, _likeness(labelled, directions), lower=True)
        self.unexplained = np.maximum(1 - np.square(self._explained).sum(axis=0), 0)

    def regressed(self, targets: FloatArray) -> FloatArray:
        """Return a row for each moment, given one for each that was labelled at the start."""
        whitened = scipy.linalg.solve_triangular(self._root, targets, lower=True)
        return np.asarray(self._explained[: len(targets)].T @ whitened)

    def add(self, index: int) -> None:
        """Take one more for labelled. How much it explains does not depend on its label."""
        likeness = _likeness(self._directions[[index]], self._directions)[0]
        row = (likeness - self._explained[:, index] @ self._explained) / np.sqrt(self.unexplained[index] + NOISE)
        self._explained = np.vstack([self._explained, row])
        self.unexplained = np.maximum(self.unexplained - np.square(row), 0)


def _likeness(some: FloatArray, others: FloatArray) -> FloatArray:
    return np.asarray(np.exp(some @ others.T - 1))
