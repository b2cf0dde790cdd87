"""A trained model's folder: JSON and plain arrays, so that loading it runs no code from it."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, model_validator

from ddray import storage
from ddray.arrays import Array
from ddray.data.formats import Format, read_arrays, write_arrays
from ddray.storage.output import Replacement, replacing

MODEL = Format("model", version=1)
ARRAYS_FILE = "arrays.npz"
MODEL_FILES = (ARRAYS_FILE, MODEL.marker_name)


class NestedScore(BaseModel):
    accuracy: float
    performers: int
    clips: int


class FeatureOrigin(BaseModel):
    """What computed one extracted feature."""

    fingerprint: list[Any]
    precision: str | None = None

    def change_to(self, now: FeatureOrigin | None) -> str | None:
        """Say how `now` differs, if it does."""
        if now and now.fingerprint != self.fingerprint:
            return f"its network or algorithm was {self.fingerprint}, and is now {now.fingerprint}"
        if now and self.precision not in (None, now.precision):
            return f"its precision was {self.precision}, and is now {now.precision} (the setting `precision`)"
        return None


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
    performers: list[str]
    """Those it was fitted on."""
    clip_s: float
    """The median length of its training clips."""
    nested_score: NestedScore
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
