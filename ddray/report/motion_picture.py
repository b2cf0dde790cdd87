"""A motion history image for people to look at."""

import cv2
import numpy as np

from ddray.arrays import FloatArray, Image


def motion_picture(history: FloatArray, size: tuple[int, int]) -> Image:
    """Return RGB of that width and height: black where nothing moved, purple long ago, yellow last."""
    levels = cv2.resize(np.rint(255 * history).astype(np.uint8), size, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB).astype(np.uint8, copy=False)
