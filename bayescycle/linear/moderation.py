"""Variances that borrow strength from one another, by the empirical Bayes of Smyth (2004).

Each estimate is s² ~ σ² χ²_d / d, and the true variances are σ² ~ s₀² d₀ / χ²_d₀. The mean and the
scatter of log s² give s₀² and d₀, and the moderated variance is (d₀ s₀² + d s²) / (d₀ + d).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import digamma, polygamma

from bayescycle.curves.polynomial import natural_spline

# However alike the variances look, their logarithms are taken to scatter this much, so that
# weights never treat all series as equal.
_LEAST_SCATTER = 0.05


@dataclass(frozen=True, eq=False)
class VariancePrior:
    """How the true log variances are distributed, judged from their estimates.

    Attributes
    ----------
    centre : float or array
        The mean of log σ², for each variance if it follows a trend.
    scatter : float
        The variance of log σ² about that, beyond what sampling explains. It may be negative.
    total_df : float
        The degrees of freedom of all the estimates together.
    """

    centre: np.ndarray
    scatter: float
    total_df: float

    @classmethod
    def fit(
        cls,
        variances: np.ndarray,
        df: np.ndarray,
        trend: np.ndarray | None = None,
        shares: np.ndarray | None = None,
    ) -> Self:
        """Fit the prior by moments.

        Parameters
        ----------
        variances, df : arrays
            A variance with no degrees of freedom is ignored.
        trend : array, optional
            What the prior's centre follows along a natural spline, such as the mean expression.
        shares : array, optional
            How far each variance counts, from 0 to 1.
        """
        known = df > 0
        columns = np.ones((len(df), 1))
        if trend is not None:
            columns = natural_spline(trend, np.quantile(trend[known], np.linspace(0, 1, 4)))
        shares = np.ones(known.sum()) if shares is None else shares[known]
        logs, sampling = _unbiased_logs(variances[known], df[known])
        roots = np.sqrt(shares)
        fit, _, rank, _ = np.linalg.lstsq(columns[known] * roots[:, None], logs * roots)
        centre, spare = columns @ fit, shares.sum() - rank
        scatter = np.inf
        if spare > 0:
            scatter = shares @ (logs - centre[known]) ** 2 / spare
            scatter -= np.average(sampling, weights=shares)
        return cls(centre if trend is not None else fit[0], float(scatter), float(df[known].sum()))

    @property
    def df(self) -> float:
        """d₀, which solves ψ′(d₀ / 2) = scatter: 0 if nothing is known, infinite if all agree."""
        if not 0 < self.scatter < np.inf:
            return np.inf if self.scatter <= 0 else 0.0
        half = 0.5 + 1 / self.scatter
        for _ in range(30):
            # Newton's method on 1 / ψ′, which is nearly a straight line.
            trigamma = polygamma(1, half)
            step = trigamma * (1 - trigamma / self.scatter) / polygamma(2, half)
            half += step
            if abs(step) < 1e-10 * half:
                break
        return float(2 * half)

    def moderate(self, variances: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the moderated variances, and their degrees of freedom, for tests."""
        prior_df = self.df
        total = np.minimum(prior_df + df, self.total_df)
        if np.isinf(prior_df):
            return np.exp(self.centre) * np.ones(len(df)), total
        if not prior_df:
            return variances, total
        prior_squares = 2 * np.exp(self.centre + digamma(prior_df / 2))
        return (prior_squares + np.where(df > 0, df * variances, 0)) / (prior_df + df), total


def moderate(
    variances: np.ndarray, df: np.ndarray, trend: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return moderated variances and their degrees of freedom, under a prior fitted to them."""
    return VariancePrior.fit(variances, df, trend).moderate(variances, df)


def shrink_logs(variances: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, float]:
    """Return exp E[log σ²], for use as weights, and the mean share of itself that each keeps.

    Weights from raw variances with few degrees of freedom would let whichever series fits by luck
    outweigh the rest.
    """
    if len(variances) < 3:
        return variances, 1.0
    prior, (logs, sampling) = VariancePrior.fit(variances, df), _unbiased_logs(variances, df)
    scatter = max(prior.scatter, _LEAST_SCATTER)
    kept = scatter / (scatter + sampling)
    return np.exp(prior.centre + kept * (logs - prior.centre)), float(kept.mean())


def _unbiased_logs(variances: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unbiased estimates of log σ², and their sampling variances."""
    # A gene that fits exactly would otherwise outweigh all others.
    floor = 1e-5 * (np.median(variances) or 1.0) if len(variances) else 0.0
    half, place = np.unique(df / 2, return_inverse=True)
    bias, sampling = digamma(half) - np.log(half), polygamma(1, half)
    return np.log(variances.clip(floor)) - bias[place], sampling[place]
