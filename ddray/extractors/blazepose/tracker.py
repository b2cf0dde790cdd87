"""Follows the people of one chunk from frame to frame, running the networks as seldom as it can."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ddray.arrays import Array, FloatArray, Image, Keypoints
from ddray.extractors.blazepose.networks import Body, Crop, Detector, LandmarkNetwork
from ddray.extractors.driver import (
    LIKE_SIZE,
    LONGEST_STEP_TORSOS,
    SAME_PLACE_TORSOS,
    DriverChoice,
    Sighting,
    choose_driver,
)
from ddray.extractors.protocol import Picture
from ddray.settings import Region
from ddray.skeleton import Joint

PRESENT = 0.5
LEAST_TRUST = 0.48
"""Above the support that empty parts of a cabin usually get."""
LEAST_BEST_TRUST = 0.53
"""An empty seat passes LEAST_TRUST now and then. A person passes this at least once."""
PERSON_TRUST = 0.58
"""A wheel or a headrest stays below it, and even a person in the dark is often above."""
SURE_TRUST = 0.63
"""Above the support of false skeletons that borrow a real person's arms."""
TRUST_KEPT_PER_FRAME = 0.85
SEARCH_EVERY_S = 1.0
FACE_SEARCHES = 3
"""So many searches in a row that find a face in one place show a person. False faces come singly."""
LOWEST_FACE_TORSOS = 0.6
"""Below the driver's head. A face that keeps being found lower is the wheel, or the hands on it."""
MAX_PEOPLE = 4
DOUBTED_FRAMES_KEPT = 64
USUAL_POSTURES = np.array([[(0.45, 0.85), (0.3, 0.1)], [(0.55, 0.85), (0.7, 0.1)]])
"""The hips and the top of the head of a driver seen from either side, as shares of the region or the picture."""


@dataclass(frozen=True, slots=True)
class _Found:
    sighting: Sighting
    next_crop: Crop
    trust: float
    """The heat maps' support. It falls slowly, so a person outlasts a few frames with a hand before the face."""

    @property
    def is_sure(self) -> bool:
        return self.trust >= SURE_TRUST

    def has_head_at(self, point: FloatArray) -> bool:
        return np.hypot(*(point - self.sighting.place)) < SAME_PLACE_TORSOS * self.sighting.size

    def displaces(self, other: _Found) -> bool:
        """Whether `other` is a worse sight of the same person, or is doubtful and may be made of this one's limbs."""
        is_same = self.sighting.torsos_to(other.sighting) <= SAME_PLACE_TORSOS
        may_be_false = not other.is_sure and self.sighting.size >= LIKE_SIZE * other.sighting.size
        return self.trust >= other.trust and (is_same or (may_be_false and self._is_in_reach_of(other)))

    def _is_in_reach_of(self, other: _Found) -> bool:
        own, others = (one.sighting.keypoints[: Joint.LEFT_WRIST + 1, :2] for one in (self, other))
        return bool(np.linalg.norm(own[:, None] - others, axis=-1).min() < self.sighting.size)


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
        self._doubted: deque[tuple[Image, list[_Found]]] = deque(maxlen=DOUBTED_FRAMES_KEPT)
        self._next_search_s = -np.inf
        self._faces: list[tuple[int, Sighting]] = []
        """The latest searches in a row that found the same face beside the driver: the frame, and a rough skeleton."""
        self._passengers: dict[int, Sighting] = {}
        """By frame, someone who is known by their face, however weak their skeleton."""

    def add(self, picture: Picture) -> None:
        image = picture.pixels
        self._frame_size, self._size = picture.frame_size, (image.shape[1], image.shape[0])
        is_due = picture.time_s >= self._next_search_s
        if is_due:
            self._next_search_s = picture.time_s + SEARCH_EVERY_S
        found = self._find_people(image, is_due)
        self._people.append(found)
        self._times_s.append(picture.time_s)
        self._driver = self._likeliest_driver(found) or self._driver
        if self._has_sure_driver(found):
            self._look_back()
        else:
            self._doubted.append((image, found))

    def finish(self, needed: Array | None = None) -> Keypoints:
        return self.choose(drops_objects=False).unless_refused()

    def choose(self, drops_objects: bool = True) -> DriverChoice:
        self._look_back()
        if all(person.trust < LEAST_BEST_TRUST for found in self._people for person in found):
            return DriverChoice(np.full((len(self._people), len(Joint), 3), np.nan, np.float32))
        sightings = [[person.sighting for person in found] for found in self._people]
        is_sure = [[person.trust >= PERSON_TRUST for person in found] for found in self._people]
        for frame, passenger in self._passengers.items():
            sightings[frame].append(passenger)
            is_sure[frame].append(self._is_at_head_height(passenger))
        people = [np.array([one.keypoints for one in seen]).reshape(-1, len(Joint), 3) for seen in sightings]
        choice = choose_driver(people, self._times_s, self._size, self._region, self._rule, is_sure, drops_objects)
        keypoints = choice.keypoints
        for frame, passenger in self._passengers.items():
            if np.array_equal(keypoints[frame], passenger.keypoints):  # It shows who is there, not what they do.
                keypoints[frame] = np.nan
        keypoints[..., :2] *= np.divide(self._frame_size, self._size)
        return choice

    def _is_at_head_height(self, other: Sighting) -> bool:
        driver = self._driver.sighting if self._driver else other
        return bool(other.place[1] - driver.place[1] < LOWEST_FACE_TORSOS * driver.size)

    def _find_people(self, image: Image, is_search_due: bool) -> list[_Found]:
        before = self._people[-1] if self._people else []
        found: list[_Found] = []
        for person in before:
            _admit(self._landmarks(image, person.next_crop), found, person.trust)
        is_lost = len(found) < len(before) or not self._likeliest_driver(found)
        if is_lost or (is_search_due and not self._has_sure_driver(found)):
            self._detect(image, self._box(), found)
        if self._driver and not self._likeliest_driver(found) and all(self._driver is not one for one in before):
            _admit(self._landmarks(image, self._driver.next_crop), found)
        if is_search_due:
            for crop in _usual_crops(self._box()):
                if not self._has_sure_driver(found):
                    self._start(image, crop, found)
            if driver := self._likeliest_driver(found):
                self._search_beside(image, driver, found)
        return found

    def _search_beside(self, image: Image, driver: _Found, found: list[_Found]) -> None:
        """Look at the end of the picture far from the driver, as the detector seldom sees two people at once."""
        low, high = self._box()
        size = np.minimum(high - low, max(min(high - low), max(high - low) / 2))
        corner = np.where(driver.sighting.place < (low + high) / 2, high - size, low)
        end = np.array([corner, corner + size])
        started = self._detect(image, end, found)
        if self._rule == "prominent":
            self._note_face(
                next((one for one in started if one.torsos_to(driver.sighting) > LONGEST_STEP_TORSOS), None)
            )
        hips_x = driver.next_crop.centre.real
        if not self._people and len(found) == 1 and not end[0, 0] < hips_x < end[1, 0]:
            for crop in _usual_crops(end):
                self._start(image, crop, found)

    def _note_face(self, passenger: Sighting | None) -> None:
        """Count someone whose face keeps being found as present between the searches."""
        if passenger is None or (self._faces and passenger.torsos_to(self._faces[-1][1]) > LONGEST_STEP_TORSOS):
            self._faces.clear()
        if passenger:
            self._faces.append((len(self._people), passenger))
        if len(self._faces) >= FACE_SEARCHES:
            first, rough = self._faces[0]
            self._passengers |= dict.fromkeys(range(first, len(self._people) + 1), rough)

    def _detect(self, image: Image, box: FloatArray, found: list[_Found]) -> list[Sighting]:
        """Add the people whose faces the detector finds in `box`, and return a first look at each new face's body."""
        low, high = box
        bodies = []
        for detection in self._detector(image, Crop(complex(*(low + high) / 2), max(high - low)))[:MAX_PEOPLE]:
            is_known = any(one.is_sure and one.has_head_at(detection.face) for one in found)
            if not is_known and (self._region is None or np.all((low <= detection.face) & (detection.face <= high))):
                bodies.append(self._start(image, detection.crop, found))
        return [sighting for body in bodies if (sighting := Sighting.of(body.keypoints))]

    def _start(self, image: Image, crop: Crop, found: list[_Found]) -> Body:
        """Look in a rough crop and, if what it holds is doubtful, again in the crop that the first look proposes."""
        body = self._landmarks(image, crop)
        _admit(body, found)
        if body.presence < PRESENT or body.support < SURE_TRUST:
            _admit(self._landmarks(image, body.next_crop), found)
        return body

    def _look_back(self) -> None:
        """Try the doubted frames again, latest first, now that it is known where the driver sits."""
        driver = self._driver
        while driver and self._doubted:
            image, found = self._doubted.pop()
            _admit(self._landmarks(image, driver.next_crop), found, driver.trust)
            driver = self._likeliest_driver(found) or replace(driver, trust=0)

    def _has_sure_driver(self, found: list[_Found]) -> bool:
        driver = self._likeliest_driver(found)
        return driver is not None and driver.is_sure

    def _likeliest_driver(self, found: list[_Found]) -> _Found | None:
        smallest = LIKE_SIZE * self._driver.sighting.size if self._driver else 0
        candidates = [
            one for one in found if one.sighting.size >= smallest and one.sighting.is_inside(self._region, self._size)
        ]
        return max(candidates, key=lambda one: one.sighting.size, default=None)

    def _box(self) -> FloatArray:
        """Return the top left and bottom right corners of the driver region, or of the picture."""
        return np.reshape(self._region or (0, 0, 1, 1), (2, 2)) * self._size


def _usual_crops(box: FloatArray) -> list[Crop]:
    """Return where to try when the detector misses a face, as it does behind a hand or a phone."""
    low, high = box
    return [Crop.around_body(*posture) for posture in low + USUAL_POSTURES * (high - low)]


def _admit(body: Body, found: list[_Found], earlier_trust: float = 0) -> None:
    """Add `body` to a frame's people if it is one, and drop those that it displaces."""
    trust = body.support + TRUST_KEPT_PER_FRAME * max(0, earlier_trust - body.support)
    sighting = Sighting.of(body.keypoints)
    if sighting is None or body.presence < PRESENT or trust < LEAST_TRUST:
        return
    # A doubtful skeleton keeps a free crop, for which the thresholds of trust were chosen.
    new = _Found(sighting, body.crop.moved_to(body.next_crop) if trust >= SURE_TRUST else body.next_crop, trust)
    if not any(other.displaces(new) for other in found):
        found[:] = [*(other for other in found if not new.displaces(other)), new][:MAX_PEOPLE]
