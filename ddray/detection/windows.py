"""One chunk extracted and classified step by step. Detection keeps only its probabilities."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from ddray import storage
from ddray.arrays import BoolArray, FloatArray, IntArray
from ddray.descriptors.catalogue import Clip, describe, descriptors_of
from ddray.descriptors.fusion import LOOKS
from ddray.descriptors.sequences import frames_with_driver
from ddray.detection.cabin import CabinWatcher
from ddray.detection.events import rows_column
from ddray.detection.smoothing import LEAST_ABSENCE_S
from ddray.extractors.extraction import work_on_chunks
from ddray.extractors.inventory import Inventory
from ddray.keys import make_key
from ddray.models.saved import ARRAYS_FILE, TrainedModel
from ddray.runtime.job import Job
from ddray.settings import DetectSettings
from ddray.store.files import write_table
from ddray.store.recording import Chunk, Recording, Span
from ddray.store.samples import Excerpt, Samples
from ddray.store.store import Store
from ddray.video.sampling import nearest_samples

VERSION = 2
"""Raise it when the same windows get other probabilities, so that stored ones are computed again."""
DEFAULT_WINDOW_BOUNDS_S = (1.0, 5.0)
SHORT_WINDOW_S = 1.0
WORDS_WINDOW_S = 1.5
FARTHEST_FRAME_S = 1.0
"""Where a step is farther from every frame, the recording has a gap."""


def model_key(model: TrainedModel) -> str:
    """Return a key of all that decides the model's answers, wherever its folder lies."""
    if model.is_pretrained:  # Its arrays differ in the last digits between machines.
        return make_key(VERSION, model.info.key)
    state = hashlib.sha256(storage.read_bytes(storage.join(model.path, ARRAYS_FILE))).hexdigest()
    versions = [descriptor.fingerprint for descriptor in descriptors_of(model.descriptors)]
    info = model.info
    extras = filter(None, [info.code, model.words and model.words.info.key])
    return make_key(VERSION, state, versions, info.experiment, info.settings, info.labels, *extras)


@dataclass(frozen=True)
class WindowPlan:
    model_paths: tuple[str, str | None]
    model_key: str
    step_s: float
    window_s: float

    @classmethod
    def make(cls, model: TrainedModel, settings: DetectSettings) -> WindowPlan:
        window_s = settings.window_s or float(np.clip(model.info.clip_s, *DEFAULT_WINDOW_BOUNDS_S))
        return cls(model.paths, model_key(model), settings.step_s, window_s)

    def folder(self, recording: Recording) -> tuple[str, str]:
        """Return where in a store the recording's probabilities lie."""
        key = make_key(self.model_key, self.step_s, self.window_s, dict(recording.keys))
        return "windows", key


def classify_windows(job: Job, inventory: Inventory, windows: WindowPlan, spans: Iterable[Span]) -> None:
    """Fill the store with the probabilities of the chunks that the spans lie in."""
    finished = cache(job.store.finished)
    pending: list[Chunk] = []
    for span in spans:
        names = finished(*windows.folder(span.recording))
        pending += [chunk for chunk in span.chunks if chunk.file_name not in names]
    work = WindowClassifier(job.store, CabinWatcher.make(job.store, inventory.plan), windows)
    work_on_chunks(job, inventory, "Detecting", work, pending)


@dataclass
class WindowClassifier:
    store: Store
    watcher: CabinWatcher
    windows: WindowPlan

    @cached_property
    def _model(self) -> TrainedModel:
        return TrainedModel.load(*self.windows.model_paths)

    def __call__(self, chunk: Chunk) -> None:
        steps = classify_steps(self._model, self._excerpt(chunk), self.windows.step_s, self.windows.window_s)
        write_table(self.store.file(*self.windows.folder(chunk.recording), chunk.file_name), steps)

    def _excerpt(self, chunk: Chunk) -> Excerpt:
        features, span = chunk.recording.keys, chunk.recording.span(chunk.start_s, chunk.end_s)
        if all(self.store.has(self.store.chunk_file(feature, chunk)) for feature in features):
            stored = self.store.read_excerpt(span, features)
            # The watcher brightens dark frames for the pose, so there its pose differs, and all that is made from it.
            poses = self.watcher.watch(chunk, features.keys() & {"pose"}).samples
            if all(np.array_equal(poses[name].values, stored.samples[name].values, equal_nan=True) for name in poses):
                return stored
        return self.watcher.watch(chunk, features)


def classify_steps(model: TrainedModel, excerpt: Excerpt, step_s: float, window_s: float) -> pa.Table:
    """Return each step's start and end, and the probabilities of the whole and the short window around it."""
    count = max(1, round((excerpt.end_s - excerpt.start_s) / step_s))
    edges_s = np.append(excerpt.start_s + np.arange(count) * step_s, excerpt.end_s).round(6)
    centres_s = (edges_s[:-1] + edges_s[1:]) / 2
    is_in_view = _is_recorded(excerpt, centres_s)
    if model.model.needs_driver and is_in_view.any():
        is_in_view &= ~_is_away(excerpt.samples["pose"], centres_s)
    columns = {"start_s": edges_s[:-1], "end_s": edges_s[1:]}
    for name, length_s in (("whole", window_s), ("short", min(window_s, max(SHORT_WINDOW_S, step_s)))):
        probabilities = np.zeros((count, len(model.info.labels)), np.float32)
        probabilities[is_in_view] = _classify_around(model, excerpt, centres_s[is_in_view], length_s)
        columns[name] = rows_column(probabilities)
    if model.words:
        words, familiarity = np.zeros((count, len(model.words.info.labels))), np.zeros((count, 2))
        clips, window_of_step = _windows(excerpt, centres_s[is_in_view], WORDS_WINDOW_S, [LOOKS])
        words[is_in_view] = model.words.model.predict_proba(clips)[window_of_step]
        clips, window_of_step = _windows(excerpt, centres_s[is_in_view], window_s, [LOOKS])
        familiarity[is_in_view] = model.familiarity(clips)[window_of_step]
        columns |= {"words": rows_column(words), "familiarity": rows_column(familiarity)}
    return pa.table(columns)


def _is_recorded(excerpt: Excerpt, centres_s: FloatArray) -> BoolArray:
    densest = max(excerpt.samples.values(), key=lambda samples: len(samples.times_s))
    times_s, farthest_s = densest.times_s, max(FARTHEST_FRAME_S, 1 / densest.rate_hz)
    if not len(times_s):
        return np.zeros(len(centres_s), bool)
    distances_s = np.abs(times_s[nearest_samples(times_s, centres_s)] - centres_s)
    next_frames = np.searchsorted(times_s, centres_s)
    is_in_gap = np.isin(next_frames, next_frames[distances_s > farthest_s])
    frame_s = np.median(np.diff(times_s, append=excerpt.end_s))
    return ~is_in_gap | (distances_s <= min(frame_s, farthest_s))


def _is_away(pose: Samples, centres_s: FloatArray) -> BoolArray:
    """Return which steps lie in a long run of frames without a driver. A window would see past both its ends."""
    is_seen = frames_with_driver(pose.values)
    sightings_s = np.array([-np.inf, *pose.times_s[is_seen], np.inf])
    unseen_s = np.diff(sightings_s)[np.searchsorted(sightings_s, centres_s) - 1]
    is_long = unseen_s > LEAST_ABSENCE_S + 0.5 / pose.rate_hz
    return np.asarray(is_long & ~is_seen[nearest_samples(pose.times_s, centres_s)])


def _classify_around(model: TrainedModel, excerpt: Excerpt, centres_s: FloatArray, length_s: float) -> FloatArray:
    clips, window_of_step = _windows(excerpt, centres_s, length_s, model.descriptors)
    return model.classify(clips)[window_of_step]


def _windows(
    excerpt: Excerpt, centres_s: FloatArray, length_s: float, descriptors: Sequence[str]
) -> tuple[list[Clip], IntArray]:
    """Windows slide to stay inside the excerpt, so the steps near its ends share one."""
    length_s = min(length_s, excerpt.end_s - excerpt.start_s)
    slid_s = np.clip(centres_s - length_s / 2, excerpt.start_s, excerpt.end_s - length_s)
    starts_s, window_of_step = np.unique(slid_s, return_inverse=True)
    clips = [describe(excerpt.between(start_s, start_s + length_s), descriptors) for start_s in starts_s]
    return clips, window_of_step
