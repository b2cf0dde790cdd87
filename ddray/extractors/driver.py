"""Which of the people in view is the driver. Every pose estimator decides it here.

When the choice changes, raise the version of each estimator and of the reader of OpenPose's files.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ddray.arrays import FloatArray, Keypoints
from ddray.errors import VideoError
from ddray.settings import Region
from ddray.skeleton import Joint

HEAD_AND_NECK = [Joint.NOSE, Joint.NECK, Joint.RIGHT_EYE, Joint.LEFT_EYE, Joint.RIGHT_EAR, Joint.LEFT_EAR]
USUAL_LENGTHS = {
    (Joint.NECK, Joint.NOSE): 0.5,
    (Joint.NECK, Joint.RIGHT_SHOULDER): 0.3,
    (Joint.NECK, Joint.LEFT_SHOULDER): 0.3,
    (Joint.NOSE, Joint.RIGHT_EAR): 0.2,
    (Joint.NOSE, Joint.LEFT_EAR): 0.2,
    (Joint.RIGHT_SHOULDER, Joint.RIGHT_ELBOW): 0.55,
    (Joint.LEFT_SHOULDER, Joint.LEFT_ELBOW): 0.55,
    (Joint.NECK, Joint.RIGHT_HIP): 1.0,
    (Joint.NECK, Joint.LEFT_HIP): 1.0,
}
"""In torso lengths. They give a person's size when the hips are hidden, as they mostly are in a car."""

LIKE_SIZE = 0.6
"""The smallest ratio of two sizes that could both be the driver's."""
FAR_SEAT_SIZE = 0.4
"""The smallest that a driver looks beside a passenger who is nearer to the camera."""
FULL_VIEW_SHARE = 0.55
"""Of the larger person's confidence. Someone on the back seat is partly hidden, and gets less."""
SAME_PLACE_TORSOS = 0.35
LONGEST_STEP_TORSOS = 1.0
"""Less than the distance between two seats."""
STAY_SHARE = 0.4
STAY_S = 5.0


@dataclass(frozen=True, slots=True)
class Sighting:
    """One person in one frame."""

    keypoints: Keypoints
    place: FloatArray
    """The middle of the head and neck, in pixels."""
    size: float
    """The torso's length in pixels, estimated from the limbs that were seen."""

    @classmethod
    def of(cls, keypoints: Keypoints) -> Sighting | None:
        """Return None for a fragment, such as a lone arm, that cannot be placed or sized."""
        head = keypoints[HEAD_AND_NECK, :2]
        head = head[~np.isnan(head[:, 0])]
        ends = keypoints[_LIMBS, :2]
        lengths = np.hypot(*(ends[:, 0] - ends[:, 1]).T)
        seen = lengths > 0
        if not (len(head) and seen.any()):
            return None
        return cls(keypoints, head.mean(axis=0), float(lengths[seen].sum() / _USUAL[seen].sum()))

    @property
    def confidence(self) -> float:
        return float(np.nansum(self.keypoints[:, 2]))

    def torsos_to(self, other: Sighting) -> float:
        return float(np.hypot(*(self.place - other.place))) / max(self.size, other.size)

    def is_inside(self, region: Region | None, frame_size: tuple[int, int]) -> bool:
        if region is None:
            return True
        x, y = np.clip(self.place / frame_size, 0, 1)
        return bool(region[0] <= x <= region[2] and region[1] <= y <= region[3])


_LIMBS = np.array(list(USUAL_LENGTHS))
_USUAL = np.array(list(USUAL_LENGTHS.values()))


@dataclass(slots=True)
class _Person:
    by_frame: dict[int, Sighting] = field(default_factory=dict)
    total_size: float = 0.0

    def add(self, frame: int, sighting: Sighting) -> None:
        self.by_frame[frame] = sighting
        self.total_size += sighting.size

    @property
    def size(self) -> float:
        return self.total_size / len(self.by_frame)

    @property
    def place(self) -> FloatArray:
        return np.median([sighting.place for sighting in self.by_frame.values()], axis=0)

    @property
    def confidence(self) -> float:
        return float(np.mean([sighting.confidence for sighting in self.by_frame.values()]))

    def unlikeness(self, sighting: Sighting) -> float:
        """How far `sighting` is from where this person last was, and from their size; infinite for someone else."""
        last = next(reversed(self.by_frame.values()))
        smaller, larger = sorted([self.size, sighting.size])
        step = last.torsos_to(sighting)
        if step > LONGEST_STEP_TORSOS or (smaller < LIKE_SIZE * larger and step > SAME_PLACE_TORSOS):
            return np.inf
        return step + 1 - smaller / larger


def choose_driver(
    people: Sequence[Keypoints],
    times_s: Sequence[float] | FloatArray,
    frame_size: tuple[int, int],
    region: Region | None,
    rule: Literal["prominent", "most_confident"],
) -> Keypoints:
    """Return one person's (frames, 18, 3) keypoints, from each frame's (persons, 18, 3). `frame_size` is width, height.

    Frames without that person are NaN, whoever else is in them.
    """
    driver = np.full((len(people), len(Joint), 3), np.nan, np.float32)
    candidates = [
        person
        for person in _follow(people)
        if np.mean([sighting.is_inside(region, frame_size) for sighting in person.by_frame.values()]) >= 0.5
    ]
    if not candidates:
        return driver
    if rule == "most_confident":
        chosen = max(candidates, key=lambda person: sum(sighting.confidence for sighting in person.by_frame.values()))
    else:
        chosen = max(candidates, key=lambda person: person.size**2 * len(person.by_frame))
        for other in candidates:
            if other is chosen or not _is_rival(other, chosen, times_s, region):
                continue
            if np.hypot(*(other.place - chosen.place)) > SAME_PLACE_TORSOS * chosen.size:
                raise VideoError(_ask_for_region([chosen, other], times_s, frame_size, region))
            # Two people cannot stay in one place: a stray second skeleton split the driver's sightings.
            for frame in other.by_frame.keys() - chosen.by_frame.keys():
                chosen.add(frame, other.by_frame[frame])
    for frame, sighting in chosen.by_frame.items():
        driver[frame] = sighting.keypoints
    return driver


def _follow(people: Sequence[Keypoints]) -> list[_Person]:
    """Join the sightings of each person. Nobody is forgotten while out of view, since seats do not move."""
    persons: list[_Person] = []
    for frame, keypoints in enumerate(people):
        sightings = dict(enumerate(_distinct(keypoints)))
        pairs = [(person.unlikeness(one), number, person) for number, one in sightings.items() for person in persons]
        for unlikeness, number, person in sorted(pairs, key=lambda pair: pair[0]):
            if unlikeness < np.inf and number in sightings and frame not in person.by_frame:
                person.add(frame, sightings.pop(number))
        persons += [_Person({frame: sighting}, sighting.size) for sighting in sightings.values()]
    return persons


def _distinct(people: Keypoints) -> list[Sighting]:
    """Of two skeletons in one place, which are one person found twice or in parts, keep the more confident."""
    kept: list[Sighting] = []
    for sighting in sorted(filter(None, map(Sighting.of, people)), key=lambda sighting: -sighting.confidence):
        if all(sighting.torsos_to(other) > SAME_PLACE_TORSOS for other in kept):
            kept.append(sighting)
    return kept


def _is_rival(other: _Person, chosen: _Person, times_s: Sequence[float] | FloatArray, region: Region | None) -> bool:
    is_beside = abs(other.place[0] - chosen.place[0]) > SAME_PLACE_TORSOS * chosen.size
    # A faint skeleton beside the driver, such as OpenPose finds on a dashboard now and then, has to stay longer.
    clearness = min(1, other.confidence / (FULL_VIEW_SHARE * chosen.confidence)) if is_beside else 1
    frames = len(other.by_frame) * clearness
    seconds_per_frame = (times_s[-1] - times_s[0]) / len(times_s)
    stays = frames >= STAY_SHARE * len(chosen.by_frame) or frames * seconds_per_frame >= STAY_S
    at_once = min(other.by_frame) <= max(chosen.by_frame) and min(chosen.by_frame) <= max(other.by_frame)
    # Someone who ducks or bends can be lost and found again lower down, but is never seen in both places at once.
    is_another = is_beside or not other.by_frame.keys().isdisjoint(chosen.by_frame)
    least_size = FAR_SEAT_SIZE if region is None and _has_a_seat_in_full_view(other, chosen) else LIKE_SIZE
    return stays and at_once and is_another and other.size >= least_size * chosen.size


def _has_a_seat_in_full_view(other: _Person, chosen: _Person) -> bool:
    is_apart = bool(abs(other.place[0] - chosen.place[0]) > LONGEST_STEP_TORSOS * chosen.size)
    return is_apart and other.confidence >= FULL_VIEW_SHARE * chosen.confidence


def _ask_for_region(
    persons: list[_Person], times_s: Sequence[float] | FloatArray, frame_size: tuple[int, int], region: Region | None
) -> str:
    places = [person.place / frame_size for person in persons]
    heads = " and ".join(f"({x:.2f}, {y:.2f})" for x, y in places)
    since_s = times_s[max(min(person.by_frame) for person in persons)]
    return (
        f"Two people stay in {'view' if region is None else 'the driver region'} from {since_s:.1f} s, "
        f"with heads at {heads}. Set camera.driver_region to [left, top, right, bottom], as shares of the picture, "
        "so that it holds the driver's head alone."
    )
