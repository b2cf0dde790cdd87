"""The skeleton paper's eight actions, as movements of a drawn figure that faces the camera.

Places are in torso lengths from the neck, x to the picture's right and y down. The figure's right arm is on the left.
"""

import math
from dataclasses import dataclass

import numpy as np

from ddray.arrays import FloatArray

type Place = tuple[float, float]

_RIGHT_ON_WHEEL = ((-0.56, 0.52), (-0.34, 0.80))
_LEFT_ON_WHEEL = ((0.56, 0.52), (0.34, 0.80))
_REACH_S = 0.5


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
