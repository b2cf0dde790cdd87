"""One descriptor's classifier: rows of about unit length, ridge regression on them, and a discriminant that is learned
from its held-out scores.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import Array, FloatArray, IntArray, known_mean
from ddray.models.fusion.mixing import balanced_weights, learnable
from ddray.models.rows import Standardiser

SHARD_ROWS = 2000
"""More rows are dealt into shards whose weights are averaged, so that the cost grows linearly."""
SHRINKAGE = 0.5
COPY_WEIGHT = 0.5
VIEWS = 2
"""A branch scores a clip twice: by the regression, and by the discriminant."""

LANDMARKS = 512


def fit_branch(
    design: BranchDesign,
    descriptors: Sequence[Array],
    targets: FloatArray,
    folds: IntArray,
    random: np.random.Generator,
    copy_count: int = 0,
) -> tuple[dict[str, Array], FloatArray]:
    """Return what was learned from one-hot `targets`, and (clips, VIEWS, labels) scores by models without each fold.

    The last `copy_count` descriptors are altered copies of clips. Only the regression learns from them.
    """
    labels, clip_count = targets.argmax(axis=1), len(targets) - copy_count
    clip_weights = balanced_weights(labels)
    clip_weights[clip_count:] *= COPY_WEIGHT
    centred = (targets - 1 / targets.shape[1]).astype(np.float32)
    rows_per_clip = [len(descriptor) if design.gamma is None else 1 for descriptor in descriptors]
    shard_count = math.ceil(sum(rows_per_clip) / SHARD_ROWS)
    order = np.lexsort((folds, labels))
    sample = random.permutation(len(descriptors))[: max(1, len(descriptors) // shard_count)]
    learned = fit_embedding(design, np.concatenate([descriptors[index] for index in sample]), random)

    fold_count = folds.max() + 1
    weights: FloatArray = np.zeros(1, np.float32)
    clip_means = {}
    for shard in (order[first::shard_count] for first in range(shard_count)):
        embedded = [embed(design, learned, descriptors[index]) for index in shard]
        clip_means.update({index: rows.mean(axis=0) for index, rows in zip(shard, embedded, strict=True)})
        owner = np.repeat(shard, [len(rows) for rows in embedded])
        penalties = design.penalty * np.take(rows_per_clip, owner) / clip_weights[owner]
        fitted = ridge_weights(np.concatenate(embedded), centred[owner], penalties, folds[owner], fold_count)
        weights = weights + fitted / shard_count

    labels, targets, folds = labels[:clip_count], targets[:clip_count], folds[:clip_count]
    scores = np.array([clip_means[index] @ weights[fold] for index, fold in enumerate(folds)])
    held_out = np.empty((len(scores), VIEWS, targets.shape[1]))
    fair = learnable(labels, folds)
    for fold in np.unique(folds):
        held = folds == fold
        held_out[held] = _views(scores[held], _discriminant(scores[fair & ~held], targets[fair & ~held]))
    learned["weights"] = np.ascontiguousarray(weights[-1])
    learned["discriminant"] = _discriminant(scores[fair], targets[fair])
    return learned, held_out


def branch_scores(design: BranchDesign, learned: dict[str, Array], descriptor: Array) -> FloatArray:
    """Return one clip's (VIEWS, labels) scores."""
    scores = embed(design, learned, descriptor).mean(axis=0) @ learned["weights"]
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


@dataclass(frozen=True)
class BranchDesign:
    penalty: float
    """Of the ridge regression, where a clip weighs 1."""
    column_shares: FloatArray | float | None = None
    """Each column's share of a row's squared length. None keeps the proportions of columns that share a unit."""
    gamma: float | None = None
    """Of a Gaussian kernel, whose mean over a clip's rows is then its only row. None keeps the rows linear."""


def fit_embedding(design: BranchDesign, sample: Array, random: np.random.Generator) -> dict[str, Array]:
    sample = sample.astype(np.float32)
    sample = np.where(np.isnan(sample), np.nan_to_num(known_mean(sample, axis=0)), sample)
    standard = Standardiser.fit(sample)
    if design.column_shares is None:
        scale = np.full_like(standard.scale, max(np.sqrt(sample.var(axis=0).sum()), 1e-3))
    else:
        shares = np.broadcast_to(design.column_shares, standard.scale.shape)
        scale = (standard.scale / np.sqrt(shares / shares.sum())).astype(np.float32)
    learned = {"mean": standard.mean, "scale": scale}
    if design.gamma is not None:
        # Nyström's approximation, which keeps the model's size and the cost of a prediction bounded.
        landmarks = _standardise(learned, random.permutation(sample)[:LANDMARKS])
        identity = np.eye(len(landmarks))
        root = scipy.linalg.cholesky(_gaussian(landmarks, landmarks, design.gamma) + 1e-3 * identity)
        learned |= {
            "landmarks": landmarks,
            "whitening": scipy.linalg.solve_triangular(root, identity).astype(np.float32),
        }
    return learned


def embed(design: BranchDesign, learned: dict[str, Array], descriptor: Array) -> FloatArray:
    """Return one clip's rows. Their last column is 1, for the intercept."""
    rows = _standardise(learned, descriptor)
    if design.gamma is not None:
        rows = _gaussian(rows, learned["landmarks"], design.gamma).mean(axis=0, keepdims=True) @ learned["whitening"]
    return np.hstack([rows, np.ones((len(rows), 1), np.float32)])


def _standardise(learned: dict[str, Array], rows: Array) -> FloatArray:
    standard = Standardiser(learned["mean"], learned["scale"])(rows.astype(np.float32))
    standard[np.isnan(standard)] = 0  # what was not seen is taken for average
    return standard


def _gaussian(rows: FloatArray, landmarks: FloatArray, gamma: float) -> FloatArray:
    lengths = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", landmarks, landmarks)
    return np.exp(-gamma * np.maximum(lengths - 2 * rows @ landmarks.T, 0))


def ridge_weights(
    rows: FloatArray, targets: FloatArray, penalties: FloatArray, folds: IntArray, fold_count: int
) -> FloatArray:
    """Return (fold_count + 1, columns, labels) weights: fitted without each fold in turn, then on all rows.

    A row's penalty is the regularisation divided by the row's weight. One inverse serves every fold, since
    leaving rows out is a correction of low rank to the dual solution.
    """
    kernel = rows @ rows.T
    kernel[np.diag_indices_from(kernel)] += penalties
    inverse = scipy.linalg.inv(kernel, overwrite_a=True, check_finite=False)
    duals = np.repeat((inverse @ targets)[None], fold_count + 1, axis=0)
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        duals[fold] -= inverse[:, held] @ np.linalg.solve(inverse[np.ix_(held, held)], duals[-1, held])
        duals[fold, held] = 0
    return np.tensordot(duals, rows, axes=(1, 0)).transpose(0, 2, 1)
