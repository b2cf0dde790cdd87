"""One chunk extracted and classified step by step."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ddray import storage
from ddray.arrays import BoolArray, FloatArray, IntArray
from ddray.descriptors.catalogue import Clip, describe, descriptors_of
from ddray.descriptors.fusion import LOOKS
from ddray.descriptors.sequences import frames_with_driver
from ddray.detection.cabin import CabinWatcher
from ddray.detection.events import rows_column
from ddray.detection.kept import kept_file, read_kept
from ddray.detection.smoothing import LEAST_ABSENCE_S
from ddray.extractors.extraction import work_on_chunks
from ddray.extractors.inventory import Inventory
from ddray.extractors.pose import Pose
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
    features: frozenset[str]

    @classmethod
    def make(cls, model: TrainedModel, settings: DetectSettings) -> WindowPlan:
        window_s = settings.window_s or float(np.clip(model.info.clip_s, *DEFAULT_WINDOW_BOUNDS_S))
        return cls(model.paths, model_key(model), settings.step_s, window_s, frozenset(model.features))

    def keys_of(self, recording: Recording) -> dict[str, str]:
        return {feature: key for feature, key in recording.keys.items() if feature in self.features}

    def file(self, store: Store, chunk: Chunk) -> str:
        """Return where the chunk's probabilities lie."""
        key = make_key(self.model_key, self.step_s, self.window_s, self.keys_of(chunk.recording))
        return store.file("windows", key, chunk.file_name)


def classify_windows(job: Job, inventory: Inventory, windows: WindowPlan, spans: Iterable[Span]) -> None:
    """Fill the store with the probabilities of the chunks that the spans lie in."""
    files = [(chunk, windows.file(job.store, chunk)) for span in spans for chunk in span.chunks]
    present = job.store.present({file for _, file in files})
    work = WindowClassifier(job.store, CabinWatcher.make(job.store, inventory.plan), windows)
    work_on_chunks(job, inventory, "Detecting", work, [chunk for chunk, file in files if file not in present])


def needing_no_footage(
    job: Job, inventory: Inventory, model: TrainedModel, recordings: Iterable[Recording]
) -> dict[str, Recording]:
    """Return, by path, those whose first chunk can be scored from the store alone."""
    store, plan = job.store, WindowPlan.make(model, job.settings.detect)
    watcher = CabinWatcher.make(store, inventory.plan)

    def is_stored(recording: Recording) -> bool:
        chunk, keys = Chunk(recording, 0), plan.keys_of(recording)
        ways = ((kept_file(store, key, chunk.file_name), store.chunk_file(name, chunk)) for name, key in keys.items())
        return store.has(watcher.view_file(chunk)) and (
            store.has(plan.file(store, chunk)) or all(any(map(store.has, files)) for files in ways)
        )

    return {each.source.path: each for each in recordings if plan.keys_of(each) and is_stored(each)}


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
        write_table(self.windows.file(self.store, chunk), steps)

    def _excerpt(self, chunk: Chunk) -> Excerpt:
        """Decode only for what the store lacks."""
        keys, needed, info = chunk.recording.keys, self.windows.keys_of(chunk.recording), chunk.recording.info
        if (
            Pose.name in keys
            and not self.store.has(kept_file(self.store, keys[Pose.name], chunk.file_name))
            and all(self.store.has(self.store.chunk_file(feature, chunk)) for feature in needed)
        ):
            self.watcher.watch(chunk, [Pose.name])  # It tells whether those that `eval` or `train` stored will do.
        samples = read_kept(self.store, keys, chunk.file_name)
        if not needed.keys() <= samples.keys():
            self.watcher.watch(chunk, keys.keys() - samples.keys())
            samples = read_kept(self.store, keys, chunk.file_name)
        return Excerpt(chunk.start_s, chunk.end_s, (info.width, info.height), {name: samples[name] for name in needed})


def classify_steps(model: TrainedModel, excerpt: Excerpt, step_s: float, window_s: float) -> pa.Table:
    """Return each step's start and end, and the probabilities of the whole and the short window around it."""
    count = max(1, round((excerpt.end_s - excerpt.start_s) / step_s))
    edges_s = np.append(excerpt.start_s + np.arange(count) * step_s, excerpt.end_s).round(6)
    found = classify_moments(model, excerpt, (edges_s[:-1] + edges_s[1:]) / 2, step_s, window_s)
    columns = {name: rows_column(rows) for name, rows in found.items()}
    return pa.table({"start_s": edges_s[:-1], "end_s": edges_s[1:], **columns})


def classify_moments(
    model: TrainedModel, excerpt: Excerpt, centres_s: FloatArray, step_s: float, window_s: float
) -> dict[str, FloatArray]:
    count, is_in_view = len(centres_s), _is_recorded(excerpt, centres_s)
    if model.model.needs_driver and is_in_view.any():
        is_in_view &= ~_is_away(excerpt.samples[Pose.name], centres_s)
    found: dict[str, FloatArray] = {}
    for name, length_s in (("whole", window_s), ("short", min(window_s, max(SHORT_WINDOW_S, step_s)))):
        found[name] = np.zeros((count, len(model.info.labels)), np.float32)
        found[name][is_in_view] = _classify_around(model, excerpt, centres_s[is_in_view], length_s)
    if model.words:
        words, familiarity = np.zeros((count, len(model.words.info.labels))), np.zeros((count, 2))
        clips, window_of_step = _windows(excerpt, centres_s[is_in_view], WORDS_WINDOW_S, [LOOKS])
        words[is_in_view] = model.words.model.predict_proba(clips)[window_of_step]
        clips, window_of_step = _windows(excerpt, centres_s[is_in_view], window_s, [LOOKS])
        familiarity[is_in_view] = model.familiarity(clips)[window_of_step]
        found |= {"words": words, "familiarity": familiarity}
    return found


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
