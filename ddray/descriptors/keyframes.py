"""Keyframes: the frames nearest to the centres that K-means finds among one clip's feature vectors.

A clip has tens of frames, so the cost is in the number of array calls. All values of K are clustered in the same ones.
"""

from collections.abc import Sequence

import numpy as np

from ddray.arrays import FloatArray, IntArray

KEYFRAME_COUNTS = (6, 8, 10, 12, 14)
MOST_ITERATIONS = 100


def keyframe_indices(vectors: FloatArray, counts: Sequence[int] = KEYFRAME_COUNTS) -> dict[int, IntArray]:
    """Return, for each K in `counts`, K indices into (frames, values) in order of time.

    Frames repeat when fewer than K are distinct. The result for one K does not depend on the other `counts`.
    """
    vectors = vectors - vectors.mean(axis=0, dtype=np.float64)
    norms = np.vecdot(vectors, vectors)
    tolerance = 1e-10 * norms.max() + 1e-20  # squared distances closer than this differ by rounding alone
    seeds = _spread_seeds(vectors, norms, max(counts), tolerance)
    sizes = np.minimum(counts, len(seeds))
    # Frames of a cluster of two are equally near its centre, so ties are common. The earliest frame wins them.
    distances = _distances_to_centres(vectors, seeds, sizes) + norms
    nearest = (distances <= distances.min(axis=2, keepdims=True) + tolerance).argmax(axis=2)
    return {
        count: np.sort(frames[:size])[np.arange(count) * size // count]
        for count, size, frames in zip(counts, sizes.tolist(), nearest, strict=True)
    }


def _spread_seeds(vectors: FloatArray, norms: FloatArray, count: int, tolerance: float) -> list[int]:
    """Start from the most typical frame and add the farthest from those so far, while any is distinct.

    Unlike random seeds, these stay much the same when the action is filmed at another frame rate.
    """
    seeds = [int((norms <= norms.min() + tolerance).argmax())]
    gaps = np.full(len(vectors), np.inf)
    while len(seeds) < count:
        steps = vectors - vectors[seeds[-1]]
        np.minimum(gaps, np.vecdot(steps, steps), out=gaps)
        farthest = int(gaps.argmax())
        if gaps[farthest] <= tolerance:
            break
        seeds.append(farthest)
    return seeds


def _distances_to_centres(vectors: FloatArray, seeds: list[int], sizes: IntArray) -> FloatArray:
    """Run Lloyd's algorithm from the first `size` seeds, for each of `sizes`.

    Returns (sizes, seeds, frames) squared distances less each frame's own norm, infinite for centres past `size`.
    """
    slots = np.arange(len(seeds))[:, None]
    unused = np.where(slots >= sizes[:, None, None], np.inf, 0)
    centres = vectors[seeds]
    doubled = -2 * vectors.T
    previous = None
    for _ in range(MOST_ITERATIONS):
        distances = centres @ doubled + (np.vecdot(centres, centres)[..., None] + unused)
        clusters = distances.argmin(axis=1)
        if previous is not None and (clusters == previous).all():
            break
        previous = clusters
        members = (clusters[:, None] == slots).astype(np.float64)
        member_counts = members.sum(axis=2, keepdims=True)
        centres = np.where(member_counts > 0, members @ vectors / np.maximum(member_counts, 1), centres)
    return distances
