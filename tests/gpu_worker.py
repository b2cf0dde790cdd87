"""The other process of the fixture `gpu_worker`."""

import asyncio
import os
from functools import cache

from ddray.extractors.gpu import JAX_PLATFORM, why_unusable
from ddray.runtime.gpu_server import GpuServer


@cache
def _server():
    os.environ[JAX_PLATFORM] = "cpu"
    return GpuServer(why_unusable, stall_s=900)


def ask(request):
    answer = asyncio.run(_server().answer(request))
    if isinstance(answer, Exception):
        raise answer
    assert answer is not None, asyncio.run(_server().problem())
    return answer
