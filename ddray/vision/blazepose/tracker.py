"""Follows the people of one chunk from frame to frame, running the networks as seldom as it can."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ddray.arrays import FloatArray, Image, Keypoints
from ddray.settings.extraction import Region
from ddray.skeleton import Joint
from ddray.video.frame import Frame
from ddray.vision.blazepose.crop import Crop
from ddray.vision.blazepose.detector import Detector
from ddray.vision.blazepose.landmarks import LandmarkNetwork
from ddray.vision.driver import LIKE_SIZE, SAME_PLACE_TORSOS, Sighting, choose_driver

MAX_SIDE = 640
"""The networks see a whole body in 256 pixels, so larger frames add nothing."""
PRESENT = 0.5
SURELY_PRESENT = 0.9
SEARCH_EVERY_S = 1.0
MAX_PEOPLE = 4
MISSED_FRAMES_KEPT = 64
USUAL_POSTURES = np.array([[(0.45, 0.85), (0.3, 0.1)], [(0.55, 0.85), (0.7, 0.1)]])
"""The hips and the top of the head of a driver seen from either side, as shares of the region or the picture."""


@dataclass(frozen=True, slots=True)
class _Found:
    sighting: Sighting
    next_crop: Crop


class Tracker:
    """Works in pixels of the shrunk frames."""

    def __init__(
        self,
        detector: Detector,
        landmarks: LandmarkNetwork,
        region: Region | None,
        rule: Literal["prominent", "most_confident"],
    ) -> None:
        self._detector, self._landmarks, self._region, self._rule = detector, landmarks, region, rule
        self._people: list[list[_Found]] = []
        self._times_s: list[float] = []
        self._frame_size = self._size = (1, 1)
        self._driver: _Found | None = None
        """The latest sight of the likeliest driver. It only says where to look: `finish` decides who drives."""
        self._missed: deque[tuple[Image, list[_Found]]] = deque(maxlen=MISSED_FRAMES_KEPT)
        self._next_search_s = -np.inf

    def add(self, frame: Frame) -> None:
        image = frame.rgb(MAX_SIDE)
        self._frame_size, self._size = frame.size, (image.shape[1], image.shape[0])
        before = self._people[-1] if self._people else []
        found: list[_Found] = []
        for person in before:
            self._look(image, person.next_crop, found)
        is_due = frame.time_s >= self._next_search_s
        if is_due or len(found) < len(before) or not self._likeliest_driver(found):
            self._search(image, found)
        if self._driver and not self._likeliest_driver(found) and all(self._driver is not one for one in before):
            self._look(image, self._driver.next_crop, found)
        if is_due:
            self._next_search_s = frame.time_s + SEARCH_EVERY_S
            if not self._likeliest_driver(found):
                self._guess(image, found)
        self._people.append(found)
        self._times_s.append(frame.time_s)
        if driver := self._likeliest_driver(found):
            self._driver = driver
            self._look_back(driver)
        else:
            self._missed.append((image, found))

    def finish(self) -> Keypoints:
        self._missed.clear()
        people = [
            np.array([person.sighting.keypoints for person in found]).reshape(-1, len(Joint), 3)
            for found in self._people
        ]
        keypoints = choose_driver(people, self._times_s, self._size, self._region, self._rule)
        keypoints[..., :2] *= np.divide(self._frame_size, self._size)
        return keypoints

    def _likeliest_driver(self, found: list[_Found]) -> _Found | None:
        smallest = LIKE_SIZE * self._driver.sighting.size if self._driver else 0
        candidates = [one for one in found if one.sighting.size >= smallest and self._in_region(one.sighting)]
        return max(candidates, key=lambda one: one.sighting.size, default=None)

    def _in_region(self, sighting: Sighting) -> bool:
        return sighting.is_inside(self._region, self._size)

    def _look(self, image: Image, crop: Crop, found: list[_Found], present: float = PRESENT) -> None:
        """Add the person in `crop` to `found`, if there is one who is not among them."""
        if len(found) >= MAX_PEOPLE:
            return
        body = self._landmarks(image, crop)
        sighting = Sighting.of(body.keypoints) if body.presence >= present else None
        if sighting and all(sighting.torsos_to(other.sighting) > SAME_PLACE_TORSOS for other in found):
            found.append(_Found(sighting, body.next_crop))

    def _search(self, image: Image, found: list[_Found]) -> None:
        """Add the people whose faces the detector finds. Passengers outside the region cost nothing."""
        low, high = self._corners()
        for detection in self._detector(image, Crop(complex(*(low + high) / 2), max(high - low))):
            is_known = any(
                np.hypot(*(detection.face - one.sighting.place)) < SAME_PLACE_TORSOS * one.sighting.size
                for one in found
            )
            if not is_known and (self._region is None or np.all((low <= detection.face) & (detection.face <= high))):
                self._look(image, detection.crop, found)

    def _guess(self, image: Image, found: list[_Found]) -> None:
        """Try the usual places of a driver, whose face the detector may not see behind a hand or a phone."""
        low, high = self._corners()
        for posture in low + USUAL_POSTURES * (high - low):
            body = self._landmarks(image, Crop.around_body(*posture))
            if body.presence >= PRESENT:
                self._look(image, body.next_crop, found, SURELY_PRESENT)
            if self._likeliest_driver(found):
                return

    def _look_back(self, driver: _Found) -> None:
        """Try the frames just missed again, latest first, now that it is known where the driver sits."""
        while self._missed:
            image, found = self._missed.pop()
            self._look(image, driver.next_crop, found)
            driver = self._likeliest_driver(found) or driver

    def _corners(self) -> FloatArray:
        return np.reshape(self._region or (0, 0, 1, 1), (2, 2)) * self._size
