"""The result of one evaluation, and its folder."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

PREDICTIONS = pa.schema(
    [
        ("experiment", pa.string()),
        ("protocol", pa.string()),
        ("repeat", pa.int32()),
        ("fold", pa.int32()),
        ("clip", pa.string()),
        ("performer", pa.string()),
        ("action", pa.string()),
        ("predicted", pa.string()),
        ("probabilities", pa.list_(pa.float32())),  # in the order of the labels; all zero for no_driver
    ]
)
SEARCH = pa.schema(
    [
        ("experiment", pa.string()),
        ("fold", pa.int32()),
        ("settings", pa.string()),  # a JSON object
        ("inner_accuracy", pa.float64()),  # null when there was nothing to choose from
        ("chosen", pa.bool_()),
    ]
)
CLIPS = pa.schema(
    [
        ("clip", pa.string()),
        ("video", pa.string()),
        ("performer", pa.string()),
        ("action", pa.string()),
        ("start_s", pa.float64()),
        ("end_s", pa.float64()),
        ("frames", pa.int32()),  # this and the next two are null when no experiment used the pose
        ("driver_frames", pa.int32()),
        ("filled_share", pa.float64()),
    ]
)
ARRAYS = pa.schema(
    [
        ("owner", pa.string()),  # a clip or an experiment
        ("name", pa.string()),
        ("shape", pa.list_(pa.int32())),
        ("values", pa.large_list(pa.float32())),
    ]
)


class Failure(BaseModel):
    input: str
    reason: str


class RunInfo(BaseModel):
    dataset: str
    synthetic: bool
    created_at: str
    labels: list[str]
    experiments: list[str]
    skipped: dict[str, str]
    """Why each experiment that did not run was skipped."""
    test_performers: list[list[str]]
    """Of each outer fold."""
    failures: list[Failure]
    """Clips that could not be read. They are in no table."""
    notes: list[str]
    stage_seconds: dict[str, float]
    settings: dict[str, Any]
    versions: dict[str, str]


@dataclass(frozen=True)
class Run:
    path: str
    info: RunInfo
    predictions: pa.Table
    search: pa.Table
    clips: pa.Table
    details: pa.Table
    """ARRAYS: what the page's pictures are drawn from, and what fitted models tell about themselves."""
