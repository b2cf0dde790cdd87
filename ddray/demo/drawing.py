"""A drawn driver in a drawn cabin, acting out the skeleton paper's eight actions.

Places are in torso lengths from the neck, x to the picture's right and y down. The figure's right arm is on the left.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ddray.arrays import FloatArray, Image

type Place = tuple[float, float]

_RIGHT_ON_WHEEL = ((-0.56, 0.52), (-0.34, 0.80))
_LEFT_ON_WHEEL = ((0.56, 0.52), (0.34, 0.80))
_REACH_S = 0.5

type Colour = tuple[int, ...]
_SKINS = ((240, 196, 164), (198, 140, 102), (226, 172, 134), (164, 112, 78), (250, 210, 184), (182, 126, 92))
_SHIRTS = ((40, 90, 170), (190, 50, 50), (40, 140, 90), (225, 225, 230), (130, 70, 160), (220, 180, 50), (40, 150, 170))
_HAIRS = ((40, 28, 22), (96, 60, 30), (20, 20, 24), (150, 105, 50), (70, 45, 30))
_DARK, _WHITE, _LIPS, _TROUSERS = (28, 24, 24), (245, 245, 245), (160, 66, 66), (44, 52, 84)
_HELD = {"food": ((0.07, 0.05), (214, 150, 48)), "cup": ((0.05, 0.10), _WHITE), "phone": ((0.04, 0.09), _DARK)}
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Action:
    right_arm: tuple[Place, Place] = _RIGHT_ON_WHEEL
    """The elbow and the wrist."""
    left_arm: tuple[Place, Place] = _LEFT_ON_WHEEL
    right_sway: Place = (0, 0.03)
    """How far the wrist moves to and fro."""
    left_sway: Place = (0, -0.03)
    sway_hz: float = 0.5
    gaze: Place = (0, 0)
    holds: str | None = None


ACTIONS = {
    "safe_driving": Action(),
    "eating": Action(((-0.52, 0.50), (-0.18, 0.10)), right_sway=(0.05, -0.16), sway_hz=0.9, holds="food"),
    "drinking": Action(((-0.78, 0.18), (-0.30, -0.14)), right_sway=(0.03, -0.05), gaze=(0, -0.5), holds="cup"),
    "dashboard": Action(((-0.72, 0.38), (-1.12, 0.56)), right_sway=(0.05, 0.03), sway_hz=1.2, gaze=(-0.5, 0.4)),
    "texting": Action(
        ((-0.52, 0.54), (-0.12, 0.46)), ((0.52, 0.54), (0.12, 0.46)), sway_hz=2, gaze=(0, 0.9), holds="phone"
    ),
    "phone": Action(((-0.62, 0.36), (-0.38, -0.20)), right_sway=(0.01, 0.01), gaze=(0.2, 0), holds="phone"),
    "talking": Action(((-0.62, 0.48), (-0.92, 0.12)), right_sway=(0.12, 0.08), sway_hz=1.1, gaze=(-1, 0)),
    "makeup": Action(left_arm=((0.66, 0.34), (0.34, -0.16)), left_sway=(0.03, 0.07), sway_hz=1.6, gaze=(0.4, -0.3)),
}


def posture(action: Action, time_s: float, before: FloatArray | None = None) -> FloatArray:
    """Return the right elbow and wrist, the left ones and the gaze, (5, 2), `time_s` after leaving `before`."""
    places = np.array([*action.right_arm, *action.left_arm, action.gaze], float)
    sway = np.outer([0.4, 1, 0, 0, 0], action.right_sway) + np.outer([0, 0, 0.4, 1, 0], action.left_sway)
    places += sway * math.sin(2 * math.pi * action.sway_hz * time_s)
    if before is None:
        return places
    progress = (1 - math.cos(math.pi * min(1, time_s / _REACH_S))) / 2
    return before + (places - before) * progress


@dataclass(frozen=True)
class Figure:
    skin: Colour
    shirt: Colour
    hair: Colour
    cabin: Colour
    neck: tuple[float, float]
    """As shares of the picture's width and height."""
    torso: float
    """Its length, as a share of the picture's height."""
    breadth: float
    speed: float

    @classmethod
    def numbered(cls, number: int) -> Figure:
        random = np.random.default_rng(number)
        return cls(
            _SKINS[number % len(_SKINS)],
            _SHIRTS[number % len(_SHIRTS)],
            _HAIRS[number % len(_HAIRS)],
            cabin=tuple((random.integers(125, 165) + random.integers(-8, 9, 3)).tolist()),
            neck=(random.uniform(0.48, 0.6), random.uniform(0.33, 0.38)),
            torso=random.uniform(0.37, 0.44),
            breadth=random.uniform(0.9, 1.1),
            speed=random.uniform(0.8, 1.25),
        )


class _Pen:
    """Draws in the driver's own measure: torso lengths from the neck."""

    def __init__(self, image: Image, driver: Figure) -> None:
        height, width = image.shape[:2]
        self._image = image
        self._origin = np.multiply(driver.neck, (width, height))
        self._scale = driver.torso * height

    def line(self, start: ArrayLike, end: ArrayLike, width: float, colour: Colour) -> None:
        thickness = max(1, round(width * self._scale))
        cv2.line(self._image, self._at(start), self._at(end), colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    def oval(self, centre: ArrayLike, radii: tuple[float, float], colour: Colour, outline: float | None = None) -> None:
        axes = [round(radius * self._scale * 2**_SUBPIXEL_BITS) for radius in radii]
        thickness = cv2.FILLED if outline is None else max(1, round(outline * self._scale))
        cv2.ellipse(self._image, self._at(centre), axes, 0, 0, 360, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    def polygon(self, corners: ArrayLike, colour: Colour) -> None:
        cv2.fillConvexPoly(self._image, np.array(self._at(corners), np.int32), colour, cv2.LINE_AA, _SUBPIXEL_BITS)

    def _at(self, place: ArrayLike) -> list[int]:
        return ((self._origin + np.multiply(place, self._scale)) * 2**_SUBPIXEL_BITS).astype(int).tolist()


def draw_cabin(driver: Figure, size: tuple[int, int]) -> Image:
    """Return the empty seat."""
    image = np.full((size[1], size[0], 3), driver.cabin, np.uint8)
    pen, seat = _Pen(image, driver), _shade(driver.cabin, 0.68)
    pen.polygon([(-3, -1), (-0.9, -1), (-0.9, -0.2), (-3, -0.2)], (186, 208, 226))
    pen.polygon([(-3, 0.7), (-1.15, 0.7), (-0.95, 2), (-3, 2)], _shade(driver.cabin, 0.5))
    pen.polygon([(-0.6, -0.1), (0.6, -0.1), (0.7, 2), (-0.7, 2)], seat)
    pen.polygon([(-0.3, -0.6), (0.3, -0.6), (0.3, -0.16), (-0.3, -0.16)], seat)
    return image


def draw_driver(cabin: Image, driver: Figure, posture: FloatArray, holds: str | None) -> Image:
    image = cabin.copy()
    pen = _Pen(image, driver)
    shoulder_x, hip_x = 0.36 * driver.breadth, 0.29 * driver.breadth
    for side in (-1, 1):
        pen.line((side * 0.17, 1.05), (side * 0.3, 1.5), 0.3, _TROUSERS)
        pen.line((side * 0.3, 1.5), (side * 0.3, 2.2), 0.25, _TROUSERS)
    pen.polygon([(-shoulder_x, 0), (0, -0.09), (shoulder_x, 0), (hip_x, 1), (-hip_x, 1)], driver.shirt)
    pen.line((0, -0.25), (0, -0.06), 0.17, _shade(driver.skin, 0.86))
    _draw_head(pen, driver, posture[4])
    pen.oval((0, 0.95), (0.34, 0.22), _DARK, outline=0.035)
    for side, (elbow, wrist) in ((1, posture[2:4]), (-1, posture[0:2])):
        shoulder = np.array([side * shoulder_x, 0.04])
        hand = wrist + 0.09 * (wrist - elbow) / np.linalg.norm(wrist - elbow)
        for colour, extra in ((_shade(driver.skin, 0.6), 0.025), (driver.skin, 0)):
            pen.line(shoulder, elbow, 0.15 + extra, colour)
            pen.line(elbow, wrist, 0.115 + extra, colour)
            pen.line(wrist, hand, 0.125 + extra, colour)
        pen.line(shoulder, (shoulder + elbow) / 2, 0.2, _shade(driver.shirt, 0.88))
        if holds and side < 0:
            pen.oval(hand - (-0.03, 0.04), *_HELD[holds])
    return image


def _draw_head(pen: _Pen, driver: Figure, gaze: FloatArray) -> None:
    head = (0, -0.39) + gaze * 0.03
    face = head + gaze * (0.05, 0.03)
    pen.oval(head - (0, 0.06), (0.195, 0.215), driver.hair)
    for side in (-1, 1):
        pen.oval(np.add(head, (side * 0.175, 0.01)), (0.03, 0.05), _shade(driver.skin, 0.9))
    pen.oval(np.add(head, (0, 0.025)), (0.17, 0.215), driver.skin)
    for side in (-1, 1):
        eye = np.add(face, (side * 0.07, -0.025))
        pen.oval(eye, (0.034, 0.017), _WHITE)
        pen.oval(eye + gaze * 0.008, (0.015, 0.015), _DARK)
        pen.line(eye - (0.035, 0.045), np.add(eye, (0.035, -0.045)), 0.012, driver.hair)
    pen.oval(np.add(face, (0, 0.055)), (0.026, 0.018), _shade(driver.skin, 0.76))
    pen.oval(np.add(face, (0, 0.13)), (0.055, 0.016), _LIPS)


def _shade(colour: Colour, brightness: float) -> Colour:
    return tuple(round(channel * brightness) for channel in colour)
