"""The skeleton, the motion history and the events, drawn over a video's frames."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from ddray.arrays import FloatArray, Image, Keypoints
from ddray.descriptors.motion_history import motion_history
from ddray.detection.events import Event
from ddray.skeleton import PARENTS, Joint
from ddray.store.samples import Excerpt, Samples
from ddray.video.frame import Frame

LONGEST_SIDE = 1280
HISTORY_S = 2.0
INSET_SHARE = 0.25
CAPTION_SHARE = 0.06
LEAST_CAPTION_PIXELS = 20
BORDER_RGB = (160, 160, 160)
_ROUNDING_S = 1e-3

RIGHT_RGB, LEFT_RGB, MIDDLE_RGB = (230, 159, 0), (86, 180, 233), (255, 255, 255)
SURE = 0.5
"""Joints of less confidence, which are hidden or guessed, are drawn thin."""


class Overlay:
    """Draws on frames within an excerpt that has pose and motion, and reaches HISTORY_S before them."""

    def __init__(self, excerpt: Excerpt, events: Sequence[Event]) -> None:
        self._excerpt = excerpt
        self._events = events
        self._inset: tuple[int, Image] | None = None

    def draw(self, frame: Frame) -> Image:
        image = frame.rgb(LONGEST_SIDE).copy()
        height, width = image.shape[:2]
        inset = self._inset_at(frame.time_s, (max(1, round(width * INSET_SHARE)), max(1, round(height * INSET_SHARE))))
        image[height - len(inset) :, : inset.shape[1]] = inset
        scale = width / frame.size[0], height / frame.size[1], 1
        draw_skeleton(image, keypoints_at(self._excerpt.samples["pose"], frame.time_s) * scale)
        if event := self._event_at(frame.time_s):
            strip = _caption(event, width, height)[:height]
            image[: len(strip), : strip.shape[1]] = strip
        return image

    def _inset_at(self, time_s: float, size: tuple[int, int]) -> Image:
        times_s = self._excerpt.samples["motion"].times_s
        latest = max(0, int(np.searchsorted(times_s, time_s + _ROUNDING_S)) - 1)
        if self._inset is None or self._inset[0] != latest:
            end_s = times_s[latest] + _ROUNDING_S
            picture = motion_picture(motion_history(self._excerpt.between(end_s - HISTORY_S, end_s)), size)
            cv2.rectangle(picture, (0, 0), (size[0] - 1, size[1] - 1), BORDER_RGB)
            self._inset = latest, picture
        return self._inset[1]

    def _event_at(self, time_s: float) -> Event | None:
        started = bisect_right(self._events, time_s + _ROUNDING_S, key=lambda event: event.start_s)
        return self._events[started - 1] if started and time_s < self._events[started - 1].end_s else None


def keypoints_at(pose: Samples, time_s: float) -> Keypoints:
    """Move each joint evenly from one sample to the next. One that either sample lacks is as in the nearer."""
    position = float(np.interp(time_s, pose.times_s, np.arange(len(pose.times_s))))
    before, after = pose.values[int(position)], pose.values[int(np.ceil(position))]
    between = before + (after - before) * (position % 1)
    return np.where(np.isnan(between), pose.values[round(position)], between)


@lru_cache(maxsize=1)
def _caption(event: Event, width: int, height: int) -> Image:
    from ddray.report.captions import caption  # It loads matplotlib, for its fonts.

    strip_height = max(LEAST_CAPTION_PIXELS, round(CAPTION_SHARE * min(width, height)))
    return caption(event.action, event.confidence, strip_height, width)


def draw_skeleton(image: Image, keypoints: Keypoints) -> None:
    """Draw one person's (18, 3) keypoints on an RGB image: their right side orange, their left side blue."""
    thick = max(2, round(max(image.shape[:2]) / 240))
    seen = np.isfinite(keypoints.sum(axis=1))
    points = np.nan_to_num(keypoints[:, :2]).clip(-1e5, 1e5).round().astype(int).tolist()
    for joint in Joint:
        if not seen[joint]:
            continue
        colour = {"RIGHT": RIGHT_RGB, "LEFT": LEFT_RGB}.get(joint.name.partition("_")[0], MIDDLE_RGB)
        width = thick if keypoints[joint, 2] >= SURE else 1
        if joint in PARENTS and seen[PARENTS[joint]]:
            cv2.line(image, points[joint], points[PARENTS[joint]], colour, width, cv2.LINE_AA)
        cv2.circle(image, points[joint], width + 2, colour, cv2.FILLED, cv2.LINE_AA)


def motion_picture(history: FloatArray, size: tuple[int, int]) -> Image:
    """Return RGB of that width and height: black where nothing moved, purple long ago, yellow last."""
    levels = cv2.resize(np.rint(255 * history).astype(np.uint8), size, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB).astype(np.uint8, copy=False)
