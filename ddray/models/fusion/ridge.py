"""Ridge regression on labels, with what it would have learned without each fold at little extra cost."""

import numpy as np
import scipy  # Its parts load when they are first used.

from ddray.arrays import FloatArray, IntArray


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
