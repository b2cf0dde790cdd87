"""`ddray detect`: the events of every recording, summed up, scored and saved."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import astuple, replace
from typing import Any

from ddray.data.dataset import Dataset, Entry
from ddray.data.detection import (
    DETECTION,
    Detection,
    DetectionInfo,
    earlier_events,
    events_table,
    refuse_foreign_files,
    write_detection,
    write_probabilities,
)
from ddray.data.events import Timeline
from ddray.data.problems import content_problems
from ddray.data.recording import Recording
from ddray.data.run import Failure
from ddray.errors import InputError
from ddray.evaluation.event_scores import score_events
from ddray.evaluation.event_summary import distractions_among, performers_table, videos_table
from ddray.evaluation.normal_label import normal_label
from ddray.evaluation.true_spans import true_spans, truth_notes
from ddray.keys import make_key
from ddray.pipeline.detection import find_events
from ddray.pipeline.inventory import refuse
from ddray.pipeline.job import Job
from ddray.pipeline.prediction import inventory_for_model
from ddray.report.timeline_page import timeline_page
from ddray.steps.classify_windows import model_key
from ddray.steps.find_events import EventFinder, uses_segments
from ddray.steps.trained_model import TrainedModel
from ddray.storage.output import Output, replacing

log = logging.getLogger(__name__)

VERSION = 1
"""Raise it when the same probabilities give other events."""
SYNTHETIC = "The model was trained on synthetic data. Its events say nothing about real drivers."
NO_POSE = "The model needs no pose, so it does not notice an empty seat: such time may count as normal or distracted."


def detect_dataset(job: Job, dataset: Dataset, truth: Dataset, model: TrainedModel, out: Output) -> Detection:
    """Score the recordings that `truth` has actions for. It may be `dataset` itself."""
    labels, settings = model.info.labels, job.settings.detect
    normal = normal_label(labels, settings.normal)
    actions = [*labels, *(rule.action for rule in EventFinder.make(model, settings).rules)]
    used = job.settings.model_dump(mode="json", include={"detect", "segment"} if uses_segments(model) else {"detect"})
    used["detect"]["normal"] = normal
    key = make_key(VERSION, model_key(model), model.info.clip_s, model.info.label_shares, used)
    refuse_foreign_files(out)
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
                name: make_key(sorted(map(astuple, spans[path]))) for path, name in names.items() if path in spans
            },
            content_ids={name: recordings[path].content_id for path, name in names.items()},
            origins=inventory.recipe.origins,
            **outcome,
        )

    earlier = earlier_events(out, info_of(recordings, scores=None, failures=[], notes=[]))
    new = {path: recording for path, recording in recordings.items() if timelines[path].video not in earlier}
    events = {path: earlier[timelines[path].video] for path in recordings if path not in new}
    with replacing(out.path, DETECTION.marker_name) as files:
        for path, (windows, own) in find_events(job, replace(inventory, recordings=new), model):
            write_probabilities(files, timelines[path].video, keys[path], windows, labels)
            events[path] = own
        done = [replace(timeline, events=events[path]) for path, timeline in timelines.items() if path in events]
        failed = (path for path in timelines if path not in events)
        failures = [Failure(input=timelines[path].video, reason=inventory.failures[path]) for path in failed]
        if not done and out.overwrite and DETECTION.read(out.path):
            out.refuse_nothing(map(str, failures))

        spans = {path: own for path, own in spans.items() if path in events}
        notes = [SYNTHETIC] if model.info.synthetic else []
        notes += truth_notes(truth, spans, actions, model.info.performers)
        notes += [] if model.model.needs_driver else [NO_POSE]
        notes += [note for note in truth.notes if note not in dataset.notes]
        for note in notes:
            log.warning("%s", note)
        scores = score_events(((spans[path], events[path]) for path in spans), normal) if spans else None
        info = info_of(events, scores=scores, failures=failures, notes=[*notes, *dataset.notes, *inventory.warnings])
        summaries = (table(done, normal, distractions) for table in (videos_table, performers_table))
        detection = Detection(out.path, info, events_table(done), *summaries)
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
