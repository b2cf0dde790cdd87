"""The rule for clips without a driver, the same in evaluation, prediction and detection."""

from collections.abc import Sequence

import numpy as np

from ddray.arrays import FloatArray, IntArray
from ddray.data.dataset import NO_DRIVER
from ddray.features.catalogue import DESCRIPTORS
from ddray.features.descriptor import Clip
from ddray.models.protocol import Model

NO_LABEL = -1


def can_read(model: Model, clip: Clip) -> bool:
    """Only a missing pose means that there is no driver: OpenPose JSON files have one, and no pictures."""
    return any(name in clip for name in model.features if not model.needs_driver or "pose" in DESCRIPTORS[name].reads)


def classify(model: Model, clips: Sequence[Clip], label_count: int) -> FloatArray:
    """Return each clip's probabilities, all zero where the model needs a driver and there is none."""
    probabilities = np.zeros((len(clips), label_count), np.float32)
    readable = [index for index, clip in enumerate(clips) if can_read(model, clip)]
    if readable:
        probabilities[readable] = model.predict_proba([clips[index] for index in readable])
    return probabilities


def best_labels(probabilities: FloatArray) -> IntArray:
    return np.where(probabilities.any(axis=1), probabilities.argmax(axis=1), NO_LABEL)


def best_names(probabilities: FloatArray, labels: Sequence[str]) -> list[str]:
    return [NO_DRIVER if label == NO_LABEL else labels[label] for label in best_labels(probabilities)]
