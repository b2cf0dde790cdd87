"""BlazePose's two networks: a detector of faces, and one that finds the joints in a crop around a body."""

import cmath
import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ddray.arrays import Array, FloatArray, Image, Keypoints
from ddray.extractors.inference import Device, load_graph
from ddray.skeleton import to_coco18

MARGIN = 1.25
PLACE_STEP = 1 / 20
"""Of the grid of crops, as a share of a crop's side."""
SIZE_STEP = math.log(2) / 6
TURN_STEP = math.radians(10)
HELD_STEPS = 0.7
"""A crop is kept until the body is this far from it, or a body halfway between two would flicker between them."""

DETECTOR_SIDE = 224
ANCHORS_PER_CELL = {8: 2, 16: 2, 32: 6}
"""By stride."""
SAME_FACE_OVERLAP = 0.3
LANDMARKS_SIDE = 256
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
class Crop:
    """Points are complex numbers, x + iy in pixels, so that turning and scaling is one product."""

    centre: complex
    top_edge: complex
    """From the top left to the top right corner."""
    is_on_grid: bool = False

    @classmethod
    def around_body(cls, hips: FloatArray, above_head: FloatArray) -> Crop:
        """Frame a body as the landmark network was trained to see it: upright, with the hips in the middle."""
        centre = complex(*hips)
        return cls(centre, 2j * MARGIN * (complex(*above_head) - centre))

    def moved_to(self, wanted: Crop) -> Crop:
        """Return a crop near `wanted` from a fixed grid, and this one again if it can.

        Moving a crop by a pixel moves the joints by three, and they place the next crop. So free crops amplify noise.
        """
        if not self.is_on_grid:
            return wanted._on_grid()
        shift = (wanted.centre - self.centre) / (PLACE_STEP * abs(self.top_edge))
        change = cmath.log((wanted.top_edge or 1) / self.top_edge)
        steps = shift.real, shift.imag, change.real / SIZE_STEP, change.imag / TURN_STEP
        return self if max(map(abs, steps)) < HELD_STEPS else wanted._on_grid()

    def _on_grid(self) -> Crop:
        top_edge = cmath.exp(_rounded(cmath.log(self.top_edge or 1), SIZE_STEP, TURN_STEP))
        step = PLACE_STEP * abs(top_edge)
        return Crop(_rounded(self.centre, step, step), top_edge, is_on_grid=True)

    def cut(self, image: Image, side: int, border: int) -> Array:
        step = self.top_edge / side
        if self.is_on_grid and abs(step) >= 2:  # Or the noise of the few pixels that are sampled would show.
            width = int(abs(step)) | 1  # An even width would shift the picture.
            image = np.asarray(cv2.blur(image, (width, width)), np.uint8)
        corner = self.centre - self.top_edge * (0.5 + 0.5j)
        matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=border)

    def to_pixels(self, shares: FloatArray) -> FloatArray:
        """Map (..., 2) points from shares of the crop to pixels of the picture."""
        points = self.centre + self.top_edge * (shares[..., 0] - 0.5 + 1j * (shares[..., 1] - 0.5))
        return np.stack([points.real, points.imag], axis=-1)


def _rounded(point: complex, real_step: float, imaginary_step: float) -> complex:
    return complex(round(point.real / real_step) * real_step, round(point.imag / imaginary_step) * imaginary_step)


@dataclass(frozen=True, slots=True)
class Face:
    face: FloatArray
    crop: Crop


class Detector:
    def __init__(self, weights: Path, device: Device) -> None:
        self._network = load_graph(weights, device, (DETECTOR_SIDE, DETECTOR_SIDE, 3), ["Identity", "Identity_1"])
        self._anchors = np.concatenate([_anchors(stride, count) for stride, count in ANCHORS_PER_CELL.items()])

    def __call__(self, image: Image, view: Crop) -> list[Face]:
        """Return the people in `view`, the surest first."""
        pixels = view.cut(image, DETECTOR_SIDE, cv2.BORDER_CONSTANT)
        (rows,), (logits,) = self._network(pixels[None] * np.float32(2 / 255) - 1)
        likely = logits[:, 0] > 0
        scores = 1 / (1 + np.exp(-logits[likely, 0]))
        # Each row holds pairs: the face's centre, its size, the hips, a point above the head, and two unused.
        pairs = rows[likely].reshape(-1, 6, 2) / DETECTOR_SIDE
        sizes, points = pairs[:, 1], pairs[:, [0, 2, 3]] + self._anchors[likely, None]
        found = []
        while len(scores):
            best = scores.argmax()
            same = _overlaps(points[:, 0], sizes, int(best)) > SAME_FACE_OVERLAP
            same[best] = True
            face, hips, above_head = view.to_pixels(np.average(points[same], axis=0, weights=scores[same]))
            found.append(Face(face, Crop.around_body(hips, above_head)))
            scores, sizes, points = scores[~same], sizes[~same], points[~same]
        return found


def _anchors(stride: int, count: int) -> FloatArray:
    centres = (np.arange(DETECTOR_SIDE // stride) + 0.5) * stride / DETECTOR_SIDE
    return np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2).repeat(count, axis=0)


def _overlaps(centres: FloatArray, sizes: FloatArray, index: int) -> FloatArray:
    """Return the intersection over union of each box with one of them."""
    low, high = centres - sizes / 2, centres + sizes / 2
    shared = (np.minimum(high, high[index]) - np.maximum(low, low[index])).clip(0).prod(axis=1)
    areas = sizes.prod(axis=1)
    return shared / (areas + areas[index] - shared)


@dataclass(frozen=True, slots=True)
class Body:
    keypoints: Keypoints
    """Hidden joints hold the network's guess, with a low confidence."""
    presence: float
    """The network's own probability that the crop holds a person."""
    support: float
    """The heat at the best-seen joints, from 0 to 1. Unlike `presence`, it tells a person from a steering wheel."""
    crop: Crop
    next_crop: Crop


class LandmarkNetwork:
    def __init__(self, weights: Path, device: Device) -> None:
        self._network = load_graph(
            weights, device, (LANDMARKS_SIDE, LANDMARKS_SIDE, 3), ["Identity", "Identity_1", "Identity_3"]
        )

    def __call__(self, image: Image, crop: Crop) -> Body:
        pixels = crop.cut(image, LANDMARKS_SIDE, cv2.BORDER_REPLICATE)
        (rows,), (presence,), (heat_maps,) = self._network(pixels[None] * np.float32(1 / 255))
        rows = rows.reshape(-1, 5)[_INDICES]
        shares, peaks = _refine(rows[:, :2] / LANDMARKS_SIDE, heat_maps)
        points = crop.to_pixels(shares)
        support = np.sort(peaks[_ABOVE_KNEES])[-SUPPORTING_JOINTS:].mean()
        keypoints = to_coco18(np.column_stack([points, _sigmoid(rows[:, 3])]), list(LANDMARKS))
        return Body(keypoints, float(presence[0]), float(support), crop, Crop.around_body(*points[-2:]))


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
