"""A sparse linear fit (Tibshirani 1996), by coordinate descent."""

import numpy as np

_SWEEPS, _SETTLED = 500, 1e-7


def lasso(inputs: np.ndarray, outputs: np.ndarray, penalty: float) -> np.ndarray:
    """The weights that minimise half the mean squared error plus `penalty` times their sizes. The intercept is free."""
    centred = inputs - inputs.mean(0)
    gram, left = centred.T @ centred / len(inputs), centred.T @ (outputs - outputs.mean()) / len(inputs)
    weights = np.zeros(inputs.shape[1])
    for _ in range(_SWEEPS):
        before = weights.copy()
        for at in np.flatnonzero(gram.diagonal()):
            alone = left[at] + gram[at, at] * weights[at]
            new = np.sign(alone) * max(0, abs(alone) - penalty) / gram[at, at]
            left -= gram[at] * (new - weights[at])
            weights[at] = new
        if np.abs(weights - before).max() <= _SETTLED * np.abs(weights).max():
            break
    return weights
