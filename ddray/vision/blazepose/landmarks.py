"""Finds the joints of the one person in a crop."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ddray.arrays import FloatArray, Image, Keypoints
from ddray.skeleton import to_coco18
from ddray.vision.blazepose.crop import Crop
from ddray.vision.inference import load_graph
from ddray.vision.runtime import Runtime

SIDE = 256
LANDMARKS = {
    "nose": 0,
    "left_eye": 2,
    "right_eye": 5,
    "left_ear": 7,
    "right_ear": 8,
    "left_shoulder": 11,
    "right_shoulder": 12,
    "left_elbow": 13,
    "right_elbow": 14,
    "left_wrist": 15,
    "right_wrist": 16,
    "left_hip": 23,
    "right_hip": 24,
    "left_knee": 25,
    "right_knee": 26,
    "left_ankle": 27,
    "right_ankle": 28,
    "hips": 33,
    "above_head": 34,
}
"""Those used of the network's 39. The last two frame the next crop."""
_INDICES = np.array(list(LANDMARKS.values()))
SUPPORTING_JOINTS = 7
"""As many as show of a head and shoulders."""
_ABOVE_KNEES = LANDMARKS["right_hip"] >= _INDICES
_WINDOW = np.arange(-3, 4)


@dataclass(frozen=True, slots=True)
class Body:
    keypoints: Keypoints
    """Hidden joints hold the network's guess, with a low confidence."""
    presence: float
    """The network's own probability that the crop holds a person."""
    support: float
    """The heat at the best-seen joints, from 0 to 1. Unlike `presence`, it tells a person from a steering wheel."""
    next_crop: Crop


class LandmarkNetwork:
    def __init__(self, weights: Path, runtime: Runtime) -> None:
        self._network = load_graph(weights, runtime, (SIDE, SIDE, 3), ["Identity", "Identity_1", "Identity_3"])

    def __call__(self, image: Image, crop: Crop) -> Body:
        pixels = crop.cut(image, SIDE, cv2.BORDER_REPLICATE)
        (rows,), (presence,), (heat_maps,) = self._network(pixels[None] * np.float32(1 / 255))
        rows = rows.reshape(-1, 5)[_INDICES]
        shares, peaks = _refine(rows[:, :2] / SIDE, heat_maps)
        points = crop.to_pixels(shares)
        support = np.sort(peaks[_ABOVE_KNEES])[-SUPPORTING_JOINTS:].mean()
        keypoints = to_coco18(np.column_stack([points, _sigmoid(rows[:, 3])]), list(LANDMARKS))
        return Body(keypoints, float(presence[0]), float(support), Crop.around_body(*points[-2:]))


def _refine(shares: FloatArray, heat_maps: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each point moved to the centre of mass of the heat around it, if that is high, and the highest heat."""
    side = len(heat_maps)
    cells = (shares * side).astype(int)
    x, y = cells[:, 0, None, None] + _WINDOW, cells[:, 1, None, None] + _WINDOW[:, None]
    inside = (x >= 0) & (x < side) & (y >= 0) & (y < side)
    heat = _sigmoid(heat_maps[y % side, x % side, _INDICES[:, None, None]]) * inside
    peaks = heat.max(axis=(1, 2))
    sure = (peaks >= 0.5) & inside[:, len(_WINDOW) // 2, len(_WINDOW) // 2]
    moments = np.column_stack([(heat * x).sum(axis=(1, 2)), (heat * y).sum(axis=(1, 2))])
    return np.divide(moments, side * heat.sum(axis=(1, 2))[:, None], out=shares.copy(), where=sure[:, None]), peaks


def _sigmoid(logits: FloatArray) -> FloatArray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
