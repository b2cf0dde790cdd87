"""A drawn road, as a lens in the windscreen sees it."""

import cv2
import numpy as np

from ddray.demo.dataset import draw_frames


def road_frames(seconds, fps=10, seed=0, speed=1.0, pedestrian_until_s=0, size=(320, 240)):
    """Yield RGB frames of a plain sky over rough ground, which comes towards the lens at `speed`."""
    width, height = size
    horizon = int(0.4 * height)
    ground = cv2.GaussianBlur(np.random.default_rng(seed).uniform(0, 255, (64, 64)).astype(np.float32), (0, 0), 1)
    rows, columns = np.mgrid[1 : height - horizon + 1, :width].astype(np.float32)
    ahead, aside = 10 * height / (rows + 20), (columns - width / 2) * 20 / (rows + 20)
    person = cv2.resize(next(draw_frames(0, [("safe_driving", 1)])), (width // 2, height // 2))
    for number in range(round(seconds * fps)):
        driven = np.float32(20 * speed * number / fps)
        grey = cv2.remap(ground, aside, ahead + driven, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        image = np.full((height, width, 3), (130, 170, 230), np.uint8)
        image[horizon:] = grey[..., None]
        if number / fps < pedestrian_until_s:
            image[: height // 2, : width // 2] = person
        yield image
