"""A network on TensorFlow as a practised user runs it: traced once, in the batches that suit it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from benchmarks.comparison import cpu_timer
from ddray.arrays import Array

BATCH_SIZES = (1, 8)


@cache
def tensorflow_on_one_thread() -> Any:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    return tf


def network_timer(network: Callable[[Any], Any], pictures: Array) -> tuple[Callable[[], float], int]:
    """Return a timer of the network alone on `pictures`, and the batch size that was the faster in a trial."""
    tf = tensorflow_on_one_thread()
    traced, inputs = tf.function(network), tf.constant(pictures, tf.float32)

    def timer(count: int, size: int) -> Callable[[], float]:
        batches = [inputs[first : first + size] for first in range(0, count, size)]
        return cpu_timer(lambda: [traced(batch).numpy() for batch in batches])

    trial = partial(timer, min(len(pictures), max(BATCH_SIZES)))
    best = min(BATCH_SIZES, key=lambda size: trial(size)())
    return timer(len(pictures), best), best
