"""The likelihood of the random-periods model, as a linear map from residuals to independent shocks.

Two steps make the map. Along time, the mean of a gene's replicates is AR(1), and the replicates
scatter about it. Across genes, what is new at each sample has shared factors. Both steps have
determinants in closed form, so the density costs O(genes × samples) whatever the gaps, and the
shocks may have any distribution.

A `point` maps parameter names to values, which may have leading axes. A term whose parameter is
absent is not in the model. Arrays are (..., genes, samples), with zeros in the gaps.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayescycle.inference.priors import normal_log_density, student_log_density
from bayescycle.noise.autoregression import Lags, SerialNoise
from bayescycle.periods.estimation.shared_noise import SharedNoise, own_precision

type Point = Mapping[str, Any]

CORRELATIONS = ("correlation", "replicate_correlation")
NOISE_PARAMETERS = (
    "noise",
    *CORRELATIONS,
    "factor",
    "loading",
    "wobble",
    "cosine",
    "sine",
    "nu",
)


def log_likelihood(xp: Any, lags: Lags, residuals: Any, point: Point) -> Any:
    """Return the log density of all the residuals together."""
    return (log_terms(xp, lags, residuals, point) * lags.seen).sum((-2, -1))


def log_terms(xp: Any, lags: Lags, residuals: Any, point: Point) -> Any:
    """Return a term for each value. Those of the values that are present add up to the log density.

    Each is the density of the value's shock on its gene's scale, with an equal share of the
    correlations' determinant. Without correlations, that is the value's own density.
    """
    innovations, log_determinant = serial_noise(lags, point).whiten(xp, residuals)
    weight, factors = own_precision(xp, point), SharedNoise.of(xp, point)
    shocks = factors.whiten(xp, lags.seen, innovations * weight)
    share = (log_determinant + factors.log_determinant(xp, lags.seen)) / lags.seen.sum()
    return shock_log_density(xp, shocks, point) + (xp.log(weight) + share[..., None, None])


def shock_log_density(xp: Any, shocks: Any, point: Point) -> Any:
    if "nu" in point:
        return student_log_density(xp, shocks, point["nu"][..., None, None])
    return normal_log_density(xp, shocks)


def shock_derivatives(shocks: np.ndarray, point: Point) -> tuple[np.ndarray, Any]:
    """Return the first and second derivatives of minus the shocks' log density."""
    if "nu" not in point:
        return shocks, 1.0
    nu = point["nu"][..., None, None]
    weight = (nu + 1) / (nu + shocks**2)
    return weight * shocks, weight * (nu - shocks**2) / (nu + shocks**2)


def shocks_of(lags: Lags, residuals: np.ndarray, point: Point) -> np.ndarray:
    """Return the independent shocks behind residuals."""
    innovations = serial_noise(lags, point).whiten(np, residuals)[0] * own_precision(np, point)
    return SharedNoise.of(np, point).whiten(np, lags.seen, innovations)


def residuals_of(lags: Lags, shocks: np.ndarray, point: Point) -> np.ndarray:
    """Undo `shocks_of`."""
    innovations = SharedNoise.of(np, point).colour(lags.seen, shocks) / own_precision(np, point)
    return serial_noise(lags, point).colour(innovations)


def serial_noise(lags: Lags, point: Point) -> SerialNoise:
    """Return the point's correlation along time and between replicates."""
    return SerialNoise(lags, point.get("correlation"), point.get("replicate_correlation"))


def simulate_noise(lags: Lags, point: Point, rng: np.random.Generator) -> np.ndarray:
    """Draw residuals, one set for each leading index of the point."""
    shape = (*np.shape(point["noise"])[:-1], *lags.seen.shape)
    if "nu" in point:
        shocks = rng.standard_t(point["nu"][..., None, None], shape) * lags.seen
    else:
        shocks = rng.standard_normal(shape) * lags.seen
    return residuals_of(lags, shocks, point)
