"""One descriptor's classifier: ridge regression, then a discriminant that is learned from its held-out scores."""

import math
from collections.abc import Sequence

import numpy as np

from ddray.arrays import Array, FloatArray, IntArray
from ddray.models.fusion.embedding import Recipe, embed, fit_embedding
from ddray.models.fusion.folds import balanced_weights, learnable
from ddray.models.fusion.ridge import ridge_weights

SHARD_ROWS = 2000
"""More rows are dealt into shards whose weights are averaged, so that the cost grows linearly."""
SHRINKAGE = 0.5
VIEWS = 2
"""A branch scores a clip twice: by the regression, and by the discriminant."""


def fit_branch(
    recipe: Recipe, descriptors: Sequence[Array], targets: FloatArray, folds: IntArray, random: np.random.Generator
) -> tuple[dict[str, Array], FloatArray]:
    """Return what was learned from one-hot `targets`, and (clips, VIEWS, labels) scores by models without each fold."""
    labels = targets.argmax(axis=1)
    clip_weights = balanced_weights(labels)
    centred = (targets - 1 / targets.shape[1]).astype(np.float32)
    rows_per_clip = [len(descriptor) if recipe.gamma is None else 1 for descriptor in descriptors]
    shard_count = math.ceil(sum(rows_per_clip) / SHARD_ROWS)
    order = np.lexsort((folds, labels))
    sample = random.permutation(len(descriptors))[: max(1, len(descriptors) // shard_count)]
    learned = fit_embedding(recipe, np.concatenate([descriptors[index] for index in sample]), random)

    fold_count = folds.max() + 1
    weights: FloatArray = np.zeros(1, np.float32)
    clip_means = {}
    for shard in (order[first::shard_count] for first in range(shard_count)):
        embedded = [embed(recipe, learned, descriptors[index]) for index in shard]
        clip_means.update({index: rows.mean(axis=0) for index, rows in zip(shard, embedded, strict=True)})
        owner = np.repeat(shard, [len(rows) for rows in embedded])
        penalties = recipe.penalty * np.take(rows_per_clip, owner) / clip_weights[owner]
        fitted = ridge_weights(np.concatenate(embedded), centred[owner], penalties, folds[owner], fold_count)
        weights = weights + fitted / shard_count

    scores = np.array([clip_means[index] @ weights[fold] for index, fold in enumerate(folds)])
    held_out = np.empty((len(scores), VIEWS, targets.shape[1]))
    fair = learnable(labels, folds)
    for fold in np.unique(folds):
        held = folds == fold
        held_out[held] = _views(scores[held], _discriminant(scores[fair & ~held], targets[fair & ~held]))
    learned["weights"] = np.ascontiguousarray(weights[-1])
    learned["discriminant"] = _discriminant(scores[fair], targets[fair])
    return learned, held_out


def branch_scores(recipe: Recipe, learned: dict[str, Array], descriptor: Array) -> FloatArray:
    """Return one clip's (VIEWS, labels) scores."""
    scores = embed(recipe, learned, descriptor).mean(axis=0) @ learned["weights"]
    return _views(scores[None], learned["discriminant"])[0]


def _discriminant(scores: FloatArray, targets: FloatArray) -> FloatArray:
    """Return a linear discriminant's (labels + 1, labels) matrix, whose last row is the intercept.

    Regression leaves actions that look alike with close scores. This learns which differences are to be trusted.
    """
    label_count = targets.shape[1]
    # One ideal clip of each label stands in where there are few or none.
    ideal = np.eye(label_count) - 1 / label_count
    means = (targets.T @ scores + ideal) / (targets.sum(axis=0)[:, None] + 1)
    errors = scores - targets @ means
    covariance = errors.T @ errors / max(len(errors), 1)
    covariance += (SHRINKAGE * np.trace(covariance) / label_count + 1e-6) * np.eye(label_count)
    slopes = np.linalg.solve(covariance * label_count / np.trace(covariance), means.T)
    return np.vstack([slopes, -0.5 * (means.T * slopes).sum(axis=0)])


def _views(scores: FloatArray, discriminant: FloatArray) -> FloatArray:
    return np.stack([scores, scores @ discriminant[:-1] + discriminant[-1]], axis=1)
