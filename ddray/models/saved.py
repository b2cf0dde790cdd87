"""A trained model's folder: JSON and plain arrays, so that loading it runs no code from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from pydantic import BaseModel, model_validator

from ddray import storage
from ddray.arrays import Array, FloatArray
from ddray.descriptors.catalogue import Clip, features_read_by
from ddray.errors import DamagedFileError, InputError
from ddray.extractors.plan import FeatureOrigin
from ddray.models import pretrained
from ddray.models.experiment import EXPERIMENTS, Experiment
from ddray.models.fusion.model import Fusion
from ddray.models.protocol import Model, classify
from ddray.storage.output import Replacement, replacing
from ddray.store.files import FolderKind, read_arrays, write_arrays

MODEL = FolderKind("model", version=1)
ARRAYS_FILE = "arrays.npz"
MODEL_FILES = (ARRAYS_FILE, MODEL.marker_name)


class NestedScore(BaseModel):
    accuracy: float
    performers: int
    clips: int


class ModelInfo(BaseModel):
    key: str
    experiment: str
    labels: list[str]
    label_shares: list[float] = []
    """How common its probabilities take each label to be. Empty when they take all for equally common."""
    settings: dict[str, Any]
    """The point of the grid that was chosen."""
    extraction: dict[str, Any]
    """The job settings that decide what is extracted."""
    origins: dict[str, FeatureOrigin] = {}
    """Of each feature that it learned from."""
    code: str | None = None
    """A key of the user's own code that it was made with."""
    performers: list[str]
    """Those it was fitted on."""
    clip_s: float
    """The median length of its training clips."""
    nested_score: NestedScore | None
    """None for `pretrained`, and where too few performers share two actions."""
    synthetic: bool
    versions: dict[str, str]

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """ddray 0.1 recorded only the pose's fingerprint."""
        pose = fields.get("pose_fingerprint")
        return {"origins": {"pose": {"fingerprint": pose}}, **fields} if pose else fields


def save_model(folder: str, info: ModelInfo, state: Mapping[str, Array]) -> None:
    with replacing(folder, MODEL.marker_name) as new:
        write_model(new, info, state)


def write_model(new: Replacement, info: ModelInfo, state: Mapping[str, Array], *subfolder: str) -> None:
    write_arrays(new.file(*subfolder, ARRAYS_FILE), state)
    MODEL.write_marker(new.file(*subfolder, MODEL.marker_name), info.model_dump())


def read_state(folder: str) -> dict[str, Array]:
    return read_arrays(storage.join(folder, ARRAYS_FILE))


@dataclass(frozen=True)
class TrainedModel:
    path: str
    info: ModelInfo
    model: Model
    words: TrainedModel | None = None
    """`pretrained`, beside a model that tells when a view is unlike its training data."""

    @classmethod
    def load(cls, path: str, words_path: str | None = None) -> TrainedModel:
        info = MODEL.open(path, ModelInfo)
        experiment = _experiment_of(info)
        if info.code != experiment.code:
            raise InputError(
                f'The model {path} was trained with other code than is now registered for "{info.experiment}", its '
                "descriptors and their extractors. Register that code, or train the model again."
            )
        try:
            model = experiment.build(info.settings, len(info.labels), seed=0)
            model.restore(read_state(path))
        except (DamagedFileError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The model {path} is damaged: {error}") from None
        return cls(path, info, model, cls.load(words_path) if words_path else None)

    @property
    def paths(self) -> tuple[str, str | None]:
        """What a worker gives to `load`."""
        return self.path, self.words.path if self.words else None

    @property
    def is_pretrained(self) -> bool:
        return self.experiment is pretrained.EXPERIMENT

    @property
    def experiment(self) -> Experiment:
        return _experiment_of(self.info)

    @property
    def descriptors(self) -> tuple[str, ...]:
        return self.model.descriptors

    @property
    def features(self) -> set[str]:
        return features_read_by(self.descriptors)

    def classify(self, clips: Sequence[Clip]) -> FloatArray:
        """Return each clip's probabilities, all zero where there is no driver."""
        return classify(self.model, clips, len(self.info.labels))

    def familiarity(self, clips: Sequence[Clip]) -> FloatArray:
        """Return each clip's strangeness and resemblance. Only a model that has `words` can tell."""
        return np.reshape([cast(Fusion, self.model).familiarity(clip) for clip in clips], (-1, 2))


def _experiment_of(info: ModelInfo) -> Experiment:
    return pretrained.EXPERIMENT if info.experiment == pretrained.NAME else EXPERIMENTS[info.experiment]
