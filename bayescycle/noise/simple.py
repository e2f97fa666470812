"""Covariances that ignore the order of the times."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescycle.arrays import Array
from bayescycle.data.design import Design
from bayescycle.noise.base import Covariance
from bayescycle.noise.scoring import Factorise
from bayescycle.noise.tangents import Tangents
from bayescycle.noise.time import (
    TimeCovariance,
    free_gradient,
    free_matrix,
    free_parameters,
    free_size,
)


@dataclass(frozen=True)
class Spherical(TimeCovariance):
    """One variance, and no correlation between times or environments: Σ = s² I."""

    def time_size(self, times: np.ndarray) -> int:
        return 0

    def over_time(self, xp: Any, parameters: Array, times: np.ndarray) -> Array:
        return xp.eye(len(times))

    def pattern_size(self, cells: Design) -> int:
        return 0

    def pattern(self, xp: Any, parameters: Array, cells: Design) -> Array:
        return xp.eye(len(cells))

    def pattern_tangents(self, parameters: np.ndarray, cells: Design) -> Tangents:
        return Tangents(cells, [])

    def describe_pattern(self, parameters: np.ndarray, cells: Design) -> dict[str, float]:
        return {}


@dataclass(frozen=True)
class CompoundSymmetry(TimeCovariance):
    """One correlation ρ between any two of the T times, with −1/(T − 1) < ρ < 1."""

    def time_size(self, times: np.ndarray) -> int:
        return 1

    def over_time(self, xp: Any, parameters: Array, times: np.ndarray) -> Array:
        rho = self._rho(xp, parameters, times)
        return rho + (1 - rho) * np.eye(len(times))

    def describe_time(self, parameters: np.ndarray, times: np.ndarray) -> dict[str, float]:
        return {"rho": self._rho(np, parameters, times)}

    def _rho(self, xp: Any, parameters: Array, times: np.ndarray) -> Array:
        # The parameter is the log ratio of the matrix's two distinct eigenvalues.
        excess = xp.expm1(parameters[0])
        return excess / (excess + max(len(times), 2))


@dataclass(frozen=True)
class FreeCovariance(Covariance):
    """Any matrix over the cells. A subclass says how to estimate it."""

    def pattern_size(self, cells: Design) -> int:
        return free_size(len(cells))

    def pattern(self, xp: Any, parameters: Array, cells: Design) -> Array:
        return free_matrix(xp, parameters, len(cells))

    def pattern_gradient(
        self, parameters: np.ndarray, cells: Design, matrix: np.ndarray
    ) -> np.ndarray:
        return free_gradient(parameters, matrix)

    def describe_pattern(self, parameters: np.ndarray, cells: Design) -> dict[str, float]:
        return {}

    @abstractmethod
    def count(self, design: Design, free: np.ndarray | None = None) -> int:
        """Return the number of parameters that the estimate spends."""


@dataclass(frozen=True)
class Unstructured(FreeCovariance, TimeCovariance):
    """A free variance for every time and environment, and a free covariance for every pair."""

    def time_size(self, times: np.ndarray) -> int:
        return free_size(len(times))

    def over_time(self, xp: Any, parameters: Array, times: np.ndarray) -> Array:
        return free_matrix(xp, parameters, len(times))

    def describe_time(self, parameters: np.ndarray, times: np.ndarray) -> dict[str, float]:
        return {}

    def update(
        self,
        parameters: np.ndarray,
        design: Design,
        scatter: np.ndarray,
        free: np.ndarray | None = None,
        steps: int = 1,
        weights: np.ndarray | None = None,
        factorise: Factorise | None = None,
    ) -> np.ndarray:
        """Return the maximum, which has a closed form as in probabilistic PCA."""
        # On this scale the replicates' own noise is white.
        roots = (np.ones(len(design)) if weights is None else np.sqrt(weights))[:, None]
        scatter = roots * scatter * roots.T
        free = np.zeros((len(design), 0)) if free is None else np.linalg.qr(roots * free).Q
        left, sizes, right = np.linalg.svd(_beside(free, roots * design.membership), False)
        rank = np.count_nonzero(sizes > 1e-8)
        span, hidden = left[:, :rank], right[rank:]
        variances, axes = np.linalg.eigh(span.T @ scatter @ span)
        total = np.trace(scatter) - np.vdot(free, scatter @ free)
        dimensions = len(design) - free.shape[1]
        typical = total / dimensions
        # Identical samples would otherwise make the matrix singular.
        floor, own = 1e-8 * typical, 0.0
        if design.replicated:
            # Directions that vary less than replicates do hold nothing else, and join them.
            pooled = total - variances.sum() + np.append(0, variances.cumsum())
            own = max((pooled / (dimensions - rank + np.arange(rank + 1))).min(), floor)
        back = right[:rank].T / sizes[:rank] @ axes
        shared = back * (variances - own).clip(floor) @ back.T + typical * hidden.T @ hidden
        return free_form(shared, own)

    def count(self, design: Design, free: np.ndarray | None = None) -> int:
        rank = visible_cells(design, free)
        return rank * (rank + 1) // 2 + (rank < len(design) - (0 if free is None else len(free.T)))


def free_form(shared: np.ndarray, own: float) -> np.ndarray:
    """Return the parameters of `Unstructured` for a matrix over cells and a replicate variance."""
    logit = [np.log(shared[0, 0] / own)] if own else []
    return np.concatenate([[np.log(shared[0, 0] + own) / 2], logit, free_parameters(shared)])


def visible_cells(design: Design, free: np.ndarray | None) -> int:
    """Return the number of patterns over the cells that the `free` columns cannot make."""
    return int(np.linalg.matrix_rank(_beside(free, design.membership), tol=1e-8))


def _beside(free: np.ndarray | None, columns: np.ndarray) -> np.ndarray:
    return columns if free is None else columns - free @ (free.T @ columns)
