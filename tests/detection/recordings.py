"""Recordings that are only described, with no file behind them."""

import math

from ddray.settings import Camera
from ddray.store.recording import Recording
from ddray.video.source import CHUNK_S, Source, VideoInfo


def recording_of(name, duration_s=60.0, size=(640, 480), **camera):
    info = VideoInfo(*size, duration_s, round(duration_s * 10), tuple(range(math.ceil(duration_s / CHUNK_S))))
    return Recording(Source(name, 1, ""), Camera(**camera), name, info, {"pose": "key"})
