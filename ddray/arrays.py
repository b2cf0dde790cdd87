"""Names for the kinds of array that ddray passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
type BoolArray = NDArray[np.bool_]
type Image = NDArray[np.uint8]
"""(height, width, 3) RGB, or (height, width) grey."""
type Keypoints = FloatArray
"""(..., 18, 3): x and y in pixels of the upright frame, and a confidence. All three are NaN when missing."""
type Joints = FloatArray
"""(frames, 18, 2): x and y in pixels."""


def known_mean(values: FloatArray, axis: int) -> FloatArray:
    """Return the mean of the values that are not NaN, and NaN without a warning where there are none."""
    with np.errstate(invalid="ignore"):
        return np.divide(np.nansum(values, axis=axis), np.isfinite(values).sum(axis=axis, dtype=np.float32))
