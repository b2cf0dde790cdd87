"""The events of long recordings: chunks are classified across the workers, then each recording is read as a whole."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ddray.data.events import Event, Windows
from ddray.data.recording import Chunk, Recording, Span
from ddray.pipeline.extraction import run_on_chunks
from ddray.pipeline.inventory import Inventory
from ddray.pipeline.job import Job
from ddray.pipeline.prediction import classify_spans
from ddray.pipeline.segmentation import find_spans
from ddray.pipeline.stage import Failed, Stage, run_stage
from ddray.steps.classify_windows import WindowClassifier, WindowPlan
from ddray.steps.find_events import EventFinder, Found, uses_segments
from ddray.steps.trained_model import TrainedModel

CHUNKS_PER_TASK = 500
CONTEXT_S = 10.0
"""Smoothing looks at both sides of a moment, but seldom this far."""


def events_around(job: Job, inventory: Inventory, model: TrainedModel, span: Span) -> list[Event]:
    """Return events that cover a span of the inventory's only recording, or none if it fails.

    The features that this extracts stay in the store.
    """
    if uses_segments(model):
        return [event for _, (_, events) in find_events(job, inventory, model) for event in events]
    finder = EventFinder.make(model, job.settings.detect)
    plan = replace(WindowPlan.make(model, job.settings.detect), keeps_features=True)
    around = span.recording.span(max(0.0, span.start_s - CONTEXT_S), span.end_s + CONTEXT_S)
    _classify(job, inventory, plan, [around])
    return [] if inventory.failures else finder.in_chunks_of(job.store, plan, around)[1]


def find_events(job: Job, inventory: Inventory, model: TrainedModel) -> Iterator[tuple[str, Found]]:
    """Yield the probabilities and events of one recording at a time, once all have been classified."""
    finder = EventFinder.make(model, job.settings.detect)
    return (_in_segments if uses_segments(model) else _in_windows)(job, inventory, model, finder)


def _in_windows(
    job: Job, inventory: Inventory, model: TrainedModel, finder: EventFinder
) -> Iterator[tuple[str, Found]]:
    store, plan = job.store, WindowPlan.make(model, job.settings.detect)
    _classify(job, inventory, plan, [recording.span() for recording in inventory.recordings.values()])
    recordings = list(inventory.recordings.values())
    stage = Stage[Recording, Found](
        "Finding events", "recording", lambda _: partial(finder.in_stored_steps, store, plan), _cost
    )
    for recording, outcome in run_stage(job.cluster, stage, recordings, sum(map(_cost, recordings)) <= 1):
        if isinstance(outcome, Failed):
            inventory.fail(recording.source.path, outcome.reason)
        else:
            yield recording.source.path, outcome


def _classify(job: Job, inventory: Inventory, plan: WindowPlan, spans: Iterable[Span]) -> None:
    finished = cache(job.store.finished)
    pending: list[Chunk] = []
    for span in spans:
        names = finished(*plan.folder(span.recording))
        pending += [chunk for chunk in span.chunks if chunk.file_name not in names]
    for _ in run_on_chunks(
        job, inventory, "Detecting", partial(WindowClassifier, job.store, inventory.recipe, plan), pending
    ):
        pass


def _in_segments(
    job: Job, inventory: Inventory, model: TrainedModel, finder: EventFinder
) -> Iterator[tuple[str, Found]]:
    spans = find_spans(job, inventory)
    probabilities = classify_spans(job, inventory, model, [span for own in spans.values() for span in own])
    first = 0
    for path, own in spans.items():
        rows, first = probabilities[first : first + len(own)], first + len(own)
        if path in inventory.recordings:
            segments = Windows(np.array([span.start_s for span in own]), np.array([span.end_s for span in own]), rows)
            yield path, finder.in_segments(segments, inventory.recordings[path].info.duration_s)


def _cost(recording: Recording) -> float:
    return len(recording.info.chunk_first_frames) / CHUNKS_PER_TASK
