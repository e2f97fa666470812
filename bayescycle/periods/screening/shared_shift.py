"""The delay that all genes share between two environments."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr

from bayescycle.inference.circular import TURN, circular_mean, wrap_difference
from bayescycle.inference.estimates import interval
from bayescycle.periods import rules
from bayescycle.periods.screening.calls import Calls

# Tukey's biweight gives no weight beyond this many robust standard deviations.
_BIWEIGHT_REACH = 3.5


@dataclass(frozen=True)
class SharedShift:
    """How much later the genes peak in the second environment, in radians. NaN if they disagree.

    Attributes
    ----------
    gene_variance : float
        The part of its variance that comes from the scatter of the genes.
    variance, df : float
        All of its variance, with that from the samples and the periods, which all genes share.
    genes : int
        The number that cycle in both environments.
    """

    delay: float = np.nan
    gene_variance: float = 0.0
    variance: float = np.nan
    df: float = np.nan
    genes: int = 0

    @classmethod
    def between(cls, first: Calls, second: Calls) -> Self:
        """Take a robust circular mean over the genes that cycle in both."""
        _, a, b = np.intersect1d(first.rows, second.rows, return_indices=True)
        both = first.cycling[a] & second.cycling[b]
        a, b = a[both], b[both]
        if len(a) < rules.SHIFT_GENES:
            return cls(genes=len(a))
        delays = wrap_difference(first.wave.phase[a] - second.wave.phase[b])
        centre = float(circular_mean(delays))
        for _ in range(20):
            distances = wrap_difference(delays - centre)
            distances -= (middle := np.median(distances))
            scale = 1.4826 * np.median(np.abs(distances)) + 1e-9
            weights = (1 - (distances / (_BIWEIGHT_REACH * scale)) ** 2).clip(0) ** 2
            centre += middle + np.average(distances, weights=weights)
        if np.median(np.abs(wrap_difference(delays - centre))) > rules.SHIFT_AGREEMENT * TURN:
            return cls(genes=len(a))

        sides = [(first, a), (second, b)]
        own = sum(c.wave.polar_covariance[g, 1, 1] / c.wave.amplitude[g] ** 2 for c, g in sides)
        # The biweight has about 1.3 times the variance of a mean.
        gene_variance = 1.3 * max(scale**2, float(np.median(own))) / len(a)
        parts = [(gene_variance, len(a) - 1.0)]
        parts += [_shared_error(calls, genes, weights / weights.sum()) for calls, genes in sides]
        variances, dfs = np.array(parts).T
        df = variances.sum() ** 2 / (variances**2 / dfs).sum()
        return cls(float(wrap_difference(centre)), gene_variance, variances.sum(), df, len(a))

    def test(self, level: float) -> dict[str, object]:
        """Return the row of tests.csv. The effect and its limits are in cycles."""
        if np.isnan(self.delay):
            few = self.genes < rules.SHIFT_GENES
            reason = "too few genes cycle in both" if few else "the genes share no shift"
            return {"df": 0, "method": reason}
        limits = interval(np.array(self.delay), np.array(self.variance), level, self.df)
        statistic = self.delay / np.sqrt(self.variance)
        return {
            "effect": self.delay / TURN,
            "statistic": statistic,
            "df": 1,
            "p_value": 2 * stdtr(self.df, -abs(statistic)),
            "method": "t test, with samples and genes as units",
            **{name: float(limits[name]) / TURN for name in ("lower", "upper")},
        }


def _shared_error(calls: Calls, genes: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    """The variance that one environment's samples and period give to a mean phase, and its df.

    An animal whose clock runs early moves every gene, so this does not fall with their number.
    """
    wave, (residuals, influence, free) = calls.wave, calls.least_squares
    per_radian = shares / wave.amplitude[genes]
    turns = per_radian[:, None] * wave.axes[genes, 1] @ influence
    of_samples = ((turns * residuals[genes]).sum(axis=0) ** 2 / free.clip(1e-6)).sum()
    of_period = calls.culture_variance(per_radian @ calls.culture_derivatives[genes, 1])
    return float(of_samples + of_period), max(float(free.sum()), 1.0)
