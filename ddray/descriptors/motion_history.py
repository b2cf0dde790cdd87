"""The motion history image (MHI) of an excerpt, and its pyramid histogram of oriented gradients (PHOG)."""

import cv2
import numpy as np

from ddray.arrays import BoolArray, FloatArray
from ddray.descriptors.catalogue import Clip, Descriptor
from ddray.registry import register
from ddray.store.samples import Excerpt

BINS = 8
LEVELS = 4
PHOG_LENGTH = BINS * sum(4**level for level in range(LEVELS))
SMOOTHING_PIXELS = 2.5
"""Unsmoothed, most of a history image's gradient is in specks and thin outlines, not in the shape of the movement."""


def motion_history(excerpt: Excerpt) -> FloatArray:
    """Return (height, width): 1 where the last frame moved, fading to 0 over the excerpt's length.

    On evenly spaced frames this is the paper's H = τ where a pixel moves, else max(0, H − 1), divided by τ.
    Counting seconds in place of frames makes it the same at any frame rate.
    """
    motion = excerpt.samples["motion"]
    history = np.zeros(motion.values.shape[1:], np.float32)
    # The first mask is a difference from a frame outside the excerpt.
    for time_s, mask in zip(motion.times_s[1:], motion.values[1:], strict=True):
        history[mask] = 1 - (motion.times_s[-1] - time_s) / (excerpt.end_s - excerpt.start_s)
    return history


def motion_energy(history: FloatArray) -> BoolArray:
    """Return where anything moved."""
    return history > 0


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


def _describe_motion(excerpt: Excerpt) -> Clip:
    history = motion_history(excerpt)
    return {"mhi": history, "phog": phog(history)}


register(Descriptor(("mhi", "phog"), ("motion",), _describe_motion, version=2))
