"""The skeleton paper's 21 action description features (ADFs): 13 angles and 8 ratios of lengths."""

import numpy as np

from ddray.arrays import FloatArray, Joints

USED_JOINTS = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 14, 15, 16])

HIP_CENTRE, TORSO_CENTRE = 18, 19
"""The paper's E and O, numbered after the COCO-18 joints."""

ANGLES = np.array(
    [
        (1, 2, 3),
        (1, 5, 6),
        (2, 3, 4),
        (5, 6, 7),
        (0, 1, 2),
        (0, 1, 5),
        (14, 0, 15),
        (16, 0, 1),
        (2, 3, TORSO_CENTRE),
        (4, 3, TORSO_CENTRE),
        (5, 6, TORSO_CENTRE),
        (7, 6, TORSO_CENTRE),
        (0, 1, HIP_CENTRE),
    ]
)
"""Each is measured at its middle point."""
RATIOS = np.array([*((TORSO_CENTRE, joint) for joint in range(2, 8)), (4, 0), (7, 0)])
LARGEST_RATIO = 20.0
"""Far beyond any body. It keeps a skeleton whose torso has collapsed to a point finite."""


def action_description_features(joints: Joints) -> FloatArray:
    """Return (frames, 21): the ANGLES in radians, then the RATIOS in torso lengths (skeleton paper, eq. 6).

    None changes with the driver's size or the camera's distance, offset or roll.
    """
    points = np.empty((TORSO_CENTRE + 1, len(joints)), np.complex128)  # x + iy
    points.real[:HIP_CENTRE], points.imag[:HIP_CENTRE] = joints.T
    points[HIP_CENTRE] = (points[8] + points[11]) / 2
    points[TORSO_CENTRE] = (points[1] + points[8] + points[11]) / 3

    first, middle, last = points[ANGLES.T]
    # Adding zero turns -0 into 0, so that a limb of no length gives an angle of 0 and never of π.
    angles = np.abs(np.angle((first - middle) * (last - middle).conj() + 0.0))

    start, end = points[RATIOS.T]
    lengths = np.abs(end - start)
    torso = np.maximum(np.abs(points[HIP_CENTRE] - points[1]), lengths.max(axis=0, initial=1e-9) / LARGEST_RATIO)
    return np.concatenate([angles, lengths / torso]).T
