"""Motion masks: where the picture changed from one sampled frame to the next (motion paper, section 2)."""

import cv2
import numpy as np

from ddray.arrays import Array, BoolArray, Image
from ddray.extractors.protocol import Extractor, Picture
from ddray.registry import register
from ddray.settings import Camera, Region
from ddray.video.frame import Frame

LONG_SIDE = 160
NOISE_FLOOR = 10
"""In grey levels. Otsu's method always finds two classes, even in the sensor noise of a still scene."""
BLACKOUT_RATIO = 3
"""Of two pictures' mean brightness. Passing shadows stay below 2."""


def mask_size(frame_size: tuple[int, int]) -> tuple[int, int]:
    """Return the width and height of the masks of frames of that width and height."""
    width, height = (max(1, round(side * LONG_SIDE / max(frame_size))) for side in frame_size)
    return width, height


def motion_mask(before: Image, after: Image, region: Region | None = None) -> BoolArray:
    """Return where two grey pictures differ. What lies outside `region` neither moves nor sways the threshold."""
    height, width = after.shape
    left, top, right, bottom = region or (0, 0, 1, 1)
    inside = _pixels(top, bottom, height), _pixels(left, right, width)
    difference = cv2.absdiff(before[inside], after[inside])
    threshold, _ = cv2.threshold(difference, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    mask = np.zeros((height, width), bool)
    if not _is_blackout(before[inside], after[inside], difference):
        mask[inside] = difference > max(int(threshold), NOISE_FLOOR)
    return mask


def _is_blackout(before: Image, after: Image, difference: Array) -> bool:
    """Whether the light went off or on, as at a tunnel. Taken for motion, it would wipe out the history before it."""
    darker, lighter = sorted([cv2.mean(before)[0], cv2.mean(after)[0]])
    return lighter > BLACKOUT_RATIO * darker and bool(np.median(difference) > NOISE_FLOOR)


def _pixels(start: float, end: float, length: int) -> slice:
    first = min(round(start * length), length - 1)
    return slice(first, max(round(end * length), first + 1))


@register
class Motion(Extractor):
    name = "motion"
    column = "mask"

    def prepare(self, frame: Frame) -> Array:
        return frame.grey(mask_size(frame.size))

    def start(self, camera: Camera) -> MotionTracker:
        return MotionTracker(camera.decoded_region)


class MotionTracker:
    """Turns the sampled frames of one chunk into one mask each. The first has nothing to differ from and is empty."""

    def __init__(self, driver_region: Region | None) -> None:
        self._region = driver_region
        self._previous: Image | None = None
        self._masks: list[BoolArray] = []

    def add(self, picture: Picture) -> None:
        grey = picture.pixels
        self._masks.append(motion_mask(grey if self._previous is None else self._previous, grey, self._region))
        self._previous = grey

    def finish(self, needed: Array | None = None) -> BoolArray:
        """Return (frames, height, width) masks."""
        return np.stack(self._masks) if self._masks else np.zeros((0, 0, 0), bool)
