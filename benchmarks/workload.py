"""What the rows work on. Each input is made when a row first asks for it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.footage import write_clip, write_dashcam_clip
from benchmarks.product import prepared
from ddray.demo import write_demo_dataset
from ddray.extractors.plan import ExtractionPlan
from ddray.settings import Settings, make_settings
from ddray.store.recording import Chunk

WORKERS = 2


@dataclass(frozen=True)
class Size:
    frames: int
    """Of the clip for rows on one core. Those with a slow network take a share of it."""
    drivers: int
    """Of the drawn data set."""
    extraction_s: float
    """How long the extraction job keeps two workers busy, at least."""
    search: Mapping[str, Any]
    """The search's evaluation settings."""


_WHOLE = {"experiments": ["adf-key-lstm"]}
_QUICK = {**_WHOLE, "quick": True, "outer_folds": 2, "inner_folds": 2}
SIZES = {
    "smoke": Size(30, 3, 3, _QUICK),
    "standard": Size(240, 10, 120, _WHOLE),
    "full": Size(900, 20, 240, _WHOLE),
}


@dataclass(frozen=True, eq=False)
class Workload:
    folder: Path
    size: Size
    precision: str
    repeats: int
    video: Path | None = None
    given_dataset: Path | None = None
    given_model: Path | None = None

    @property
    def config(self) -> dict[str, Any]:
        return {"store": str(self.folder / "store"), "precision": self.precision, "cluster": {"gpus_per_worker": 0}}

    def settings(self, **changes: Any) -> Settings:
        return make_settings(self.config, changes)

    @cached_property
    def dataset(self) -> Path:
        return self.given_dataset or Path(write_demo_dataset(str(self.folder / "dataset"), self.size.drivers))

    def clip(self, frames: int | None = None, size: tuple[int, int] | None = None) -> Path:
        frames = frames or self.size.frames
        path = self.folder / f"{'-'.join(map(str, [frames, *(size or ())]))}.mp4"
        return path if path.exists() else write_clip(path, frames, size, self.video)

    def dashcam_clip(self, codec: str) -> Path:
        return write_dashcam_clip(self.folder / f"dashcam-{codec}.mp4", self.size.frames, self.video, codec)

    def extractor(self, clip: Path, features: Iterable[str], **changes: Any) -> tuple[ExtractionPlan, Chunk]:
        """Return what a worker holds, and the clip's one chunk."""
        recording, extraction = prepared(clip, features, self.settings(**changes))
        (chunk,) = recording.chunks
        return extraction, chunk
