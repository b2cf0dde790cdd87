"""`adf-key-svm`: an SVM classifies each keyframe alone, and a clip's keyframes vote."""

from collections.abc import Mapping, Sequence

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.features.descriptor import Clip
from ddray.models.scaling import Standardiser
from ddray.models.svm import fit_svm, vote


class KeyframeSvm:
    needs_driver = True

    def __init__(self, label_count: int, seed: int, keyframes: int = 10, c: float = 10.0, gamma: float = 0.3) -> None:
        self.label_count, self.seed, self.keyframes, self.c, self.gamma = label_count, seed, keyframes, c, gamma
        self.features = (f"adf-key-{keyframes}",)
        self._learned: dict[str, Array] = {}

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        rows = np.concatenate([clip[self.features[0]] for clip in clips])
        standardise = Standardiser.fit(rows)
        svm = fit_svm(standardise(rows), np.repeat(labels, self.keyframes), self.c, self.gamma, self.seed)
        self._learned = {"mean": standardise.mean, "scale": standardise.scale, **svm}

    def predict_proba(self, clips: Sequence[Clip]) -> FloatArray:
        standardise = Standardiser(self._learned["mean"], self._learned["scale"])
        voters = np.array([standardise(clip[self.features[0]]) for clip in clips])
        return vote(self._learned, voters, self.label_count)

    def state(self) -> dict[str, Array]:
        return dict(self._learned)

    def restore(self, state: Mapping[str, Array]) -> None:
        self._learned = dict(state)
