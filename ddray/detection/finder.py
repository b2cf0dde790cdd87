"""The events of trips: chunks are classified across the workers, then each trip is read as a whole."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from ddray.arrays import FloatArray
from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.actions import ActionRules
from ddray.detection.cameras import CameraFootage, Trip, each_alone
from ddray.detection.checks import OTHER_WAY, CabinCheck, check_cabins, hide_steps, overlaid, unjudged_in
from ddray.detection.events import Event, Windows, end_to_end, within
from ddray.detection.health import VideoHealth
from ddray.detection.judgement import Judge, Normality, Steps, is_never_normal, with_notes
from ddray.detection.labels import label_named, normal_labels, sounds_normal
from ddray.detection.movements import find_movements
from ddray.detection.rules import segment_events
from ddray.detection.smoothing import blended, min_confidence, reweighted, share_weights, window_events
from ddray.detection.trip_steps import PlacedChunk, across_cuts, placed_chunks, stored_steps
from ddray.detection.windows import WindowPlan, classify_windows
from ddray.errors import InputError
from ddray.extractors.inventory import Inventory
from ddray.models.prediction import classify_spans
from ddray.models.saved import ModelInfo, TrainedModel
from ddray.runtime.job import Job
from ddray.runtime.stage import Failed, Stage
from ddray.settings import DetectSettings, Rule
from ddray.store.recording import Span
from ddray.store.store import Store

CHUNKS_PER_TASK = 500
EARLIER_TRIPS = 5
"""Of the same camera and performer, which help to tell what is normal."""
CONTEXT_S = 10.0
"""Smoothing looks at both sides of a moment, but seldom this far."""


@dataclass(frozen=True)
class Found:
    """In the time of a trip."""

    windows: Windows
    events: list[Event]


@dataclass(frozen=True)
class FoundTrip:
    trip: Trip
    """Its recordings are as they were read: perhaps turned, mirrored or in part."""
    found: Found
    health: list[VideoHealth]


@dataclass(frozen=True)
class TripToRead:
    trip: Trip
    unjudged: list[Event] = field(default_factory=list)
    """The time that the model is not asked about, and that teaches nothing of normal driving."""
    normality: Normality = field(default_factory=Normality)


def find_events(
    job: Job, inventory: Inventory, model: TrainedModel, cameras: Sequence[CameraFootage], wanted: Collection[str]
) -> Iterator[FoundTrip]:
    """Yield each trip that has a `wanted` path, once all have been classified. The others help to tell what is normal.

    A recording that fails moves to the inventory's failures, and cuts its trip in two.
    """
    finder = EventFinder.make(model, job.settings.detect)
    find = _in_movements if model.experiment.classifies_movements else _in_windows
    return find(job, inventory, model, finder, cameras, wanted)


def events_around(job: Job, inventory: Inventory, model: TrainedModel, span: Span) -> list[Event]:
    """Return events that cover a span of the inventory's only recording, or none if it fails.

    Only the chunks around it are read, so a camera is put right only if they are all that the recording has.
    """
    recording = span.recording
    around = recording.span(max(0.0, span.start_s - CONTEXT_S), span.end_s + CONTEXT_S)
    if model.experiment.classifies_movements or len(around.chunks) == len(recording.chunks):
        trips = find_events(job, inventory, model, each_alone([recording]), [recording.source.path])
        return [event for each in trips for event in each.found.events]
    plan = WindowPlan.make(model, job.settings.detect)
    classify_windows(job, inventory, plan, [around])
    if inventory.failures:
        return []
    reader = TripReader(job.store, plan, EventFinder.make(model, job.settings.detect))
    chunks = [PlacedChunk(chunk, 0, chunk.start_s, chunk.end_s) for chunk in around.chunks]
    unjudged = unjudged_in(job, inventory, model, around)
    return reader.found_in(chunks, unjudged, reader.normality_in(chunks, unjudged)).events


@dataclass
class TripReader:
    store: Store
    plan: WindowPlan
    finder: EventFinder

    @cached_property
    def _model(self) -> TrainedModel:
        return TrainedModel.load(*self.plan.model_paths)

    def normality(self, task: TripToRead) -> Normality:
        return self.normality_in(placed_chunks(task.trip), task.unjudged)

    def found(self, task: TripToRead) -> Found:
        return self.found_in(placed_chunks(task.trip), task.unjudged, task.normality)

    def normality_in(self, chunks: Sequence[PlacedChunk], unjudged: Sequence[Event]) -> Normality:
        steps = hide_steps(stored_steps(self.store, self.plan, chunks), unjudged)
        return self.finder.judge.normality(Steps.from_table(steps))

    def found_in(self, chunks: Sequence[PlacedChunk], unjudged: Sequence[Event], normality: Normality) -> Found:
        steps = stored_steps(self.store, self.plan, chunks)
        if len(chunks) > 1:
            steps = across_cuts(self.store, self.plan, self._model, chunks, steps)
        found = self.finder.in_steps(hide_steps(steps, unjudged), normality)
        return replace(found, events=overlaid(found.events, unjudged, sliver_s=self.plan.step_s))


def _in_windows(
    job: Job,
    inventory: Inventory,
    model: TrainedModel,
    finder: EventFinder,
    cameras: Sequence[CameraFootage],
    wanted: Collection[str],
) -> Iterator[FoundTrip]:
    plan = WindowPlan.make(model, job.settings.detect)
    needed = (trip for camera in cameras for history in _histories(camera.trips, wanted) for trip in history)
    inventory.recordings = {each.source.path: each for trip in needed for each in trip.recordings}
    checks = check_cabins(
        job,
        inventory,
        cameras,
        model,
        lambda some: classify_windows(job, inventory, plan, [each.span() for each in some]),
    )
    by_camera = [[part for trip in each.trips for part in trip.parts_among(inventory.recordings)] for each in cameras]
    tasks = {id(trip): TripToRead(trip, _unjudged(trip, checks)) for trips in by_camera for trip in trips}

    def read[Result](
        name: str, work: Callable[[TripToRead], Result], result: type[Result], some: Sequence[TripToRead]
    ) -> Iterator[tuple[Trip, Result]]:
        for task, outcome in job.map(Stage(name, "trip", work, (TripToRead, result), _cost), some):
            if isinstance(outcome, Failed):
                for recording in task.trip.recordings:
                    inventory.fail(recording.source.path, outcome.reason)
            else:
                yield task.trip, outcome

    reader = TripReader(job.store, plan, finder)
    learning = read("Learning normal driving", reader.normality, Normality, list(tasks.values()))
    learned, judged = {id(trip): normality for trip, normality in learning}, []
    for trips in ([trip for trip in own if id(trip) in learned] for own in by_camera):
        never_normal = is_never_normal([learned[id(trip)] for trip in trips])
        for *earlier, trip in _histories(trips, wanted):
            normality = replace(
                finder.judge.after(learned[id(trip)], [learned[id(each)] for each in earlier]),
                is_never_normal=never_normal,
                is_other_way=OTHER_WAY in checks[trip.recordings[0].source.path].findings,
            )
            judged.append(replace(tasks[id(trip)], normality=normality))
    for trip, found in read("Finding events", reader.found, Found, judged):
        yield _with_health(trip, found, checks)


def _histories(trips: Sequence[Trip], wanted: Collection[str]) -> Iterator[list[Trip]]:
    """Yield each trip of a camera that has a wanted recording, after the earlier ones that help it."""
    by_performer: dict[str | None, list[Trip]] = defaultdict(list)
    for trip in trips:
        by_performer[trip.performer].append(trip)
        if any(recording.source.path in wanted for recording in trip.recordings):
            yield by_performer[trip.performer][-1 - EARLIER_TRIPS :]


def _unjudged(trip: Trip, checks: Mapping[str, CabinCheck]) -> list[Event]:
    return _in_trip(trip, [checks[each.source.path].unjudged for each in trip.recordings])


def _in_trip(trip: Trip, events: Sequence[Sequence[Event]]) -> list[Event]:
    """Return the events of each of its recordings in the trip's time."""
    edges_s = trip.edges_s
    return end_to_end(
        within(own, edges_s[n] - offset_s, edges_s[n + 1] - offset_s, offset_s)
        for n, (own, offset_s) in enumerate(zip(events, trip.offsets_s, strict=True))
    )


def _with_health(trip: Trip, found: Found, checks: Mapping[str, CabinCheck]) -> FoundTrip:
    edges_s = trip.edges_s
    health = [
        VideoHealth.of(within(found.events, edges_s[n], edges_s[n + 1], -offset_s), checks[recording.source.path])
        for n, (recording, offset_s) in enumerate(zip(trip.recordings, trip.offsets_s, strict=True))
    ]
    return FoundTrip(trip, found, health)


def _cost(task: TripToRead) -> float:
    return sum(len(recording.info.chunk_first_frames) for recording in task.trip.recordings) / CHUNKS_PER_TASK


def _in_movements(
    job: Job,
    inventory: Inventory,
    model: TrainedModel,
    finder: EventFinder,
    cameras: Sequence[CameraFootage],
    wanted: Collection[str],
) -> Iterator[FoundTrip]:
    trips = [history[-1] for camera in cameras for history in _histories(camera.trips, wanted)]
    inventory.recordings = {each.source.path: each for trip in trips for each in trip.recordings}
    checks = check_cabins(job, inventory, cameras, model, lambda _: None)
    spans = find_movements(job, inventory)
    opinions = iter(classify_spans(job, inventory, model, [span for own in spans.values() for span in own]))
    segments = {
        path: Windows(
            np.array([span.start_s for span in own]),
            np.array([span.end_s for span in own]),
            np.array([next(opinions).probabilities for _ in own], np.float32).reshape(-1, len(finder.labels)),
        )
        for path, own in spans.items()
    }
    for trip in (part for whole in trips for part in whole.parts_among(inventory.recordings)):
        parts = zip(trip.recordings, trip.skips_s, trip.offsets_s, strict=True)
        own = [segments[each.source.path].within(skip_s, np.inf, offset_s) for each, skip_s, offset_s in parts]
        found = finder.in_segments(Windows.joined(own), trip.edges_s[-1])
        events = overlaid(found.events, _unjudged(trip, checks), sliver_s=0)
        yield _with_health(trip, replace(found, events=end_to_end([events], trip.edges_s)), checks)


@dataclass(frozen=True)
class EventFinder:
    labels: list[str]
    settings: DetectSettings
    weights: FloatArray
    rules: list[Rule]
    still_action: str
    judge: Judge
    actions: ActionRules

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
        # `render` also takes a model that has no label of normal driving.
        needs_normal = settings.normal or settings.still_is_normal or sum(map(sounds_normal, info.labels)) == 1
        normals = normal_labels(info.labels, settings.normal) if needs_normal else []
        still_action = normals[0] if settings.still_is_normal else UNCERTAIN
        judge = Judge.make(model, normals[0] if normals else None)
        actions = ActionRules.make([*info.labels, *(rule.action for rule in rules)], normals, settings.actions)
        return cls(info.labels, settings, _label_weights(info, settings), rules, still_action, judge, actions)

    def in_steps(self, steps: pa.Table, normality: Normality) -> Found:
        verdicts = self.judge.verdicts(Steps.from_table(steps), normality)
        whole, short = (reweighted(rows, self.weights) for rows in (verdicts.whole, verdicts.short))
        probabilities = blended(whole, short, self.settings.short_window_weight).astype(np.float32)
        probabilities[verdicts.is_uncertain] = 1 / len(self.labels)
        windows = Windows(steps["start_s"].to_numpy(), steps["end_s"].to_numpy(), probabilities)
        events = window_events(windows, self.labels, self.settings, verdicts.is_uncertain)
        return Found(windows, self.actions.applied(with_notes(events, windows.starts_s, verdicts.notes)))

    def in_segments(self, segments: Windows, duration_s: float) -> Found:
        windows = Windows(segments.starts_s, segments.ends_s, reweighted(segments.probabilities, self.weights))
        least = min_confidence(self.settings, len(self.labels))
        events = segment_events(windows, self.labels, least, self.rules, self.still_action, duration_s)
        return Found(windows, self.actions.applied(events))


def _label_weights(info: ModelInfo, settings: DetectSettings) -> FloatArray:
    count = len(info.labels)
    if settings.normal_share is None:
        return np.ones(count)
    normal = info.labels.index(normal_labels(info.labels, settings.normal)[0])
    return share_weights(info.label_shares or [1 / count] * count, normal, settings.normal_share)


def _in_own_labels(rule: Rule, labels: list[str]) -> Rule:
    where = f'The rule for "{rule.action}"'
    if rule.action.casefold() in (NO_DRIVER, UNCERTAIN):
        raise InputError(f"{where} is named like what ddray answers when it cannot tell. Rename it.")
    return rule.model_copy(update={"sequence": tuple(label_named(name, labels, where) for name in rule.sequence)})
