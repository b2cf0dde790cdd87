"""Finds people by their faces, and proposes a crop around each body."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ddray.arrays import FloatArray, Image
from ddray.vision.blazepose.crop import Crop
from ddray.vision.inference import load_graph
from ddray.vision.runtime import Runtime

SIDE = 224
ANCHORS_PER_CELL = {8: 2, 16: 2, 32: 6}
"""By stride."""
SAME_FACE_OVERLAP = 0.3


@dataclass(frozen=True, slots=True)
class Detection:
    face: FloatArray
    crop: Crop


class Detector:
    def __init__(self, weights: Path, runtime: Runtime) -> None:
        self._network = load_graph(weights, runtime, (SIDE, SIDE, 3), ["Identity", "Identity_1"])
        self._anchors = np.concatenate([_anchors(stride, count) for stride, count in ANCHORS_PER_CELL.items()])

    def __call__(self, image: Image, view: Crop) -> list[Detection]:
        """Return the people in `view`, the surest first."""
        pixels = view.cut(image, SIDE, cv2.BORDER_CONSTANT)
        (rows,), (logits,) = self._network(pixels[None] * np.float32(2 / 255) - 1)
        likely = logits[:, 0] > 0
        scores = 1 / (1 + np.exp(-logits[likely, 0]))
        # Each row holds pairs: the face's centre, its size, the hips, a point above the head, and two unused.
        pairs = rows[likely].reshape(-1, 6, 2) / SIDE
        sizes, points = pairs[:, 1], pairs[:, [0, 2, 3]] + self._anchors[likely, None]
        found = []
        while len(scores):
            best = scores.argmax()
            same = _overlaps(points[:, 0], sizes, int(best)) > SAME_FACE_OVERLAP
            same[best] = True
            face, hips, above_head = view.to_pixels(np.average(points[same], axis=0, weights=scores[same]))
            found.append(Detection(face, Crop.around_body(hips, above_head)))
            scores, sizes, points = scores[~same], sizes[~same], points[~same]
        return found


def _anchors(stride: int, count: int) -> FloatArray:
    centres = (np.arange(SIDE // stride) + 0.5) * stride / SIDE
    return np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2).repeat(count, axis=0)


def _overlaps(centres: FloatArray, sizes: FloatArray, index: int) -> FloatArray:
    """Return the intersection over union of each box with one of them."""
    low, high = centres - sizes / 2, centres + sizes / 2
    shared = (np.minimum(high, high[index]) - np.maximum(low, low[index])).clip(0).prod(axis=1)
    areas = sizes.prod(axis=1)
    return shared / (areas + areas[index] - shared)
