"""A dashcam's file, with sound and several video tracks."""

import av
import numpy as np


def make_tracks(path, tracks, fps):
    """Write each list of RGB images as a video track, after a longer track of silence."""
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width = tracks[0][0].shape[:2]
    with av.open(str(path), "w") as container:
        sound = container.add_stream("aac", 8000, layout="mono")
        options = {"crf": "18", "preset": "veryfast"}
        streams = [container.add_stream("libx264", fps, options, width=width, height=height) for _ in tracks]
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux(sound.encode(silence) + sound.encode(None))
        for stream, images in zip(streams, tracks, strict=True):
            for image in images:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")))
            container.mux(stream.encode(None))
    return path
