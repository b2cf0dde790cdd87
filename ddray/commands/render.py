"""`ddray render`."""

import logging
import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Unpack

from ddray import storage
from ddray.arrays import Image
from ddray.commands.options import JobOptions, input_files, layers_of, settings_for_model, settings_from
from ddray.datasets.dataset import Dataset
from ddray.datasets.forms import read_inputs
from ddray.datasets.recordings import video_source
from ddray.detection.checks import turned_over
from ddray.detection.clips import settings_of
from ddray.detection.events import Event
from ddray.detection.finder import events_around
from ddray.detection.history import History
from ddray.detection.ledger import existing_history
from ddray.detection.pointers import detected_in, detected_with
from ddray.errors import InputError, VideoError, refuse
from ddray.extractors.extraction import fill_store
from ddray.extractors.inventory import Inventory, take_inventory
from ddray.models.loading import load_model
from ddray.models.prediction import inventory_for_model
from ddray.models.saved import TrainedModel
from ddray.report.video_overlay import HISTORY_S, Overlay
from ddray.runtime.job import Job, run_job
from ddray.runtime.progress import progress
from ddray.settings import Settings
from ddray.storage import PathLike
from ddray.storage.output import Output
from ddray.store.recording import Recording, Span
from ddray.store.store import Store
from ddray.video.decode import decode_chunk
from ddray.video.source import content_id
from ddray.video.write import write_video

log = logging.getLogger(__name__)

FEATURES = ("pose", "motion")
LOOK_AHEAD_S = 1.0
_ROUNDING_S = 1e-4


@dataclass(frozen=True)
class Rendering:
    path: str
    start_s: float
    end_s: float
    frames: int
    detection: str | None = None
    """The folder whose events are shown."""


def render(
    video: PathLike,
    out: PathLike,
    *,
    model: PathLike | None = None,
    events: PathLike | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Rendering:
    """Write an MP4 file with the skeleton, the motion history and, if asked for, actions drawn over the video.

    Args:
        video: A video, or a folder of numbered images.
        out: An MP4 file.
        model: A folder made by `train`, or `"pretrained"`, which needs no labels. If a detection with this model and
            store holds the video, its events are shown.
        events: The folder of a detection, whose events are shown.
        start_s: Where in the video to begin.
        end_s: Where to stop. By default, at its end.
        overwrite: Whether a different result at `out` may be replaced.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    if not 0 <= (start_s or 0) < (math.inf if end_s is None else end_s):
        raise InputError(f"The start ({start_s or 0:g} s) must be 0 or more, and before the end.")
    if model is not None and events is not None:
        raise InputError("Give --events to show a detection, or --model, but not both.")
    folder = None if events is None else storage.absolute(events)
    history = existing_history(folder) if folder else None
    given = _settings_like(history, options) if history else settings_from(options)
    dataset = read_inputs(video, given.dataset)
    _check_files(dataset, os.fspath(out))
    trained = None if model is None else load_model(model, given)
    settings = settings_for_model(trained, options) if trained else given
    output = Output.claim(out, overwrite, input_files(options, dataset, model=trained))
    path = output.path

    def work(job: Job) -> Rendering:
        inventory = take_inventory(job, dataset, FEATURES)
        span = _recording_of(inventory).span(start_s, end_s)
        if span.start_s >= span.end_s:
            raise InputError(f"The start ({span.start_s:g} s) is past the end of the video ({span.end_s:.2f} s).")
        detected = detected_with(job, trained, span.recording) if trained else None
        if folder and history:
            detected = detected_in(folder, history, span.recording)
        shown = detected.events if detected else _events(job, dataset, trained, span) if trained else []
        if detected and detected.is_turned:
            inventory.recordings[span.recording.source.path] = turned = turned_over(job, span.recording)
            span = replace(span, recording=turned)
        fill_store(job, inventory, _with_context(span).chunks)
        if warning := _recording_of(inventory).info.warning:
            log.warning("%s: %s", video, warning)
        is_new = overwrite or not output.holds_file()
        frames = _render_span(job, span, shown, path) if is_new else _confirm_same(job, span, shown, output)
        return Rendering(path, span.start_s, span.end_s, frames, detected.folder if detected else None)

    return run_job(settings, work, output)


def _settings_like(history: History, options: JobOptions) -> Settings:
    """Return those of a detection, with its store if that is there, as `options` change them."""
    assert history.info
    store = history.info.store
    return settings_of(history.info, {"store": store if store and storage.exists(store) else None}, *layers_of(options))


def _check_files(dataset: Dataset, out: str) -> None:
    refuse(dataset.problems)
    source, *others = dataset.sources
    if others:
        raise InputError(f"{dataset.path} holds {len(dataset.sources)} recordings. Name one, such as {source.path}.")
    if not source.has_pictures:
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
        frames = _render_span(job, span, events, again)
        new, old = (content_id(video_source(storage.file_info(each))) for each in (again, out.path))
    if new != old:
        out.refuse_to_replace("a different video")
    return frames


def _render_span(job: Job, span: Span, events: Sequence[Event], path: str) -> int:
    """Write the span as a video that starts with its first frame, and return the number of frames."""
    info = span.recording.info
    frame_rate = info.frame_count / info.duration_s
    count, first_s = 0, 0.0
    with (
        progress("Rendering", round((span.end_s - span.start_s) * frame_rate), "frame") as advance,
        write_video(path, frame_rate) as video,
    ):
        for count, (time_s, image) in enumerate(_drawn_frames(job.store, span, events), start=1):
            if count == 1:
                first_s = time_s
            video.write(image, time_s - first_s)
            advance(1)
        if not count:
            raise InputError(f"There is no frame from {span.start_s:g} s to {span.end_s:g} s. Choose a longer part.")
    return count


def _with_context(span: Span) -> Span:
    """Add the past that the motion history shows, and the next sample, which the skeleton moves towards."""
    return span.recording.span(max(0.0, span.start_s - HISTORY_S), span.end_s + LOOK_AHEAD_S)


def _drawn_frames(store: Store, span: Span, events: Sequence[Event]) -> Iterator[tuple[float, Image]]:
    """Yield each frame with its time. The store must hold FEATURES of `_with_context(span)`."""
    recording = span.recording
    for chunk in span.chunks:
        part = recording.span(max(span.start_s, chunk.start_s), min(span.end_s, chunk.end_s))
        overlay = Overlay(store.read_excerpt(_with_context(part), FEATURES), events)
        frames = decode_chunk(recording.source, recording.camera, recording.info, chunk.number)
        for frame in takewhile(lambda frame: frame.time_s < span.end_s - _ROUNDING_S, frames):
            if frame.time_s >= span.start_s - _ROUNDING_S:
                yield frame.time_s, overlay.draw(frame)
