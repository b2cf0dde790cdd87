"""Short stretches of video as vectors, read from what detection kept."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ddray.arrays import BoolArray, FloatArray, known_mean
from ddray.descriptors.fusion import postures
from ddray.descriptors.mcsm import fill_missing_joints
from ddray.descriptors.sequences import frames_with_driver
from ddray.detection.events import column_rows
from ddray.detection.history import DetectionInfo, VideoRow
from ddray.detection.kept import read_kept
from ddray.detection.ledger import probabilities_file
from ddray.errors import DamagedFileError
from ddray.extractors.pose import Pose
from ddray.extractors.siglip.extractor import SHAPE, VECTORS, Siglip
from ddray.store.files import read_table
from ddray.store.samples import Samples
from ddray.store.store import Store
from ddray.video.source import CHUNK_S

log = logging.getLogger(__name__)

LENGTH_S, STEP_S = 2.0, 1.0
LOOKS, POSTURE, OPINION, MEANING = "looks", "posture", "opinion", "meaning"
"""OPINION is the model's probabilities. MEANING lies in the space of the sentences."""
MEANING_WEIGHTS = np.array([0.5, 0.15, 0.15, 0.2], np.float32)
"""Of VECTORS."""
LEAST_JUDGED_SHARE = 0.75

_SIGNS = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), SHAPE)
"""With them a picture's rows add up to one, and the angles between pictures stay about the same."""


@dataclass(frozen=True)
class Glimpses:
    """Spans of one video."""

    bounds_s: FloatArray
    """(spans, 2)."""
    parts: dict[str, FloatArray]
    """Each span's mean of what is kept. A row is NaN where there is nothing."""
    spreads: dict[str, FloatArray]
    """How far its samples lie from that mean."""


@dataclass(frozen=True)
class KeptChunk:
    start_s: float
    end_s: float
    samples: Mapping[str, Samples]

    @classmethod
    def read(cls, folder: str, info: DetectionInfo, video: VideoRow, number: int) -> KeptChunk:
        """What a nightly run has replaced meanwhile, or what is damaged, is left out."""
        start_s, samples = number * CHUNK_S, dict[str, Samples]()
        end_s = min(start_s + CHUNK_S, video["duration_s"])
        try:
            samples |= _opinions(folder, video["key"], info.labels, start_s, end_s) if video["key"] else {}
        except (FileNotFoundError, DamagedFileError) as error:
            log.debug("%s has no probabilities: %s", video["video"], error)
        try:
            samples |= _features(Store(info.store), video, number) if info.store else {}
        except DamagedFileError as error:
            log.warning("%s", error)
        return cls(start_s, end_s, samples)

    def throughout(self) -> Glimpses:
        """Return overlapping spans of the time in which the model saw a driver."""
        length_s = min(LENGTH_S, self.end_s - self.start_s)
        starts_s = np.arange(self.start_s, self.end_s - length_s + 1e-6, STEP_S)
        bounds_s = np.column_stack([starts_s, starts_s + length_s])
        if not (opinions := self.samples.get(OPINION)):
            return self.at(bounds_s[:0])
        judged_s = _inside(opinions, bounds_s).sum(axis=1) / opinions.rate_hz
        return self.at(bounds_s[judged_s >= LEAST_JUDGED_SHARE * length_s - 1 / opinions.rate_hz])

    def at(self, bounds_s: FloatArray) -> Glimpses:
        parts, spreads = {}, {}
        for name, samples in self.samples.items():
            inside = _inside(samples, bounds_s).astype(np.float32)
            with np.errstate(invalid="ignore"):
                weights = inside / inside.sum(axis=1, keepdims=True)
            parts[name] = weights @ samples.values
            variances = weights @ np.square(samples.values).sum(axis=1) - np.square(parts[name]).sum(axis=1)
            spreads[name] = np.sqrt(np.maximum(variances, 0))
        return Glimpses(bounds_s, parts, spreads)


def feature_keys(video: VideoRow) -> dict[str, str]:
    """Return the keys of those of its features that glimpses are made from."""
    return {
        name: key for name, key in json.loads(video["features"] or "{}").items() if name in (Pose.name, Siglip.name)
    }


def _inside(samples: Samples, bounds_s: FloatArray) -> BoolArray:
    """A span shorter than the time between samples reaches as far as that."""
    slack_s = np.maximum(1 / samples.rate_hz - np.diff(bounds_s), 0) / 2 + 1e-4
    return np.asarray(
        (samples.times_s >= bounds_s[:, :1] - slack_s) & (samples.times_s < bounds_s[:, 1:] + slack_s - 2e-4)
    )


def _opinions(folder: str, key: str, labels: list[str], start_s: float, end_s: float) -> dict[str, Samples]:
    """Return them on an even grid and under the latest model's labels, whichever model judged the video."""
    table, rate_hz = read_table(probabilities_file(folder, key)), 10
    if not len(table):
        return {}
    times_s = np.arange(start_s + 0.5 / rate_hz, end_s, 1 / rate_hz)
    steps = np.maximum(np.searchsorted(table["start_s"].to_numpy(), times_s, "right") - 1, 0)
    is_covered = (table["start_s"].to_numpy()[steps] <= times_s) & (times_s < table["end_s"].to_numpy()[steps])
    rows = column_rows(table["probabilities"])[steps]
    is_seen = is_covered & rows.any(axis=1)
    renaming = np.equal.outer(json.loads(table.schema.metadata[b"labels"]), labels).astype(np.float32)
    return {OPINION: Samples(times_s[is_seen], rows[is_seen] @ renaming, rate_hz)}


def _features(store: Store, video: VideoRow, number: int) -> dict[str, Samples]:
    kept, found = read_kept(store, feature_keys(video), f"{video['content_id']}-{number:05}.parquet"), {}
    if (pose := kept.get(Pose.name)) and (is_seen := frames_with_driver(pose.values)).any():
        rows = postures(fill_missing_joints(pose.values))[is_seen].astype(np.float32)
        found[POSTURE] = Samples(pose.times_s[is_seen], np.nan_to_num(rows), pose.rate_hz)
    if (pictures := kept.get(Siglip.name)) and len(pictures.times_s):
        vectors = pictures.values.astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
        vectors = np.where(np.isnan(vectors), np.nan_to_num(known_mean(vectors, axis=0)), vectors)
        found[LOOKS] = Samples(pictures.times_s, (vectors * _SIGNS).sum(axis=1), pictures.rate_hz)
        found[MEANING] = Samples(pictures.times_s, MEANING_WEIGHTS @ vectors[:, : len(VECTORS)], pictures.rate_hz)
    return found
