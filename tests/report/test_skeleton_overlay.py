import numpy as np

from ddray.report.video_overlay import LEFT_RGB, RIGHT_RGB, draw_skeleton
from ddray.skeleton import Joint


def test_only_seen_joints_are_drawn_each_side_in_its_colour():
    image, keypoints = np.zeros((100, 100, 3), np.uint8), np.full((18, 3), np.nan)
    draw_skeleton(image, keypoints)
    assert not image.any()
    keypoints[[Joint.NECK, Joint.RIGHT_SHOULDER, Joint.LEFT_SHOULDER]] = (50, 50, 1), (10, 50, 1), (1e12, 50, 1)
    draw_skeleton(image, keypoints)
    assert tuple(image[50, 30]) == RIGHT_RGB
    assert tuple(image[50, 80]) == LEFT_RGB
    assert not image[:40].any()
