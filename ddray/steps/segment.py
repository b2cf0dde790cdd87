"""What segmentation makes of the store's motion masks."""

import cv2

from ddray import storage
from ddray.arrays import FloatArray
from ddray.data.recording import Chunk, Span
from ddray.data.store import Store
from ddray.features.mhi import motion_history
from ddray.features.segmentation import moving_areas
from ddray.report.motion_picture import motion_picture
from ddray.settings.segment import SegmentSettings

PICTURE_SCALE = 2

type Movement = tuple[FloatArray, FloatArray]
"""The time and the moving area of each sampled frame."""


def measure_movement(store: Store, settings: SegmentSettings, chunk: Chunk) -> Movement:
    motion = store.read_excerpt(chunk.recording.span(chunk.start_s, chunk.end_s), ["motion"]).samples["motion"]
    return motion.times_s, moving_areas(motion.values, settings)


def draw_span(store: Store, work: tuple[str, Span]) -> None:
    """Write the span's motion history as a PNG file at the path."""
    path, span = work
    history = motion_history(store.read_excerpt(span, ["motion"]))
    height, width = history.shape
    picture = motion_picture(history, (PICTURE_SCALE * width, PICTURE_SCALE * height))
    storage.write_bytes(path, cv2.imencode(".png", picture[..., ::-1])[1].tobytes())
