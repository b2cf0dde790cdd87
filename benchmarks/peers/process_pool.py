"""`python -m benchmarks.peers.process_pool VIDEO FEATURES CONFIG`: ddray's extraction step with no Ray around it."""

import math
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.product import prepared
from ddray.data.recording import Chunk
from ddray.data.store import Store
from ddray.pipeline import inventory
from ddray.pipeline.cluster import WORKER_ENVIRONMENT
from ddray.settings.job import make_settings, read_config
from ddray.steps.extract import StoreFiller
from ddray.steps.recipe import Recipe

_filler: StoreFiller


def _start_worker(recipe: Recipe) -> None:
    global _filler
    _filler = StoreFiller(Store.open(str(recipe.settings.store)), recipe, stall_s=None)


def _fill(chunk: Chunk) -> int:
    return _filler(chunk)


if __name__ == "__main__":
    video, features, config = sys.argv[1:]
    settings = make_settings(read_config(config))
    inventory.MOST_BYTES_WITHOUT_RAY = math.inf  # Or probing a large file would start a cluster.
    recording, recipe = prepared(Path(video), features.split(","), settings)
    os.environ.update(WORKER_ENVIRONMENT)
    with ProcessPoolExecutor(settings.cluster.workers, get_context("spawn"), _start_worker, (recipe,)) as pool:
        print(sum(pool.map(_fill, recording.chunks)), "frames")
