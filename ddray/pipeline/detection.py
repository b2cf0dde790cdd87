"""The events of long recordings: chunks are classified across the workers, then each recording is read as a whole."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from ddray.data.dataset import Dataset
from ddray.data.events import Event, Windows
from ddray.data.recording import Recording
from ddray.pipeline.extraction import run_on_chunks
from ddray.pipeline.inventory import Inventory
from ddray.pipeline.job import Job
from ddray.pipeline.prediction import classify_spans, inventory_for_model
from ddray.pipeline.segmentation import find_spans
from ddray.pipeline.stage import Failed, Stage, run_stage
from ddray.steps.classify_windows import WindowClassifier, WindowPlan
from ddray.steps.find_events import EventFinder, Found, uses_segments
from ddray.steps.trained_model import TrainedModel

CHUNKS_PER_TASK = 500


def detect_recordings(job: Job, dataset: Dataset, model: TrainedModel) -> tuple[Inventory, dict[str, list[Event]]]:
    """Return the events of each whole recording by its path. Those that fail are in the inventory's failures."""
    inventory = inventory_for_model(job, dataset, model)
    return inventory, {path: events for path, (_, events) in find_events(job, inventory, model)}


def find_events(job: Job, inventory: Inventory, model: TrainedModel) -> Iterator[tuple[str, Found]]:
    """Yield the probabilities and events of one recording at a time, once all have been classified."""
    finder = EventFinder.make(model, job.settings.detect)
    return (_in_segments if uses_segments(model) else _in_windows)(job, inventory, model, finder)


def _in_windows(
    job: Job, inventory: Inventory, model: TrainedModel, finder: EventFinder
) -> Iterator[tuple[str, Found]]:
    store, plan = job.store, WindowPlan.make(model, job.settings.detect)
    finished = cache(store.finished)
    pending = []
    for recording in inventory.recordings.values():
        names = finished(*plan.folder(recording))
        pending += [chunk for chunk in recording.chunks if chunk.file_name not in names]
    for _ in run_on_chunks(
        job, inventory, "Detecting", partial(WindowClassifier, store, inventory.recipe, plan), pending
    ):
        pass

    recordings = list(inventory.recordings.values())
    stage = Stage[Recording, Found](
        "Finding events", "recordings", lambda _: partial(finder.in_stored_steps, store, plan), _cost
    )
    for recording, outcome in run_stage(job.cluster, stage, recordings, sum(map(_cost, recordings)) <= 1):
        if isinstance(outcome, Failed):
            inventory.fail(recording.source.path, outcome.reason)
        else:
            yield recording.source.path, outcome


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
