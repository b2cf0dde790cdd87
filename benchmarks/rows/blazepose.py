"""BlazePose on every frame of a clip, in CPU seconds.

Both sides open the file, decode it on one thread and follow the person, with their networks loaded and warm.
MediaPipe's time is that of all its threads. A frame with nobody in it costs less, so both counts are shown.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.comparison import Comparison, Target, alternate, cpu_timer
from benchmarks.peers.mediapipe_pose import MediaPipe
from benchmarks.workload import Workload


def compare(workload: Workload) -> Iterator[Comparison]:
    peer, clip = MediaPipe(), workload.clip()
    extractor, chunk = workload.extractor(clip, ["pose"], fps="all")
    excerpts = []
    ours = cpu_timer(lambda: excerpts.append(extractor.excerpt(chunk)))
    medians = alternate(ours, lambda: peer.cpu_seconds(clip), repeats=workload.repeats)
    found = np.isfinite(excerpts[0].samples["pose"].values).any(axis=(1, 2))
    timed = f"CPU, {found.size} frames; a person in {found.sum()} (ddray) and {peer.frames_with_person} (peer)"
    yield Comparison("BlazePose on every frame", peer.name, Target(2, 3), *medians, timed)
