"""A few frames of a run's video, decoded when a page is asked to show them."""

from collections.abc import Sequence

from ddray.arrays import Image
from ddray.data.readers.listing import Listing
from ddray.data.readers.recordings import Finder
from ddray.errors import VideoError
from ddray.settings.job import Settings
from ddray.video.decode import decode_chunk
from ddray.video.frame import Frame
from ddray.video.probe import probe
from ddray.video.source import CHUNK_S

LONGEST_SIDE = 320
ROUNDING_S = 1e-3


def frames_at(video: str, settings: Settings, times_s: Sequence[float]) -> list[Image]:
    """Return the frame that was showing at each time. Raise InputError or OSError when there is none."""
    source = Finder(Listing(), settings.dataset.frame_rate).find(video)
    if source is None:
        raise VideoError("it is no longer there.")
    if source.kind == "openpose":
        raise VideoError("OpenPose JSON files hold no pictures.")
    camera = settings.camera_for(video)
    info = probe(source, camera)
    showing: dict[float, Frame] = {}
    for chunk in {int((time_s + ROUNDING_S) // CHUNK_S) for time_s in times_s if time_s <= info.duration_s}:
        for frame in decode_chunk(source, camera, info, chunk):
            if frame.time_s > max(times_s) + ROUNDING_S:
                break
            showing |= {time_s: frame for time_s in times_s if frame.time_s <= time_s + ROUNDING_S}
    if len(showing) < len(set(times_s)) or max(times_s) > info.duration_s:
        raise VideoError("it has changed since it was evaluated.")
    return [showing[time_s].rgb(LONGEST_SIDE) for time_s in times_s]
