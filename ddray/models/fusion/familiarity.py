"""How far a clip lies from what `fusion` learned: in its view of the cabin, and in its action."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.extractors.siglip.extractor import SHAPE

MOST_VIEWS = 1024
LIMIT_IN_MEDIANS = 1.3
"""Of the distance from a training picture to the nearest one of another performer."""
LEAST_LIMIT = 0.1
"""In cosine distance. A new driver is about this far even when the training clips are all of one."""


class Familiarity(NamedTuple):
    strangeness: float
    """The view's distance from the training pictures. Past 1 it is another view."""
    resemblance: float
    """How well the pictures fit their best label. It is about 1 for a new performer's labelled actions."""


def learn_views(looks: Sequence[Array], folds: IntArray, random: np.random.Generator) -> dict[str, Array]:
    vectors = np.concatenate([_whole_views(rows) for rows in looks])
    kept = random.permutation(len(vectors))[:MOST_VIEWS]
    vectors, owners = vectors[kept], np.repeat(folds, list(map(len, looks)))[kept]
    nearest = np.where(owners[:, None] == owners, -np.inf, vectors @ vectors.T).max(axis=1)
    usual = 1 - np.median(nearest) if np.isfinite(nearest).all() else 0
    return {"vectors": vectors.astype(np.float16), "limit": np.array(max(LIMIT_IN_MEDIANS * usual, LEAST_LIMIT))}


def strangeness(looks: Array, vectors: FloatArray, limit: float) -> float:
    return float(np.median(1 - (_whole_views(looks) @ vectors.T).max(axis=1)) / limit)


def _whole_views(looks: Array) -> FloatArray:
    vectors = looks[:, : SHAPE[1]].astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
