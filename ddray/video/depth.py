"""Pictures with more than 8 bits a value, of which an infrared or depth camera fills only the lowest."""

from collections.abc import Iterable

import av
import numpy as np

from ddray.arrays import Array, Image

FULL_BITS = 16
SAMPLED_PICTURES = 16
_HOT_PIXEL_SHARE = 0.001
_DEEP_FORMATS = {"gray16": "gray16le", "rgb48": "rgb48le", "bgr48": "rgb48le", "gbrp16": "rgb48le"}


def bits_in_use(pictures: Iterable[Array]) -> int | None:
    """Return the least even number of bits, from 8, that holds a recording's pictures. None stands for all 16."""
    peaks = [int(np.quantile(values, 1 - _HOT_PIXEL_SHARE, method="lower")) for values in pictures]
    bits = max([0, *peaks]).bit_length()
    even = max(8, bits + bits % 2)
    return None if even == FULL_BITS else even


def to_rgb(values: Array, bits: int) -> Image:
    image = np.clip(values >> (bits - 8), 0, 255).astype(np.uint8)
    return image if image.ndim == 3 else np.dstack([image] * 3)


def is_deep(picture: av.VideoFrame) -> bool:
    return picture.format.name[:-2] in _DEEP_FORMATS


def deep_values(picture: av.VideoFrame) -> Array:
    return picture.to_ndarray(format=_DEEP_FORMATS[picture.format.name[:-2]])
