"""Putting an excerpt's samples on an even grid of time, so that the camera's frame rate does not change a sequence."""

import numpy as np

from ddray.arrays import IntArray
from ddray.data.excerpt import Excerpt
from ddray.video.sampling import nearest_samples


def grid_indices(excerpt: Excerpt, feature: str) -> IntArray:
    """Return the nearest of `feature`'s samples to each step of its rate from the excerpt's start, and at least one."""
    samples = excerpt.samples[feature]
    # The slack keeps the rounding of a late start time from changing the length of a window.
    steps = max(1, int((excerpt.end_s - excerpt.start_s) * samples.rate_hz + 0.501))
    return nearest_samples(samples.times_s, excerpt.start_s + np.arange(steps) / samples.rate_hz)
