"""MHI and PHOG of a recording, in CPU seconds on one thread.

ddray decodes, makes the motion masks, and gives an MHI and its PHOG for every three seconds. At its default rate it
passes over frames that it can do without, so it is timed on every frame too.
PyAV decodes every frame of the same file and converts none.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.comparison import Comparison, Target, alternate, cpu_timer
from benchmarks.footage import VGA, decode_alone
from benchmarks.workload import Workload
from ddray.descriptors.catalogue import describe

SPAN_S = 3.0
TARGET = Target(1.4, 1.1, is_overhead=True)


def compare(workload: Workload) -> Iterator[Comparison]:
    for size in (VGA, (1920, 1080)):
        for fps in (workload.settings().fps, "all"):
            yield _compare(workload, size, fps)


def _compare(workload: Workload, size: tuple[int, int], fps: float | str) -> Comparison:
    clip = workload.clip(size=size)
    extractor, chunk = workload.extractor(clip, ["motion"], fps=fps)

    def describe_spans() -> None:
        excerpt = extractor.excerpt(chunk)
        for start_s in np.arange(0, excerpt.end_s, SPAN_S):
            describe(excerpt.between(start_s, min(start_s + SPAN_S, excerpt.end_s)), ["mhi", "phog"])

    medians = alternate(cpu_timer(describe_spans), cpu_timer(lambda: decode_alone(clip)), repeats=workload.repeats)
    work = f"MHI and PHOG, {size[0]} × {size[1]}, {'every frame' if fps == 'all' else f'{fps:g} Hz'}"
    timed = f"CPU, {workload.size.frames} frames at {clip.stat().st_size * 8e-6 / chunk.end_s:.2f} Mbit/s"
    return Comparison(work, "Decoding alone", TARGET, *medians, timed)
