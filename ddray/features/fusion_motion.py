"""Motion masks as `fusion` reads them: the shape of what moved at each stage, wherever in the picture it was."""

import cv2
import numpy as np

from ddray.arrays import BoolArray, FloatArray
from ddray.features.fusion_progress import stage_weights
from ddray.features.phog import PHOG_LENGTH, phog

STAGES = 3
SIDE = 64
DENSITY_SIDE = 12
LENGTH = (STAGES + 1) * (PHOG_LENGTH + DENSITY_SIDE**2)
MOST_MASKS = 256
STRAY_SHARE = 0.01
"""Of the motion, left outside the box at each edge."""


def motion_shape(masks: BoolArray) -> FloatArray:
    """Return LENGTH values for (frames, height, width) masks: zeros when nothing moved."""
    masks = masks[:: len(masks) // MOST_MASKS + 1]
    areas = np.array([np.count_nonzero(mask) for mask in masks], float)
    if not areas.any():
        return np.zeros(LENGTH)
    weights = np.vstack([np.full(len(masks), 1 / len(masks)), stage_weights(areas, STAGES)]).astype(np.float32)
    images = np.tensordot(weights, masks.astype(np.float32), axes=1)
    rows, columns = _extent(images[0].sum(axis=1)), _extent(images[0].sum(axis=0))
    parts = []
    for image in np.sqrt(images[:, rows, columns]):
        density = cv2.resize(image, (DENSITY_SIDE, DENSITY_SIDE), interpolation=cv2.INTER_AREA).ravel()
        parts += [np.sqrt(phog(cv2.resize(image, (SIDE, SIDE)))), density / (np.linalg.norm(density) or 1)]
    return np.concatenate(parts)


def _extent(profile: FloatArray) -> slice:
    first, last = np.searchsorted(np.cumsum(profile) / profile.sum(), [STRAY_SHARE, 1 - STRAY_SHARE])
    return slice(first, last + 1)
