"""The descriptors of `fusion`. Each reads one extracted feature, so that the others remain when it is missing.

Each has a row per moment, or one row for the whole excerpt.
"""

import cv2
import numpy as np

from ddray.arrays import Array, BoolArray, FloatArray, Joints, known_mean
from ddray.descriptors.adf import action_description_features
from ddray.descriptors.catalogue import Clip, Descriptor
from ddray.descriptors.motion_history import PHOG_LENGTH, phog
from ddray.descriptors.sequences import filled_joints, grid_indices
from ddray.registry import register
from ddray.skeleton import HEAD_JOINTS, Joint, limb_length
from ddray.store.samples import Excerpt

ARMS = [Joint.RIGHT_ELBOW, Joint.RIGHT_WRIST, Joint.LEFT_ELBOW, Joint.LEFT_WRIST]
UPPER_BODY = [Joint.RIGHT_SHOULDER, Joint.LEFT_SHOULDER, *ARMS, *HEAD_JOINTS]
FOLLOWED = [Joint.NOSE, *ARMS, Joint.RIGHT_KNEE, Joint.LEFT_KNEE]
TRAJECTORY_STAGES = 6
FARTHEST_LIMBS = 10
"""Beyond any body. It bounds the features of a skeleton that has collapsed."""
MOTION_STAGES = 3
MOTION_SIDE = 64
DENSITY_SIDE = 12
MOTION_LENGTH = (MOTION_STAGES + 1) * (PHOG_LENGTH + DENSITY_SIDE**2)
MOST_MASKS = 256
STRAY_SHARE = 0.01
"""Of the motion, left outside the box at each edge."""
APPEARANCE, POSTURE, TRAJECTORY, MOTION = "fusion-appearance", "fusion-posture", "fusion-trajectory", "fusion-motion"
LOOKS, GREYED_LOOKS, MIRRORED_LOOKS = "fusion-looks", "fusion-looks-greyed", "fusion-looks-mirrored"
"""SigLIP's features. APPEARANCE is DINOv2's, which the models of ddray 0.1 read."""
MOST_APPEARANCE_ROWS = 8
MOST_POSTURE_ROWS = 32


def stage_weights(activity: FloatArray, stages: int) -> FloatArray:
    """Return (stages, steps) weights that average the steps around evenly spaced points of the summed `activity`."""
    activity = activity + 1e-9
    progress = (np.cumsum(activity) - activity / 2) / activity.sum()
    distances = stages * progress - (np.arange(stages)[:, None] + 0.5)
    weights = np.exp(-2 * distances**2) + 1e-9
    return weights / weights.sum(axis=1, keepdims=True)


def postures(joints: Joints) -> FloatArray:
    """Return, per frame, the ADFs, the upper body around the neck, and the eyes and ears around the nose."""
    body = _in_limbs(joints)
    face = body[:, HEAD_JOINTS[1:]] - body[:, [Joint.NOSE]]
    places = np.concatenate([body[:, UPPER_BODY], face], axis=1).reshape(len(joints), -1)
    return np.concatenate([action_description_features(joints), places], axis=1)


def nose_beside_ears(posture: FloatArray) -> float:
    """Return how far right of the ears the nose is in one row of `postures`, in limbs."""
    return -float(posture[-4::2].mean())


def trajectory(joints: Joints) -> FloatArray:
    """Return where the FOLLOWED joints are at each stage, how far they range, and which way round they turn."""
    points = _in_limbs(joints)[:, FOLLOWED]
    mean = points.mean(axis=0)
    around = points - mean
    steps = np.diff(around, axis=0, prepend=around[:1])
    stages = stage_weights(np.linalg.norm(steps, axis=(1, 2)), TRAJECTORY_STAGES) @ around.reshape(len(around), -1)
    swept_area = (around[..., 0] * steps[..., 1] - around[..., 1] * steps[..., 0]).sum(axis=0) / 2
    turn = np.sign(swept_area) * np.sqrt(np.abs(swept_area))
    parts = mean, stages, points.min(axis=0), points.max(axis=0), 2 * around.std(axis=0), turn
    return np.concatenate([part.ravel() for part in parts])


def _in_limbs(joints: Joints) -> Joints:
    scaled = (joints - joints[:, [Joint.NECK]]) / np.nan_to_num(limb_length(joints), nan=1)
    return np.clip(scaled, -FARTHEST_LIMBS, FARTHEST_LIMBS)


def motion_shape(masks: BoolArray) -> FloatArray:
    """Return MOTION_LENGTH values for (frames, height, width) masks: zeros when nothing moved."""
    masks = masks[:: len(masks) // MOST_MASKS + 1]
    areas = np.array([np.count_nonzero(mask) for mask in masks], float)
    if not areas.any():
        return np.zeros(MOTION_LENGTH)
    weights = np.vstack([np.full(len(masks), 1 / len(masks)), stage_weights(areas, MOTION_STAGES)]).astype(np.float32)
    images = np.tensordot(weights, masks.astype(np.float32), axes=1)
    rows, columns = _extent(images[0].sum(axis=1)), _extent(images[0].sum(axis=0))
    parts = []
    for image in np.sqrt(images[:, rows, columns]):
        density = cv2.resize(image, (DENSITY_SIDE, DENSITY_SIDE), interpolation=cv2.INTER_AREA).ravel()
        parts += [
            np.sqrt(phog(cv2.resize(image, (MOTION_SIDE, MOTION_SIDE)))),
            density / (np.linalg.norm(density) or 1),
        ]
    return np.concatenate(parts)


def _extent(profile: FloatArray) -> slice:
    first, last = np.searchsorted(np.cumsum(profile) / profile.sum(), [STRAY_SHARE, 1 - STRAY_SHARE])
    return slice(first, last + 1)


def _picture_rows(features: Array) -> Array:
    rows = features.reshape(len(features), -1)
    if len(rows) > MOST_APPEARANCE_ROWS:
        parts = np.array_split(rows, MOST_APPEARANCE_ROWS)
        rows = np.stack([known_mean(part.astype(np.float32), axis=0) for part in parts])
    return rows.astype(np.float16, copy=False)


def _describe_looks(excerpt: Excerpt) -> Clip:
    return {LOOKS: _picture_rows(excerpt.samples["siglip"].values)}


def _describe_copies(excerpt: Excerpt) -> Clip:
    greyed, mirrored = excerpt.samples["siglip-copies"].values.swapaxes(0, 1)
    return {GREYED_LOOKS: _picture_rows(greyed), MIRRORED_LOOKS: _picture_rows(mirrored)}


def _describe_appearance(excerpt: Excerpt) -> Clip:
    return {APPEARANCE: _picture_rows(excerpt.samples["dinov2"].values)}


def _describe_skeleton(excerpt: Excerpt) -> Clip:
    joints = filled_joints(excerpt)
    if joints is None:
        return {}
    joints = joints[grid_indices(excerpt, "pose")]
    moments = np.linspace(0, len(joints) - 1, min(len(joints), MOST_POSTURE_ROWS)).round().astype(int)
    return {
        POSTURE: postures(joints[moments]).astype(np.float32),
        TRAJECTORY: trajectory(joints)[None].astype(np.float32),
    }


def _describe_motion(excerpt: Excerpt) -> Clip:
    # The first mask is a difference from a frame outside the excerpt.
    return {MOTION: motion_shape(excerpt.samples["motion"].values[1:])[None].astype(np.float32)}


register(Descriptor((LOOKS,), ("siglip",), _describe_looks))
register(Descriptor((GREYED_LOOKS, MIRRORED_LOOKS), ("siglip-copies",), _describe_copies))
register(Descriptor((APPEARANCE,), ("dinov2",), _describe_appearance))
register(Descriptor((POSTURE, TRAJECTORY), ("pose",), _describe_skeleton))
register(Descriptor((MOTION,), ("motion",), _describe_motion))
