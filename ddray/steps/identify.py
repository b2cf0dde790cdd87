"""Hashing and probing one input."""

from dataclasses import dataclass

from ddray.data.index import Identity
from ddray.settings.job import Settings
from ddray.steps.watchdog import deadline
from ddray.video.content_id import content_id
from ddray.video.probe import probe
from ddray.video.source import Source
from ddray.vision.openpose.json_files import probe_json

SLOWEST_BYTES_PER_S = 1e6


@dataclass(frozen=True)
class Identifier:
    settings: Settings
    stall_s: float | None

    def __call__(self, source: Source) -> Identity:
        with deadline(self.stall_s and self.stall_s + source.size / SLOWEST_BYTES_PER_S + len(source.parts)):
            if source.kind == "openpose":
                info = probe_json(source, self.settings.dataset.frame_size)
            else:
                info = probe(source, self.settings.camera_for(source.path))
        return Identity(content_id(source), info)
