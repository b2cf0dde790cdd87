"""What evaluation, training and prediction ask of a model, and the rule for clips without a driver."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.datasets.dataset import NO_DRIVER
from ddray.descriptors.catalogue import DESCRIPTORS, Clip
from ddray.extractors.pose import Pose

NO_LABEL = -1


class Model(Protocol):
    """Built as `Kind(label_count=..., seed=..., **settings)`, cheaply, from JSON-compatible settings.

    Everything learned, scaling and PCA too, is learned inside `fit`.
    """

    @property
    def descriptors(self) -> tuple[str, ...]:
        """The names of the descriptors that it reads from each clip."""

    @property
    def needs_driver(self) -> bool:
        """Whether a clip without a pose must be kept from it. Asked again after `fit`."""

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        """Learn from labels in range(label_count), some of which may not occur."""

    def predict_proba(self, clips: Sequence[Clip]) -> FloatArray:
        """Return (clips, label_count) probabilities. A clip's row does not depend on the other clips."""

    def state(self) -> dict[str, Array]:
        """Return what `fit` learned, as plain numeric arrays."""

    def restore(self, state: Mapping[str, Array]) -> None:
        """Take the place of `fit` on a model built with the same arguments."""


class PlainState:
    """For a model that keeps all that it has learned in one dictionary."""

    _learned: dict[str, Array]

    def state(self) -> dict[str, Array]:
        return dict(self._learned)

    def restore(self, state: Mapping[str, Array]) -> None:
        self._learned = dict(state)


def can_read(model: Model, clip: Clip) -> bool:
    """Only a missing pose means that there is no driver: OpenPose JSON files have one, and no pictures."""
    return any(name in clip for name in model.descriptors if not model.needs_driver or _is_of_driver(name))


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


def _is_of_driver(descriptor: str) -> bool:
    return Pose.name in DESCRIPTORS[descriptor].reads
