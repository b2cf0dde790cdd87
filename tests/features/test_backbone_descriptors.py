import numpy as np
import pytest

from ddray.data.excerpt import Excerpt, Samples
from ddray.features.backbone_descriptors import DESCRIPTORS


@pytest.mark.parametrize("descriptor", DESCRIPTORS, ids=lambda descriptor: descriptor.names[0])
def test_a_slow_camera_still_fills_the_grid(descriptor):
    (name,) = descriptor.names
    samples = Samples(np.array([10.0, 10.5]), np.array([[1, 2], [3, 4]], np.float16), rate_hz=5)
    steps = descriptor.compute(Excerpt(10, 11, (640, 480), {name: samples}))[name]
    assert steps.tolist() == [[1, 2]] * 2 + [[3, 4]] * 3
    assert steps.dtype == np.float16
