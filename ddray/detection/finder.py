"""The events of long recordings: chunks are classified across the workers, then each recording is read as a whole."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ddray.arrays import FloatArray
from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.cameras import CameraFootage, Trip, each_alone
from ddray.detection.checks import OTHER_WAY, check_cabins, hide_steps, overlaid, unjudged_in
from ddray.detection.events import Event, Windows
from ddray.detection.health import VideoHealth
from ddray.detection.judgement import Judge, Normality, Steps, is_never_normal, with_notes
from ddray.detection.labels import label_named, normal_label, sounds_normal
from ddray.detection.movements import find_movements
from ddray.detection.rules import segment_events
from ddray.detection.smoothing import blended, min_confidence, reweighted, share_weights, window_events
from ddray.detection.windows import WindowPlan, classify_windows
from ddray.errors import InputError
from ddray.extractors.inventory import Inventory
from ddray.models.prediction import classify_spans
from ddray.models.saved import ModelInfo, TrainedModel
from ddray.runtime.job import Job
from ddray.runtime.stage import Failed, Stage
from ddray.settings import DetectSettings, Rule
from ddray.store.files import read_table
from ddray.store.recording import Recording, Span
from ddray.store.store import Store, read_all

CHUNKS_PER_TASK = 500
EARLIER_TRIPS = 5
"""Of the same camera and performer, which help to tell what is normal."""
CONTEXT_S = 10.0
"""Smoothing looks at both sides of a moment, but seldom this far."""


@dataclass(frozen=True)
class Found:
    windows: Windows
    events: list[Event]


@dataclass(frozen=True)
class JudgedSpan:
    span: Span
    normality: Normality


def find_events(
    job: Job, inventory: Inventory, model: TrainedModel, cameras: Sequence[CameraFootage]
) -> Iterator[tuple[str, Found, VideoHealth]]:
    """Yield the probabilities, events and health of one recording at a time, once all have been classified.

    `cameras` may hold further recordings, which only help to tell what is normal.
    """
    finder = EventFinder.make(model, job.settings.detect)
    if model.experiment.classifies_movements:
        return _in_movements(job, inventory, model, finder, cameras)
    return _in_windows(job, inventory, model, finder, cameras)


def events_around(job: Job, inventory: Inventory, model: TrainedModel, span: Span) -> list[Event]:
    """Return events that cover a span of the inventory's only recording, or none if it fails.

    Only the chunks around it are read, so a camera is put right only if they are all that the recording has.
    """
    recording = span.recording
    around = recording.span(max(0.0, span.start_s - CONTEXT_S), span.end_s + CONTEXT_S)
    if model.experiment.classifies_movements or len(around.chunks) == len(recording.chunks):
        found = find_events(job, inventory, model, each_alone([recording]))
        return [event for _, own, _ in found for event in own.events]
    plan = WindowPlan.make(model, job.settings.detect)
    classify_windows(job, inventory, plan, [around])
    if inventory.failures:
        return []
    unjudged = {recording.source.path: unjudged_in(job, inventory, model, around)}
    finder = replace(EventFinder.make(model, job.settings.detect), unjudged=unjudged)
    normality = finder.judge.normality(Steps.from_table(finder.stored_steps(job.store, plan, [around])))
    return finder.in_stored_steps(job.store, plan, JudgedSpan(around, normality)).events


def _in_windows(
    job: Job, inventory: Inventory, model: TrainedModel, finder: EventFinder, cameras: Sequence[CameraFootage]
) -> Iterator[tuple[str, Found, VideoHealth]]:
    plan, wanted = WindowPlan.make(model, job.settings.detect), set(inventory.recordings)
    by_camera = [list(_histories(camera, wanted)) for camera in cameras]
    histories = [history for own in by_camera for history in own]
    trips = {id(trip): trip for history in histories for trip in history}
    read = {each.source.path: each for trip in trips.values() for each in trip.recordings}
    inventory = replace(inventory, recordings=read)
    checks = check_cabins(
        job,
        inventory,
        cameras,
        model,
        lambda some: classify_windows(job, inventory, plan, [each.span() for each in some]),
    )
    finder = replace(finder, unjudged={path: check.unjudged for path, check in checks.items() if check.unjudged})

    learned = _learn_normalities(job, inventory, plan, finder, trips)
    judged = []
    for of_camera in by_camera:
        normalities = {id(trip): learned.get(id(trip), Normality()) for history in of_camera for trip in history}
        never_normal = is_never_normal(list(normalities.values()))
        for history in of_camera:
            *earlier, own = (normalities[id(trip)] for trip in history)
            own = replace(finder.judge.after(own, earlier), is_never_normal=never_normal)
            for path in (each.source.path for each in history[-1].recordings):
                if path in wanted and path in read:
                    is_other_way = OTHER_WAY in checks[path].findings
                    judged.append(JudgedSpan(read[path].span(), replace(own, is_other_way=is_other_way)))
    work = partial(finder.in_stored_steps, job.store, plan)
    stage = Stage("Finding events", "recording", work, (JudgedSpan, Found), lambda each: _cost([each.span.recording]))
    for each, outcome in job.map(stage, judged):
        path = each.span.recording.source.path
        if isinstance(outcome, Failed):
            inventory.fail(path, outcome.reason)
        else:
            yield path, outcome, VideoHealth.of(outcome.events, checks[path])


def _histories(camera: CameraFootage, wanted: set[str]) -> Iterator[list[Trip]]:
    """Yield each trip that has a wanted recording, after the earlier ones that help it."""
    by_performer: dict[str | None, list[Trip]] = defaultdict(list)
    for trip in camera.trips:
        by_performer[trip.performer].append(trip)
        if any(recording.source.path in wanted for recording in trip.recordings):
            yield by_performer[trip.performer][-1 - EARLIER_TRIPS :]


def _learn_normalities(
    job: Job, inventory: Inventory, plan: WindowPlan, finder: EventFinder, trips: Mapping[int, Trip]
) -> dict[int, Normality]:
    """Return what each trip's own steps show, under the keys of `trips`. Failed recordings are left out."""
    readable = {}
    for key, trip in trips.items():
        if recordings := tuple(filter(None, (inventory.recordings.get(each.source.path) for each in trip.recordings))):
            readable[key] = replace(trip, recordings=recordings)
    keys, learned = {id(trip): key for key, trip in readable.items()}, {}
    work = partial(finder.normality_of, job.store, plan)
    stage = Stage("Learning normal driving", "trip", work, (Trip, Normality), lambda trip: _cost(trip.recordings))
    for trip, outcome in job.map(stage, list(readable.values())):
        if isinstance(outcome, Failed):
            for recording in trip.recordings:
                inventory.fail(recording.source.path, outcome.reason)
        else:
            learned[keys[id(trip)]] = outcome
    return learned


def _cost(recordings: Sequence[Recording]) -> float:
    return sum(len(recording.info.chunk_first_frames) for recording in recordings) / CHUNKS_PER_TASK


def _in_movements(
    job: Job, inventory: Inventory, model: TrainedModel, finder: EventFinder, cameras: Sequence[CameraFootage]
) -> Iterator[tuple[str, Found, VideoHealth]]:
    checks = check_cabins(job, inventory, cameras, model, lambda _: None)
    spans = find_movements(job, inventory)
    opinions = classify_spans(job, inventory, model, [span for own in spans.values() for span in own])
    probabilities = np.array([each.probabilities for each in opinions], np.float32).reshape(-1, len(model.info.labels))
    first = 0
    for path, own in spans.items():
        rows, first = probabilities[first : first + len(own)], first + len(own)
        if path in inventory.recordings:
            segments = Windows(np.array([span.start_s for span in own]), np.array([span.end_s for span in own]), rows)
            found = finder.in_segments(segments, inventory.recordings[path].info.duration_s)
            events = overlaid(found.events, checks[path].unjudged, sliver_s=0)
            yield path, replace(found, events=events), VideoHealth.of(events, checks[path])


@dataclass(frozen=True)
class EventFinder:
    labels: list[str]
    settings: DetectSettings
    weights: FloatArray
    rules: list[Rule]
    still_action: str
    judge: Judge
    unjudged: Mapping[str, Sequence[Event]] = field(default_factory=dict)
    """By path, the time that the model is not asked about, and that teaches nothing of normal driving."""

    @classmethod
    def make(cls, model: TrainedModel, settings: DetectSettings) -> EventFinder:
        """Raise if the settings do not suit the model."""
        info = model.info
        if (settings.rules or settings.still_is_normal) and not model.experiment.classifies_movements:
            raise InputError(
                "detect.rules and detect.still_is_normal are about the motion segments of a phog model, "
                f"and this one is {info.experiment}. Remove them."
            )
        rules = [_in_own_labels(rule, info.labels) for rule in settings.rules]
        still_action = normal_label(info.labels, settings.normal) if settings.still_is_normal else UNCERTAIN
        # `render` also takes a model that has no label of normal driving.
        has_normal = settings.normal or sum(map(sounds_normal, info.labels)) == 1
        judge = Judge.make(model, normal_label(info.labels, settings.normal) if has_normal else None)
        return cls(info.labels, settings, _label_weights(info, settings), rules, still_action, judge)

    def stored_steps(self, store: Store, plan: WindowPlan, spans: Sequence[Span]) -> pa.Table:
        chunks = [chunk for span in spans for chunk in span.chunks]
        tables = read_all(read_table, [store.file(*plan.folder(each.recording), each.file_name) for each in chunks])
        return pa.concat_tables(
            hide_steps(steps, self.unjudged.get(chunk.recording.source.path, ()))
            for chunk, steps in zip(chunks, tables, strict=True)
        )

    def normality_of(self, store: Store, plan: WindowPlan, trip: Trip) -> Normality:
        spans = [recording.span() for recording in trip.recordings]
        return self.judge.normality(Steps.from_table(self.stored_steps(store, plan, spans)))

    def in_stored_steps(self, store: Store, plan: WindowPlan, judged: JudgedSpan) -> Found:
        found = self.in_steps(self.stored_steps(store, plan, [judged.span]), judged.normality)
        unjudged = self.unjudged.get(judged.span.recording.source.path, ())
        return replace(found, events=overlaid(found.events, unjudged, sliver_s=plan.step_s))

    def in_steps(self, steps: pa.Table, normality: Normality) -> Found:
        verdicts = self.judge.verdicts(Steps.from_table(steps), normality)
        whole, short = (reweighted(rows, self.weights) for rows in (verdicts.whole, verdicts.short))
        probabilities = blended(whole, short, self.settings.short_window_weight).astype(np.float32)
        probabilities[verdicts.is_uncertain] = 1 / len(self.labels)
        windows = Windows(steps["start_s"].to_numpy(), steps["end_s"].to_numpy(), probabilities)
        events = window_events(windows, self.labels, self.settings, verdicts.is_uncertain)
        return Found(windows, with_notes(events, windows.starts_s, verdicts.notes))

    def in_segments(self, segments: Windows, duration_s: float) -> Found:
        windows = Windows(segments.starts_s, segments.ends_s, reweighted(segments.probabilities, self.weights))
        least = min_confidence(self.settings, len(self.labels))
        return Found(windows, segment_events(windows, self.labels, least, self.rules, self.still_action, duration_s))


def _label_weights(info: ModelInfo, settings: DetectSettings) -> FloatArray:
    count = len(info.labels)
    if settings.normal_share is None:
        return np.ones(count)
    normal = info.labels.index(normal_label(info.labels, settings.normal))
    return share_weights(info.label_shares or [1 / count] * count, normal, settings.normal_share)


def _in_own_labels(rule: Rule, labels: list[str]) -> Rule:
    where = f'The rule for "{rule.action}"'
    if rule.action.casefold() in (NO_DRIVER, UNCERTAIN):
        raise InputError(f"{where} is named like what ddray answers when it cannot tell. Rename it.")
    return rule.model_copy(update={"sequence": tuple(label_named(name, labels, where) for name in rule.sequence)})
