"""The pyramid histogram of oriented gradients (PHOG) of a motion history image."""

import cv2
import numpy as np

from ddray.arrays import FloatArray

BINS = 8
LEVELS = 4
PHOG_LENGTH = BINS * sum(4**level for level in range(LEVELS))
SMOOTHING_PIXELS = 2.5
"""Unsmoothed, most of a history image's gradient is in specks and thin outlines, not in the shape of the movement."""


def phog(image: FloatArray) -> FloatArray:
    """Return 680 values that sum to 1, or zeros for a flat image.

    They run by level (1, 4, 16 and 64 cells), row, column and bin. Bin b holds the gradients that point within
    22.5° of b × 45°, clockwise from the right. Centred bins keep upright and level edges off their borders.
    """
    smooth = cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), SMOOTHING_PIXELS)
    across, down = cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    magnitude, angle = cv2.cartToPolar(across, down)
    bins = (angle * (BINS / (2 * np.pi)) + 0.5).astype(np.int32) & (BINS - 1)

    side = 2 ** (LEVELS - 1)
    row, column = (np.arange(length) * side // length for length in image.shape)
    slots = (row * (side * BINS))[:, None] + column * BINS + bins
    levels = [np.bincount(slots.ravel(), magnitude.ravel(), side * side * BINS)]
    while (side := side // 2) > 0:
        levels.insert(0, levels[0].reshape(side, 2, side, 2, BINS).sum(axis=(1, 3)).ravel())
    values = np.concatenate(levels)
    return (values / (values.sum() or 1)).astype(np.float32)
