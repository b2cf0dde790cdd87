import numpy as np
import pytest

from ddray.descriptors.catalogue import DESCRIPTORS
from ddray.store.samples import Excerpt, Samples


@pytest.mark.parametrize("name", ["vgg16", "inception"])
def test_a_slow_camera_still_fills_the_grid(name):
    descriptor = DESCRIPTORS[name]
    samples = Samples(np.array([10.0, 10.5]), np.array([[1, 2], [3, 4]], np.float16), rate_hz=5)
    steps = descriptor.compute(Excerpt(10, 11, (640, 480), {name: samples}))[name]
    assert steps.tolist() == [[1, 2]] * 2 + [[3, 4]] * 3
    assert steps.dtype == np.float16
