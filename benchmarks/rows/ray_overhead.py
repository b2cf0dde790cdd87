"""Extraction of pose and motion from one long recording into an empty store, on two workers, once each.

Each time is a whole program's wall time. `ddray extract` includes starting and stopping Ray. The peer probes the same
file and maps the same function over its chunks in a ProcessPoolExecutor, with no retries, watchdog or progress.
"""

import sys
from collections.abc import Iterator

from benchmarks.comparison import Comparison, Target, wall_seconds
from benchmarks.long_jobs import FEATURES, config_with_new_store, extraction_seconds, long_video
from benchmarks.product import run_program
from benchmarks.workload import WORKERS, Workload

TARGET = Target(1.1, 1.03, is_overhead=True)


def compare(workload: Workload) -> Iterator[Comparison]:
    (video, length), config = long_video(workload), config_with_new_store(workload, "pool", WORKERS)
    pool = sys.executable, "-m", "benchmarks.peers.process_pool", video, ",".join(FEATURES), config
    times = extraction_seconds(workload, WORKERS), wall_seconds(lambda: run_program(*pool))
    yield Comparison("Extraction through Ray", "A bare process pool", TARGET, *times, f"wall, {length}")
