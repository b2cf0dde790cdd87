"""Where one recording's frames come from, a name for its content, and the largest that is read."""

import re
from dataclasses import dataclass
from typing import Literal

from ddray import storage
from ddray.errors import VideoError
from ddray.keys import make_key
from ddray.settings import Region
from ddray.storage.hashing import HashingFile

VIDEO_EXTENSIONS = frozenset(
    {
        *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".mxf", ".dav"),
        *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".y4m", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg"),
        *(".3g2", ".f4v", ".m2t", ".m2v", ".dv", ".mjpg"),
    }
)
IMAGE_EXTENSIONS = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"})
"""Lower case, with the dot. They decide which files of a folder are inputs; the content decides how each is read."""

CHUNK_S = 30.0
"""The unit of work, storage and retry: chunk `n` holds the frames timed in [30 n, 30 (n + 1))."""
MAX_SIDE = 8192
MAX_HOURS = 48
MAX_FRAMES = 20_000_000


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
    """Of `parts`, which carry no time, or of a bare stream that states no rate."""

    @property
    def has_pictures(self) -> bool:
        return self.kind != "openpose"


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
    seek_tick: int | None
    """As the container counts it. None if it can only be reached by reading from the start."""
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
    window: Region | None = None
    """The part of the stored picture that is kept."""
    bits: int | None = None
    """How many bits of its 16-bit values are in use, unless all are."""
    retiming: str | None = None
    """How its times were mended or supplied, if they were."""
    created_at: str | None = None
    """When the container says that it was made, as ISO text. Many cameras write their local time and call it UTC."""
    is_incomplete: bool = False
    """Whether the file ends before it should, as one does that is still being written or uploaded."""


def check_frame_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise VideoError(f"frames of {width} × {height} pixels exceed the limit of {MAX_SIDE} a side. Scale it down.")


def check_length(duration_s: float, frame_count: int) -> None:
    if duration_s > MAX_HOURS * 3600:
        raise VideoError(f"it lasts {duration_s / 3600:.1f} hours or more, and the limit is {MAX_HOURS}. Split it.")
    if frame_count > MAX_FRAMES:
        raise VideoError(f"it has more than the limit of {MAX_FRAMES:,} frames. Split it.")


def content_id(source: Source, info: VideoInfo | None = None, digest: str | None = None) -> str:
    """Return 24 hex digits that change with any byte of the recording, or its frame rate, but not with its name.

    They also change with what `info` puts right, so that results from the same bytes taken at their word are not used.
    `digest` is a video file's, if it has been read already.
    """
    if info and (info.bits or info.retiming):
        return make_key(content_id(source, digest=digest), info.bits, info.retiming)
    if source.kind == "video":
        return make_key(source.kind, digest or _digest(source.path))
    digests = [part and _digest(part) for part in source.parts]
    if source.kind == "images":
        return make_key(source.kind, source.frame_rate, digests)
    # OpenPose's files are timed by the numbers in their names.
    numbers = [re.findall(r"[0-9]+", part)[-1:] for part in source.parts]
    return make_key(source.kind, source.frame_rate, digests, numbers)


def _digest(path: str) -> str:
    with storage.open_file(path) as file:
        return HashingFile(file).digest()
