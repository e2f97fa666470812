"""What a covariance must provide, and the fitting that every covariance then gets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from bayescycle.arrays import Array, sigmoid
from bayescycle.data.design import Design
from bayescycle.family import Family
from bayescycle.noise.factors import Contrasts, Factors
from bayescycle.noise.scoring import Factorise, identifiable, score_steps
from bayescycle.noise.tangents import Tangents, differentiate


@dataclass(frozen=True)
class Covariance(Family, ABC):
    """The covariance of a gene's values about its cluster's mean, over all samples.

    A family gives a `pattern` P over the cells, the distinct pairs of environment and time. Then
    Σ = s² P. Replicates share the gene's own departure from its cluster but not its measurement
    noise, so with replicates Σ = s² (w P + (1 − w) I), where w is the shared part.
    Where samples differ in quality, I becomes the inverse of their weights.

    The parameters are unconstrained: log s, then logit w if there are replicates, then those of
    the pattern. To model time alone, subclass `TimeCovariance`.
    """

    _package = "bayescycle.noise"

    fixed: ClassVar[bool] = False
    """Whether `update` alone sets the parameters, so that sampling holds them fixed."""

    @abstractmethod
    def pattern_size(self, cells: Design) -> int:
        """Return the number of parameters that `pattern` takes."""

    @abstractmethod
    def pattern(self, xp: Any, parameters: Array, cells: Design) -> Array:
        """Return a positive definite matrix over the cells, with no free overall scale.

        `xp` is NumPy or `pytensor.tensor`. The parameters are unconstrained, and zeros are valid.
        """

    def describe_pattern(self, parameters: np.ndarray, cells: Design) -> dict[str, float]:
        """Return the pattern's parameters by name, on their natural scale."""
        return {f"pattern_{k + 1}": value for k, value in enumerate(parameters)}

    def pattern_tangents(self, parameters: np.ndarray, cells: Design) -> Tangents:
        """Return the derivatives of `pattern`. A family with many parameters has a quicker way."""
        return Tangents(cells, differentiate(partial(self.pattern, np, cells=cells), parameters))

    def pattern_gradient(
        self, parameters: np.ndarray, cells: Design, matrix: np.ndarray
    ) -> np.ndarray:
        """Return the gradient of tr(X P), for a symmetric X over the cells."""
        return self.pattern_tangents(parameters, cells).along(matrix)

    def size(self, design: Design) -> int:
        """Return the length of the parameter vector."""
        return 1 + design.replicated + self.pattern_size(design.cells)

    def start(self, design: Design, variance: float = 1.0) -> np.ndarray:
        """Return parameters from which to fit data of about this variance."""
        # Not zeros: there a squared parameter has no gradient, and ARMA's two sides cancel.
        parameters = np.linspace(0.1, 0.2, self.size(design)) / np.sqrt(self.size(design))
        parameters[0] = np.log(variance) / 2
        return parameters

    def matrix(
        self, xp: Any, parameters: Array, design: Design, weights: np.ndarray | None = None
    ) -> Array:
        """Return Σ, of shape (samples, samples)."""
        pattern = self.pattern(xp, parameters[1 + design.replicated :], design.cells)
        pattern = pattern[design.cell[:, None], design.cell]
        if design.replicated:
            shared = sigmoid(xp, parameters[1])
            own = np.eye(len(design)) if weights is None else np.diag(1 / weights)
            pattern = shared * pattern + (1 - shared) * own
        return xp.exp(2 * parameters[0]) * pattern

    def factorise(self, contrasts: Contrasts, parameters: np.ndarray) -> Factors:
        """Return the factors of Σ / s²."""
        shared, rest = _shared_and_pattern(parameters, contrasts.design)
        return contrasts.factorise(self.pattern(np, rest, contrasts.design.cells), shared)

    def gradient(
        self, parameters: np.ndarray, design: Design, by_cell: np.ndarray, trace: float
    ) -> np.ndarray:
        """Return the gradient of tr(X Σ), given that trace and the sums of X over the cells."""
        shared, rest = _shared_and_pattern(parameters, design)
        by_cell, first = np.exp(2 * parameters[0]) * shared * by_cell, [2 * trace]
        if design.replicated:
            first.append(np.vdot(by_cell, self.pattern(np, rest, design.cells)) - shared * trace)
        return np.append(first, self.pattern_gradient(rest, design.cells, by_cell))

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
        """Return parameters that fit `scatter` at least as well, by the normal likelihood.

        Parameters
        ----------
        parameters : array
            The current values.
        design : Design
        scatter : array, shape (samples, samples)
            The mean outer product of the residuals.
        free : array, shape (samples, columns), optional
            Orthonormal columns that the likelihood ignores, such as each gene's level.
        steps : int
            The most steps to take, where there is no closed form.
        weights : array, shape (samples,), optional
            The precision of each replicate's own noise.
        factorise : callable, optional
            Stands in for the method of that name, for a caller that keeps the factors.
        """
        factorise = factorise or partial(self.factorise, Contrasts(design, free, weights))
        slopes = partial(self._slopes, design)
        return score_steps(factorise, slopes, parameters, design, scatter, steps)

    def count(self, design: Design, free: np.ndarray | None = None) -> int:
        """Return the number of parameters that can be determined beside `free`, for AIC and BIC."""
        factorise = partial(self.factorise, Contrasts(design, free))
        return identifiable(factorise, partial(self._slopes, design), self.size(design), design)

    def describe(self, parameters: np.ndarray, design: Design) -> dict[str, float]:
        """Return the parameters by name, on their natural scale."""
        named = {"noise_sd": np.sqrt(np.diag(self.matrix(np, parameters, design)).mean())}
        if design.replicated:
            named["shared_by_replicates"] = sigmoid(np, parameters[1])
        named |= self.describe_pattern(parameters[1 + design.replicated :], design.cells)
        return {name: float(value) for name, value in named.items()}

    def _slopes(self, design: Design, parameters: np.ndarray) -> tuple[float, Tangents]:
        """The `Slopes` of scoring. The derivative of Σ in logit w is s² w P − w Σ."""
        shared, rest = _shared_and_pattern(parameters, design)
        tangents = self.pattern_tangents(rest, design.cells)
        first = [self.pattern(np, rest, design.cells)] if design.replicated else []
        return shared, replace(tangents, whole=[*first, *tangents.whole])


def _shared_and_pattern(parameters: np.ndarray, design: Design) -> tuple[float, np.ndarray]:
    """Return w and the pattern's parameters."""
    shared = sigmoid(np, parameters[1]) if design.replicated else 1.0
    return shared, parameters[1 + design.replicated :]


def seen(matrix: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """Return the covariance of the contrasts."""
    return contrasts @ matrix @ contrasts.T
