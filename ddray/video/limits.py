"""The largest recordings that are read."""

from ddray.errors import VideoError

MAX_SIDE = 8192
MAX_HOURS = 48
MAX_FRAMES = 20_000_000


def check_frame_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise VideoError(f"frames of {width} × {height} pixels exceed the limit of {MAX_SIDE} a side. Scale it down.")


def check_length(duration_s: float, frame_count: int) -> None:
    if duration_s > MAX_HOURS * 3600:
        raise VideoError(f"it lasts {duration_s / 3600:.1f} hours or more, and the limit is {MAX_HOURS}. Split it.")
    if frame_count > MAX_FRAMES:
        raise VideoError(f"it has more than the limit of {MAX_FRAMES:,} frames. Split it.")
