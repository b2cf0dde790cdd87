"""The same job on two workers and on one, in wall time, once each.

Extraction is the whole `ddray extract` command of the row on Ray's overhead, whose two-worker run it shares.
The search is the "fitting" stage of an evaluation on a running cluster.
"""

from collections.abc import Iterator

from benchmarks.comparison import Comparison, Target
from benchmarks.long_jobs import extraction_seconds, long_video, search
from benchmarks.workload import WORKERS, Workload

TARGET = Target(1.8, 1.95)


def compare_extraction(workload: Workload) -> Iterator[Comparison]:
    two_s, one_s = (extraction_seconds(workload, workers) for workers in (WORKERS, 1))
    yield Comparison("Two workers, extraction", "One worker", TARGET, two_s, one_s, f"wall, {long_video(workload)[1]}")


def compare_search(workload: Workload) -> Iterator[Comparison]:
    two, one = (search(workload, workers) for workers in (WORKERS, 1))
    two_s, one_s = (run.info.stage_seconds["fitting"] for run in (two, one))
    folds = len(two.info.test_performers)
    timed = (
        f"wall, `{two.info.experiments[0]}`: {len(two.search) // folds} settings, "
        f"{folds} outer folds, {len(two.clips)} clips"
    )
    yield Comparison("Two workers, search", "One worker", TARGET, two_s, one_s, timed)
