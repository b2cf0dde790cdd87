"""Small videos for tests."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from ddray import storage
from ddray.settings import Camera
from ddray.video.decode import decode_chunk
from ddray.video.probe import probe
from ddray.video.source import Source

NUMBER_BITS = 12


def numbered_image(number, size=(96, 64)):
    """A picture whose top half spells `number` in stripes, above a red left corner and a moving block."""
    image = np.full((32, 48, 3), 110, np.uint8)
    image[:16] = np.repeat(40 + 170 * (number >> np.arange(NUMBER_BITS) & 1), 4)[:, None]
    image[24:, :12] = (200, 40, 40)
    image[18:22, number % 40 : number % 40 + 8] = (40, 160, 220)
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)


def number_of(frame):
    """Read back the number of a Frame that shows a `numbered_image`."""
    return int((frame.grey((NUMBER_BITS, 2))[0] > 125) @ (1 << np.arange(NUMBER_BITS)))


def numbered_images(count, size=(96, 64)):
    return (numbered_image(number, size) for number in range(count))


def make_video(
    path, images, fps=30, *, times_s=None, codec="libx264", pix_fmt="yuv420p", options=None, muxing=None, prepare=None
):
    """Encode RGB `images` in the container that the suffix names, and return the Source.

    `options` go to the encoder and `muxing` to the container. `prepare` may change the stream before the first frame.
    """
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rate = Fraction(fps).limit_denominator(1001)
    time_base = 1 / rate if times_s is None else Fraction(1, 90_000)
    defaults = {"libx264": {"preset": "veryfast", "crf": "18"}, "libx265": {"x265-params": "log-level=none:pools=none"}}
    with av.open(str(path), "w", container_options=muxing or {}) as container:
        stream = container.add_stream(codec, rate, defaults.get(codec, {}) | (options or {}))
        codec_context = stream.codec_context
        codec_context.pix_fmt, codec_context.time_base, codec_context.thread_count = pix_fmt, time_base, 1
        converter = av.video.reformatter.VideoReformatter()
        for number, image in enumerate(images):
            if number == 0:
                codec_context.height, codec_context.width = image.shape[:2]
                if prepare:
                    prepare(stream)
            picture = converter.reformat(
                av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24"),
                format=pix_fmt,
                dst_colorspace="ITU709" if codec_context.colorspace == 1 else "ITU601",
                dst_color_range=codec_context.color_range,
                threads=1,
            )
            picture.pts = number if times_s is None else round(times_s[number] / time_base)
            picture.time_base = time_base
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    return source_of(path)


def make_images(folder, images, fps=30, suffix=".png"):
    """Write RGB `images` as 1.png, 2.png and so on, and return the Source."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    parts = []
    for number, image in enumerate(images, 1):
        parts.append(storage.absolute(Path(folder, f"{number}{suffix}")))
        Path(parts[-1]).write_bytes(cv2.imencode(suffix, image[..., ::-1])[1])
    files = [storage.file_info(part) for part in parts]
    return Source(storage.absolute(folder), sum(file.size for file in files), files[-1].stamp, "images", (*parts,), fps)


def remux(source, path, change):
    with av.open(source.path) as reader, av.open(str(path), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in reader.demux(video=0):
            if packet.size:
                change(packet)
                packet.stream = stream
                writer.mux(packet)
    return source_of(path)


def distance(image, expected):
    assert image.shape == expected.shape
    assert image.flags.c_contiguous
    return np.abs(image.astype(int) - expected).mean()


def assert_shows(frame, image, noise=3):
    height, width = image.shape[:2]
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (40, 30), interpolation=cv2.INTER_AREA)
    assert frame.size == (width, height)
    assert distance(frame.rgb(), image) < noise
    assert distance(frame.grey((40, 30)), grey) < noise


def source_of(path):
    file = storage.file_info(storage.absolute(path))
    return Source(file.path, file.size, file.stamp)


def read_frames(source, camera=None):
    """Every Frame of a Source or a path, chunk by chunk."""
    source, camera = source if isinstance(source, Source) else source_of(source), camera or Camera()
    info = probe(source, camera)
    return [
        frame for chunk in range(len(info.chunk_first_frames)) for frame in decode_chunk(source, camera, info, chunk)
    ]
