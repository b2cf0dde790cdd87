"""What a detection found in one recording, and the notes in a store that lead to the detections made with it."""

import logging
import time
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from ddray import storage
from ddray.detection.checks import TURNED
from ddray.detection.clips import settings_of
from ddray.detection.events import Event, within
from ddray.detection.health import ROAD_FACING
from ddray.detection.history import History, VideoRow
from ddray.detection.ledger import model_name, open_history
from ddray.detection.windows import model_key
from ddray.errors import DdrayError, InputError
from ddray.keys import make_key
from ddray.models.saved import TrainedModel
from ddray.runtime.job import Job
from ddray.store.files import write_json
from ddray.store.recording import Recording

log = logging.getLogger(__name__)

DETECTIONS = "detections"


class Pointer(BaseModel):
    folder: str
    model_key: str
    key: str
    """The detection's."""
    detect: dict[str, Any]
    written_s: float


@dataclass(frozen=True)
class Detected:
    folder: str
    events: list[Event]
    """In the recording's own time, with those that began in an earlier file."""
    is_turned: bool


def leave_pointer(job: Job, folder: str, model: TrainedModel, key: str) -> None:
    detect = job.settings.detect.model_dump(mode="json")
    pointer = Pointer(folder=folder, model_key=model_key(model), key=key, detect=detect, written_s=time.time())
    write_json(job.store.file(DETECTIONS, f"{make_key(folder)}.json"), pointer.model_dump())


def detected_in(folder: str, history: History, recording: Recording) -> Detected:
    path = recording.source.path
    if not (row := _row_of(history, recording)):
        fault = "has changed since it was read for" if history.rows("path", [path]) else "is not in"
        raise InputError(f"{path} {fault} the detection in {folder}. Run `ddray detect` on it first.")
    if row["status"] == ROAD_FACING:
        raise InputError(f"The detection in {folder} skipped {path}, as its camera faces the road.")
    return _detected(folder, history, row, recording)


def detected_with(job: Job, model: TrainedModel, recording: Recording) -> Detected | None:
    """Ask the latest detection that holds it and was made with this model, and with what the job sets of `detect`."""
    asked, key = (
        job.settings.detect.model_dump(mode="json", include=job.settings.detect.model_fields_set),
        model_key(model),
    )
    for pointer in sorted(_pointers(job), key=lambda each: -each.written_s):
        if pointer.model_key != key or pointer.detect | asked != pointer.detect:
            continue
        try:
            history = open_history(pointer.folder)
        except (DdrayError, OSError) as error:
            log.warning("The detection in %s is passed over: %s", pointer.folder, error)
            continue
        row = _row_of(history, recording)
        if row and row["status"] != ROAD_FACING and row["model"].endswith(model_name("", pointer.key)):
            return _detected(pointer.folder, history, row, recording)
    return None


def _pointers(job: Job) -> list[Pointer]:
    pointers = []
    for name in job.store.finished(DETECTIONS):
        try:
            pointers.append(Pointer.model_validate_json(storage.read_bytes(job.store.file(DETECTIONS, name))))
        except ValueError:
            log.debug("%s is no pointer to a detection.", name)
    return pointers


def _row_of(history: History, recording: Recording) -> VideoRow | None:
    """Of several copies, the one at its path is taken. Format 1 kept only a video's name and length."""
    path, duration_s = recording.source.path, recording.info.duration_s
    rows = history.rows("content_id", [recording.content_id]) or [
        row
        for row in history.rows("content_id", [None])
        if path.endswith(f"/{row['video']}") and abs(row["duration_s"] - duration_s) < 0.01
    ]
    return min(rows, key=lambda row: row["path"] != path, default=None)


def _detected(folder: str, history: History, row: VideoRow, recording: Recording) -> Detected:
    assert history.info
    (trip,), zero_s = history.trips([row["trip"]]), row["trip_start_s"] - row["skip_s"]
    is_framed_alike = settings_of(history.info).camera_for(recording.source.path).rotate == recording.camera.rotate
    events = within(trip.events, zero_s, zero_s + row["duration_s"], -zero_s)
    return Detected(folder, events, is_framed_alike and TURNED in row["findings"])
