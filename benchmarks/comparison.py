"""ddray's time beside a peer's, and their line in the table."""

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
from threadpoolctl import threadpool_limits

from benchmarks.table import print_line

COLUMNS = ("Work", "Peer", "ddray, s", "Peer, s", "Ratio", "Must", "Goal", "Reached", "Timed")


class SkippedError(Exception):
    """Says why a row cannot run here."""


@dataclass(frozen=True)
class Target:
    must: float
    goal: float
    is_overhead: bool = False
    """Whether the bounds are on ddray's time over the peer's, rather than on how many times faster it is."""


@dataclass(frozen=True)
class Comparison:
    work: str
    peer: str
    target: Target
    ddray_s: float
    peer_s: float
    timed: str

    @property
    def ratio(self) -> float:
        return self.ddray_s / self.peer_s if self.target.is_overhead else self.peer_s / self.ddray_s

    @property
    def reached(self) -> str:
        for name, bound in (("goal", self.target.goal), ("must", self.target.must)):
            if self.ratio <= bound if self.target.is_overhead else self.ratio >= bound:
                return name
        return "neither"

    @property
    def cells(self) -> list[str]:
        unit, sign = ("× its time", "≤") if self.target.is_overhead else ("× as fast", "≥")
        bounds = (f"{sign} {bound:g}" for bound in (self.target.must, self.target.goal))
        times = (f"{seconds:.4g}" for seconds in (self.ddray_s, self.peer_s))
        return [self.work, self.peer, *times, f"{self.ratio:.2f}{unit}", *bounds, self.reached, self.timed]


def print_row(name: str, comparisons: Iterable[Comparison]) -> None:
    try:
        for comparison in comparisons:
            print_line(comparison.cells)
    except SkippedError as reason:
        print_line([name, *[""] * (len(COLUMNS) - 3), "skipped", str(reason)])


def alternate(*sides: Callable[[], float], repeats: int) -> list[float]:
    """Return the median of the seconds that each side reports. Taking turns spreads the machine's drift over all."""
    turns = [[side() for side in sides] for _ in range(repeats)]
    return [statistics.median(seconds) for seconds in zip(*turns, strict=True)]


def cpu_timer(work: Callable[[], object]) -> Callable[[], float]:
    """Run `work` once to warm it up. Return what runs it again on one thread, and gives this process's CPU seconds."""

    def timed() -> float:
        cv2.setNumThreads(1)
        with threadpool_limits(1):
            started = time.process_time()
            work()
            return time.process_time() - started

    timed()
    return timed


def wall_seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
