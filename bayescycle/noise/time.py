"""Covariances over time alone, and their product with a covariance between environments."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from bayescycle.arrays import Array
from bayescycle.data.design import Design
from bayescycle.noise.base import Covariance
from bayescycle.noise.tangents import Tangents, differentiate


@dataclass(frozen=True)
class TimeCovariance(Covariance):
    """A covariance over the times of one series.

    A new family is a frozen dataclass that defines `time_size` and `over_time`. With several
    environments it is multiplied by an unstructured covariance between them, which is the
    separable model of Wang et al. (2012). `Separable` and `PerEnvironment` give other choices.
    """

    @abstractmethod
    def time_size(self, times: np.ndarray) -> int:
        """Return the number of parameters that `over_time` takes."""

    @abstractmethod
    def over_time(self, xp: Any, parameters: Array, times: np.ndarray) -> Array:
        """Return a positive definite matrix over distinct, ordered times, with no free scale.

        `xp` is NumPy or `pytensor.tensor`. The parameters are unconstrained, and zeros are valid.
        """

    def describe_time(self, parameters: np.ndarray, times: np.ndarray) -> dict[str, float]:
        """Return the parameters of `over_time` by name, on their natural scale."""
        return {f"time_{k + 1}": value for k, value in enumerate(parameters)}

    def pattern_size(self, cells: Design) -> int:
        return self.time_size(cells.all_times) + free_size(len(cells.names))

    def pattern(self, xp: Any, parameters: Array, cells: Design) -> Array:
        split = self.time_size(cells.all_times)
        within = self.over_time(xp, parameters[:split], cells.all_times)
        return product(within, free_matrix(xp, parameters[split:], len(cells.names)), cells)

    def pattern_tangents(self, parameters: np.ndarray, cells: Design) -> Tangents:
        between = partial(free_matrix, np, rows=len(cells.names))
        return product_tangents(self, between, parameters, cells)

    def describe_pattern(self, parameters: np.ndarray, cells: Design) -> dict[str, float]:
        split = self.time_size(cells.all_times)
        between = free_matrix(np, parameters[split:], len(cells.names))
        named = self.describe_time(parameters[:split], cells.all_times)
        return named | describe_environments(between, cells.names)


def product(within: Array, between: Array, cells: Design) -> Array:
    """Return the rows and columns of `between` ⊗ `within` that belong to the cells."""
    time, environment = cells.time, cells.environment
    return within[time[:, None], time] * between[environment[:, None], environment]


def product_tangents(
    time: TimeCovariance,
    between: Callable[[np.ndarray], np.ndarray],
    parameters: np.ndarray,
    cells: Design,
) -> Tangents:
    """Return the derivatives of `product`, in the parameters of `time` and then of `between`."""
    own, others = np.split(parameters, [time.time_size(cells.all_times)])
    within, across = partial(time.over_time, np, times=cells.all_times), between(others)
    whole = [product(derivative, across, cells) for derivative in differentiate(within, own)]
    if not len(others):
        return Tangents(cells, whole)
    over_cells = within(own)[cells.time[:, None], cells.time]
    return Tangents(cells, whole, differentiate(between, others), over_cells)


def describe_environments(between: np.ndarray, names: tuple[str, ...]) -> dict[str, float]:
    """Name the correlations between environments, and their SDs relative to the first."""
    sd = np.sqrt(np.diag(between))
    named = {f"sd_ratio[{name}]": sd[k] / sd[0] for k, name in enumerate(names) if k}
    for a, b in zip(*np.triu_indices(len(names), 1), strict=True):
        named[f"correlation[{names[a]}, {names[b]}]"] = between[a, b] / (sd[a] * sd[b])
    return named


def free_size(rows: int) -> int:
    """Return the number of parameters of `free_matrix`."""
    return rows * (rows + 1) // 2 - 1


def free_matrix(xp: Any, parameters: Array, rows: int) -> Array:
    """Return any positive definite matrix whose first entry is 1.

    The parameters are its Cholesky factor row by row, with the diagonal as logarithms.
    """
    if rows == 1:
        return xp.ones((1, 1))
    root = _free_root(xp, parameters, rows)
    return root @ root.T


def free_gradient(parameters: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return the gradient of tr(X `free_matrix`), for a symmetric X."""
    if len(matrix) == 1:
        return np.zeros(0)
    root = _free_root(np, parameters, len(matrix))
    slopes = 2 * matrix @ root
    np.fill_diagonal(slopes, slopes.diagonal() * root.diagonal())
    return slopes[np.tril_indices(len(root))][1:]


def free_parameters(matrix: np.ndarray) -> np.ndarray:
    """Invert `free_matrix`, up to the scale of `matrix`."""
    root = np.linalg.cholesky(matrix / matrix[0, 0])
    np.fill_diagonal(root, np.log(root.diagonal()))
    return root[np.tril_indices(len(root))][1:]


def _free_root(xp: Any, parameters: Array, rows: int) -> Array:
    positions, below, diagonal = _triangle(rows)
    entries = parameters[positions]
    return entries * below + xp.exp(entries * diagonal) * np.eye(rows)


@cache
def _triangle(rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each entry's parameter, and masks of the free entries below and on the diagonal."""
    positions = np.zeros((rows, rows), int)
    positions[np.tril_indices(rows)] = np.arange(-1, free_size(rows)).clip(0)
    return positions, np.tri(rows, k=-1), np.diag(np.arange(rows) > 0).astype(float)
