"""Which of the people in view is the driver. Every pose estimator decides it here.

When a choice that was not refused changes, raise the version of each estimator and of the reader of OpenPose's files.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from ddray.arrays import FloatArray, IntArray, Keypoints, known_mean
from ddray.errors import VideoError
from ddray.extractors.protocol import Collector
from ddray.settings import Region
from ddray.skeleton import HEAD_JOINTS, Joint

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
SURE_SHARE = 0.1
"""Of a person's sightings. The skeleton that a network makes of a wheel, a headrest or a coat is next to never sure."""

type Role = Literal["followed", "rival", "other"]
"""A rival could as well be the driver as the one who is followed."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """One person in one frame."""

    keypoints: Keypoints
    place: FloatArray
    """The middle of the head and neck, in pixels."""
    size: float
    """The torso's length in pixels, estimated from the limbs that were seen."""
    is_sure: bool = True

    @classmethod
    def of(cls, keypoints: Keypoints, is_sure: bool = True) -> Sighting | None:
        """Return None for a fragment, such as a lone arm, that cannot be placed or sized."""
        head = keypoints[HEAD_AND_NECK, :2]
        head = head[~np.isnan(head[:, 0])]
        ends = keypoints[_LIMBS, :2]
        lengths = np.hypot(*(ends[:, 0] - ends[:, 1]).T)
        seen = lengths > 0
        if not (len(head) and seen.any()):
            return None
        return cls(keypoints, head.mean(axis=0), float(lengths[seen].sum() / _USUAL[seen].sum()), is_sure)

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


@dataclass(slots=True, eq=False)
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

    @property
    def is_sure(self) -> bool:
        return bool(np.mean([sighting.is_sure for sighting in self.by_frame.values()]) >= SURE_SHARE)

    @property
    def up(self) -> FloatArray:
        return np.nansum(upward(np.array([sighting.keypoints for sighting in self.by_frame.values()])), axis=0)

    def presence(self, role: Role, frame_size: tuple[int, int]) -> Presence:
        return Presence(role, self.place / frame_size, self.size / frame_size[1], np.array(sorted(self.by_frame)))

    def unlikeness(self, sighting: Sighting) -> float:
        """How far `sighting` is from where this person last was, and from their size; infinite for someone else."""
        last = next(reversed(self.by_frame.values()))
        smaller, larger = sorted([self.size, sighting.size])
        step = last.torsos_to(sighting)
        if step > LONGEST_STEP_TORSOS or (smaller < LIKE_SIZE * larger and step > SAME_PLACE_TORSOS):
            return np.inf
        return step + 1 - smaller / larger


@dataclass(frozen=True, slots=True)
class Presence:
    """One person over a chunk."""

    role: Role
    place: FloatArray
    """Of the head, as shares of the picture."""
    size: float
    """The torso's length, in heights of the picture."""
    frames: IntArray


@dataclass(frozen=True, slots=True)
class DriverChoice:
    keypoints: Keypoints
    """(frames, 18, 3) of the likeliest driver. Frames without that person are NaN, whoever else is in them."""
    people: Sequence[Presence] = ()
    refusal: str | None = None
    """Why the chunk alone cannot tell who drives."""

    def unless_refused(self) -> Keypoints:
        if self.refusal:
            raise VideoError(self.refusal)
        return self.keypoints


class PoseCollector(Collector, Protocol):
    def choose(self) -> DriverChoice:
        """Stands in for `finish`, for a caller that can tell the driver from more than the chunk."""


def choose_driver(
    people: Sequence[Keypoints],
    times_s: Sequence[float] | FloatArray,
    frame_size: tuple[int, int],
    region: Region | None,
    rule: Literal["prominent", "most_confident"],
    is_sure: Sequence[Sequence[bool]] | None = None,
    drops_objects: bool = False,
) -> DriverChoice:
    """Choose among each frame's (persons, 18, 3) keypoints. `frame_size` is width, height.

    `is_sure` has, for each of those skeletons, whether the estimator has evidence that it is a person. Without
    `drops_objects` that counts only against a rival, as stored poses must stay what they were.
    """
    driver = np.full((len(people), len(Joint), 3), np.nan, np.float32)
    candidates = [
        person
        for person in _follow(people, is_sure or [[True] * len(each) for each in people])
        if np.mean([sighting.is_inside(region, frame_size) for sighting in person.by_frame.values()]) >= 0.5
    ]
    if not candidates:
        return DriverChoice(driver)
    real = _without_objects(candidates)
    if rule == "most_confident":
        chosen = max(candidates, key=lambda person: sum(sighting.confidence for sighting in person.by_frame.values()))
        rivals, others = list[_Person](), list[_Person]()
    else:
        chosen, rivals, others = _most_prominent(candidates, times_s, region)
        if rivals or drops_objects:
            chosen, rivals, others = _most_prominent(real, times_s, region)
    for frame, sighting in chosen.by_frame.items():
        driver[frame] = sighting.keypoints
    presences = [
        chosen.presence("followed", frame_size),
        *(rival.presence("rival", frame_size) for rival in rivals),
        *(other.presence("other", frame_size) for other in others if other in real),
    ]
    refusal = _ask_for_region([chosen, rivals[0]], times_s, frame_size, region) if rivals else None
    return DriverChoice(driver, presences, refusal)


def upward(keypoints: Keypoints) -> FloatArray:
    """Return each skeleton's direction from the hips to the head, or from the neck where it has no hips."""
    head = known_mean(keypoints[:, HEAD_JOINTS, :2], axis=1)
    hips = known_mean(keypoints[:, [Joint.RIGHT_HIP, Joint.LEFT_HIP], :2], axis=1)
    spine = head - np.where(np.isnan(hips), keypoints[:, Joint.NECK, :2], hips)
    return np.asarray(spine / np.maximum(np.linalg.norm(spine, axis=1, keepdims=True), 1e-6))


def _without_objects(candidates: list[_Person]) -> list[_Person]:
    """Drop the skeletons that are doubtful beside a sure one, or that do not sit the same way up as the surest."""
    surest = max(candidates, key=lambda person: sum(one.size * (0.1 + one.is_sure) for one in person.by_frame.values()))
    up, needs_sureness = surest.up, surest.is_sure
    return [person for person in candidates if (person.is_sure or not needs_sureness) and person.up @ up >= 0]


def _most_prominent(
    candidates: list[_Person], times_s: Sequence[float] | FloatArray, region: Region | None
) -> tuple[_Person, list[_Person], list[_Person]]:
    """Return the likeliest driver, their rivals and the rest."""
    largest = max(candidates, key=lambda person: person.size**2 * len(person.by_frame))
    chosen, rivals, others = _Person(dict(largest.by_frame), largest.total_size), [], []
    for other in candidates:
        if other is largest:
            continue
        if not _is_rival(other, chosen, times_s, region):
            others.append(other)
        elif np.hypot(*(other.place - chosen.place)) > SAME_PLACE_TORSOS * chosen.size:
            rivals.append(other)
        else:
            # Two people cannot stay in one place: a stray second skeleton split the driver's sightings.
            for frame in other.by_frame.keys() - chosen.by_frame.keys():
                chosen.add(frame, other.by_frame[frame])
    return chosen, rivals, others


def _follow(people: Sequence[Keypoints], is_sure: Sequence[Sequence[bool]]) -> list[_Person]:
    """Join the sightings of each person. Nobody is forgotten while out of view, since seats do not move."""
    persons: list[_Person] = []
    for frame, keypoints in enumerate(people):
        sightings = dict(enumerate(_distinct(keypoints, is_sure[frame])))
        pairs = [(person.unlikeness(one), number, person) for number, one in sightings.items() for person in persons]
        for unlikeness, number, person in sorted(pairs, key=lambda pair: pair[0]):
            if unlikeness < np.inf and number in sightings and frame not in person.by_frame:
                person.add(frame, sightings.pop(number))
        persons += [_Person({frame: sighting}, sighting.size) for sighting in sightings.values()]
    return persons


def _distinct(people: Keypoints, is_sure: Sequence[bool]) -> list[Sighting]:
    """Of two skeletons in one place, which are one person found twice or in parts, keep the more confident."""
    kept: list[Sighting] = []
    sightings = filter(None, map(Sighting.of, people, is_sure, strict=True))
    for sighting in sorted(sightings, key=lambda sighting: -sighting.confidence):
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
