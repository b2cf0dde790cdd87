import numpy as np

from ddray.store.samples import Samples


def test_a_span_between_samples_takes_the_nearest_unless_it_lies_in_a_gap():
    samples = Samples(np.array([0.0, 0.7, 1.4, 20.0]), np.arange(4), rate_hz=1.5)
    assert list(samples.between(0.0, 1.4).values) == [0, 1]
    assert list(samples.between(0.8, 1.0).values) == [1]
    assert list(samples.between(8.0, 11.0).values) == []
