"""The sequences that LSTMs read, on an even grid of time so that the camera's frame rate does not change them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ddray.arrays import BoolArray, FloatArray, IntArray, Joints, Keypoints
from ddray.descriptors.adf import USED_JOINTS, action_description_features
from ddray.descriptors.catalogue import Clip, Descriptor
from ddray.descriptors.keyframes import KEYFRAME_COUNTS, keyframe_indices
from ddray.descriptors.mcsm import LEAST_SEEN_SHARE, fill_missing_joints, trusted_sightings
from ddray.registry import register
from ddray.store.samples import Excerpt
from ddray.video.sampling import nearest_samples

POSE_QUALITY = "pose-quality"


def grid_indices(excerpt: Excerpt, feature: str) -> IntArray:
    """Return the nearest of `feature`'s samples to each step of its rate from the excerpt's start, and at least one."""
    samples = excerpt.samples[feature]
    # The slack keeps the rounding of a late start time from changing the length of a window.
    steps = max(1, int((excerpt.end_s - excerpt.start_s) * samples.rate_hz + 0.501))
    return nearest_samples(samples.times_s, excerpt.start_s + np.arange(steps) / samples.rate_hz)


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
    return {POSE_QUALITY: np.array([len(keypoints), frames_with_driver(keypoints).sum(), filled_share], np.float32)}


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


register(_sequence_descriptor("adf", lambda joints, _: action_description_features(joints)))
register(_sequence_descriptor("joints", lambda joints, excerpt: (joints / excerpt.frame_size).reshape(len(joints), -1)))
register(Descriptor((POSE_QUALITY,), ("pose",), _describe_quality))


def _on_grid(backbone: str, excerpt: Excerpt) -> Clip:
    return {backbone: excerpt.samples[backbone].values[grid_indices(excerpt, backbone)]}


for _backbone in ("vgg16", "inception"):
    register(Descriptor((_backbone,), (_backbone,), partial(_on_grid, _backbone)))
