"""The descriptors that come from the driver's skeleton."""

from collections.abc import Callable

import numpy as np

from ddray.arrays import BoolArray, FloatArray, Joints, Keypoints
from ddray.data.excerpt import Excerpt
from ddray.features.adf import USED_JOINTS, action_description_features
from ddray.features.descriptor import Clip, Descriptor
from ddray.features.keyframes import KEYFRAME_COUNTS, keyframe_indices
from ddray.features.mcsm import LEAST_SEEN_SHARE, fill_missing_joints, trusted_sightings
from ddray.features.resample import grid_indices

__all__ = [
    "DESCRIPTORS",
    "action_description_features",
    "fill_missing_joints",
    "filled_joints",
    "frames_with_driver",
    "has_driver",
    "keyframe_indices",
]


def has_driver(excerpt: Excerpt) -> bool:
    """Whether someone was seen in at least a fifth of the sampled frames."""
    found = frames_with_driver(excerpt.samples["pose"].values)
    return int(found.sum()) / max(len(found), 1) >= LEAST_SEEN_SHARE


def filled_joints(excerpt: Excerpt) -> Joints | None:
    """Return the joints at each of `excerpt.samples["pose"].times_s`, or None when there was no driver.

    They are filled before any resampling, which would turn one missing frame of a slow camera into a run.
    """
    return fill_missing_joints(excerpt.samples["pose"].values) if has_driver(excerpt) else None


def frames_with_driver(keypoints: Keypoints) -> BoolArray:
    return np.asarray(np.isfinite(keypoints[..., 0]).any(axis=1))


def _describe_quality(excerpt: Excerpt) -> Clip:
    keypoints = excerpt.samples["pose"].values
    filled_share = 1 - trusted_sightings(keypoints)[:, USED_JOINTS].mean() if has_driver(excerpt) else np.nan
    return {"pose-quality": np.array([len(keypoints), frames_with_driver(keypoints).sum(), filled_share], np.float32)}


def _sequence_descriptor(name: str, per_frame: Callable[[Joints, Excerpt], FloatArray]) -> Descriptor:
    """Describe the vectors of `per_frame` at every step of the grid, and at the keyframes for each K."""
    keyframe_names = {count: f"{name}-key-{count}" for count in KEYFRAME_COUNTS}

    def compute(excerpt: Excerpt) -> Clip:
        joints = filled_joints(excerpt)
        if joints is None:
            return {}
        vectors = np.ascontiguousarray(per_frame(joints, excerpt), np.float32)
        keyframes = {keyframe_names[count]: vectors[frames] for count, frames in keyframe_indices(vectors).items()}
        return {name: vectors[grid_indices(excerpt, "pose")], **keyframes}

    return Descriptor((name, *keyframe_names.values()), ("pose",), compute)


DESCRIPTORS = (
    _sequence_descriptor("adf", lambda joints, _: action_description_features(joints)),
    _sequence_descriptor("joints", lambda joints, excerpt: (joints / excerpt.frame_size).reshape(len(joints), -1)),
    Descriptor(("pose-quality",), ("pose",), _describe_quality),
)
