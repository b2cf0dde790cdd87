"""Where one recording's frames come from."""

from dataclasses import dataclass
from typing import Literal

VIDEO_EXTENSIONS = frozenset(
    {
        *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".mxf", ".dav"),
        *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".y4m", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg"),
        *(".3g2", ".f4v", ".m2t", ".m2v", ".dv", ".mjpg"),
    }
)
IMAGE_EXTENSIONS = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"})
"""Lower case, with the dot. They decide which files of a folder are inputs; the content decides how each is read."""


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
class Orientation:
    """What turns a stored picture upright: first a transposition, then flips."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False


@dataclass(frozen=True, slots=True)
class Keyframe:
    """A packet that decoding can start from. Times are in ticks of the track's time base."""

    position: int
    size: int
    seek_tick: int
    """As the container counts it."""
    tick: int
    """On the recording's own timeline, which runs on where the container's clock is reset."""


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
    orientation: Orientation = Orientation()
    first_tick: int = 0
    chunk_keyframes: tuple[Keyframe | None, ...] = ()
    """Where decoding starts for each chunk of a video file. None is the start of the file."""


CHUNK_S = 30.0
"""The unit of work, storage and retry: chunk `n` holds the frames timed in [30 n, 30 (n + 1))."""
