"""A trained model's folder: JSON and plain arrays, so that loading it runs no code from it."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from ddray import storage
from ddray.arrays import Array
from ddray.data.formats import Format, read_arrays, write_arrays

MODEL = Format("model", version=1)
ARRAYS_FILE = "arrays.npz"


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
    pose_fingerprint: list[Any] | None
    performers: list[str]
    """Those it was fitted on."""
    clip_s: float
    """The median length of its training clips."""
    nested_score: NestedScore
    synthetic: bool
    versions: dict[str, str]


def save_model(folder: str, info: ModelInfo, state: Mapping[str, Array]) -> None:
    storage.remove(MODEL.marker(folder))
    write_arrays(storage.join(folder, ARRAYS_FILE), state)
    MODEL.finish(folder, info.model_dump())


def read_state(folder: str) -> dict[str, Array]:
    return read_arrays(storage.join(folder, ARRAYS_FILE))
