"""Names for the kinds of array that ddray passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
Image = NDArray[np.uint8]
"""(height, width, 3) RGB, or (height, width) grey."""
Keypoints = FloatArray
"""(..., 18, 3): x and y in pixels of the upright frame, and a confidence. All three are NaN when missing."""
Joints = FloatArray
"""(frames, 18, 2): x and y in pixels."""
