"""A driver's own normal driving, learned without labels from what a trip's chunks stored.

A margin is the log odds of a label against normal driving. A camera, a seat or a shirt shifts all of a trip's margins
alike, so what counts is how far one rises above its median.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import BoolArray, FloatArray

LEAST_PROBABILITY = 1e-30
DOUBT_S = 8.0
"""A baseline of this length counts half, so one short clip is judged mostly as the model would judge it alone."""
EARLIER_WEIGHT_S = 6.0
"""What a camera's earlier trips weigh beside a trip's own seconds. Their driver may have been another."""
MOST_EARLIER_S = 24.0
"""What they add to its trust."""
AROUND_PLAIN_S = 1.0
LEAST_CALM_SHARE, MOST_PLAIN_SHARE = 0.25, 0.5
"""With less of a trip left, or more of it plain, the rest is likelier the weak moments of one long distraction."""
ASSUMED_MARGIN = -7.0
"""In normal driving, for a model that does not say. Its margins are only ever lowered."""


@dataclass(frozen=True)
class Baseline:
    seconds: float = 0.0
    """Of normal driving that it was learned from."""
    margins: tuple[float, ...] = ()

    @property
    def trust(self) -> float:
        return self.seconds / (self.seconds + DOUBT_S)

    def after(self, earlier: Sequence[Baseline], lasting: BoolArray) -> Baseline:
        """Return it joined with the baselines of the camera's earlier trips.

        `lasting` labels can fill a trip. A trip that looks like one throughout, unlike those before, is no baseline.
        """
        if not (known := [trip for trip in earlier if trip.seconds]):
            return self
        seconds = [trip.seconds for trip in known]
        mean = np.average([trip.margins for trip in known], axis=0, weights=seconds)
        if self.seconds and np.any(lasting & np.greater(self.margins, 0) & (mean < ASSUMED_MARGIN / 2)):
            return Baseline().after(earlier, lasting)
        if self.seconds:
            mean = np.average([self.margins, mean], axis=0, weights=[self.seconds, min(sum(seconds), EARLIER_WEIGHT_S)])
        return Baseline(self.seconds + min(sum(seconds), MOST_EARLIER_S), tuple(mean.tolist()))

    def shifts(self, usual: FloatArray | None, most_share: float) -> FloatArray | float:
        """Return what to add to each label's margin, so that this driver's normal driving scores like the usual.

        None is lowered by more than `most_share` of its usual margin.
        """
        if not self.seconds:
            return 0.0
        if usual is not None:
            return self.trust * np.maximum(usual - self.margins, most_share * np.minimum(usual, -LEAST_PROBABILITY))
        is_normal = np.equal(self.margins, 0)
        return self.trust * np.where(is_normal, 0, np.minimum(ASSUMED_MARGIN - np.array(self.margins), 0))


def margins_of(probabilities: FloatArray, normal: int) -> FloatArray:
    logs = np.log(np.maximum(probabilities, LEAST_PROBABILITY))
    return logs - logs[:, [normal]]


def calm_steps(is_seen: BoolArray, is_plain: BoolArray, step_s: float) -> BoolArray:
    """Return the steps to learn from: those with a driver, away from the ones that are plainly a distraction."""
    reach = 2 * round(AROUND_PLAIN_S / step_s) + 1
    is_calm = is_seen & ~scipy.ndimage.maximum_filter1d(is_plain & is_seen, reach)
    return is_calm & (is_calm[is_seen].mean() >= LEAST_CALM_SHARE) & (is_plain[is_seen].mean() <= MOST_PLAIN_SHARE)


def learn_baseline(margins: FloatArray, lengths_s: FloatArray, is_calm: BoolArray) -> Baseline:
    if not is_calm.any():
        return Baseline()
    return Baseline(float(lengths_s[is_calm].sum()), tuple(np.median(margins[is_calm], axis=0).tolist()))
