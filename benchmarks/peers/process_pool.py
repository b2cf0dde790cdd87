"""`python -m benchmarks.peers.process_pool VIDEO FEATURES CONFIG`: ddray's extraction step with no Ray around it."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks.product import prepared
from ddray.extractors.extraction import store_chunk
from ddray.extractors.plan import ExtractionPlan
from ddray.runtime.cluster import WORKER_ENVIRONMENT
from ddray.settings import make_settings, read_config
from ddray.store.recording import Chunk
from ddray.store.store import Store

_fill_store: Callable[[Chunk], None]


def _start_worker(plan: ExtractionPlan) -> None:
    global _fill_store
    _fill_store = partial(store_chunk, Store.open(str(plan.settings.store)), plan)


def _fill(chunk: Chunk) -> None:
    _fill_store(chunk)


if __name__ == "__main__":
    video, features, config = sys.argv[1:]
    settings = make_settings(read_config(config))
    recording, plan = prepared(Path(video), features.split(","), settings)
    os.environ.update(WORKER_ENVIRONMENT)
    with ProcessPoolExecutor(settings.cluster.workers, get_context("spawn"), _start_worker, (plan,)) as pool:
        print(len(list(pool.map(_fill, recording.chunks))), "chunks")
