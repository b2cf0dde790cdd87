"""The descriptors of `fusion`. Each reads one extracted feature, so that the others remain when it is missing.

Each has a row per moment, or one row for the whole excerpt.
"""

import numpy as np

from ddray.data.excerpt import Excerpt
from ddray.features.descriptor import Clip, Descriptor
from ddray.features.fusion_motion import motion_shape
from ddray.features.fusion_skeleton import postures, trajectory
from ddray.features.resample import grid_indices
from ddray.features.skeleton_descriptors import filled_joints
from ddray.vision.dinov2.body import known_mean

APPEARANCE, POSTURE, TRAJECTORY, MOTION = "fusion-appearance", "fusion-posture", "fusion-trajectory", "fusion-motion"
MOST_APPEARANCE_ROWS = 8
MOST_POSTURE_ROWS = 32


def _describe_appearance(excerpt: Excerpt) -> Clip:
    features = excerpt.samples["dinov2"].values
    rows = features.reshape(len(features), -1)
    if len(rows) > MOST_APPEARANCE_ROWS:
        parts = np.array_split(rows, MOST_APPEARANCE_ROWS)
        rows = np.stack([known_mean(part.astype(np.float32), axis=0) for part in parts])
    return {APPEARANCE: rows.astype(np.float16)}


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


DESCRIPTORS = (
    Descriptor((APPEARANCE,), ("dinov2",), _describe_appearance),
    Descriptor((POSTURE, TRAJECTORY), ("pose",), _describe_skeleton),
    Descriptor((MOTION,), ("motion",), _describe_motion),
)
