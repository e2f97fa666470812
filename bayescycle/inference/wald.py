"""Wald statistics, tests and intervals."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtrit

from bayescycle.errors import InputError
from bayescycle.inference.hypothesis import HypothesisTest


def wald_statistic(value: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return hᵀ C⁻¹ h for values (..., q) and their covariances (..., q, q).

    A covariance that is not finite gives NaN.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        # On the scale of correlations, constraints in very different units stay well conditioned.
        errors = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
        scores = value / errors
        correlation = covariance / errors[..., :, None] / errors[..., None, :]
    identity = np.eye(value.shape[-1])
    finite = np.isfinite(correlation).all((-2, -1))
    correlation = np.where(finite[..., None, None], correlation, identity) + 1e-12 * identity
    solved = np.linalg.solve(correlation, scores[..., None])[..., 0]
    return np.where(finite, (scores * solved).sum(-1), np.nan)


def wald_test(
    value: np.ndarray, covariance: np.ndarray, residual_df: float = np.inf
) -> HypothesisTest:
    """Test that a vector is zero: against χ², or against F if its variance has `residual_df`."""
    statistic, df = float(wald_statistic(value, covariance)), len(value)
    if np.isinf(residual_df):
        return HypothesisTest(statistic, df, float(chdtrc(df, statistic)), "Wald, chi-squared")
    return HypothesisTest(statistic, df, float(fdtrc(df, residual_df, statistic / df)), "Wald, F")


def check_level(level: float) -> None:
    """Refuse an interval's level unless it is a probability."""
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, such as 0.95; got {level}.")


def critical_value(level: float, df: np.ndarray | float = np.inf) -> np.ndarray:
    """Return the half-width of a two-sided Student-t interval, in standard errors."""
    check_level(level)
    # Many genes share few degrees of freedom, and each quantile is slow.
    distinct, place = np.unique(df, return_inverse=True)
    return stdtrit(distinct, (1 + level) / 2)[place].reshape(np.shape(df))


def numerical_jacobian(
    function: Callable[[np.ndarray], np.ndarray], point: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Return the Jacobian (outputs, inputs) by central differences, with one step an input."""
    columns = []
    for index, step in enumerate(steps):
        shift = np.zeros(len(point))
        shift[index] = step
        columns.append((function(point + shift) - function(point - shift)) / (2 * step))
    return np.stack(columns, axis=-1)
