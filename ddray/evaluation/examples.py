"""Which clips the page shows, and the arrays that a run keeps so that it can draw them without videos or a store."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddray.arrays import Array
from ddray.datasets.dataset import NO_DRIVER
from ddray.descriptors.adf import action_description_features
from ddray.descriptors.keyframes import keyframe_indices
from ddray.descriptors.mcsm import trusted_sightings
from ddray.descriptors.motion_history import motion_history, phog
from ddray.descriptors.sequences import filled_joints
from ddray.evaluation.answers import BY_PERFORMER
from ddray.store.samples import Excerpt

MOST_ACTIONS = 40
MOST_MISTAKES = 8
KEYFRAMES = 10


@dataclass(frozen=True)
class Example:
    experiment: str
    clip: str
    action: str
    predicted: str
    confidence: float


def choose_examples(predictions: pa.Table) -> list[str]:
    """Return the clips to `illustrate`."""
    typical, mistakes = examples_of(predictions)
    return list(dict.fromkeys(example.clip for example in typical + mistakes))


def examples_of(predictions: pa.Table) -> tuple[list[Example], list[Example]]:
    """Return, for the most accurate experiment, its surest right answer for each action and its surest mistakes."""
    by_experiment = defaultdict(list)
    for row in predictions.filter((pc.field("protocol") == BY_PERFORMER) & (pc.field("repeat") == 0)).to_pylist():
        example = Example(row["experiment"], row["clip"], row["action"], row["predicted"], max(row["probabilities"]))
        by_experiment[example.experiment].append(example)
    no_driver = {each.clip for answers in by_experiment.values() for each in answers if each.predicted == NO_DRIVER}
    best = max(by_experiment.values(), key=lambda answers: np.mean([*map(_is_right, answers)]), default=[])
    surest = sorted(best, key=lambda example: (-example.confidence, example.clip))

    typical: dict[str, Example] = {}
    for example in sorted(surest, key=lambda example: (example.clip in no_driver, not _is_right(example))):
        typical.setdefault(example.action, example)
    mistakes = [example for example in surest if example.predicted not in (example.action, NO_DRIVER)]
    return [typical[action] for action in sorted(typical)[:MOST_ACTIONS]], mistakes[:MOST_MISTAKES]


def illustrate(excerpt: Excerpt) -> dict[str, Array]:
    """Return arrays that show no face. Times count from the excerpt's start."""
    arrays: dict[str, Array] = {"frame_size": np.array(excerpt.frame_size)}
    if "pose" in excerpt.samples and (joints := filled_joints(excerpt)) is not None:
        pose = excerpt.samples["pose"]
        vectors = action_description_features(joints).astype(np.float32)
        frames = np.unique(keyframe_indices(vectors, [KEYFRAMES])[KEYFRAMES])
        arrays["keyframe_joints"] = joints[frames]
        arrays["keyframe_seen"] = trusted_sightings(pose.values)[frames]
        arrays["keyframe_times_s"] = pose.times_s[frames] - excerpt.start_s
    if "motion" in excerpt.samples and len((motion := excerpt.samples["motion"]).times_s):
        # As in the history, the first mask is left out: it is a difference from a frame outside the excerpt.
        moved = motion.values.sum(axis=(1, 2))
        busiest = 1 + int(moved[1:].argmax()) if len(moved) > 1 else 0
        arrays["difference"] = motion.values[busiest] & (busiest > 0)
        arrays["difference_time_s"] = np.array(motion.times_s[busiest] - excerpt.start_s)
        arrays["mhi"] = motion_history(excerpt)
        arrays["phog"] = phog(arrays["mhi"])
    return arrays


def _is_right(example: Example) -> bool:
    return example.action == example.predicted
