"""The derivatives D_a of a pattern over the cells, and the sums of them that fitting needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bayescycle.data.design import Design

_DIFFERENCE = 1e-5


@dataclass(frozen=True, eq=False)
class Tangents:
    """The derivative of a pattern in each of its parameters.

    A covariance between 30 environments has 464 parameters. Its derivatives are kept at its own
    size, and never spread over the cells.

    Attributes
    ----------
    whole : sequence of arrays, each of shape (cells, cells)
        The derivatives in the first parameters.
    between : sequence of arrays, each of shape (environments, environments)
        Those of the covariance between environments, in the other parameters.
    within : array, shape (cells, cells), or None
        What that covariance is multiplied by.
    """

    cells: Design
    whole: Sequence[np.ndarray]
    between: Sequence[np.ndarray] = ()
    within: np.ndarray | None = None

    def along(self, matrix: np.ndarray) -> np.ndarray:
        """Return tr(X D_a) for a symmetric X."""
        return np.append([np.vdot(matrix, d) for d in self.whole], self._along_between(matrix))

    def information(self, precision: np.ndarray) -> np.ndarray:
        """Return tr(Q D_a Q D_b)."""
        shape = len(self.whole), precision.size
        products = precision @ np.reshape(self.whole, (len(self.whole), *precision.shape))
        own = products.reshape(shape) @ products.mT.reshape(shape).T
        if not self.between:
            return own
        cross = np.array([self._along_between(product @ precision) for product in products])
        cross = cross.reshape(len(own), len(self.between))
        return np.block([[own, cross], [cross.T, self._information_between(precision)]])

    def _along_between(self, matrix: np.ndarray) -> np.ndarray:
        if not self.between:
            return np.zeros(0)
        return np.tensordot(self.between, block_sums(matrix * self.within, self.cells.environment))

    def _information_between(self, precision: np.ndarray) -> np.ndarray:
        """Find the information of the entries between environments, then apply the chain rule."""
        assert self.within is not None
        environment, count = self.cells.environment, len(self.cells.names)
        members = environment == np.arange(count)[:, None]
        # halves[f, c, d] sums Q[c, b] within[b, d] over the cells b of environment f.
        halves = np.array([precision[:, own] @ self.within[own] for own in members])
        entries = np.empty((count,) * 4)
        for e, own in enumerate(members):
            left, right = halves[:, own].transpose(2, 0, 1), halves[..., own].transpose(1, 2, 0)
            by_cell = np.ascontiguousarray(left) @ np.ascontiguousarray(right)
            entries[e] = np.tensordot(members.astype(float), by_cell, 1).transpose(2, 0, 1)
        flat = np.reshape(self.between, (len(self.between), -1))
        return flat @ entries.reshape(count**2, -1) @ flat.T


def differentiate(
    function: Callable[[np.ndarray], np.ndarray], point: np.ndarray
) -> list[np.ndarray]:
    """Return the derivative of a matrix in each parameter, by central differences."""
    return [
        (function(point + nudge) - function(point - nudge)) / (2 * _DIFFERENCE)
        for nudge in _DIFFERENCE * np.eye(len(point))
    ]


def row_sums(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Add up the rows that share each label, from 0 upward."""
    if labels.max() + 1 == len(labels):
        return matrix[labels.argsort()]
    return (labels == np.arange(labels.max() + 1)[:, None]).astype(float) @ matrix


def block_sums(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Add up both the rows and the columns of a symmetric matrix that share each label."""
    return row_sums(row_sums(matrix, labels).T, labels)
