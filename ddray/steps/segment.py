"""What segmentation reads from the store's motion masks."""

from ddray.arrays import FloatArray
from ddray.data.recording import Chunk
from ddray.data.store import Store
from ddray.features.segmentation import moving_areas
from ddray.settings.segment import SegmentSettings

Movement = tuple[FloatArray, FloatArray]
"""The time and the moving area of each sampled frame."""


def measure_movement(store: Store, settings: SegmentSettings, chunk: Chunk) -> Movement:
    motion = store.read_excerpt(chunk.recording.span(chunk.start_s, chunk.end_s), ["motion"]).samples["motion"]
    return motion.times_s, moving_areas(motion.values, settings)
