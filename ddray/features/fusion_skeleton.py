"""The skeleton as `fusion` reads it: the posture at each moment, and the path of the joints through an excerpt."""

import numpy as np

from ddray.arrays import FloatArray, Joints
from ddray.features.adf import action_description_features
from ddray.features.fusion_progress import stage_weights
from ddray.skeleton import Joint
from ddray.vision.dinov2.body import HEAD_JOINTS, limb_length

ARMS = [Joint.RIGHT_ELBOW, Joint.RIGHT_WRIST, Joint.LEFT_ELBOW, Joint.LEFT_WRIST]
UPPER_BODY = [Joint.RIGHT_SHOULDER, Joint.LEFT_SHOULDER, *ARMS, *HEAD_JOINTS]
FOLLOWED = [Joint.NOSE, *ARMS, Joint.RIGHT_KNEE, Joint.LEFT_KNEE]
STAGES = 6
FARTHEST_LIMBS = 10
"""Beyond any body. It bounds the features of a skeleton that has collapsed."""


def postures(joints: Joints) -> FloatArray:
    """Return, per frame, the ADFs, the upper body around the neck, and the eyes and ears around the nose."""
    body = _in_limbs(joints)
    face = body[:, HEAD_JOINTS[1:]] - body[:, [Joint.NOSE]]
    places = np.concatenate([body[:, UPPER_BODY], face], axis=1).reshape(len(joints), -1)
    return np.concatenate([action_description_features(joints), places], axis=1)


def trajectory(joints: Joints) -> FloatArray:
    """Return where the FOLLOWED joints are at each stage, how far they range, and which way round they turn."""
    points = _in_limbs(joints)[:, FOLLOWED]
    mean = points.mean(axis=0)
    around = points - mean
    steps = np.diff(around, axis=0, prepend=around[:1])
    stages = stage_weights(np.linalg.norm(steps, axis=(1, 2)), STAGES) @ around.reshape(len(around), -1)
    swept_area = (around[..., 0] * steps[..., 1] - around[..., 1] * steps[..., 0]).sum(axis=0) / 2
    turn = np.sign(swept_area) * np.sqrt(np.abs(swept_area))
    parts = mean, stages, points.min(axis=0), points.max(axis=0), 2 * around.std(axis=0), turn
    return np.concatenate([part.ravel() for part in parts])


def _in_limbs(joints: Joints) -> Joints:
    scaled = (joints - joints[:, [Joint.NECK]]) / np.nan_to_num(limb_length(joints), nan=1)
    return np.clip(scaled, -FARTHEST_LIMBS, FARTHEST_LIMBS)
