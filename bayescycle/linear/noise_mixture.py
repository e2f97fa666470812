"""Noise whose covariance differs from gene to gene: each has one of a few, up to its own scale.

The genome says how common each covariance is, and a gene's residuals say which it has. Its
estimates and p-values are averaged over them, so that doubt about its noise counts in both.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc

from bayescycle.inference.wald import wald_statistic
from bayescycle.linear import rules
from bayescycle.linear.model import Contrasts
from bayescycle.linear.moderation import moderate
from bayescycle.linear.regression import Regression, SampleCovariance, regress
from bayescycle.linear.weights import representative_rows
from bayescycle.parallel import map_chunks

_EM_STEPS = 100
_VALUES_FOR_THREADS = 50_000


class NoiseFit(NamedTuple):
    """Each gene's moderated variance under one covariance, and that covariance's log likelihood."""

    variances: np.ndarray
    df: np.ndarray
    log_likelihood: np.ndarray

    @classmethod
    def of(cls, fit: Regression, trend: np.ndarray | None = None) -> "NoiseFit":
        return cls(*moderate(fit.variances, fit.df, trend), _restricted_likelihood(fit))


@dataclass(frozen=True, eq=False)
class NoiseMixture:
    """Covariances over the samples, and the share of the genes that has each."""

    covariances: Sequence[SampleCovariance]
    shares: np.ndarray

    @classmethod
    def learn(
        cls,
        values: np.ndarray,
        columns: np.ndarray,
        covariances: Sequence[SampleCovariance],
        weights: np.ndarray | None = None,
    ) -> Self:
        """Learn the shares from the genes' residuals about `columns`, and drop the rarest."""
        rows = representative_rows(
            values, min(rules.WEIGHED_GENES, rules.NOISE_VALUES // len(columns))
        )
        weights = weights if weights is None or weights.ndim == 1 else weights[rows]
        sample = values[rows]
        logs = np.array(
            regress_under_each(_restricted_likelihood, sample, columns, covariances, weights)
        )
        shares = mixture_shares(np.exp(logs - logs.max(axis=0)))
        common = np.flatnonzero(shares >= rules.RARE_NOISE).tolist()
        return cls([covariances[k] for k in common], shares[common] / shares[common].sum())

    @property
    def typical(self) -> np.ndarray:
        """The mean covariance."""
        return np.tensordot(self.shares, [each.matrix for each in self.covariances], 1)

    def probabilities(self, fits: Sequence[NoiseFit]) -> np.ndarray:
        """Return each gene's probability of each covariance, as (covariances, genes)."""
        logs = np.log(self.shares)[:, None] + [fit.log_likelihood for fit in fits]
        chances = np.exp(logs - logs.max(axis=0))
        return chances / chances.sum(axis=0)

    def fit(
        self,
        values: np.ndarray,
        columns: np.ndarray,
        weights: np.ndarray | None = None,
        trend: np.ndarray | None = None,
    ) -> "MixedFit":
        """Fit every gene under each covariance. `trend` is that of `moderate`."""

        def summarise(regression: Regression) -> tuple[Regression, NoiseFit]:
            # The residuals would fill the memory once for each covariance.
            small = replace(regression, residuals=np.empty(0), gap_residuals=np.empty(0))
            return small, NoiseFit.of(small, trend)

        found = regress_under_each(summarise, values, columns, self.covariances, weights)
        regressions, fits = zip(*found, strict=True)
        return MixedFit(regressions, fits, self.probabilities(fits))


@dataclass(frozen=True, eq=False)
class MixedFit:
    """Every gene's fit under each covariance, and its `chances` of each: (covariances, genes).

    A contrast has a column for each column of the regression.
    """

    regressions: Sequence[Regression]
    fits: Sequence[NoiseFit]
    chances: np.ndarray

    def estimate(self, contrasts: np.ndarray) -> Contrasts:
        """Return C β̂, with the Student-t distribution that is closest to its mixture."""
        each = list(self._each(contrasts))
        mean = np.einsum("kg,kgq->gq", self.chances, [part.values for part in each])
        total, sizes = np.zeros((*mean.shape, len(contrasts))), []
        for chance, part in zip(self.chances, each, strict=True):
            away = part.values - mean
            about_mean = part.covariance + away[:, :, None] * away[:, None]
            total += chance[:, None, None] * about_mean
            sizes.append(np.linalg.trace(about_mean).clip(1e-300))
        # The logarithm of a variance on ν degrees of freedom has the variance 2/ν. So the mean of
        # the logarithms gives the scale, and their scatter costs degrees of freedom.
        logs = np.log(sizes)
        centre = (self.chances * logs).sum(axis=0)
        scatter = (self.chances * ((logs - centre) ** 2 + [2 / part.df for part in each])).sum(0)
        total *= (np.exp(centre) / np.linalg.trace(total).clip(1e-300))[:, None, None]
        return Contrasts(mean, total, 2 / scatter)

    def p_values(self, contrasts: np.ndarray) -> np.ndarray:
        """Return each gene's moderated F test of C β = 0, averaged over the covariances."""
        count = len(contrasts)
        tails = [
            fdtrc(count, part.df, wald_statistic(part.values, part.covariance) / count)
            for part in self._each(contrasts)
        ]
        return (self.chances * np.nan_to_num(tails, nan=1.0)).sum(axis=0).clip(max=1)

    def _each(self, contrasts: np.ndarray) -> Iterator[Contrasts]:
        for regression, fit in zip(self.regressions, self.fits, strict=True):
            values, unscaled = regression.estimate(contrasts)
            yield Contrasts(values, fit.variances[:, None, None] * unscaled, fit.df)


def regress_under_each[T](
    summarise: Callable[[Regression], T],
    values: np.ndarray,
    columns: np.ndarray,
    covariances: Sequence[SampleCovariance],
    weights: np.ndarray | None = None,
) -> list[T]:
    """Summarise the regression under each covariance. Large ones run side by side."""

    def work(some: slice) -> list[T]:
        return [
            summarise(regress(values, columns, weights=weights, covariance=covariance))
            for covariance in covariances[some]
        ]

    size = 1 if values.size >= _VALUES_FOR_THREADS else len(covariances)
    return list(chain.from_iterable(map_chunks(work, len(covariances), size)))


def mixture_shares(likelihoods: np.ndarray) -> np.ndarray:
    """Return the shares of a mixture by EM, given each gene's likelihoods (components, genes).

    One more gene, spread over all components, keeps the shares of a small table sensible.
    """
    shares = even = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(_EM_STEPS):
        shares = shares * (likelihoods @ (1 / (shares @ likelihoods))) + even
        shares /= shares.sum()
    return shares


def _restricted_likelihood(fit: Regression) -> np.ndarray:
    """The log likelihood of the residuals, with the gene's scale integrated out."""
    return -(fit.log_determinant + fit.df * np.log(fit.squares.clip(1e-100))) / 2
