"""The motion history image (MHI) and motion energy image (MEI) of an excerpt."""

import numpy as np

from ddray.arrays import BoolArray, FloatArray
from ddray.data.excerpt import Excerpt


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
