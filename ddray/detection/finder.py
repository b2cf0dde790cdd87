"""The events of long recordings: chunks are classified across the workers, then each recording is read as a whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ddray.arrays import FloatArray
from ddray.datasets.dataset import NO_DRIVER, UNCERTAIN
from ddray.detection.events import Event, Windows, column_rows
from ddray.detection.labels import label_named, normal_label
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
from ddray.store.recording import Span
from ddray.store.store import Store, read_all

CHUNKS_PER_TASK = 500
CONTEXT_S = 10.0
"""Smoothing looks at both sides of a moment, but seldom this far."""


@dataclass(frozen=True)
class Found:
    windows: Windows
    events: list[Event]


def find_events(job: Job, inventory: Inventory, model: TrainedModel) -> Iterator[tuple[str, Found]]:
    """Yield the probabilities and events of one recording at a time, once all have been classified."""
    finder = EventFinder.make(model, job.settings.detect)
    return (_in_movements if model.experiment.classifies_movements else _in_windows)(job, inventory, model, finder)


def events_around(job: Job, inventory: Inventory, model: TrainedModel, span: Span) -> list[Event]:
    """Return events that cover a span of the inventory's only recording, or none if it fails.

    The features that this extracts stay in the store.
    """
    if model.experiment.classifies_movements:
        return [event for _, found in find_events(job, inventory, model) for event in found.events]
    finder = EventFinder.make(model, job.settings.detect)
    plan = replace(WindowPlan.make(model, job.settings.detect), keeps_features=True)
    around = span.recording.span(max(0.0, span.start_s - CONTEXT_S), span.end_s + CONTEXT_S)
    classify_windows(job, inventory, plan, [around])
    return [] if inventory.failures else finder.in_stored_steps(job.store, plan, around).events


def _in_windows(
    job: Job, inventory: Inventory, model: TrainedModel, finder: EventFinder
) -> Iterator[tuple[str, Found]]:
    plan = WindowPlan.make(model, job.settings.detect)
    classify_windows(job, inventory, plan, [recording.span() for recording in inventory.recordings.values()])
    work = partial(finder.in_stored_steps, job.store, plan)
    stage = Stage("Finding events", "recording", work, (Span, Found), lambda span: len(span.chunks) / CHUNKS_PER_TASK)
    for span, outcome in job.map(stage, [recording.span() for recording in inventory.recordings.values()]):
        if isinstance(outcome, Failed):
            inventory.fail(span.recording.source.path, outcome.reason)
        else:
            yield span.recording.source.path, outcome


def _in_movements(
    job: Job, inventory: Inventory, model: TrainedModel, finder: EventFinder
) -> Iterator[tuple[str, Found]]:
    spans = find_movements(job, inventory)
    probabilities = classify_spans(job, inventory, model, [span for own in spans.values() for span in own])
    first = 0
    for path, own in spans.items():
        rows, first = probabilities[first : first + len(own)], first + len(own)
        if path in inventory.recordings:
            segments = Windows(np.array([span.start_s for span in own]), np.array([span.end_s for span in own]), rows)
            yield path, finder.in_segments(segments, inventory.recordings[path].info.duration_s)


@dataclass(frozen=True)
class EventFinder:
    labels: list[str]
    settings: DetectSettings
    weights: FloatArray
    rules: list[Rule]
    still_action: str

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
        return cls(info.labels, settings, _label_weights(info, settings), rules, still_action)

    def in_stored_steps(self, store: Store, plan: WindowPlan, span: Span) -> Found:
        folder = plan.folder(span.recording)
        steps = pa.concat_tables(read_all(read_table, [store.file(*folder, each.file_name) for each in span.chunks]))
        whole, short = (reweighted(column_rows(steps[name]), self.weights) for name in ("whole", "short"))
        probabilities = blended(whole, short, self.settings.short_window_weight).astype(np.float32)
        windows = Windows(steps["start_s"].to_numpy(), steps["end_s"].to_numpy(), probabilities)
        return Found(windows, window_events(windows, self.labels, self.settings))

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
