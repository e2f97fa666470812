"""What a covariance must provide, and the fitting that every covariance then gets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayescycle.arrays import Array, sigmoid
from bayescycle.data.design import Design
from bayescycle.family import Family
from bayescycle.noise.scoring import identifiable, score_steps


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

    def update(
        self,
        parameters: np.ndarray,
        design: Design,
        scatter: np.ndarray,
        contrasts: np.ndarray | None = None,
        steps: int = 1,
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return parameters that fit `scatter` at least as well, by the normal likelihood.

        Parameters
        ----------
        parameters : array
            The current values.
        design : Design
        scatter : array, shape (r, r)
            The mean outer product of the residuals' contrasts.
        contrasts : array, shape (r, samples), optional
            Orthonormal rows: the combinations of samples that the likelihood sees. By default, all.
        steps : int
            The most steps to take, where there is no closed form.
        weights : array, shape (samples,), optional
            The precision of each replicate's own noise.
        """
        return score_steps(
            lambda trial: seen(self.matrix(np, trial, design, weights), contrasts),
            parameters,
            scatter,
            steps,
        )

    def count(self, design: Design, contrasts: np.ndarray | None = None) -> int:
        """Return the number of parameters that the contrasts can determine, for AIC and BIC."""
        return identifiable(
            lambda trial: seen(self.matrix(np, trial, design), contrasts), self.size(design)
        )

    def describe(self, parameters: np.ndarray, design: Design) -> dict[str, float]:
        """Return the parameters by name, on their natural scale."""
        named = {"noise_sd": np.sqrt(np.diag(self.matrix(np, parameters, design)).mean())}
        if design.replicated:
            named["shared_by_replicates"] = sigmoid(np, parameters[1])
        named |= self.describe_pattern(parameters[1 + design.replicated :], design.cells)
        return {name: float(value) for name, value in named.items()}


def seen(matrix: np.ndarray, contrasts: np.ndarray | None) -> np.ndarray:
    """Return the covariance of the contrasts."""
    return matrix if contrasts is None else contrasts @ matrix @ contrasts.T
