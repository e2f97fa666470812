"""Shrunken curves, by empirical Bayes: each gene's estimate borrows from the genome's.

    estimate_g ~ N(truth_g, v_g V),   truth_g ~ Σ_k π_k N(0, c_k Σ)

Σ holds the shapes that are common in the experiment. The scales c_k span many orders of magnitude,
as in Stephens (2017), so noise is shrunk to nearly nothing while a strong response is left whole.
"""

from typing import NamedTuple

import numpy as np

from bayescycle.linear.model import LinearFit
from bayescycle.mixture.genes import rules
from bayescycle.parallel import chunks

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
    seen, ones = np.isfinite(errors), np.ones(len(contrasts))
    totals, whole = np.where(seen, errors**2, 0) @ ones, seen @ ones == len(ones)
    if not (whole := whole & (totals > 0)).any():
        return Shrunken(values, errors)
    rows = slice(None) if whole.all() else whole
    shape = np.tensordot(1 / totals[rows], estimate.covariance[rows], 1) / whole.sum()
    if whole.all():
        return Shrunken(_posterior_means(values, shape, totals / np.trace(shape)), errors)
    rows = totals > 0
    noise = totals[rows] / (seen[rows] @ shape.diagonal()).clip(1e-12)
    # A hidden time takes the gene's mean, so that it pulls the others nowhere.
    filled = np.where(seen[rows], values[rows], np.nanmean(values[rows], axis=1, keepdims=True))
    values[rows] = np.where(seen[rows], _posterior_means(filled, shape, noise), np.nan)
    return Shrunken(values, errors)


def mean_squares(values: np.ndarray) -> np.ndarray:
    """Return the mean square of each row's known values, or 0 if it has none."""
    seen, ones = np.isfinite(values), np.ones(values.shape[1])
    return np.where(seen, values**2, 0) @ ones / (seen @ ones).clip(1)


def typical_error(errors: np.ndarray) -> np.ndarray:
    """Return the root mean square of each gene's errors, or 1 for a gene that has none."""
    squares = mean_squares(errors)
    return np.sqrt(np.where(squares > 0, squares, 1))


def _posterior_means(values: np.ndarray, shape: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """In coordinates that make V the identity and Σ diagonal, each is shrunk by itself."""
    sizes, axes = np.linalg.eigh(shape)
    kept = sizes > 1e-9 * sizes[-1]
    axes, roots = axes[:, kept], np.sqrt(sizes[kept])
    white = (axes / roots).T @ values.T
    moments, turn = np.linalg.eigh(white / noise @ white.T / len(noise))
    signal, white = (moments - 1).clip(_LEAST_SIGNAL), turn.T @ white
    squares = white**2
    least = np.quantile(noise, 0.1) / signal.max() / 10
    scales = np.geomspace(
        least, max((1 / signal @ squares).max() / len(signal), 2 * least), _SCALES
    )
    # One scale at a time, in arrays of (coordinates, genes), stays within the processor's cache.
    logs, priors = np.empty((_SCALES, len(noise))), (scales[:, None] * signal)[..., None]
    for row, prior in zip(logs, priors, strict=True):
        totals = prior + noise
        row[:] = -(_log_product(totals) + (squares / totals).sum(axis=0)) / 2
    likelihood, shares = np.exp(logs - logs.max(axis=0)), np.full(_SCALES, 1 / _SCALES)
    for _ in range(_ROUNDS):
        shares *= likelihood @ (1 / (shares @ likelihood)) / len(noise)
    posterior = shares[:, None] * likelihood / (shares @ likelihood)
    lost = sum(share / (prior + noise) for share, prior in zip(posterior, priors, strict=True))
    return (white * (1 - noise * lost)).T @ (axes * roots @ turn).T


def _log_product(factors: np.ndarray) -> np.ndarray:
    """Sum the rows' logarithms, which are slow, a few rows at a time so that nothing overflows."""
    return np.sum([np.log(factors[few].prod(axis=0)) for few in chunks(len(factors), 6)], axis=0)
