"""What was extracted from a stretch of one recording."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ddray.arrays import Array, FloatArray

NEAR_S = 1.0


@dataclass(frozen=True)
class Samples:
    """One extracted feature: a value for each sampled frame, in order of time."""

    times_s: FloatArray
    values: Array
    rate_hz: float
    """Of the grid that the frames were chosen for. A slower camera gives fewer samples than the grid has points."""

    def between(self, start_s: float, end_s: float) -> Samples:
        # Timestamps are rounded by their container, so a frame a hair before a boundary is on it.
        first, last = np.searchsorted(self.times_s, [start_s - 1e-4, end_s - 1e-4])
        if first == last and len(self.times_s):
            # A span between two samples still showed something: the nearest of them, unless it lies in a gap.
            distances_s = np.abs(self.times_s - (start_s + end_s) / 2)
            if distances_s.min() <= (end_s - start_s) / 2 + max(NEAR_S, 1 / self.rate_hz):
                first = distances_s.argmin()
                last = first + 1
        return Samples(self.times_s[first:last], self.values[first:last], self.rate_hz)


@dataclass(frozen=True)
class Excerpt:
    """The span [start_s, end_s) of a recording: a labelled clip, a detection window or a motion segment.

    `samples` has the extracted features that were asked for:

    - `pose`: (n, 18, 3) keypoints, NaN where missing
    - `motion`: (n, height, width) booleans, true where the picture changed since the sample before
    - `vgg16`, `inception`: (n, values) float16
    - `dinov2`: (n, ...) float16
    """

    start_s: float
    end_s: float
    frame_size: tuple[int, int]
    """Width and height of the picture that the keypoints refer to."""
    samples: Mapping[str, Samples]

    def between(self, start_s: float, end_s: float) -> Excerpt:
        samples = {name: values.between(start_s, end_s) for name, values in self.samples.items()}
        return Excerpt(start_s, end_s, self.frame_size, samples)
