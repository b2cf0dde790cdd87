"""Measures of a skeleton whose joints may be missing."""

import numpy as np

from ddray.arrays import FloatArray, Joints
from ddray.skeleton import Joint

HEAD_JOINTS = [Joint.NOSE, Joint.RIGHT_EYE, Joint.LEFT_EYE, Joint.RIGHT_EAR, Joint.LEFT_EAR]
LIMBS = np.array(
    [
        (Joint.RIGHT_SHOULDER, Joint.LEFT_SHOULDER),
        (Joint.RIGHT_SHOULDER, Joint.RIGHT_ELBOW),
        (Joint.RIGHT_ELBOW, Joint.RIGHT_WRIST),
        (Joint.LEFT_SHOULDER, Joint.LEFT_ELBOW),
        (Joint.LEFT_ELBOW, Joint.LEFT_WRIST),
    ]
)
"""All about as long as each other, and in view when the hips are not."""


def limb_length(joints: Joints) -> float:
    """Return the usual length of the least foreshortened of LIMBS, or NaN when none was seen."""
    lengths = np.fmax.reduce(np.linalg.norm(joints[:, LIMBS[:, 0]] - joints[:, LIMBS[:, 1]], axis=-1), axis=1)
    return float(np.median(lengths[lengths > 0])) if (lengths > 0).any() else np.nan


def known_mean(values: FloatArray, axis: int) -> FloatArray:
    """Return the mean of the values that are not NaN, and NaN without a warning where there are none."""
    with np.errstate(invalid="ignore"):
        return np.divide(np.nansum(values, axis=axis), np.isfinite(values).sum(axis=axis, dtype=np.float32))
