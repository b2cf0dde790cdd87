"""Any scikit-learn classifier as an experiment."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.descriptors.catalogue import Clip, descriptors_of, features_read_by
from ddray.errors import DdrayError, InputError, did_you_mean
from ddray.extractors.pose import Pose
from ddray.models import experiment
from ddray.models.experiment import Experiment
from ddray.registry import register


@dataclass
class _Classifier:
    """Saves its training rows and is fitted on them again when it is loaded, so that a model's file holds no code."""

    estimator: Any
    descriptors: tuple[str, ...]
    label_count: int
    seed: int
    _learned: dict[str, Array] = field(default_factory=dict, repr=False)

    @property
    def needs_driver(self) -> bool:
        return Pose.name in features_read_by(self.descriptors)

    def fit(self, clips: Sequence[Clip], labels: IntArray, performers: Sequence[str]) -> None:
        self.restore({"rows": self._rows(clips), "labels": labels, "seed": np.array(self.seed)})

    def predict_proba(self, clips: Sequence[Clip]) -> FloatArray:
        rows, probabilities = self._rows(clips), np.zeros((len(clips), self.label_count))
        if hasattr(self.estimator, "predict_proba"):
            probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(rows)
        else:
            probabilities[np.arange(len(rows)), self.estimator.predict(rows)] = 1
        return probabilities

    def state(self) -> dict[str, Array]:
        return dict(self._learned)

    def restore(self, state: Mapping[str, Array]) -> None:
        self._learned = dict(state)
        unseeded = [name for name, value in self.estimator.get_params().items() if _is_unset_seed(name, value)]
        self.estimator.set_params(**dict.fromkeys(unseeded, int(state["seed"]))).fit(state["rows"], state["labels"])

    def _rows(self, clips: Sequence[Clip]) -> FloatArray:
        (name,) = self.descriptors
        if len({clip[name].shape for clip in clips}) > 1:
            raise DdrayError(f'"{name}" differs in length from clip to clip, and a classifier needs rows of one length')
        return np.array([clip[name].ravel() for clip in clips], np.float32)


def _is_unset_seed(name: str, value: Any) -> bool:
    return name.rpartition("__")[2] == "random_state" and value is None


def register_classifier(
    name: str, estimator: Any, descriptor: str, grid: Mapping[str, Iterable[Any]] | None = None, version: int = 1
) -> Experiment:
    """Register a scikit-learn classifier as an experiment, with one row for each clip.

    Args:
        name: The experiment's name.
        estimator: An unfitted classifier or pipeline. Scaling belongs in the pipeline, to be fitted in each fold.
        descriptor: What it reads, flattened: one of a fixed length, such as `phog` or `adf-key-10`, or your own.
        grid: The values to try for each parameter, named as `set_params` takes them.
        version: Raise it when it learns differently for a reason that ddray cannot see, so that fits are repeated.
    """
    from sklearn.base import clone

    estimator, points = clone(estimator), experiment.grid(**grid or {})
    descriptors_of([descriptor])  # A misspelt name should not wait for a job.
    if unknown := sorted(set(grid or ()) - estimator.get_params().keys()):
        hint = did_you_mean(unknown[0], estimator.get_params())
        raise InputError(f'The classifier of "{name}" has no parameter "{unknown[0]}".{hint}')

    return register(Experiment(name, partial(_build, estimator, descriptor), points, version=version))


def _build(estimator: Any, descriptor: str, /, label_count: int, seed: int, **point: Any) -> _Classifier:
    from sklearn.base import clone

    return _Classifier(clone(estimator).set_params(**point), (descriptor,), label_count, seed)
