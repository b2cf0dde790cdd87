"""Pooling a view's patches into a few regions: a fixed grid, the head and the hands."""

import math

import numpy as np

from ddray.arrays import FloatArray, Joints
from ddray.skeleton import Joint
from ddray.vision.dinov2.body import HEAD_JOINTS, known_mean

GRID = 4
REGION_COUNTS = {"grid": GRID * GRID, "hands": 2, "head": 2, "beside-head": 4}
"""The regions, in the order that they are stored."""

# Distances are shares of the view.
SPREADS = np.array([0.07, 0.07, 0.07, 0.04, 0.06, 0.06, 0.06, 0.06])
"""Of the Gaussians at the right hand, the left hand, the head, the face and BESIDE_HEAD."""
BESIDE_HEAD = np.array([(-0.08, -0.1), (-0.08, 0.1), (0.08, -0.1), (0.08, 0.1)])
HAND_IN_FOREARMS = 0.3
"""How far beyond the wrist a hand holds something."""


def pool(patches: FloatArray, joints: Joints) -> FloatArray:
    """Return (views, regions, channels) from patches by row, given joints as shares of each view.

    A region whose joints are missing is NaN.
    """
    views, count, channels = patches.shape
    side = math.isqrt(count)
    cells = patches.reshape(views, GRID, side // GRID, GRID, side // GRID, channels).mean(axis=(2, 4))

    offsets = (np.arange(side) + 0.5) / side - _body_points(joints)[..., None]
    along = np.exp(-0.5 * (offsets / SPREADS[:, None, None]) ** 2)
    along /= along.sum(axis=-1, keepdims=True)
    weights = (along[:, :, 1, :, None] * along[:, :, 0, None, :]).reshape(views, len(SPREADS), count)
    return np.concatenate([cells.reshape(views, -1, channels), weights.astype(np.float32) @ patches], axis=1)


def _body_points(joints: Joints) -> FloatArray:
    wrists = joints[:, [Joint.RIGHT_WRIST, Joint.LEFT_WRIST]]
    forearms = np.nan_to_num(wrists - joints[:, [Joint.RIGHT_ELBOW, Joint.LEFT_ELBOW]])
    head = known_mean(joints[:, [*HEAD_JOINTS, Joint.NECK]], axis=1)[:, None]
    face = known_mean(np.stack([head, joints[:, [Joint.NOSE]]]), axis=0)
    # A hand that reaches out of the picture is best seen at the edge, where its arm leaves.
    return np.clip(np.concatenate([wrists + HAND_IN_FOREARMS * forearms, head, face, head + BESIDE_HEAD], 1), 0, 1)
