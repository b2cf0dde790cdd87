"""A recording whose content is known, and the parts of it that work is done on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ddray.settings import Camera
from ddray.video.source import CHUNK_S, Source, VideoInfo


@dataclass(frozen=True, slots=True)
class Recording:
    source: Source
    camera: Camera
    content_id: str
    info: VideoInfo
    keys: Mapping[str, str]
    """The key of each feature that the job wants and this kind of source can give."""

    def span(self, start_s: float | None = None, end_s: float | None = None) -> Span:
        duration_s = self.info.duration_s
        return Span(self, start_s or 0.0, duration_s if end_s is None else min(end_s, duration_s))

    @property
    def chunks(self) -> list[Chunk]:
        return [Chunk(self, number) for number in range(len(self.info.chunk_first_frames))]


@dataclass(frozen=True, slots=True)
class Chunk:
    recording: Recording
    number: int

    @property
    def start_s(self) -> float:
        return self.number * CHUNK_S

    @property
    def end_s(self) -> float:
        """The last chunk lasts until its last frame ends."""
        is_last = self.number == len(self.recording.info.chunk_first_frames) - 1
        return self.recording.info.duration_s if is_last else self.start_s + CHUNK_S

    @property
    def file_name(self) -> str:
        return f"{self.recording.content_id}-{self.number:05}.parquet"


@dataclass(frozen=True, slots=True)
class Span:
    recording: Recording
    start_s: float
    end_s: float

    @property
    def chunks(self) -> list[Chunk]:
        last = len(self.recording.info.chunk_first_frames) - 1
        first = min(int(self.start_s // CHUNK_S), last)
        stop = min(math.ceil(self.end_s / CHUNK_S), last + 1)
        return [Chunk(self.recording, number) for number in range(first, max(stop, first + 1))]

    def identity(self, features: tuple[str, ...]) -> list[object]:
        """Return all that decides what is computed from these `features` of the span. Names play no part."""
        keys = [self.recording.keys.get(feature) for feature in features]
        return [self.recording.content_id, self.start_s, self.end_s, keys]
