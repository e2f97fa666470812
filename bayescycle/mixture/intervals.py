"""Confidence intervals of a fit, from the sandwich by the delta method."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayescycle.data.design import Design
from bayescycle.inference.wald import check_level, critical_value, numerical_jacobian
from bayescycle.mixture import tables

if TYPE_CHECKING:
    from bayescycle.mixture.fit import MixtureFit


def curve_bands(fit: "MixtureFit", points: Design, level: float) -> pd.DataFrame:
    """Return the table of `MixtureFit.curves_at`."""
    estimate = fit.structure.curves(fit.parameters.coefficients, fit.parameters.shapes, points)
    slopes = fit.structure.slopes(fit.parameters, points)
    variance = np.empty_like(estimate)
    for j, slope in enumerate(slopes):
        at = fit.parameters.curve_positions(j)
        variance[j] = (slope @ fit.parameter_covariance[np.ix_(at, at)] * slope).sum(axis=1)
    check_level(level)
    variance, df = variance.clip(0), np.full(variance.shape, np.inf)
    if not fit.model.published:
        variance, df = fit.sample_noise.widen(variance, fit.sample_noise.loadings(points))
    half = stdtrit(df, (1 + level) / 2) * np.sqrt(variance)
    return tables.curve_table(
        points,
        estimate=estimate,
        lower=estimate - half,
        upper=estimate + half,
        se=np.sqrt(variance),
    )


def summary_table(fit: "MixtureFit", level: float) -> pd.DataFrame:
    """Return the table of `MixtureFit.summary`."""
    point, covariance = fit.parameters.vector, fit.parameter_covariance

    def named(vector: np.ndarray) -> dict[str, float]:
        trial = fit.parameters.with_vector(vector)
        return tables.named_parameters(fit.structure, fit.preparation.coding, trial)

    estimate = pd.Series(named(point), dtype=float).rename_axis("parameter")
    used = covariance.diagonal() > 0
    used[fit.parameters.with_vector(np.arange(len(point))).coefficients] = False

    def moved(change: np.ndarray) -> np.ndarray:
        vector = point.copy()
        vector[used] += change
        return np.array(list(named(vector).values()))

    se = pd.Series(0.0, estimate.index)
    if used.any():
        slopes = numerical_jacobian(moved, np.zeros(used.sum()), np.full(used.sum(), 1e-5))
        se[:] = np.sqrt((slopes @ covariance[np.ix_(used, used)] * slopes).sum(axis=1).clip(0))
    se = se.where(se > 0)
    half = critical_value(level) * se
    table = pd.DataFrame(
        {"estimate": estimate, "se": se, "lower": estimate - half, "upper": estimate + half}
    )
    shares = table.index[: fit.parameters.clusters]
    table.loc[shares] = table.loc[shares].clip(0, 1)
    return table
