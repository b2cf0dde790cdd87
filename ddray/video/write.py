"""Writing video that plays in a browser."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from ddray import storage
from ddray.arrays import Image

_TICKS_PER_S = 90_000
_BT709 = 1


class VideoWriter:
    def __init__(self, container: OutputContainer, frame_rate: float) -> None:
        self._container = container
        self._stream = container.add_stream(
            "libx264", Fraction(frame_rate).limit_denominator(1001), {"preset": "veryfast", "crf": "23"}
        )
        codec = self._stream.codec_context
        codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, _TICKS_PER_S)
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = ColorRange.MPEG
        codec.thread_count = 1  # The bytes would otherwise depend on the number of cores.
        self._frame_ticks = round(_TICKS_PER_S / frame_rate)
        self._converter = VideoReformatter()
        self._last_tick = -1

    def write(self, image: Image, time_s: float) -> None:
        """Add an RGB picture, later than the one before. An odd width or height gains a pixel, as H.264 needs."""
        codec, (height, width) = self._stream.codec_context, image.shape[:2]
        if width % 2 or height % 2:
            image = np.pad(image, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        if self._last_tick < 0:
            codec.height, codec.width = image.shape[:2]
        picture = self._converter.reformat(
            av.VideoFrame.from_ndarray(image, "rgb24"),
            codec.width,
            codec.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        picture.pts = self._last_tick = max(self._last_tick + 1, round(time_s * _TICKS_PER_S))
        picture.time_base = Fraction(1, _TICKS_PER_S)
        self._encode(picture)

    def _finish(self) -> None:
        if self._last_tick < 0:
            raise ValueError("a video needs at least one frame")
        self._encode(None)

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = self._frame_ticks
            self._container.mux(packet)


@contextmanager
def write_video(path: str, frame_rate: float = 30.0) -> Iterator[VideoWriter]:
    """Write an H.264 MP4 file, which appears at `path` when the block ends without an error.

    The frames' own times decide when they are shown. `frame_rate` is their usual rate, and gives the last its length.
    """
    with tempfile.TemporaryDirectory(prefix="ddray-") as folder:
        # Moving the index to the front, so that playing starts at once, needs a local file.
        local = Path(folder, "video.mp4")
        with av.open(local, "w", container_options={"movflags": "+faststart"}) as container:
            writer = VideoWriter(container, frame_rate)
            yield writer
            writer._finish()
        storage.copy_in(local, path)
