"""Which pictures are worth SigLIP's time, judged by the pose and a thumbnail, which cost almost nothing."""

from collections.abc import Sequence

import cv2
import numpy as np

from ddray.arrays import Image, IntArray, Joints
from ddray.skeleton import Joint, limb_length

WATCHED = [Joint.NOSE, Joint.RIGHT_WRIST, Joint.LEFT_WRIST]
LEAST_MOVE_LIMBS = 0.12
LEAST_GREY_CHANGE = 6.0
"""The mean over a thumbnail, of 255."""
THUMBNAIL = (32, 24)
MOST_SKIPPED = 2
"""In a row. A phone can come into a hand that stays where it is."""
ALWAYS_ALLOWED, ALLOWED_SHARE = 8, 0.5
"""So many pictures and this share of all may be looked at: every one of a short clip, and 30 of a chunk's 45."""


def stand_ins(pictures: Sequence[Image], joints: Joints) -> IntArray:
    """Return for each picture the one to look at: itself, or the latest before it that differs little.

    While time allows, a change is looked at twice, so that no accusation rests on one picture.
    """
    thumbnails = [_thumbnail(picture) for picture in pictures]
    places = joints[:, WATCHED] / limb_length(joints)

    def change(first: int, second: int) -> float:
        moved = np.fmax.reduce(np.linalg.norm(places[first] - places[second], axis=-1))
        greys = np.abs(thumbnails[first] - thumbnails[second]).mean()
        return float(np.fmax(moved / LEAST_MOVE_LIMBS, greys / LEAST_GREY_CHANGE))

    least_change = 1.0
    while True:
        chosen, is_new = np.arange(len(pictures)), True
        for index in range(1, len(pictures)):
            latest = chosen[index - 1]
            is_second_look, is_new = is_new and least_change == 1, change(latest, index) >= least_change
            if not (is_new or is_second_look or index - latest > MOST_SKIPPED):
                chosen[index] = latest
        if len(np.unique(chosen)) <= ALWAYS_ALLOWED + ALLOWED_SHARE * len(pictures):
            return chosen
        least_change *= 1.2  # A restless driver gets the time for the largest changes.


def _thumbnail(picture: Image) -> np.ndarray:
    grey = cv2.cvtColor(np.ascontiguousarray(picture[::4, ::4]), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
