"""Pictures with more than 8 bits a value, of which an infrared or depth camera fills only the lowest."""

from collections.abc import Iterable

import av
import numpy as np

from ddray.arrays import Array, Image

FULL_BITS = 16
SAMPLED_PICTURES = 16
_HOT_PIXEL_SHARE = 0.001
_TELEMETRY_ROWS = 2
_DEEP_FORMATS = {
    **{name: f"{name}le" for name in ("gray10", "gray12", "gray14", "gray16")},
    **dict.fromkeys(("rgb48", "bgr48", "gbrp16", "rgba64", "bgra64", "gbrap16"), "rgb48le"),
    "ya16": "gray16le",
}


def bits_in_use(pictures: Iterable[Array], stored_bits: int = FULL_BITS) -> int | None:
    """Return the least even number of bits, from 8, that holds a recording's pictures. None stands for all."""
    bits = max((_peak(values, 2**stored_bits - 1) for values in pictures), default=0).bit_length()
    even = max(8, bits + bits % 2)
    return None if even >= stored_bits else even


def _peak(values: Array, white: int) -> int:
    """Cameras write telemetry into the outer rows, and pure white for a caption or where they measured nothing."""
    inner = values[_TELEMETRY_ROWS:-_TELEMETRY_ROWS]
    seen = inner[inner != white]
    return int(np.quantile(seen, 1 - _HOT_PIXEL_SHARE, method="lower")) if seen.size else 0


def to_rgb(values: Array, bits: int) -> Image:
    image = np.clip(values >> (bits - 8), 0, 255).astype(np.uint8)
    return image if image.ndim == 3 else np.dstack([image] * 3)


def is_deep(picture: av.VideoFrame) -> bool:
    return picture.format.name[:-2] in _DEEP_FORMATS


def deep_values(picture: av.VideoFrame) -> Array:
    return picture.to_ndarray(format=_DEEP_FORMATS[picture.format.name[:-2]])
