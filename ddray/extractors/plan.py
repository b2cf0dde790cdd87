"""What a job extracts and how, settled once so that every worker does the same, and one chunk decoded into it."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from ddray.arrays import Array, IntArray
from ddray.errors import DdrayError
from ddray.extractors.pose import KeypointFiles
from ddray.extractors.protocol import EXTRACTORS, Extractor, NetworkExtractor
from ddray.keys import make_key
from ddray.runtime.isolation import watched
from ddray.settings import Camera, Settings
from ddray.store.recording import Chunk
from ddray.store.samples import Excerpt, Samples
from ddray.video.decode import decode_sampled

DECODING_VERSION = 1
"""Raise it when decoding or sampling gives other frames."""
READ_AHEAD_FRAMES = 32


class FeatureOrigin(BaseModel):
    """What computed one extracted feature."""

    fingerprint: list[Any]
    precision: str | None = None

    def change_to(self, now: FeatureOrigin | None) -> str | None:
        """Say how `now` differs, if it does."""
        if now and now.fingerprint != self.fingerprint:
            return f"its network or algorithm was {self.fingerprint}, and is now {now.fingerprint}"
        if now and self.precision not in (None, now.precision):
            return f"its precision was {self.precision}, and is now {now.precision} (the setting `precision`)"
        return None


@dataclass(frozen=True)
class Extracted:
    frames: IntArray
    samples: Samples


@dataclass(frozen=True)
class ExtractionPlan:
    settings: Settings
    features: tuple[str, ...]
    """Those that are wanted and those that they need."""
    extractors: Mapping[str, Extractor]
    """Of `features`, unless no input has pictures."""
    origins: Mapping[str, FeatureOrigin]

    @classmethod
    def make(
        cls, settings: Settings, features: Iterable[str], has_pictures: bool = True, on_gpu: Collection[str] = ()
    ) -> Self:
        """Fetch the weights that are needed, so that missing ones stop the job before any work does."""
        kinds = extractors_for(features)
        extractors = {
            kind.name: kind(settings, kind.device_for(settings, kind.name in on_gpu))
            for kind in (kinds if has_pictures else ())
        }
        origins = {
            name: FeatureOrigin(fingerprint=each.fingerprint(), precision=each.precision)
            for name, each in extractors.items()
        }
        return cls(settings, tuple(kind.name for kind in kinds), extractors, origins)

    @property
    def asks_gpu_workers(self) -> bool:
        return any(isinstance(each, NetworkExtractor) for each in self._on_gpu)

    @property
    def holds_gpu(self) -> bool:
        """Whether a user's extractor needs a GPU in the process that decodes."""
        return any(not isinstance(each, NetworkExtractor) for each in self._on_gpu)

    @property
    def _on_gpu(self) -> list[Extractor]:
        return [each for each in self.extractors.values() if each.device and each.device.kind == "gpu"]

    def identities(self, camera: Camera, has_pictures: bool = True) -> dict[str, dict[str, Any]]:
        """Return, for each feature that such a recording gives, all that decides its values but the content."""
        files = {KeypointFiles.name: KeypointFiles(self.settings)} if KeypointFiles.name in self.features else {}
        identities: dict[str, dict[str, Any]] = {}
        for name, extractor in (self.extractors if has_pictures else files).items():
            identity = {"feature": name, "decoding": DECODING_VERSION, **extractor.identity(camera)}
            identity["algorithm"] = self.origins[name].fingerprint if has_pictures else extractor.fingerprint()
            if extractor.precision:
                identity["precision"] = extractor.precision
            if extractor.needs:
                identity[extractor.needs] = make_key(identities[extractor.needs])
            if digest := EXTRACTORS.digest(name):
                identity["code"] = digest
            identities[name] = identity
        return identities

    def excerpt(self, chunk: Chunk) -> Excerpt:
        """Return every feature of the chunk, storing none."""
        info = chunk.recording.info
        samples = {name: found.samples for name, found in self.extract(chunk, chunk.recording.keys, {}).items()}
        return Excerpt(chunk.start_s, chunk.end_s, (info.width, info.height), samples)

    def extract(self, chunk: Chunk, features: Collection[str], known: Mapping[str, Extracted]) -> dict[str, Extracted]:
        """Decode the chunk once for all `features`. `known` has those that they need and that are not among them."""
        recording = chunk.recording
        if not recording.source.has_pictures:
            files = KeypointFiles(self.settings)
            return {files.name: _extracted(files, chunk, *files.read(chunk))}

        wanted = {name: each for name, each in self.extractors.items() if name in features}
        collectors = {}
        for name, extractor in wanted.items():
            with EXTRACTORS.blaming(name):
                collectors[name] = extractor.start(recording.camera)
        among = {name: each.needs for name, each in wanted.items() if each.needs}
        rates = {name: self.extractors[name].rate for name in (*wanted, *among.values())}
        decoded = decode_sampled(recording.source, recording.camera, recording.info, chunk.number, rates, among)
        frames = watched(decoded, self.settings.cluster.stall_s)
        indices, times_s = defaultdict(list), defaultdict(list)
        for frame, wanted_by in _read_ahead(frames) if self._on_gpu else frames:
            for name in wanted_by & wanted.keys():
                with EXTRACTORS.blaming(name):
                    collectors[name].add(wanted[name].picture(frame))
                indices[name].append(frame.index)
                times_s[name].append(frame.time_s)

        results = dict(known)
        for name, extractor in wanted.items():
            source = results[extractor.needs] if extractor.needs else None
            needed = source.samples.values[np.searchsorted(source.frames, indices[name])] if source else None
            with EXTRACTORS.blaming(name):
                values = collectors[name].finish(needed)
            results[name] = _extracted(extractor, chunk, indices[name], times_s[name], values)
        return {name: results[name] for name in wanted}


def extractors_for(features: Iterable[str]) -> list[type[Extractor]]:
    """Return the extractors of the named features, after those of the features that they need."""
    named = EXTRACTORS.named(features)
    kinds = EXTRACTORS.named(name for kind in named for name in (kind.name, kind.needs) if name)
    return sorted(kinds, key=lambda kind: kind.needs is not None)


def _extracted(extractor: Extractor, chunk: Chunk, frames: Any, times_s: Any, values: Array) -> Extracted:
    if len(values) != len(frames):
        raise DdrayError(f'The extractor of "{extractor.name}" gave {len(values)} values for {len(frames)} frames.')
    info = chunk.recording.info
    rate_hz = info.frame_count / info.duration_s if extractor.rate == "all" else extractor.rate
    return Extracted(np.asarray(frames, np.int64), Samples(np.asarray(times_s, np.float64), values, rate_hz))


def _read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Decode in a thread of its own, so that the core does not wait for a GPU."""
    with ThreadPoolExecutor(max_workers=1) as reader:
        coming = deque(reader.submit(next, items, None) for _ in range(READ_AHEAD_FRAMES))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, items, None))
            yield item
