"""Where one recording's frames come from."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Source:
    path: str
    """Absolute and unique: a video file, or a name for the numbered files in `parts`."""
    size: int
    stamp: str
    """With `size`, changes whenever the content does."""
    kind: Literal["video", "images", "openpose"] = "video"
    parts: tuple[str, ...] = ()
    """The images or OpenPose JSON files, in order of time."""
    frame_rate: float | None = None
    """Of `parts`, which carry no time."""


@dataclass(frozen=True, slots=True)
class VideoInfo:
    width: int
    height: int
    """Of the upright picture with square pixels."""
    duration_s: float
    """From the first frame to the end of the last."""
    frame_count: int
    chunk_first_frames: tuple[int, ...]
    """The index of the first frame of each chunk. Its length is the number of chunks."""
    warning: str | None = None
    """What is wrong with a recording that can still be used, such as a missing end."""


CHUNK_S = 30.0
"""The unit of work, storage and retry: chunk `n` holds the frames timed in [30 n, 30 (n + 1))."""
