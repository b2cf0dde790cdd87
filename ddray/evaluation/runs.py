"""The result of one evaluation, and its folder."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from ddray import storage
from ddray.datasets.dataset import Failure
from ddray.errors import InputError, StorageError
from ddray.storage.output import Replacement, replacing
from ddray.store.files import FolderKind, read_table, write_table

log = logging.getLogger(__name__)

RUN = FolderKind("run", version=1)
TABLES = ("predictions", "search", "clips", "details")
RUN_FILES = (*(f"{name}.parquet" for name in TABLES), RUN.marker_name)
LATEST = "latest-run.txt"
TRAINING_ACCURACY = "training_accuracy"
"""A detail of each outer fold's model: its accuracy on its own training clips, and the commonest action's share."""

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


class RunInfo(BaseModel):
    key: str = ""
    """Made from the data and the settings: equal keys mean the same result."""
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
    """Named arrays: what the page's pictures are drawn from, and what fitted models tell about themselves."""


def save_run(run: Run, home: str, write_models: Callable[[Replacement], None] = lambda _: None) -> None:
    with replacing(run.path, RUN.marker_name) as new:
        write_models(new)
        for name in TABLES:
            write_table(new.file(f"{name}.parquet"), getattr(run, name))
        RUN.write_marker(new.file(RUN.marker_name), run.info.model_dump())
    try:
        storage.write_bytes(storage.join(home, LATEST), run.path.encode())
    except StorageError as error:
        log.warning("`ddray report` will need this run's path. %s", error)


def read_run(path: str) -> Run:
    info = RUN.open(path, RunInfo)
    return Run(path, info, *(read_table(storage.join(path, f"{name}.parquet")) for name in TABLES))


def latest_run_path(home: str) -> str:
    try:
        return storage.read_bytes(storage.join(home, LATEST)).decode()
    except FileNotFoundError:
        raise InputError(f"{home} holds no run yet. Name a run, or make one with `ddray eval DATASET`.") from None
