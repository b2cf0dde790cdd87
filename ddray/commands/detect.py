"""`ddray detect`."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import astuple, replace
from typing import Any, Unpack

from ddray.commands.options import JobOptions, input_files, settings_for_model, settings_from
from ddray.datasets.dataset import Dataset, Entry, Failure
from ddray.datasets.forms import read_inputs, read_truth
from ddray.datasets.problems import content_problems
from ddray.detection.cameras import group_cameras
from ddray.detection.events import Timeline
from ddray.detection.finder import EventFinder, find_events
from ddray.detection.folder import (
    DETECTION,
    DETECTION_FILES,
    Detection,
    DetectionInfo,
    earlier_results,
    events_table,
    write_detection,
    write_probabilities,
)
from ddray.detection.health import cameras_table
from ddray.detection.labels import normal_label
from ddray.detection.scores import score_events, true_spans, truth_notes
from ddray.detection.summary import distractions_among, performers_table, videos_table
from ddray.detection.windows import model_key
from ddray.errors import InputError, refuse
from ddray.keys import make_key
from ddray.models.loading import load_model
from ddray.models.prediction import inventory_for_model
from ddray.models.saved import TrainedModel
from ddray.report.timeline_page import timeline_page
from ddray.runtime.job import Job, run_job
from ddray.storage import PathLike
from ddray.storage.output import Output, replacing
from ddray.store.recording import Recording

log = logging.getLogger(__name__)

VERSION = 1
"""Raise it when a folder's earlier events cannot stand beside new ones."""
SYNTHETIC = "The model was trained on synthetic data. Its events say nothing about real drivers."
NO_POSE = "detect.check_seat is off and the model needs no pose, so an empty seat may count as normal or distracted."


def detect(
    model: PathLike,
    input: PathLike,
    out: PathLike,
    *,
    normal: str | None = None,
    normal_share: float | None = None,
    truth: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[JobOptions],
) -> Detection:
    """Find timed events in whole recordings, and save them in the folder `out`.

    They are scored against the true spans in `truth`, or else against those that `input` lists.

    Args:
        model: A folder made by `train`, or `"pretrained"`, which needs no labels.
        input: A video, a folder of videos or OpenPose files, or a data set.
        out: The folder. Over an input that has grown, the new videos are added to it.
        normal: The label of normal driving, if its name does not tell.
        normal_share: How much of the driving is expected to be normal, such as 0.9.
        truth: A manifest of true spans.
        overwrite: Whether a different result at `out` may be replaced.
        **options: `store`, `config`, `workers`, `pose`, `pose_weights` and `fps`, as `JobOptions` describes them.
    """
    given = settings_from(options)
    dataset = read_inputs(input, given.dataset)  # Before the model, which may take a long download.
    labelled = read_truth(truth, given.dataset) if truth else dataset
    trained = load_model(model, given)
    settings = settings_for_model(trained, options, detect={"normal": normal, "normal_share": normal_share})
    output = Output.claim(out, overwrite, input_files(options, dataset, labelled, model=trained), DETECTION_FILES)
    return run_job(settings, lambda job: _detect(job, dataset, labelled, trained, output), output)


def _detect(job: Job, dataset: Dataset, truth: Dataset, model: TrainedModel, out: Output) -> Detection:
    """Score the recordings that `truth` has actions for. It may be `dataset` itself."""
    labels, settings = model.info.labels, job.settings.detect
    normal = normal_label(labels, settings.normal)
    actions = [*labels, *(rule.action for rule in EventFinder.make(model, settings).rules)]
    used = job.settings.model_dump(
        mode="json", include={"detect", "segment"} if model.experiment.classifies_movements else {"detect"}
    )
    used["detect"]["normal"] = normal
    if settings.check_seat:  # Folders of ddray 0.1 do not name it, and can still be added to.
        del used["detect"]["check_seat"]
    key = make_key(VERSION, model_key(model), model.info.clip_s, model.info.label_shares, used)
    DETECTION.refuse_foreign(out)
    DETECTION.refuse_other(out, key)
    _refuse_unusable(truth, dataset)

    inventory = inventory_for_model(job, dataset, model)
    recordings = inventory.recordings
    labelled = replace(truth, entries=tuple(entry for entry in truth.entries if entry.action))
    refuse(content_problems(labelled, {}, {path: recording.info for path, recording in recordings.items()}))
    timelines = _empty_timelines(dataset, truth)
    keys = {path: _video_key(key, timelines[path], recording) for path, recording in recordings.items()}
    spans = true_spans(truth, {path: each.info.duration_s for path, each in recordings.items()}, actions, normal)
    distractions = distractions_among(actions, normal)

    def info_of(paths: Collection[str], **outcome: Any) -> DetectionInfo:
        names = {path: timeline.video for path, timeline in timelines.items() if path in paths}
        return DetectionInfo(
            key=key,
            model=model.path,
            experiment=model.info.experiment,
            labels=labels,
            normal=normal,
            distractions=distractions,
            input=dataset.path,
            settings=used,
            video_keys={name: keys[path] for path, name in names.items()},
            truth_keys={
                name: make_key(sorted(astuple(span)[:4] for span in spans[path]))
                for path, name in names.items()
                if path in spans
            },
            content_ids={name: recordings[path].content_id for path, name in names.items()},
            origins=dict(inventory.plan.origins),
            **outcome,
        )

    earlier = earlier_results(out, info_of(recordings, scores=None, failures=[], notes=[]))
    new = {path: recording for path, recording in recordings.items() if timelines[path].video not in earlier}
    events = {path: earlier[timelines[path].video][0] for path in recordings if path not in new}
    health = {video: own for video, (_, own) in earlier.items()}
    with replacing(out.path, DETECTION.marker_name) as files:
        cameras = group_cameras(recordings, timelines)
        for path, found, own_health in find_events(job, replace(inventory, recordings=new), model, cameras):
            write_probabilities(files, timelines[path].video, keys[path], found.windows, labels)
            events[path], health[timelines[path].video] = found.events, own_health
        done = [replace(timeline, events=events[path]) for path, timeline in timelines.items() if path in events]
        failed = (path for path in timelines if path not in events)
        failures = [Failure(input=timelines[path].video, reason=inventory.failures[path]) for path in failed]
        if not done and out.overwrite and DETECTION.read(out.path):
            out.refuse_nothing(map(str, failures))

        spans = {path: own for path, own in spans.items() if path in events}
        notes = [SYNTHETIC] if model.info.synthetic else []
        notes += truth_notes(truth, spans, actions, model.info.performers)
        notes += [] if model.model.needs_driver or settings.check_seat else [NO_POSE]
        notes += [note for note in truth.notes if note not in dataset.notes]
        for note in notes:
            log.warning("%s", note)
        scores = score_events(((spans[path], events[path]) for path in spans), normal) if spans else None
        notes += [*dataset.notes, *inventory.warnings]
        info = info_of(events, scores=scores, failures=failures, notes=notes, health=dict(sorted(health.items())))
        videos, performers = (table(done, normal, distractions) for table in (videos_table, performers_table))
        by_camera = cameras_table(cameras, {path: health[timelines[path].video] for path in events})
        detection = Detection(out.path, info, events_table(done), videos, performers, by_camera)
        write_detection(files, detection, timeline_page(detection, done))
    return detection


def _refuse_unusable(truth: Dataset, dataset: Dataset) -> None:
    refuse(truth.problems)
    paths = {source.path for source in dataset.sources}
    if truth is not dataset and not any(entry.action and entry.source.path in paths for entry in truth.entries):
        raise InputError(
            f"{truth.path} gives an action for none of the recordings in {dataset.path}. "
            "List their true spans with the columns path, action, start_s and end_s."
        )


def _empty_timelines(dataset: Dataset, truth: Dataset) -> dict[str, Timeline]:
    """Return each recording's name, performer and starting time. Its spans do not limit what is looked at."""
    by_path: dict[str, list[Entry]] = defaultdict(list)
    for entry in dataset.entries:
        by_path[entry.source.path].append(entry)
    if truth is dataset and not dataset.actions and any(entry.name != entry.listed_path for entry in dataset.entries):
        log.warning("The listed spans have no actions, and are not used: detection reads whole recordings.")
    return {
        path: Timeline(own[0].listed_path, _agreed(own, "performer"), _agreed(own, "started_at"), [])
        for path, own in by_path.items()
    }


def _agreed(entries: Iterable[Entry], column: str) -> Any:
    by_value = {getattr(entry, column): entry for entry in entries if getattr(entry, column)}
    if len(by_value) > 1:
        first, second, *_ = by_value.values()
        log.warning(
            '%s: "%s" has another %s than in %s, so its events carry none.',
            *(second.origin, second.listed_path, column, first.origin),
        )
        return None
    return next(iter(by_value), None)


def _video_key(key: str, timeline: Timeline, recording: Recording) -> str:
    listed = timeline.video, timeline.performer, str(timeline.started_at)
    return make_key(key, listed, recording.content_id, dict(recording.keys))
