"""MCSM, ADFs and keyframes for the five values of K, in CPU seconds on one thread.

The clips are three seconds of the footage's keypoints at 10 Hz. Each has its own pixel of noise and a tenth of its
joints taken out, so that there are gaps to fill. The peer's KMeans starts once, which is scikit-learn's default.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.comparison import Comparison, SkippedError, Target, alternate, cpu_timer
from benchmarks.footage import FPS
from benchmarks.peers.skeleton_loops import describe_in_loops
from benchmarks.workload import Workload
from ddray.descriptors.catalogue import describe
from ddray.descriptors.sequences import has_driver
from ddray.store.samples import Excerpt

CLIP_S = 3
MISSING_SHARE = 0.1


def compare(workload: Workload) -> Iterator[Comparison]:
    extractor, chunk = workload.extractor(workload.clip(CLIP_S * FPS), ["pose"])
    excerpt = extractor.excerpt(chunk)
    if not has_driver(excerpt):
        raise SkippedError(f"nobody is seen in the footage's first {CLIP_S} seconds")
    rng = np.random.default_rng(0)
    clips = [_disturbed(excerpt, rng) for _ in range(workload.size.frames // 2)]
    ours = cpu_timer(lambda: [describe(clip, ["adf"]) for clip in clips])
    peer = cpu_timer(lambda: [describe_in_loops(clip.samples["pose"].values) for clip in clips])
    medians = alternate(ours, peer, repeats=workload.repeats)
    timed = f"CPU, {len(clips)} clips of {len(excerpt.samples['pose'].values)} frames"
    yield Comparison("MCSM, ADFs and keyframes", "Loops and KMeans", Target(5, 20), *medians, timed)


def _disturbed(excerpt: Excerpt, rng: np.random.Generator) -> Excerpt:
    pose = excerpt.samples["pose"]
    keypoints = pose.values.copy()
    keypoints[..., :2] += rng.standard_normal(keypoints[..., :2].shape, np.float32)
    keypoints[rng.random(keypoints.shape[:2]) < MISSING_SHARE] = np.nan
    return replace(excerpt, samples={"pose": replace(pose, values=keypoints)})
