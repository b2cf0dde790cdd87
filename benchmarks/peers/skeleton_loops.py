"""MCSM, ADFs and keyframes as the skeleton paper states them: a frame at a time, and a KMeans for each K."""

import math

import numpy as np

from ddray.arrays import FloatArray, Keypoints
from ddray.descriptors.adf import ANGLES, RATIOS, USED_JOINTS
from ddray.descriptors.keyframes import KEYFRAME_COUNTS
from ddray.descriptors.mcsm import FIXED_JOINTS

Point = list[float]
_ANGLES, _RATIOS, _FIXED = ANGLES.tolist(), RATIOS.tolist(), set(FIXED_JOINTS.tolist())


def describe_in_loops(keypoints: Keypoints) -> tuple[FloatArray, dict[int, FloatArray]]:
    """Return the ADFs of every frame, and of the keyframes for each K. A joint that is never seen is put at 0, 0."""
    from sklearn.cluster import KMeans

    tracks = {joint: _filled(keypoints[:, joint, :2].tolist(), joint in _FIXED) for joint in USED_JOINTS.tolist()}
    frames = ({joint: track[frame] for joint, track in tracks.items()} for frame in range(len(keypoints)))
    features = np.array([_features(points) for points in frames])
    nearest = {
        count: KMeans(count, n_init=1, random_state=0).fit_transform(features).argmin(axis=0)
        for count in KEYFRAME_COUNTS
    }
    return features, {count: features[np.sort(chosen)] for count, chosen in nearest.items()}


def _filled(track: list[Point], is_fixed: bool) -> list[Point]:
    seen = {frame: point for frame, point in enumerate(track) if not math.isnan(point[0])}
    mean = _mean(*seen.values()) if seen else [0.0, 0.0]
    if is_fixed or not seen:
        return [mean] * len(track)
    filled = [seen.get(0, mean)]
    for frame in range(1, len(track)):
        if frame in seen:
            filled.append(seen[frame])
        elif frame + 1 in seen and (frame - 1 in seen or frame == 1):
            filled.append(_mean(*(seen[near] for near in range(frame - 2, frame + 3) if near in seen)))
        else:
            following = next((seen[later] for later in range(frame, len(track)) if later in seen), filled[-1])
            filled.append(_mean(filled[-1], following))
    return filled


def _features(points: dict[int, Point]) -> list[float]:
    points |= {18: _mean(points[8], points[11]), 19: _mean(points[1], points[8], points[11])}
    torso = math.dist(points[1], points[18]) or 1
    angles = [_angle(points[first], points[middle], points[last]) for first, middle, last in _ANGLES]
    return angles + [math.dist(points[start], points[end]) / torso for start, end in _RATIOS]


def _angle(first: Point, middle: Point, last: Point) -> float:
    ax, ay, bx, by = first[0] - middle[0], first[1] - middle[1], last[0] - middle[0], last[1] - middle[1]
    return math.atan2(abs(ax * by - ay * bx), ax * bx + ay * by)


def _mean(*points: Point) -> Point:
    return [sum(values) / len(points) for values in zip(*points, strict=True)]
