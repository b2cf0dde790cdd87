"""Turning a descriptor into rows of about unit length, on which a linear model does well."""

from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import Array, FloatArray
from ddray.models.scaling import Standardiser
from ddray.vision.dinov2.body import known_mean

LANDMARKS = 512


@dataclass(frozen=True)
class Recipe:
    penalty: float
    """Of the ridge regression, where a clip weighs 1."""
    column_shares: FloatArray | float | None = None
    """Each column's share of a row's squared length. None keeps the proportions of columns that share a unit."""
    gamma: float | None = None
    """Of a Gaussian kernel, whose mean over a clip's rows is then its only row. None keeps the rows linear."""


def fit_embedding(recipe: Recipe, sample: Array, random: np.random.Generator) -> dict[str, Array]:
    sample = sample.astype(np.float32)
    sample = np.where(np.isnan(sample), np.nan_to_num(known_mean(sample, axis=0)), sample)
    standard = Standardiser.fit(sample)
    if recipe.column_shares is None:
        scale = np.full_like(standard.scale, max(np.sqrt(sample.var(axis=0).sum()), 1e-3))
    else:
        shares = np.broadcast_to(recipe.column_shares, standard.scale.shape)
        scale = (standard.scale / np.sqrt(shares / shares.sum())).astype(np.float32)
    learned = {"mean": standard.mean, "scale": scale}
    if recipe.gamma is not None:
        # Nyström's approximation, which keeps the model's size and the cost of a prediction bounded.
        landmarks = _standardise(learned, random.permutation(sample)[:LANDMARKS])
        identity = np.eye(len(landmarks))
        root = scipy.linalg.cholesky(_gaussian(landmarks, landmarks, recipe.gamma) + 1e-3 * identity)
        learned |= {
            "landmarks": landmarks,
            "whitening": scipy.linalg.solve_triangular(root, identity).astype(np.float32),
        }
    return learned


def embed(recipe: Recipe, learned: dict[str, Array], descriptor: Array) -> FloatArray:
    """Return one clip's rows. Their last column is 1, for the intercept."""
    rows = _standardise(learned, descriptor)
    if recipe.gamma is not None:
        rows = _gaussian(rows, learned["landmarks"], recipe.gamma).mean(axis=0, keepdims=True) @ learned["whitening"]
    return np.hstack([rows, np.ones((len(rows), 1), np.float32)])


def _standardise(learned: dict[str, Array], rows: Array) -> FloatArray:
    standard = Standardiser(learned["mean"], learned["scale"])(rows.astype(np.float32))
    standard[np.isnan(standard)] = 0  # what was not seen is taken for average
    return standard


def _gaussian(rows: FloatArray, landmarks: FloatArray, gamma: float) -> FloatArray:
    lengths = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", landmarks, landmarks)
    return np.exp(-gamma * np.maximum(lengths - 2 * rows @ landmarks.T, 0))
