"""One chunk decoded once, into every feature that is wanted of it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ddray import storage
from ddray.arrays import Array, IntArray
from ddray.data import sample_tables
from ddray.data.excerpt import Excerpt, Samples
from ddray.data.formats import read_table
from ddray.data.recording import Chunk
from ddray.data.store import Store, read_all
from ddray.features.motion import MotionTracker
from ddray.steps.read_ahead import read_ahead
from ddray.steps.recipe import Recipe
from ddray.steps.watchdog import watched
from ddray.video.decode import decode_sampled
from ddray.vision.backbones import Backbone
from ddray.vision.dinov2 import DriverImages
from ddray.vision.estimators import ESTIMATORS
from ddray.vision.openpose.json_files import read_chunk


@dataclass(frozen=True)
class Extracted:
    frames: IntArray
    samples: Samples


class Extractor:
    """Holds one worker's networks, each loaded when it is first needed."""

    def __init__(self, recipe: Recipe, stall_s: float | None) -> None:
        self._recipe = recipe
        self._stall_s = stall_s
        self._networks: dict[str, Any] = {}

    def excerpt(self, chunk: Chunk) -> Excerpt:
        """Return every feature of the chunk, storing none."""
        info = chunk.recording.info
        samples = {name: found.samples for name, found in self.extract(chunk, chunk.recording.keys).items()}
        return Excerpt(chunk.start_s, chunk.end_s, (info.width, info.height), samples)

    def extract(self, chunk: Chunk, features: Collection[str], pose: Extracted | None = None) -> dict[str, Extracted]:
        """`pose` is the chunk's pose when that is not among `features`; the image features are placed by it."""
        recording = chunk.recording
        if recording.source.kind == "openpose":
            found = read_chunk(recording.source, recording.info, chunk.number, recording.camera, self._recipe.settings)
            return {"pose": self._extracted("pose", chunk, *found)}

        collectors = {feature: self._start(feature, chunk) for feature in features}
        rates = {feature: self._recipe.rate(feature) for feature in {*features, "pose"}}
        among = {"dinov2": "pose"} if "dinov2" in features else {}
        if not among and "pose" not in features:
            del rates["pose"]
        decoded = decode_sampled(recording.source, recording.camera, recording.info, chunk.number, rates, among)
        frames = watched(decoded, self._stall_s)
        indices, times_s = defaultdict(list), defaultdict(list)
        for frame, wanted_by in read_ahead(frames) if self._recipe.uses_gpu else frames:
            for feature in wanted_by & collectors.keys():
                collectors[feature].add(frame)
                indices[feature].append(frame.index)
                times_s[feature].append(frame.time_s)

        results: dict[str, Extracted] = {}
        for feature in sorted(features, key=lambda name: name == "dinov2"):
            if feature == "dinov2":
                pose = pose or results["pose"]
                values = collectors[feature].finish(pose.samples.values[np.searchsorted(pose.frames, indices[feature])])
            else:
                values = collectors[feature].finish()
            results[feature] = self._extracted(feature, chunk, indices[feature], times_s[feature], values)
        return results

    def _extracted(self, feature: str, chunk: Chunk, frames: Any, times_s: Any, values: Array) -> Extracted:
        info, rate = chunk.recording.info, self._recipe.rate(feature)
        rate_hz = info.frame_count / info.duration_s if rate == "all" else rate
        return Extracted(np.asarray(frames, np.int64), Samples(np.asarray(times_s, np.float64), values, rate_hz))

    def _start(self, feature: str, chunk: Chunk) -> Any:
        region = chunk.recording.camera.decoded_region
        if feature == "motion":
            return MotionTracker(region)
        if feature not in self._networks:
            self._networks[feature] = self._load(feature)
        return self._networks[feature].track(region) if feature == "pose" else self._networks[feature].start()

    def _load(self, feature: Any) -> Any:
        settings, runtime = self._recipe.settings, self._recipe.runtimes[feature]
        if feature == "pose":
            return ESTIMATORS[settings.pose.estimator].load(settings, runtime)
        return DriverImages(settings, runtime) if feature == "dinov2" else Backbone(feature, settings, runtime)


class StoreFiller:
    """Extracts what the store lacks of a chunk, and writes it there."""

    def __init__(self, store: Store, recipe: Recipe, stall_s: float | None) -> None:
        self._store = store
        self._extractor = Extractor(recipe, stall_s)

    def __call__(self, chunk: Chunk) -> int:
        """Return how many frames were sampled."""
        # Asked again here because an earlier try, or another job, may have got there since the listing.
        missing = [feature for feature in chunk.recording.keys if not self._is_stored(feature, chunk)]
        if not missing:
            return 0
        pose = self._stored_pose(chunk) if "dinov2" in missing and "pose" not in missing else None
        results = self._extractor.extract(chunk, missing, pose)
        for feature, found in results.items():
            self._store.write_samples(feature, chunk, found.frames, found.samples)
        return max(len(found.frames) for found in results.values())

    def _is_stored(self, feature: str, chunk: Chunk) -> bool:
        try:
            return storage.file_info(self._store.chunk_file(feature, chunk)).size > 0
        except FileNotFoundError:
            return False

    def _stored_pose(self, chunk: Chunk) -> Extracted:
        (table,) = read_all(read_table, [self._store.chunk_file("pose", chunk)])
        return Extracted(table["frame"].to_numpy(), sample_tables.from_table("pose", table))
