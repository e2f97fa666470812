"""The model of single genes: moderated tests of contrasts, allowing for the design.

    y_g = tested β_g + nuisance γ_g + a level for each subject + noise

What varies within subjects is judged against the residuals. What is constant within them, such as
the environment of a patient, is judged against the scatter between subjects, as in a split plot.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from bayescycle.data.timecourse import TimeCourse
from bayescycle.linear import rules
from bayescycle.linear.elimination import UNDETERMINED
from bayescycle.linear.moderation import moderate
from bayescycle.linear.regression import Regression, indicators, regress, span
from bayescycle.linear.terms import Adjustment
from bayescycle.linear.weights import Weights


class Contrasts(NamedTuple):
    """Each gene's estimates (genes, q), their covariance (genes, q, q), and its df (genes,)."""

    values: np.ndarray
    covariance: np.ndarray
    df: np.ndarray


class GeneTest(NamedTuple):
    """Each gene's moderated F, the constraints that its values can test, and its p-value."""

    statistic: np.ndarray
    constraints: np.ndarray
    p_value: np.ndarray


@dataclass(frozen=True, eq=False)
class Stratum:
    """A regression with its moderated variances, and the map from its coefficients to β."""

    regression: Regression
    variances: np.ndarray
    df: np.ndarray
    to_coefficients: np.ndarray

    @classmethod
    def of(cls, regression: Regression, trend: np.ndarray | None, to_all: np.ndarray) -> Self:
        if not (regression.df > 0).any():
            return cls(regression, regression.variances, regression.df, to_all)
        return cls(regression, *moderate(regression.variances, regression.df, trend), to_all)


@dataclass(frozen=True, eq=False)
class LinearFit:
    """Every gene's fit. A contrast has a column for each tested column, and ignores the nuisance.

    Attributes
    ----------
    within : Stratum
    between : Stratum or None
        The regression of the subjects' levels, if there are subjects.
    refit : callable or None
        Regresses the same genes on other columns.
    columns : array or None
    """

    within: Stratum
    between: Stratum | None = None
    refit: Callable[[np.ndarray], Regression] | None = None
    columns: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        columns: np.ndarray,
        *,
        weights: np.ndarray | None = None,
        covariance: np.ndarray | None = None,
        subjects: np.ndarray | None = None,
        trend: np.ndarray | None = None,
    ) -> Self:
        """Fit genes to columns, with the arguments of `regress` and the `trend` of `moderate`."""
        refit = partial(regress, values, weights=weights, covariance=covariance, subjects=subjects)
        fit, identity = refit(columns), np.eye(columns.shape[1])
        if subjects is None:
            return cls(Stratum.of(fit, trend, identity), None, refit, columns)
        members = indicators(subjects)
        left = values - fit.coefficients @ columns.T
        with np.errstate(invalid="ignore"):
            levels = np.nan_to_num(left) @ members / (np.isfinite(left) @ members)
        means = members.T @ columns / members.sum(axis=0)[:, None]
        constant = means @ fit.aliased
        constant[np.abs(constant) < 1e-10] = 0
        between = regress(levels, constant)
        # An error in what varies within subjects also moves their levels, unless it is balanced.
        spill = fit.aliased @ np.linalg.pinv(constant, rtol=1e-8) @ means
        # The levels were taken less that fit, so their estimates hold the spill already.
        between = _shifted(between, fit.coefficients @ means.T, constant)
        strata = Stratum.of(fit, trend, identity - spill), Stratum.of(between, trend, fit.aliased)
        return cls(*strata, refit, columns)

    def estimate(self, contrasts: np.ndarray) -> Contrasts:
        """Return C β̂ with its moderated covariance. What gaps leave open has a vast variance."""
        contrasts = self._padded(contrasts)
        values, covariance, df = _estimate(self.within, contrasts)
        if self.between and self._between_rank(contrasts):
            more, spread, fewer = _estimate(self.between, contrasts)
            return Contrasts(values + more, covariance + spread, np.minimum(df, fewer))
        return Contrasts(values, covariance, df)

    @cached_property
    def has_gaps(self) -> np.ndarray:
        """Whether each gene lacks any value."""
        return np.isnan(self.within.regression.residuals).any(axis=1)

    def undetermined(self, contrasts: np.ndarray) -> np.ndarray:
        """Return which contrasts each gene's gaps leave open, as (genes, q)."""
        contrasts = self._padded(contrasts)
        found = np.zeros((len(self.within.df), len(contrasts)), bool)
        for stratum in filter(None, (self.within, self.between)):
            if stratum.regression.incomplete.any():
                unscaled = stratum.regression.estimate(contrasts @ stratum.to_coefficients)[1]
                found |= np.diagonal(unscaled, axis1=1, axis2=2) > UNDETERMINED / 1e3
        return found

    def test(self, contrasts: np.ndarray, null: np.ndarray | None = None) -> GeneTest:
        """Test C β = 0 in each gene, as far as its values determine C β. C may be redundant.

        `null` may give what is left of the tested columns when C β = 0. The test is the same, but
        fitting those is far quicker than a covariance of many contrasts.
        """
        rows = span(self._padded(contrasts).T).T
        axes = np.linalg.svd(rows @ self._aliased)[0]
        inside = axes[:, np.linalg.matrix_rank(rows @ self._aliased, tol=1e-8) :].T @ rows
        if null is not None and self.refit and self.columns is not None:
            nuisance = self.columns[:, np.shape(contrasts)[-1] :]
            wald, count = self._loss(self.refit(np.c_[null, nuisance]))
        else:
            wald, count = self._wald(inside)
        p_value = _f_tail(wald, count, self.within.df)
        if self.between and (extra := self._between_rank(rows)):
            # The strata are independent, so their χ² equivalents add up.
            across = axes[:, :extra].T @ rows
            more, further = self._wald(across)
            tails = [(count, p_value), (further, _f_tail(more, further, self.between.df))]
            known = [np.where(np.isnan(p), 0, k) for k, p in tails]
            total = sum(np.nan_to_num(chdtri(k, p.clip(1e-300))) for k, p in tails)
            wald = np.where(known[0], wald, 0) + np.where(known[1], more, 0)
            count = known[0] + known[1]
            p_value = np.where(count > 0, chdtrc(count, total), np.nan)
        return GeneTest(wald / np.where(count > 0, count, np.nan), count, p_value)

    @cached_property
    def _aliased(self) -> np.ndarray:
        return span(
            self.within.regression.aliased / np.linalg.norm(self.within.regression.aliased, axis=0)
        )

    def _between_rank(self, contrasts: np.ndarray) -> int:
        return int(np.linalg.matrix_rank(contrasts @ self._aliased, tol=1e-8))

    def _padded(self, contrasts: np.ndarray) -> np.ndarray:
        contrasts = np.atleast_2d(contrasts)
        return np.pad(
            contrasts, [(0, 0), (0, len(self.within.to_coefficients) - contrasts.shape[1])]
        )

    def _loss(self, restricted: Regression) -> tuple[np.ndarray, np.ndarray]:
        """As `_wald`, from the sum of squares that a smaller model fails to explain."""
        full, variances = self.within.regression, self.within.variances
        wald = (restricted.squares - full.squares).clip(0) / np.where(
            variances > 0, variances, np.nan
        )
        return wald, np.rint(restricted.df - full.df).astype(int)

    def _wald(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's Wald statistic, and the number of these rows that its values determine."""
        genes = len(self.within.df)
        if not len(rows):
            return np.zeros(genes), np.zeros(genes, int)
        values, covariance, _ = self.estimate(rows)
        count, scale = np.full(genes, len(rows)), np.nan_to_num(self.within.variances, nan=1.0)
        known = np.isfinite(covariance).all(axis=(1, 2)) & (scale > 0)
        covariance[~known] = np.eye(len(rows))
        wald = np.vecdot(values, np.linalg.solve(covariance, values[..., None])[..., 0])
        strata = filter(None, (self.within, self.between))
        gapped = known & np.any([stratum.regression.incomplete for stratum in strata], axis=0)
        if gapped.any():
            sizes = np.linalg.eigvalsh(covariance[gapped] / scale[gapped, None, None])
            count[gapped] = (sizes < UNDETERMINED).sum(axis=1)
        return np.where(known, wald, np.nan), count


def fit_genes(
    data: TimeCourse,
    tested: np.ndarray,
    covariance: np.ndarray | None = None,
    tolerance: float | None = None,
) -> tuple[LinearFit, Weights]:
    """Fit the genes of `data` with the nuisance terms of its sheet, and with precision weights.

    `tested` is (samples, columns), and must be able to make a level. `covariance` is that of the
    noise between samples, if they are not independent. With a `tolerance`, samples count alike up
    to that multiple of the median variance, and only noisier ones lose weight.
    """
    adjustment = Adjustment.of(data.sample_table)
    columns, subjects = np.c_[tested, adjustment.beside(tested)], adjustment.subjects
    weights = Weights.estimate(data, columns, subjects)
    if tolerance is not None:
        weights = replace(weights, samples=(tolerance * weights.samples).clip(max=1))
    fit = LinearFit.of(
        data.values,
        columns,
        weights=weights.of_genes(),
        covariance=covariance,
        subjects=subjects,
        trend=variance_trend(data.values),
    )
    return fit, weights


def variance_trend(values: np.ndarray) -> np.ndarray | None:
    """Return the genes' means, which their variances follow, if enough genes can show it."""
    return np.nanmean(values, axis=1) if len(values) >= rules.TREND_GENES else None


def _shifted(between: Regression, shifts: np.ndarray, columns: np.ndarray) -> Regression:
    """The same regression with `shifts` added to its values, but with its residuals unchanged."""
    return replace(between, theta=between.theta + shifts @ columns @ between.to_columns)


def _estimate(stratum: Stratum, contrasts: np.ndarray) -> Contrasts:
    values, unscaled = stratum.regression.estimate(contrasts @ stratum.to_coefficients)
    return Contrasts(values, stratum.variances[:, None, None] * unscaled, stratum.df)


def _f_tail(wald: np.ndarray, count: np.ndarray, df: np.ndarray) -> np.ndarray:
    return np.where(count > 0, fdtrc(count, df, wald.clip(0) / count.clip(1)), np.nan)
