"""Video to measure on: 30 frames a second, in H.264 unless another codec is asked for."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from ddray.arrays import Image
from ddray.demo.dataset import draw_frames
from ddray.demo.drawing import ACTIONS
from ddray.video.write import write_video

FPS = 30
VGA = (640, 480)
ACTION_S = 2.5
UNSEEN_DRIVER = 99
"""No drawn data set holds it."""
DASHCAM_ENCODERS = {
    "h264": ("libx264", {"preset": "veryfast"}),
    "hevc": ("libx265", {"preset": "ultrafast", "x265-params": "log-level=error"}),
}


def write_clip(path: Path, frames: int, size: tuple[int, int] | None = None, video: Path | None = None) -> Path:
    """Encode a drawn driver, or the first frames of `video`, which starts again when it has too few."""
    with write_video(str(path), FPS) as writer:
        for number, image in enumerate(islice(_endless(video), frames)):
            writer.write(np.asarray(cv2.resize(image, size)) if size else image, number / FPS)
    return path


def write_dashcam_clip(path: Path, frames: int, video: Path | None = None, codec: str = "h264") -> Path:
    """The same at 1080p and 8 Mbit/s, with a keyframe each second and no B-frames."""
    encoder, own_options = DASHCAM_ENCODERS[codec]
    options = {"bf": "0", "g": str(FPS), "b": "8M", "maxrate": "8M", "bufsize": "8M", **own_options}
    with av.open(path, "w") as target:
        stream = target.add_stream(encoder, FPS, options, width=1920, height=1080, pix_fmt="yuv420p")
        for image in islice(_endless(video), frames):
            target.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.resize(image, (1920, 1080)), "rgb24")))
        target.mux(stream.encode())
    return path


def write_loop(path: Path, clip: Path, least_s: float, title: str = "") -> Path:
    """Join whole copies of `clip` until they last `least_s`. Nothing is encoded, so an hour takes seconds."""
    with av.open(clip) as source, av.open(path, "w") as target:
        target.metadata["title"] = title
        original = source.streams.video[0]
        stream = target.add_stream_from_template(original)
        assert original.time_base
        clip_s = original.frames / FPS
        for copy in range(math.ceil(least_s / clip_s)):
            source.seek(0)
            shift = round(copy * clip_s / original.time_base)
            for packet in source.demux(original):
                if packet.pts is not None and packet.dts is not None:
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    target.mux(packet)
    return path


def decode_alone(path: Path) -> None:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass


def read_pictures(video: Path) -> Iterator[Image]:
    with av.open(video) as container:
        yield from (np.asarray(frame.to_ndarray(format="rgb24"), np.uint8) for frame in container.decode(video=0))


def _endless(video: Path | None) -> Iterator[Image]:
    while True:
        if video is None:
            yield from draw_frames(UNSEEN_DRIVER, [(action, ACTION_S) for action in ACTIONS], FPS, VGA)
        else:
            yield from read_pictures(video)
