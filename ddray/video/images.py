"""A folder of numbered images as a recording."""

import io
import math
import re
import warnings
from itertools import chain

import cv2
import numpy as np
from PIL import Image as PillowImage
from PIL import ImageOps

from ddray import storage
from ddray.arrays import Array, Image
from ddray.errors import VideoError
from ddray.video.depth import FULL_BITS, SAMPLED_PICTURES, bits_in_use, to_rgb
from ddray.video.source import CHUNK_S, MAX_SIDE, Source, VideoInfo, check_frame_size, check_length

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_DEEP_TILE = re.compile(r";16|'RGB', 65535")
"""In Pillow's account of a file: 16 bits a value, or a PPM's largest value."""
_WHITE = 2**FULL_BITS - 1


def images_frame_rate(source: Source) -> float:
    if source.frame_rate is None:
        raise VideoError("numbered files carry no time. Set `frame_rate`.")
    return source.frame_rate


def probe_images(source: Source) -> VideoInfo:
    """The first image that can be read gives the size."""
    rate, count = images_frame_rate(source), len(source.parts)
    check_length(count / rate, count)
    first = next((values for path in source.parts if (values := _read_values(path)) is not None), None)
    if first is None:
        raise VideoError(f"none of its {count} images can be read.")
    times_s = np.arange(count) / rate
    chunk_starts_s = np.arange(math.floor(times_s[-1] / CHUNK_S) + 1) * CHUNK_S
    first_frames = tuple(np.searchsorted(times_s, chunk_starts_s).tolist())
    bits = None
    if first.dtype != np.uint8:
        sampled = map(_read_values, source.parts[:: -math.ceil(count / SAMPLED_PICTURES)])
        bits = bits_in_use(values for values in chain([first], sampled) if values is not None)
    return VideoInfo(first.shape[1], first.shape[0], count / rate, count, first_frames, bits=bits)


def read_image(path: str, bits: int | None = None) -> Image | None:
    """Return the upright picture as RGB, or None if the file is damaged. `bits` of a deep picture are in use."""
    values = _read_values(path)
    return values if values is None or values.dtype == np.uint8 else to_rgb(values, bits or FULL_BITS)


def _read_values(path: str) -> Array | None:
    """Return 8-bit RGB, or the whole numbers of a deeper picture, which Pillow would clip or cut short."""
    content = storage.read_bytes(path)
    try:
        with warnings.catch_warnings(action="ignore"), PillowImage.open(io.BytesIO(content), formats=_FORMATS) as image:
            check_frame_size(*image.size)
            if image.mode.startswith("RGB") and any(_DEEP_TILE.search(str(tile.args)) for tile in image.tile):
                return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode == "F":
                values = np.nan_to_num(np.asarray(image))
                return np.clip(values * (_WHITE if values.max() <= 1 else 1), 0, _WHITE).astype(np.uint16)
            return np.asarray(image if image.mode.startswith("I") else image.convert("RGB"))
    except PillowImage.DecompressionBombError as error:
        raise VideoError(f'"{path}" exceeds the limit of {MAX_SIDE} pixels a side. Scale it down.') from error
    except OSError, ValueError, SyntaxError, cv2.error:
        return None
