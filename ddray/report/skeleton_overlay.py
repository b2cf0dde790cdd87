"""A skeleton drawn over a picture."""

import cv2
import numpy as np

from ddray.arrays import Image, Keypoints
from ddray.skeleton import PARENTS, Joint

RIGHT_RGB, LEFT_RGB, MIDDLE_RGB = (230, 159, 0), (86, 180, 233), (255, 255, 255)
SURE = 0.5
"""Joints of less confidence, which are hidden or guessed, are drawn thin."""


def draw_skeleton(image: Image, keypoints: Keypoints) -> None:
    """Draw one person's (18, 3) keypoints on an RGB image: their right side orange, their left side blue."""
    thick = max(2, round(max(image.shape[:2]) / 240))
    seen = np.isfinite(keypoints.sum(axis=1))
    points = np.nan_to_num(keypoints[:, :2]).clip(-1e5, 1e5).round().astype(int).tolist()
    for joint in Joint:
        if not seen[joint]:
            continue
        colour = {"RIGHT": RIGHT_RGB, "LEFT": LEFT_RGB}.get(joint.name.partition("_")[0], MIDDLE_RGB)
        width = thick if keypoints[joint, 2] >= SURE else 1
        if joint in PARENTS and seen[PARENTS[joint]]:
            cv2.line(image, points[joint], points[PARENTS[joint]], colour, width, cv2.LINE_AA)
        cv2.circle(image, points[joint], width + 2, colour, cv2.FILLED, cv2.LINE_AA)
