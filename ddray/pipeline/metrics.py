"""A stage's progress through videos as Ray metrics, which the cluster exports to Prometheus."""

import time
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

from ddray.data.recording import Chunk
from ddray.pipeline.cluster import is_connected
from ddray.pipeline.inventory import Inventory

DESCRIPTIONS = {
    "ddray_frames_per_second": "Frames of video finished per second, since the stage began",
    "ddray_videos_done": "Videos whose every chunk is finished, by this job or an earlier one",
    "ddray_videos_failed": "Videos that this job lists as failed",
}


class VideoMetrics:
    def __init__(self, stage: str, inventory: Inventory, pending: Iterable[Chunk]) -> None:
        self._stage, self._inventory = stage, inventory
        self._chunks_left = Counter(chunk.recording.source.path for chunk in pending)
        self._done = len(inventory.recordings.keys() - self._chunks_left.keys())
        self._frames = 0
        self._started = time.monotonic()

    def count(self, chunk: Chunk) -> None:
        info, path = chunk.recording.info, chunk.recording.source.path
        first, *following = info.chunk_first_frames[chunk.number : chunk.number + 2]
        self._frames += (following[0] if following else info.frame_count) - first
        self._chunks_left[path] -= 1
        self._done += not self._chunks_left[path]

    def publish(self) -> None:
        if is_connected():
            values = self._frames / (time.monotonic() - self._started), self._done, len(self._inventory.failures)
            for gauge, value in zip(_gauges(), values, strict=True):
                gauge.set(value, {"stage": self._stage})


@cache
def _gauges() -> list[Any]:
    from ray.util.metrics import Gauge

    return [Gauge(name, description, tag_keys=("stage",)) for name, description in DESCRIPTIONS.items()]
