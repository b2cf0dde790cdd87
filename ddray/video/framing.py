"""A camera's crop and rotation, as part of what is known about its recording."""

from dataclasses import replace

import numpy as np

from ddray.arrays import FloatArray
from ddray.errors import VideoError
from ddray.settings import Camera, Region
from ddray.video.source import Orientation, VideoInfo

MIN_SIDE = 16
WHOLE: Region = (0, 0, 1, 1)


def framed(info: VideoInfo, camera: Camera) -> VideoInfo:
    """Return `info` for the part of the picture that the camera keeps, turned as it says."""
    if camera.crop:
        left, top, right, bottom = pixels_of(camera.crop, info.width, info.height)
        width, height = right - left, bottom - top
        if min(width, height) < MIN_SIDE:
            raise VideoError(f"camera.crop leaves {width} × {height} pixels, and a side needs {MIN_SIDE}. Widen it.")
        info = replace(info, width=width, height=height, window=_as_stored(camera.crop, info.orientation))
    for _ in range(camera.rotate % 360 // 90):
        turn = info.orientation
        clockwise = Orientation(not turn.transpose, not turn.flip_y, turn.flip_x)
        info = replace(info, width=info.height, height=info.width, orientation=clockwise)
    return info


def half_turned(info: VideoInfo) -> VideoInfo:
    turn = info.orientation
    return replace(info, orientation=replace(turn, flip_x=not turn.flip_x, flip_y=not turn.flip_y))


def pixels_of(region: Region, width: int, height: int) -> tuple[int, int, int, int]:
    """Return the region's left, top, right and bottom edges in a picture of that size. It is never empty."""
    left, top = min(round(region[0] * width), width - 1), min(round(region[1] * height), height - 1)
    return left, top, max(round(region[2] * width), left + 1), max(round(region[3] * height), top + 1)


def framed_points(points: FloatArray, info: VideoInfo, stored_size: tuple[int, int]) -> FloatArray:
    """Move (..., 3) points of x, y and confidence as `info` moves the picture. Those that are cut off become NaN."""
    left, top, right, bottom = pixels_of(info.window or WHOLE, *stored_size)
    x, y, confidence = np.moveaxis(points, -1, 0)
    is_cut_off = ((x < left) | (x >= right) | (y < top) | (y >= bottom)) & (info.window is not None)
    turn = info.orientation
    x, y = (y - top, x - left) if turn.transpose else (x - left, y - top)
    x, y = info.width - 1 - x if turn.flip_x else x, info.height - 1 - y if turn.flip_y else y
    return np.where(is_cut_off[..., None], np.nan, np.stack([x, y, confidence], axis=-1))


def _as_stored(region: Region, turn: Orientation) -> Region:
    left, top, right, bottom = region
    if turn.flip_x:
        left, right = 1 - right, 1 - left
    if turn.flip_y:
        top, bottom = 1 - bottom, 1 - top
    return (top, left, bottom, right) if turn.transpose else (left, top, right, bottom)
