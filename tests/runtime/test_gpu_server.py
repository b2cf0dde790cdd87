"""Requests joined into batches, without Ray or a network."""

import asyncio
import pickle
import threading
from functools import partial

import numpy as np

from ddray.errors import DdrayError, VideoError
from ddray.runtime.gpu_server import MOST_ROWS, GpuServer, Request

BATCHES = []


def load(factor):
    def multiply(rows):
        BATCHES.append((factor, len(rows)))
        if (rows < 0).any():
            raise RuntimeError("out of\nmemory.")
        return [factor * rows]

    return multiply


def answers(*requests, problem=None):
    """The server is busy until all have come."""
    have_come = threading.Event()
    server = GpuServer(lambda: have_come.wait() and problem, stall_s=900)
    BATCHES.clear()

    async def ask():
        sent = [Request(str(factor), pickle.dumps(partial(load, factor)), rows) for factor, rows in requests]
        tasks = [asyncio.create_task(server.answer(request)) for request in sent]
        await asyncio.sleep(0)
        have_come.set()
        return await asyncio.gather(*tasks)

    return asyncio.run(ask())


def test_waiting_requests_of_one_network_share_a_bounded_batch_and_each_gets_its_own_rows():
    sizes = [(2, 3), (3, 1), (2, 5), (2, MOST_ROWS), (2, 7), (3, 2)]
    requests = [(factor, np.arange(size) + 1000 * number) for number, (factor, size) in enumerate(sizes)]
    for (factor, rows), (answer,) in zip(requests, answers(*requests), strict=True):
        np.testing.assert_array_equal(answer, factor * rows)
    assert BATCHES == [(2, 8 + MOST_ROWS), (3, 3), (2, 7)]


def test_a_failure_blames_no_video_and_leaves_later_requests_their_answers():
    failed, (answer,) = answers((2, np.array([-1])), (2, np.array([4, 5])))
    assert isinstance(failed, DdrayError)
    assert not isinstance(failed, VideoError)
    assert "RuntimeError: out of memory. " in str(failed)
    assert answer.tolist() == [8, 10]


def test_a_worker_whose_gpu_is_unusable_runs_nothing():
    assert answers((2, np.arange(3)), (2, np.arange(2)), problem="No driver.") == [None, None]
    assert BATCHES == []
