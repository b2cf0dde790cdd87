"""A few frames of a run's video, decoded when a page is asked to show them."""

from collections.abc import Sequence

from ddray import storage
from ddray.arrays import Image
from ddray.errors import VideoError
from ddray.settings.job import Settings
from ddray.video.decode import decode_chunk
from ddray.video.frame import Frame
from ddray.video.probe import probe
from ddray.video.source import CHUNK_S, Source

LONGEST_SIDE = 320
ROUNDING_S = 1e-3


def frames_at(video: str, settings: Settings, times_s: Sequence[float]) -> list[Image]:
    """Return the frame that was showing at each time. Raise VideoError or OSError when there is none."""
    file, camera = storage.file_info(video), settings.camera_for(video)
    source = Source(video, file.size, file.stamp)
    info = probe(source, camera)
    if max(times_s) > info.duration_s:
        raise VideoError("it is shorter than it was when it was evaluated.")
    showing: dict[float, Frame] = {}
    for chunk in {int((time_s + ROUNDING_S) // CHUNK_S) for time_s in times_s}:
        for frame in decode_chunk(source, camera, info, chunk):
            if frame.time_s > max(times_s) + ROUNDING_S:
                break
            showing |= {time_s: frame for time_s in times_s if 0 <= time_s + ROUNDING_S - frame.time_s < 0.1}
    if len(showing) < len(set(times_s)):
        raise VideoError("it has changed since it was evaluated.")
    return [showing[time_s].rgb(LONGEST_SIDE) for time_s in times_s]
