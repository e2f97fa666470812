"""AR(1) noise, defined once: values a lag h apart have the correlation ρ^h.

So x_t = ρ^h x_{t−h} + √(1 − ρ^{2h}) ε_t, with independent innovations ε of unit variance.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bayescycle.arrays import Array, power

# The lag of a gene's first value: so long that no correlation survives it.
_NEVER = 1e6


def correlation(xp: Any, rho: Array, lags: Array) -> Array:
    """Return ρ^lags. Whole lags, given as an array of integers, allow a negative ρ."""
    if isinstance(lags, np.ndarray) and lags.dtype.kind == "i":
        return power(xp, rho, lags)
    return xp.exp(lags * xp.log(rho))


def innovation_sd(xp: Any, carried: Array) -> Array:
    """Return the SD of what is new in a value that has this correlation with the one before."""
    return xp.sqrt(1 - carried**2)


class Lags(NamedTuple):
    """How each gene's values follow one another. A cell is one gene at one distinct time."""

    seen: Any  # genes × samples: 1 where there is a value
    gene: Any  # cells: the cell's row
    previous: Any  # cells: the last earlier time at which the gene has a value
    lag: Any  # cells: which of `lags` separates the two
    lags: Any  # in units of the usual spacing
    lag_counts: Any  # how many cells have each lag
    # Only with replicates:
    pool: Any = None  # samples × distinct times: 1 at the sample's time
    counts: Any = None  # cells: the number of values, or 1 if there are none
    repeats: Any = None  # the number of values beyond one a cell

    @classmethod
    def of(cls, times: np.ndarray, seen: np.ndarray) -> Self:
        """Index the values that are `seen` (genes, samples), for samples in order of time."""
        distinct, position = np.unique(times, return_inverse=True)
        pool = np.eye(len(distinct))[position]
        counts = seen @ pool
        latest = np.maximum.accumulate(np.where(counts > 0, np.arange(len(distinct)), -1), axis=1)
        previous = np.c_[np.full(len(counts), -1), latest[:, :-1]]
        # Samples closer than usual still have errors of their own, so no lag counts as under 1.
        gaps = ((distinct - distinct[previous]) / np.median(np.diff(distinct))).clip(1).round(9)
        lags, lag, lag_counts = np.unique(
            np.where((previous >= 0) & (counts > 0), gaps, _NEVER),
            return_inverse=True,
            return_counts=True,
        )
        gene = np.indices(counts.shape)[0]
        index = cls(seen * 1.0, gene, previous.clip(0), lag, lags, lag_counts * 1.0)
        if len(distinct) == len(times):
            return index
        return index._replace(pool=pool, counts=counts.clip(1), repeats=(counts - 1).clip(0).sum())


@dataclass(frozen=True, eq=False)
class SerialNoise:
    """Noise of unit variance in which the mean of a gene's replicates is AR(1) along time.

    Arrays are (..., genes, samples), with zeros in the gaps. Each method but `matrix` costs
    O(genes × samples), whatever the gaps.

    Attributes
    ----------
    lags : Lags
    rho : array or None
        The correlation at the usual spacing; it may have leading axes. None is independent noise.
    common : array or None
        The correlation between the replicates of one time, if there are any.
    """

    lags: Lags
    rho: Array = None
    common: Array = None

    def matrix(self, gene: int) -> np.ndarray:
        """Return the covariance of the values that one gene has."""
        index, seen = self.lags, self.lags.seen[gene] > 0
        if self.rho is None:
            return np.eye(seen.sum())
        steps = index.lags[index.lag[gene]]
        elapsed = np.cumsum(np.where(steps < _NEVER, steps, 0))
        between = correlation(np, self.rho, np.abs(elapsed[:, None] - elapsed))
        if index.pool is None:
            return between[np.ix_(seen, seen)]
        own_sd, mean_sd = self._replicate_sds(np)
        pool, mean_sd = index.pool[seen], mean_sd[gene]
        within = np.eye(len(pool)) - pool / index.counts[gene] @ pool.T
        return pool @ (between * np.outer(mean_sd, mean_sd)) @ pool.T + own_sd**2 * within

    def whiten(self, xp: Any, values: Array) -> tuple[Array, Array]:
        """Return the innovations behind the values, and the log determinant of that map."""
        if self.rho is None:
            return values, 0.0
        index, (carried, weight) = self.lags, self._steps(xp)
        log_determinant = (index.lag_counts * xp.log(weight)).sum(-1)

        def innovations(series: Array) -> Array:
            earlier = series[..., index.gene, index.previous]
            return weight[..., index.lag] * series - (weight * carried)[..., index.lag] * earlier

        if index.pool is None:
            return innovations(values), log_determinant
        own_sd, mean_sd = self._replicate_sds(xp)
        means = values @ index.pool / index.counts
        cells = innovations(means / mean_sd) / xp.sqrt(index.counts) - means / own_sd
        log_determinant -= xp.log(mean_sd * xp.sqrt(index.counts)).sum((-2, -1))
        log_determinant -= index.repeats * xp.log(own_sd[..., 0, 0])
        return (values / own_sd + cells @ index.pool.T) * index.seen, log_determinant

    def whiten_transposed(self, values: np.ndarray) -> np.ndarray:
        """Apply the transpose of `whiten` to one array, for gradients."""
        if self.rho is None:
            return values
        index, (carried, weight) = self.lags, self._steps(np)

        def pass_back(series: np.ndarray) -> np.ndarray:
            weighted = weight[index.lag] * series
            sources = (index.gene * series.shape[1] + index.previous).ravel()
            passed = np.bincount(sources, (carried[index.lag] * weighted).ravel(), series.size)
            return weighted - passed.reshape(series.shape)

        if index.pool is None:
            return pass_back(values)
        own_sd, mean_sd = self._replicate_sds(np)
        sums = values @ index.pool
        cells = (pass_back(sums / np.sqrt(index.counts)) / mean_sd - sums / own_sd) / index.counts
        return (values / own_sd + cells @ index.pool.T) * index.seen

    def colour(self, innovations: np.ndarray) -> np.ndarray:
        """Undo `whiten`."""
        if self.rho is None:
            return innovations
        index, (carried, weight) = self.lags, self._steps(np)
        sums = innovations if index.pool is None else innovations @ index.pool
        series = sums / weight[..., index.lag]
        if index.pool is not None:
            series /= np.sqrt(index.counts)
        for time in range(1, series.shape[-1]):
            earlier = series[..., index.gene[:, time], index.previous[:, time]]
            series[..., time] += carried[..., index.lag[:, time]] * earlier
        if index.pool is None:
            return series
        own_sd, mean_sd = self._replicate_sds(np)
        cells = mean_sd * series - own_sd * sums / index.counts
        return (own_sd * innovations + cells @ index.pool.T) * index.seen

    def _steps(self, xp: Any) -> tuple[Array, Array]:
        """For each lag, the correlation across it and one over the SD of what is new."""
        carried = correlation(xp, self.rho[..., None], self.lags.lags)
        return carried, 1 / innovation_sd(xp, carried)

    def _replicate_sds(self, xp: Any) -> tuple[Array, Array]:
        """The SD of a replicate's own part, and that of each cell's mean."""
        common = self.common[..., None, None]
        return xp.sqrt(1 - common), xp.sqrt(common + (1 - common) / self.lags.counts)
