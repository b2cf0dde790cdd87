"""A folder of numbered images as a recording."""

import io
import math
import warnings

import numpy as np
from PIL import Image as PillowImage
from PIL import ImageOps

from ddray import storage
from ddray.arrays import Image
from ddray.errors import VideoError
from ddray.video.source import CHUNK_S, MAX_SIDE, Source, VideoInfo, check_frame_size, check_length

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")


def images_frame_rate(source: Source) -> float:
    if source.frame_rate is None:
        raise VideoError("numbered files carry no time. Set `frame_rate`.")
    return source.frame_rate


def probe_images(source: Source) -> VideoInfo:
    """The first image that can be read gives the size."""
    rate, count = images_frame_rate(source), len(source.parts)
    check_length(count / rate, count)
    first = next((image for path in source.parts if (image := read_image(path)) is not None), None)
    if first is None:
        raise VideoError(f"none of its {count} images can be read.")
    times_s = np.arange(count) / rate
    chunk_starts_s = np.arange(math.floor(times_s[-1] / CHUNK_S) + 1) * CHUNK_S
    first_frames = tuple(np.searchsorted(times_s, chunk_starts_s).tolist())
    return VideoInfo(first.shape[1], first.shape[0], count / rate, count, first_frames)


def read_image(path: str) -> Image | None:
    """Return the upright picture as RGB, or None if the file is damaged."""
    content = storage.read_bytes(path)
    try:
        with warnings.catch_warnings(action="ignore"), PillowImage.open(io.BytesIO(content), formats=_FORMATS) as image:
            check_frame_size(*image.size)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to white
                return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
            return np.asarray(image.convert("RGB"))
    except PillowImage.DecompressionBombError as error:
        raise VideoError(f'"{path}" exceeds the limit of {MAX_SIDE} pixels a side. Scale it down.') from error
    except OSError, ValueError, SyntaxError:
        return None
