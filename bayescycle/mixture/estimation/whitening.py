"""A covariance at an overall SD of 1, factorised and applied to the genes.

This is the costly part of an E-step, so it is kept for as long as only that SD, the mean or the
tails change.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayescycle.mixture.estimation.density import QuadraticForm
from bayescycle.mixture.estimation.layout import Layout
from bayescycle.mixture.estimation.observations import Observations
from bayescycle.mixture.estimation.structure import Structure
from bayescycle.noise.base import Covariance
from bayescycle.noise.factors import Contrasts, Factors

if TYPE_CHECKING:
    from bayescycle.linear.gaps import GapSolver

_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class _Genes:
    observations: Observations
    contrasts: Contrasts

    @cached_property
    def parts(self) -> tuple[np.ndarray, np.ndarray]:
        return self.contrasts.parts(self.observations.values)


@dataclass(frozen=True, eq=False)
class _Applied:
    """The factors of one covariance, and what they do to the genes, whatever the mean."""

    family: Covariance
    pattern: np.ndarray
    factors: Factors
    genes: "_Genes"

    @cached_property
    def gaps(self) -> "GapSolver | None":
        gaps = self.genes.observations.gaps
        return gaps.under(self.factors.precision) if gaps else None

    @cached_property
    def quadratic_form(self) -> QuadraticForm:
        observations, contrasts = self.genes.observations, self.genes.contrasts
        if observations.gaps or not contrasts.design.replicated:
            return _quadratic_form(observations.values, self.factors.precision)
        squares = contrasts.squares(self.factors, *self.genes.parts)
        return QuadraticForm(observations.values, None, squares)


@dataclass(frozen=True, eq=False)
class Whitening:
    """The covariance of one structure, at an overall SD of 1."""

    structure: Structure
    _applied: _Applied

    @property
    def factors(self) -> Factors:
        """Those of the covariance over all samples."""
        return self._applied.factors

    @property
    def whitener(self) -> np.ndarray:
        """W."""
        return self.factors.whitener

    @property
    def precision(self) -> np.ndarray:
        """Q = WᵀW."""
        return self.factors.precision

    @property
    def gaps(self) -> "GapSolver | None":
        """What integrates out the missing values, if there are any."""
        return self._applied.gaps

    @property
    def log_determinant(self) -> np.ndarray | float:
        """That of the covariance of each gene's observed values."""
        return self.factors.log_determinant + (self.gaps.log_determinants if self.gaps else 0.0)

    @property
    def of_genes(self) -> QuadraticForm:
        """The `quadratic_form` of the observations. It may lack Q y if no gap needs that."""
        return self._applied.quadratic_form

    def quadratic_form(self, values: np.ndarray) -> QuadraticForm:
        """Return Q y and yᵀQ y for each row y."""
        return _quadratic_form(values, self.precision)

    def projector(self, basis: np.ndarray) -> np.ndarray:
        """Return the matrix that takes a profile to its generalised least-squares coefficients."""
        return np.linalg.pinv(self.whitener @ basis, rtol=_RANK_TOLERANCE) @ self.whitener

    @property
    def linear_projector(self) -> np.ndarray:
        """`projector` for a mean with no nonlinear parameters."""
        return self._linear_factors[0]

    @property
    def linear_axes(self) -> np.ndarray:
        """The matrix that takes profiles to white coordinates, in the span of such a mean."""
        return self._linear_factors[1]

    @cached_property
    def _linear_factors(self) -> tuple[np.ndarray, np.ndarray]:
        left, sizes, right = np.linalg.svd(self.whitener @ self.structure.linear_basis, False)
        kept = sizes > _RANK_TOLERANCE * sizes[0]
        axes = self.whitener.T @ left[:, kept]
        return right[kept].T / sizes[kept] @ axes.T, axes


@dataclass(frozen=True, eq=False)
class Whitenings:
    """The last two whitenings of some genes. A search returns to its best fit after each rival."""

    layout: Layout
    observations: Observations
    _recent: list[Whitening] = field(default_factory=list)

    def of(self, structure: Structure, covariance: np.ndarray) -> Whitening:
        """Return the whitening of a structure on this layout, at these covariance parameters."""
        recent, family = self._recent, structure.covariance
        for known in recent:
            applied = known._applied
            if applied.family == family and np.array_equal(applied.pattern, covariance[1:]):
                recent.remove(known)
                recent.append(
                    known if known.structure is structure else Whitening(structure, applied)
                )
                return recent[-1]
        factors = family.factorise(self._genes.contrasts, covariance)
        applied = _Applied(family, covariance[1:], factors, self._genes)
        recent[:] = *recent[-1:], Whitening(structure, applied)
        return recent[-1]

    @cached_property
    def gap_jacobian(self) -> np.ndarray | float:
        """What makes a log density that of orthonormal contrasts among the observed samples."""
        gaps, free = self.observations.gaps, self.layout.free
        if not (gaps and free.size):
            return 0.0
        return gaps.log_determinants(np.eye(len(free)) - free @ free.T) / 2

    @cached_property
    def _genes(self) -> _Genes:
        layout = self.layout
        return _Genes(self.observations, Contrasts(layout.design, layout.free, layout.weights))


def _quadratic_form(values: np.ndarray, precision: np.ndarray) -> QuadraticForm:
    weighted = values @ precision
    return QuadraticForm(values, weighted, np.einsum("gs,gs->g", weighted, values))
