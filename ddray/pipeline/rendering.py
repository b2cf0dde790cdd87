"""`ddray render`: features come from the store, and the frames are drawn and encoded in this process."""

from collections.abc import Sequence

from ddray.data.events import Event
from ddray.data.recording import Span
from ddray.errors import InputError
from ddray.pipeline.job import Job
from ddray.pipeline.progress import progress
from ddray.steps.render import drawn_frames
from ddray.video.write import write_video


def render_span(job: Job, span: Span, events: Sequence[Event], path: str) -> int:
    """Write the span as a video that starts with its first frame, and return the number of frames."""
    info = span.recording.info
    frame_rate = info.frame_count / info.duration_s
    count, first_s = 0, 0.0
    with (
        progress("Rendering", round((span.end_s - span.start_s) * frame_rate), "frame") as advance,
        write_video(path, frame_rate) as video,
    ):
        for count, (time_s, image) in enumerate(drawn_frames(job.store, span, events), start=1):
            if count == 1:
                first_s = time_s
            video.write(image, time_s - first_s)
            advance(1)
        if not count:
            raise InputError(f"There is no frame from {span.start_s:g} s to {span.end_s:g} s. Choose a longer part.")
    return count
