"""`ddray render`."""

import logging
import math
import os
import tempfile
from dataclasses import dataclass
from typing import Unpack

from ddray import storage
from ddray.api.options import JobOptions, input_files, settings_for_model, settings_from
from ddray.data.dataset import Dataset
from ddray.data.events import Event
from ddray.data.readers import read_inputs
from ddray.data.readers.recordings import video_source
from ddray.data.recording import Recording, Span
from ddray.errors import InputError, VideoError
from ddray.pipeline.detection import events_around
from ddray.pipeline.extraction import fill_store
from ddray.pipeline.inventory import Inventory, refuse, take_inventory
from ddray.pipeline.job import Job, run_job
from ddray.pipeline.prediction import inventory_for_model
from ddray.pipeline.rendering import render_span
from ddray.steps.render import FEATURES, with_context
from ddray.steps.trained_model import TrainedModel
from ddray.storage import PathLike
from ddray.storage.output import Output
from ddray.video.content_id import content_id

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rendering:
    path: str
    start_s: float
    end_s: float
    frames: int


def render(
    video: PathLike,
    out: PathLike,
    *,
    model: PathLike | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Rendering:
    """Write an MP4 file with the skeleton, the motion history and, given a model, its actions drawn over the video."""
    if not 0 <= (start_s or 0) < (math.inf if end_s is None else end_s):
        raise InputError(f"The start ({start_s or 0:g} s) must be 0 or more, and before the end.")
    trained = None if model is None else TrainedModel.load(storage.absolute(model))
    settings = settings_for_model(trained, options) if trained else settings_from(options)
    dataset = read_inputs(video, settings.dataset)
    _check_files(dataset, os.fspath(out))
    output = Output.claim(out, overwrite, input_files(options, dataset, model=trained))
    path = output.path

    def work(job: Job) -> Rendering:
        inventory = take_inventory(job, dataset, FEATURES)
        span = _recording_of(inventory).span(start_s, end_s)
        if span.start_s >= span.end_s:
            raise InputError(f"The start ({span.start_s:g} s) is past the end of the video ({span.end_s:.2f} s).")
        events = _events(job, dataset, trained, span) if trained else []
        fill_store(job, inventory, with_context(span).chunks)
        if warning := _recording_of(inventory).info.warning:
            log.warning("%s: %s", video, warning)
        if overwrite or not output.holds_file():
            return Rendering(path, span.start_s, span.end_s, render_span(job, span, events, path))
        return Rendering(path, span.start_s, span.end_s, _confirm_same(job, span, events, output))

    return run_job(settings, work, path)


def _check_files(dataset: Dataset, out: str) -> None:
    refuse(dataset.problems)
    source, *others = dataset.sources
    if others:
        raise InputError(f"{dataset.path} holds {len(dataset.sources)} recordings. Name one, such as {source.path}.")
    if source.kind == "openpose":
        raise InputError(f"{dataset.path} holds only keypoints. Name a video to draw on.")
    if not out.lower().endswith(".mp4"):
        raise InputError(f'--out must name a file that ends in .mp4, not "{out}".')


def _recording_of(inventory: Inventory) -> Recording:
    for path, reason in inventory.failures.items():
        raise VideoError(f"{path}: {reason}")
    (recording,) = inventory.recordings.values()
    return recording


def _events(job: Job, dataset: Dataset, model: TrainedModel, span: Span) -> list[Event]:
    inventory = inventory_for_model(job, dataset, model)
    events = events_around(job, inventory, model, _recording_of(inventory).span(span.start_s, span.end_s))
    _recording_of(inventory)  # It raises if a chunk failed.
    return events


def _confirm_same(job: Job, span: Span, events: list[Event], out: Output) -> int:
    """The same command may be run again, but must not replace another video."""
    log.warning("%s exists, so the new video is only compared with it. To replace it, add --overwrite.", out.path)
    with tempfile.TemporaryDirectory(prefix="ddray-") as folder:
        again = storage.absolute(f"{folder}/again.mp4")
        frames = render_span(job, span, events, again)
        new, old = (content_id(video_source(storage.file_info(each))) for each in (again, out.path))
    if new != old:
        out.refuse_to_replace("a different video")
    return frames
