"""One picture of a recording, converted only when somebody looks at it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from ddray.arrays import Array, Image
from ddray.settings import Region
from ddray.video.framing import pixels_of
from ddray.video.source import Orientation

_LUMA_FIRST = frozenset(
    {"nv12", "nv21", *(f"yuv{j}{chroma}p" for j in ("", "j") for chroma in ("410", "411", "420", "422", "440", "444"))}
)
"""Pixel formats whose first plane is 8-bit luma."""
_FULL_RANGE = np.clip(np.rint((np.arange(256) - 16) * 255 / 219), 0, 255).astype(np.uint8)


class _Converters(threading.local):
    """Setting up a conversion costs more than running it, so each thread keeps one for each target format."""

    def __init__(self) -> None:
        self.by_format = {"rgb24": VideoReformatter(), "gray": VideoReformatter()}


_converters = _Converters()


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    index: int
    """In the whole recording. A damaged frame keeps its number, so the numbers can have gaps."""
    time_s: float
    size: tuple[int, int]
    """Width and height of the upright picture with square pixels."""
    _picture: av.VideoFrame | Image = field(repr=False)
    _orientation: Orientation = field(default_factory=Orientation, repr=False)
    _window: Region | None = field(default=None, repr=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    @classmethod
    def from_rgb(cls, image: Image, index: int = 0, time_s: float = 0.0) -> Frame:
        return cls(index, time_s, (image.shape[1], image.shape[0]), image)

    def rgb(self, max_side: int | None = None) -> Image:
        """Return the picture as contiguous RGB, shrunk if a side exceeds `max_side`. Copy it before drawing on it."""
        width, height = self.size
        scale = 1 if max_side is None else min(1, max_side / max(width, height))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        picture = self._picture
        return self._upright(
            picture if isinstance(picture, np.ndarray) else self._convert(picture, "rgb24"), size, _scale
        )

    def grey(self, size: tuple[int, int]) -> Image:
        """Return the brightness from 0 to 255, averaged over areas to exactly `size`, a width and a height."""
        picture = self._picture
        if isinstance(picture, np.ndarray):
            return self._upright(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), size, _average)
        plane = picture.planes[0]
        if picture.format.name not in _LUMA_FIRST or plane.line_size < 0:
            return self._upright(self._convert(picture, "gray"), size, _average)
        luma = np.asarray(plane).reshape(-1, plane.line_size)[: plane.height, : plane.width]
        grey: Array = self._upright(luma, size, _average)
        if picture.color_range == ColorRange.JPEG or picture.format.name.startswith("yuvj"):
            return grey.copy()  # It may still be the decoder's memory.
        return _FULL_RANGE.take(grey)

    def _convert(self, picture: av.VideoFrame, pixel_format: str) -> Array:
        with self._lock:  # PyAV changes the picture's colour tags while it converts.
            converted = _converters.by_format[pixel_format].reformat(
                picture,
                format=pixel_format,
                src_color_range=picture.color_range,
                dst_color_range=ColorRange.JPEG,
                threads=1,
            )
        return converted.to_ndarray()

    def _upright(self, image: Array, size: tuple[int, int], resize: Callable[[Array, int, int], Array]) -> Image:
        if isinstance(self._picture, av.VideoFrame) and self._picture.interlaced_frame:
            image = image[::2]  # The other field shows another moment.
        if self._window:
            left, top, right, bottom = pixels_of(self._window, image.shape[1], image.shape[0])
            image = image[top:bottom, left:right]
        turn = self._orientation
        image = cv2.transpose(resize(image, size[1], size[0])) if turn.transpose else resize(image, *size)
        if turn.flip_x:
            image = cv2.flip(image, 1)
        if turn.flip_y:
            image = cv2.flip(image, 0)
        return np.ascontiguousarray(image)


def _scale(image: Array, width: int, height: int) -> Array:
    """Halve, then interpolate: every pixel still counts, at a fraction of the cost of exact areas."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = _halve(image)
    return _resize(image, width, height, cv2.INTER_LINEAR)


def _average(image: Array, width: int, height: int) -> Array:
    while _can_halve(image.shape[1], width) and _can_halve(image.shape[0], height):
        image = _halve(image)
    shrinks = image.shape[1] > width or image.shape[0] > height
    return _resize(image, width, height, cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def _can_halve(length: int, target: int) -> bool:
    """Whether pairs of pixels fall within the target's pixels, or are small beside them."""
    return length % (2 * target) == 0 or (length % 2 == 0 and length >= 4 * target)


def _halve(image: Array) -> Array:
    """OpenCV averages 2 × 2 blocks many times faster than any other area."""
    return _resize(image, image.shape[1] // 2, image.shape[0] // 2, cv2.INTER_AREA)


def _resize(image: Array, width: int, height: int, interpolation: int) -> Array:
    if image.shape[:2] == (height, width):
        return image
    return cv2.resize(image, (width, height), interpolation=interpolation)
