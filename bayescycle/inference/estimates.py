"""Estimates with their covariance, and posterior draws. Both give the same tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescycle.errors import InputError
from bayescycle.inference import wald
from bayescycle.inference.circular import circular_mean, wrap_difference
from bayescycle.inference.hypothesis import HypothesisTest

INTERVAL = ["estimate", "se", "lower", "upper"]
"""The columns of every summary."""

_LARGEST_MATRIX = 5000


@dataclass(frozen=True, eq=False)
class Estimates:
    """Named values θ̂, for which (θ̂ − θ) / se follows Student's t.

    Attributes
    ----------
    names : pandas.Index
    values, variances : arrays, shape (parameters,)
    covariance : callable
        Takes the positions of some parameters, and returns their covariance. A fit of many genes
        never holds the whole matrix.
    df : float or array
        The degrees of freedom of each standard error; infinite for a normal distribution.
    """

    names: pd.Index
    values: np.ndarray
    variances: np.ndarray
    covariance: Callable[[np.ndarray], np.ndarray]
    df: np.ndarray | float = np.inf

    @classmethod
    def dense(cls, values: pd.Series, matrix: np.ndarray, df: np.ndarray | float = np.inf) -> Self:
        """Return estimates whose whole covariance is at hand."""
        return cls(
            values.index,
            values.to_numpy(),
            matrix.diagonal(),
            lambda at: matrix[np.ix_(at, at)],
            df,
        )

    @property
    def errors(self) -> np.ndarray:
        """The standard errors."""
        return np.sqrt(self.variances.clip(0))

    def transformed(self, values: np.ndarray, derivatives: np.ndarray) -> Self:
        """Return a function of each parameter by the delta method: Var g(θ̂) = g′(θ̂)² Var θ̂."""

        def covariance(at: np.ndarray) -> np.ndarray:
            return self.covariance(at) * derivatives[at] * derivatives[at, None]

        return type(self)(self.names, values, self.variances * derivatives**2, covariance, self.df)

    def positions(self, names: Iterable[str] | None) -> np.ndarray:
        """Return the positions of the named parameters, or of all."""
        if names is None:
            return np.arange(len(self.names))
        wanted = [names] if isinstance(names, str) else list(names)
        for name in wanted:
            if name not in self.names:
                raise unknown_parameter(name, self.names)
        return self.names.get_indexer(wanted)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return each parameter's estimate, standard error and confidence limits."""
        return pd.DataFrame(interval(self.values, self.variances, level, self.df), self.names)

    def cov_params(self, names: Iterable[str] | None = None) -> pd.DataFrame:
        """Return the covariance of the named parameters, or of all."""
        at = self.positions(names)
        if len(at) > _LARGEST_MATRIX:
            raise InputError(
                f"A covariance of {len(at):,} parameters is too large; the limit is "
                f"{_LARGEST_MATRIX:,}. Name the parameters that you need."
            )
        return pd.DataFrame(self.covariance(at), self.names[at], self.names[at])

    def wald_test(
        self,
        names: Iterable[str],
        constraint: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    ) -> HypothesisTest:
        """Test h(θ) = 0 by W = hᵀ (H Σ Hᵀ)⁻¹ h.

        `constraint` takes the named parameters' values and standard errors, and returns h and its
        Jacobian H.
        """
        at = self.positions(names)
        covariance = self.covariance(at)
        h, jacobian = constraint(self.values[at], np.sqrt(covariance.diagonal()))
        df = np.broadcast_to(self.df, self.values.shape)[at].min()
        return wald.wald_test(h, jacobian @ covariance @ jacobian.T, df)


def interval(
    estimate: np.ndarray, variance: np.ndarray, level: float, df: np.ndarray | float = np.inf
) -> dict[str, np.ndarray]:
    """Return the columns of `INTERVAL`, with the limits estimate ± t × se. All broadcast."""
    error = np.sqrt(variance.clip(0))
    half = wald.critical_value(level, df) * error
    return dict(zip(INTERVAL, (estimate, error, estimate - half, estimate + half), strict=True))


def propagate(jacobian: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the diagonal of J Σ Jᵀ: the variance along a band, for a Jacobian (..., points, k)."""
    return np.vecdot(jacobian @ covariance, jacobian)


def summarise_draws(
    draws: np.ndarray, level: float, *, circular: bool = False
) -> dict[str, np.ndarray]:
    """Return the columns of `INTERVAL` over the first axis: mean, SD and equal-tailed limits.

    `circular` draws are angles. Their limits lie about the circular mean, and may pass 0 or 2π.
    """
    centre = circular_mean(draws, axis=0) if circular else draws.mean(axis=0)
    away = wrap_difference(draws - centre) if circular else draws - centre
    limits = centre + np.quantile(away, tails(level), axis=0)
    return dict(zip(INTERVAL, (centre, away.std(axis=0), *limits), strict=True))


def tails(level: float) -> list[float]:
    """Return the two probabilities that bound an equal-tailed interval."""
    wald.check_level(level)
    return [(1 - level) / 2, (1 + level) / 2]


def unknown_parameter(name: Any, names: pd.Index) -> InputError:
    """Return the error for a name that is not among `names`, with the nearest that are."""
    near = get_close_matches(str(name), names[:20_000], 3, 0.3) or names[:3]
    return InputError(
        f"The fit has no parameter {name!r}. Use the names in summary(), such as {', '.join(near)}."
    )
