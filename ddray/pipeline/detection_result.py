"""`ddray detect`: the events of every recording, summed up, scored and saved."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace
from typing import Any

from ddray import storage
from ddray.data.dataset import Dataset, Entry
from ddray.data.detection import (
    DETECTION,
    Detection,
    DetectionInfo,
    earlier_events,
    events_table,
    refuse_to_lose_files,
    save_detection,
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

log = logging.getLogger(__name__)

VERSION = 1
"""Raise it when the same probabilities give other events."""
SYNTHETIC = "The model was trained on synthetic data. Its events say nothing about real drivers."
NO_POSE = "The model needs no pose, so it does not notice an empty seat: such time may count as normal or distracted."


def detect_dataset(
    job: Job, dataset: Dataset, truth: Dataset, model: TrainedModel, out: str, overwrite: bool
) -> Detection:
    """Score the recordings that `truth` has actions for. It may be `dataset` itself."""
    labels, settings = model.info.labels, job.settings.detect
    normal = normal_label(labels, settings.normal)
    actions = [*labels, *(rule.action for rule in EventFinder.make(model, settings).rules)]
    used = job.settings.model_dump(mode="json", include={"detect", "segment"} if uses_segments(model) else {"detect"})
    used["detect"]["normal"] = normal
    key = make_key(VERSION, model_key(model), model.info.clip_s, model.info.label_shares, used)
    refuse_to_lose_files(out, (dataset.path, truth.path), overwrite)
    if not overwrite:
        DETECTION.refuse_to_replace(out, key)
    _refuse_unusable(truth, dataset)

    inventory = inventory_for_model(job, dataset, model)
    recordings = inventory.recordings
    labelled = replace(truth, entries=tuple(entry for entry in truth.entries if entry.action))
    refuse(content_problems(labelled, {}, {path: recording.info for path, recording in recordings.items()}))
    timelines = _empty_timelines(dataset, truth)
    keys = {path: _video_key(key, timelines[path], recording) for path, recording in recordings.items()}
    spans = true_spans(truth, {path: each.info.duration_s for path, each in recordings.items()}, actions, normal)
    truth_keys = {timelines[path].video: make_key(sorted(map(astuple, own))) for path, own in spans.items()}
    video_keys = {timelines[path].video: keys[path] for path in keys}
    earlier = {} if overwrite else earlier_events(out, key, video_keys, truth_keys)

    new = {path: recording for path, recording in recordings.items() if timelines[path].video not in earlier}
    events = {path: earlier[timelines[path].video] for path in recordings if path not in new}
    for number, (path, (windows, own)) in enumerate(find_events(job, replace(inventory, recordings=new), model)):
        if overwrite and not number:
            storage.remove(DETECTION.marker(out))
        write_probabilities(out, timelines[path].video, keys[path], windows, labels)
        events[path] = own
    done = {path: replace(timeline, events=events[path]) for path, timeline in timelines.items() if path in events}

    spans = {path: own for path, own in spans.items() if path in done}
    notes = [*([SYNTHETIC] if model.info.synthetic else []), *truth_notes(truth, spans, actions, model.info.performers)]
    notes += [] if model.model.needs_driver else [NO_POSE]
    notes += [note for note in truth.notes if note not in dataset.notes]
    for note in notes:
        log.warning("%s", note)
    distractions = distractions_among(actions, normal)
    info = DetectionInfo(
        key=key,
        model=model.path,
        experiment=model.info.experiment,
        labels=labels,
        normal=normal,
        distractions=distractions,
        input=dataset.path,
        settings=used,
        scores=score_events(((spans[path], events[path]) for path in spans), normal) if spans else None,
        failures=[
            Failure(input=timeline.video, reason=inventory.failures[path])
            for path, timeline in timelines.items()
            if path not in done
        ],
        notes=[*notes, *dataset.notes, *inventory.warnings],
        video_keys={timeline.video: keys[path] for path, timeline in done.items()},
        truth_keys={done[path].video: truth_keys[done[path].video] for path in spans},
    )
    return _save(out, info, list(done.values()))


def _save(out: str, info: DetectionInfo, timelines: Sequence[Timeline]) -> Detection:
    summaries = (table(timelines, info.normal, info.distractions) for table in (videos_table, performers_table))
    detection = Detection(out, info, events_table(timelines), *summaries)
    save_detection(detection, timeline_page(detection, timelines))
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
