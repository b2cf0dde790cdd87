"""Dark pictures made fit for networks that learned from photographs."""

import cv2
import numpy as np

from ddray.arrays import Image

DARK_BELOW = 160
"""The level of a picture's highlights. By day the windows are far above it."""
GREATEST_GAIN = 8


def lit(picture: Image) -> Image:
    """Return a dark picture with its noise smoothed and its highlights white, and any other as it is."""
    levels = np.sort(picture[::16, ::16], axis=None)
    highlights = int(levels[int(0.98 * len(levels))])
    if highlights >= DARK_BELOW:
        return picture
    gain = min(255 / max(highlights, 1), GREATEST_GAIN)
    return np.asarray(cv2.convertScaleAbs(cv2.blur(picture, (3, 3)), alpha=gain), np.uint8)
