"""The point fit of one environment, with its sandwich."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescycle.inference.sandwich import BlockCovariance, BlockDesign, sandwich
from bayescycle.periods.estimation.ascent import LEAST_SIGMA, ascend
from bayescycle.periods.estimation.gradient import log_likelihood_and_gradient
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.mode import Mode, least_squares, posterior_mode
from bayescycle.periods.estimation.problem import OFFSETS, Problem
from bayescycle.periods.estimation.sandwich import (
    Linearised,
    gaussian_residuals,
    restricted_correlations,
)
from bayescycle.periods.estimation.shared_noise import SharedNoise
from bayescycle.periods.estimation.trajectory import SIGMA


@dataclass(frozen=True, eq=False)
class CultureFit(ABC):
    """The fitted curves of one environment's genes, (genes, slots): see `trajectory`."""

    problem: Problem
    curves: np.ndarray

    @property
    @abstractmethod
    def point(self) -> Point:
        """The estimates of the free variables, as far as the noise model needs them."""

    @property
    @abstractmethod
    def covariance(self) -> BlockCovariance:
        """The covariance of the curves, with σ² in the place of σ."""

    @property
    @abstractmethod
    def df(self) -> float:
        """The degrees of freedom of the standard errors."""

    @property
    @abstractmethod
    def log_likelihood(self) -> float:
        """The maximum of the likelihood, without the priors."""

    @property
    def converged(self) -> bool:
        """Whether the search for the estimates reached its end."""
        return True

    @property
    def blocks(self) -> np.ndarray:
        """The estimates that `covariance` is of."""
        return self.curves

    def spreads(self) -> dict[str, tuple[float, float]]:
        """Return any spreads of pooled periods, each with the standard error of its log."""
        return {}

    @cached_property
    def means(self) -> np.ndarray:
        return self.problem.means(self.curves)

    @property
    def residuals(self) -> np.ndarray:
        return (self.problem.observations.filled - self.means) * self.problem.observations.seen

    @cached_property
    def working_values(self) -> np.ndarray:
        """The values, with outliers drawn in if the noise has heavy tails."""
        return self.means + gaussian_residuals(self.problem, self.residuals, self.point)

    @cached_property
    def linearised(self) -> Linearised:
        about = (self.problem, self.curves, self.working_values)
        correlations = restricted_correlations(*about, self.point)
        return Linearised.about(*about, correlations, SharedNoise.of(np, self.point))

    @property
    def parameter_count(self) -> int:
        # The likelihood cannot tell the sizes from what they multiply, and sums over the offsets.
        names = self.problem.priors.keys() - {"factor", "wave_size", *OFFSETS}
        return sum(int(np.prod(self.problem.shape(name))) for name in names)

    @property
    def small_sample_penalty(self) -> float:
        """What AICc adds to AIC: 2k(k + 1)/(n − k − 1) for each variance (Hurvich and Tsai 1989).

        n is the number of values that have this variance, and k their share of the parameters.
        """
        counts = np.atleast_1d(
            self.problem.variances.combine(self.problem.observations.counts, np.sum)
        )
        share = self.parameter_count / len(counts)
        with np.errstate(divide="ignore"):
            return float((2 * share * (share + 1) / (counts - share - 1).clip(0)).sum())


@dataclass(frozen=True, eq=False)
class ModeFit(CultureFit):
    """The mode of the posterior, with a sandwich that allows for the noise model."""

    mode: Mode

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return cls.at(problem, posterior_mode(problem))

    @classmethod
    def at(cls, problem: Problem, mode: Mode) -> Self:
        curves = problem.curves(mode.point, mode.pivot)
        curves[curves[:, SIGMA] < 2 * LEAST_SIGMA, SIGMA] = 0
        return cls(problem, curves, mode)

    @property
    def point(self) -> Point:
        return self.mode.point

    @cached_property
    def covariance(self) -> BlockCovariance:
        return self.linearised.covariance()

    @property
    def df(self) -> float:
        return self.linearised.df

    @cached_property
    def log_likelihood(self) -> float:
        best, _ = ascend(self.problem, self.point, self.mode.pivot, with_priors=False)
        return log_likelihood_and_gradient(
            self.problem, best, self.problem.waves(best, self.mode.pivot)
        )[0]

    @property
    def converged(self) -> bool:
        return self.mode.converged


@dataclass(frozen=True, eq=False)
class LeastSquaresFit(CultureFit):
    """The fit of Liu et al. (2004): least squares, with their Eq. 2 taken as exact."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return cls(problem, least_squares(problem, problem.observations.values)[0])

    @property
    def point(self) -> Point:
        return {}

    @cached_property
    def covariance(self) -> BlockCovariance:
        return published_sandwich(self.problem, self.curves, (self.residuals**2).sum(axis=1))

    @property
    def df(self) -> float:
        return np.inf

    @property
    def log_likelihood(self) -> float:
        count = self.problem.observations.counts.sum()
        variance = max((self.residuals**2).sum() / count, 1e-300)
        return float(-count / 2 * (np.log(2 * np.pi * variance) + 1))


def published_sandwich(problem: Problem, curves: np.ndarray, sse: np.ndarray) -> BlockCovariance:
    """Return Eq. 2 for least-squares curves, which may have leading axes."""
    observations = problem.observations
    jacobian = problem.linearise(curves)[1]
    jacobian *= observations.seen[..., None]
    return sandwich(BlockDesign(jacobian, *problem.slots), sse, observations.counts)


def sigma_derivative(sigma: np.ndarray, variance_error: np.ndarray) -> np.ndarray:
    """Return dσ/dσ² for the delta method, given the standard error of σ².

    The derivative is infinite at σ = 0. Capped, it gives σ the root of that standard error there.
    """
    return 1 / np.maximum(2 * sigma, np.sqrt(variance_error)).clip(1e-100)
