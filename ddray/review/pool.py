"""The sampled moments of a history, each told by how it differs from its driver's normal driving.

Without that difference, the moments most like any one would be those of the same shirt in the same car.
"""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ddray import storage
from ddray.arrays import BoolArray, FloatArray, IntArray
from ddray.detection.history import DetectionInfo, History, VideoRow
from ddray.review.glimpses import LOOKS, MEANING, OPINION, POSTURE, Glimpses, KeptChunk
from ddray.review.sampling import sampled_chunks

WEIGHTS = {LOOKS: 1.0, POSTURE: 0.4, OPINION: 0.15}
LEAST_NORMAL_GLIMPSES = 6
"""With fewer, a trip is measured against its driver's other trips, and a driver against all."""

type Baselines = Mapping[tuple[object, ...], FloatArray]


@dataclass(frozen=True)
class Embedding:
    baselines: Baselines
    """By part and by whose they are."""
    scales: dict[str, FloatArray]
    """Of each column of each part. They give a usual moment's part the length 1."""

    def vectors(self, video: VideoRow, glimpses: Glimpses, more: Baselines | None = None) -> FloatArray:
        """What is not kept is taken for normal driving."""
        baselines = ChainMap(dict(self.baselines), dict(more)) if more else self.baselines
        parts = [
            WEIGHTS[name] * np.nan_to_num(_risen(baselines, video, glimpses, name) / scale)
            if name in glimpses.parts
            else np.zeros((len(glimpses.bounds_s), len(scale)))
            for name, scale in self.scales.items()
        ]
        return np.hstack(parts, dtype=np.float32)


@dataclass(frozen=True)
class Pool:
    """Each array has a row per moment."""

    rows: IntArray
    """Of their videos in the history."""
    bounds_s: FloatArray
    can_be_watched: BoolArray
    opinions: FloatArray
    directions: FloatArray
    """Unit vectors."""
    oddness: FloatArray
    """How far it lies from its driver's normal driving. A usual moment has about 1."""
    unrest: FloatArray
    """How much changes within it, as a share of that. It is high where one action gives way to another."""
    meanings: FloatArray | None
    """Rows are NaN where SigLIP's features are not kept."""
    embedding: Embedding

    @classmethod
    def read(cls, folder: str, history: History) -> Pool | None:
        """Return None if the model saw no driver."""
        (chunks, gone), info = sampled_chunks(history), history.info
        if not (info and chunks):
            return None
        videos = history.videos.take([row for row, _ in chunks]).to_pylist()
        # Named by the store's path, so that they are read several at once from S3.
        tasks = {f"{info.store or folder}/{n}": (videos[n], number) for n, (_, number) in enumerate(chunks)}
        read = storage.read_each(lambda task: KeptChunk.read(folder, info, *tasks[task]).throughout(), list(tasks))
        rows = np.repeat([row for row, _ in chunks], [len(each.bounds_s) for each in read])
        if not (pairs := [(video, each) for video, each in zip(videos, read, strict=True) if len(each.bounds_s)]):
            return None

        baselines = baselines_of(pairs, info)
        names = [name for name in WEIGHTS if any(name in each.parts for _, each in pairs)]
        embedding = Embedding(baselines, {name: _scales(baselines, pairs, name) for name in names})
        vectors = np.concatenate([embedding.vectors(*pair) for pair in pairs])
        lengths = np.linalg.norm(vectors, axis=1)
        oddness = lengths / (np.median(lengths) or 1)
        spreads = np.concatenate([each.spreads.get(names[0], np.zeros(len(each.bounds_s))) for _, each in pairs])
        return cls(
            rows=rows,
            bounds_s=np.concatenate([each.bounds_s for _, each in pairs]),
            can_be_watched=~np.isin(rows, list(gone)),
            opinions=np.nan_to_num(np.concatenate([each.parts[OPINION] for _, each in pairs])),
            directions=unit_rows(vectors),
            oddness=oddness,
            unrest=np.nan_to_num(spreads) / embedding.scales[names[0]].mean() / np.maximum(oddness, 1),
            meanings=_meanings(baselines, pairs),
            embedding=embedding,
        )


def unit_rows(vectors: FloatArray) -> FloatArray:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))


def normal_shares(opinions: FloatArray, info: DetectionInfo) -> FloatArray:
    return np.asarray(opinions[:, np.isin(info.labels, [info.normal, *info.normals])].sum(axis=1))


def baselines_of(pairs: Iterable[tuple[VideoRow, Glimpses]], info: DetectionInfo) -> Baselines:
    """Return the medians of what the model took for normal driving."""
    groups: dict[tuple[object, ...], list[FloatArray]] = defaultdict(list)
    for video, glimpses in pairs:
        if OPINION in glimpses.parts:
            is_normal = normal_shares(glimpses.parts[OPINION], info) > 0.5
            for name, part in glimpses.parts.items():
                for key in _baseline_keys(video, name):
                    groups[key] += list(part[is_normal & ~np.isnan(part[:, 0])])
    return {
        key: np.median(rows[:: len(rows) // 500 + 1], axis=0)
        for key, rows in groups.items()
        if len(rows) >= LEAST_NORMAL_GLIMPSES
    }


def _baseline_keys(video: VideoRow, name: str) -> list[tuple[object, ...]]:
    return [(name, video["trip"]), (name, video["camera"], video["performer"]), (name,)]


def _risen(baselines: Baselines, video: VideoRow, glimpses: Glimpses, name: str, share: float = 1.0) -> FloatArray:
    usual = next((baselines[key] for key in _baseline_keys(video, name) if key in baselines), 0.0)
    return np.asarray(glimpses.parts[name] - share * usual)


def _scales(baselines: Baselines, pairs: Sequence[tuple[VideoRow, Glimpses]], name: str) -> FloatArray:
    risen = np.concatenate([_risen(baselines, video, each, name) for video, each in pairs if name in each.parts])
    known = risen[~np.isnan(risen[:, 0])]
    if name == OPINION or not len(known):
        return np.full(risen.shape[1], 0.25, np.float32)
    # Angles and lengths have no common unit.
    columns = np.maximum(known.std(axis=0), 1e-2) if name == POSTURE else np.ones(known.shape[1], np.float32)
    return np.asarray(columns * max(np.median(np.linalg.norm(known / columns, axis=1)), 1e-3))


def _meanings(baselines: Baselines, pairs: Sequence[tuple[VideoRow, Glimpses]]) -> FloatArray | None:
    found = {
        n: _risen(baselines, video, each, MEANING) for n, (video, each) in enumerate(pairs) if MEANING in each.parts
    }
    if not found:
        return None
    width = next(iter(found.values())).shape[1]
    return np.concatenate(
        [found.get(n, np.full((len(each.bounds_s), width), np.nan, np.float32)) for n, (_, each) in enumerate(pairs)]
    )
