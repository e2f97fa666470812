"""Shrunken curves, by empirical Bayes: each gene's estimate borrows from the genome's.

    estimate_g ~ N(truth_g, v_g V),   truth_g ~ Σ_k π_k N(0, c_k Σ)

Σ holds the shapes that are common in the experiment. The scales c_k span many orders of magnitude,
as in Stephens (2017), so noise is shrunk to nearly nothing while a strong response is left whole.
"""

from typing import NamedTuple

import numpy as np

from bayescycle.linear.model import LinearFit
from bayescycle.mixture.genes import rules

_SCALES = 12
_ROUNDS = 30
# Shapes that the genome does not show keep this share of the noise, as one gene may have them.
_LEAST_SIGNAL = 0.05


class Shrunken(NamedTuple):
    """Each gene's curve and the standard errors of its estimate, both NaN where gaps hide it."""

    values: np.ndarray
    errors: np.ndarray


def shrink(fit: LinearFit, contrasts: np.ndarray) -> Shrunken:
    """Return the posterior means of a curve of contrasts. Without errors, the estimates stand."""
    estimate, hidden = fit.estimate(contrasts), fit.undetermined(contrasts)
    squares = np.diagonal(estimate.covariance, axis1=1, axis2=2)
    if (has_gaps := fit.has_gaps).any() and (known := fit.within.variances > 0).any():
        unscaled = squares / np.where(known, fit.within.variances, np.nan)[:, None]
        usual = np.quantile(np.nan_to_num(unscaled[known], nan=1e100), 0.1, axis=0)
        hidden |= has_gaps[:, None] & (unscaled > rules.MOST_GAP_VARIANCE * usual)
    values = np.where(hidden, np.nan, estimate.values)
    errors = np.sqrt(np.where(hidden, np.nan, squares).clip(0))
    whole = np.isfinite(errors).all(axis=1) & (squares.sum(axis=1) > 0)
    if not whole.any():
        return Shrunken(values, errors)
    shape = (
        np.tensordot(1 / squares[whole].sum(axis=1), estimate.covariance[whole], 1) / whole.sum()
    )
    seen = np.isfinite(errors)
    rows = np.flatnonzero(np.nansum(errors, axis=1) > 0)
    noise = np.nansum(errors[rows] ** 2, axis=1) / (seen[rows] @ shape.diagonal()).clip(1e-12)
    # A hidden time takes the gene's mean, so that it pulls the others nowhere.
    filled = np.where(seen[rows], values[rows], np.nanmean(values[rows], axis=1, keepdims=True))
    shrunken = values.copy()
    shrunken[rows] = np.where(seen[rows], _posterior_means(filled, shape, noise), np.nan)
    return Shrunken(shrunken, errors)


def typical_error(errors: np.ndarray) -> np.ndarray:
    """Return the root mean square of each gene's errors, or 1 for a gene that has none."""
    squares = np.nansum(errors**2, axis=1) / np.isfinite(errors).sum(axis=1).clip(1)
    return np.sqrt(np.where(squares > 0, squares, 1))


def _posterior_means(values: np.ndarray, shape: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """In coordinates that make V the identity and Σ diagonal, each is shrunk by itself."""
    sizes, axes = np.linalg.eigh(shape)
    kept = sizes > 1e-9 * sizes[-1]
    axes, roots = axes[:, kept], np.sqrt(sizes[kept])
    white = values @ (axes / roots)
    scores = white / np.sqrt(noise)[:, None]
    moments, turn = np.linalg.eigh(scores.T @ scores / len(scores))
    signal, white = (moments - 1).clip(_LEAST_SIGNAL), white @ turn
    squares = white**2
    least = np.quantile(noise, 0.1) / signal.max() / 10
    scales = np.geomspace(least, max((squares / signal).mean(axis=1).max(), 2 * least), _SCALES)
    totals = (scales[:, None] * signal)[..., None] + noise
    logs = -(np.log(totals) + squares.T / totals).sum(axis=1) / 2
    likelihood, shares = np.exp(logs - logs.max(axis=0)), np.full(_SCALES, 1 / _SCALES)
    for _ in range(_ROUNDS):
        shares *= likelihood @ (1 / (shares @ likelihood)) / len(noise)
    posterior = shares[:, None] * likelihood / (shares @ likelihood)
    lost = noise * np.einsum("kg,ktg->tg", posterior, 1 / totals)
    return (white * (1 - lost.T)) @ (axes * roots @ turn).T
