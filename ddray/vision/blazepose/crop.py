"""The turned squares of a picture that the networks look at."""

from dataclasses import dataclass

import cv2
import numpy as np

from ddray.arrays import Array, FloatArray, Image

MARGIN = 1.25


@dataclass(frozen=True, slots=True)
class Crop:
    """Points are complex numbers, x + iy in pixels, so that turning and scaling is one product."""

    centre: complex
    top_edge: complex
    """From the top left to the top right corner."""

    @classmethod
    def around_body(cls, hips: FloatArray, above_head: FloatArray) -> Crop:
        """Frame a body as the landmark network was trained to see it: upright, with the hips in the middle."""
        centre = complex(*hips)
        return cls(centre, 2j * MARGIN * (complex(*above_head) - centre))

    def cut(self, image: Image, side: int, border: int) -> Array:
        step = self.top_edge / side
        corner = self.centre - self.top_edge * (0.5 + 0.5j)
        matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=border)

    def to_pixels(self, shares: FloatArray) -> FloatArray:
        """Map (..., 2) points from shares of the crop to pixels of the picture."""
        points = self.centre + self.top_edge * (shares[..., 0] - 0.5 + 1j * (shares[..., 1] - 0.5))
        return np.stack([points.real, points.imag], axis=-1)
