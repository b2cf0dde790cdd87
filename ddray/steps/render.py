"""The frames of a span with everything drawn on them, one chunk in memory at a time."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from ddray.arrays import Image
from ddray.data.events import Event
from ddray.data.recording import Span
from ddray.data.store import Store
from ddray.report.video_overlay import HISTORY_S, Overlay
from ddray.video.decode import decode_chunk

FEATURES = ("pose", "motion")
LOOK_AHEAD_S = 1.0
_ROUNDING_S = 1e-4


def with_context(span: Span) -> Span:
    """Add the past that the motion history shows, and the next sample, which the skeleton moves towards."""
    return span.recording.span(max(0.0, span.start_s - HISTORY_S), span.end_s + LOOK_AHEAD_S)


def drawn_frames(store: Store, span: Span, events: Sequence[Event]) -> Iterator[tuple[float, Image]]:
    """Yield each frame with its time. The store must hold FEATURES of `with_context(span)`."""
    recording = span.recording
    for chunk in span.chunks:
        part = recording.span(max(span.start_s, chunk.start_s), min(span.end_s, chunk.end_s))
        overlay = Overlay(store.read_excerpt(with_context(part), FEATURES), events)
        frames = decode_chunk(recording.source, recording.camera, recording.info, chunk.number)
        for frame in takewhile(lambda frame: frame.time_s < span.end_s - _ROUNDING_S, frames):
            if frame.time_s >= span.start_s - _ROUNDING_S:
                yield frame.time_s, overlay.draw(frame)
