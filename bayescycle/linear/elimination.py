"""Every gene's normal equations, solved together by a sparse Cholesky factorisation.

    XᵀW_g X = L_g D_g L_gᵀ

Most columns of a design, such as those of two means or two subjects, share no sample. All genes
have their zeros in the same places, so each step is one operation across the genes, and the cost
grows with the entries that are not zero: for many environments, in proportion to their number.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.parallel import chunks

# Among columns of length 1, this ridge changes no estimate that the values determine. Whatever a
# gene's gaps leave undetermined gets a variance near its inverse, far beyond the second number.
RIDGE, UNDETERMINED = 1e-11, 1e7
_CHUNK_NUMBERS = 500_000


@dataclass(frozen=True, eq=False)
class Elimination:
    """The factors of every gene. The genes are the last axis, of length 1 if they share weights.

    Attributes
    ----------
    steps : list of (int, array of int, array)
        Each column in the order of elimination, the later ones that it touches, and its entries
        of L in those rows.
    pivots : array, shape (columns, genes)
        The diagonal of D.
    """

    steps: list[tuple[int, np.ndarray, np.ndarray]]
    pivots: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, weights: np.ndarray) -> Self:
        """Factorise, for columns of length 1 or 0, which may be redundant, and (genes, samples)."""
        used = (columns != 0).astype(float)
        touch = (used.T @ used > 0) | np.eye(columns.shape[1], dtype=bool)
        left, plan = np.ones(len(touch), bool), []
        # Columns that touch few others go first, which keeps the factor sparse.
        for column in np.argsort(touch.sum(axis=0), kind="stable"):
            left[column] = False
            later = np.flatnonzero(touch[column] & left)
            touch[np.ix_(later, later)] = True
            plan.append((column, later))
        by_sample, pivots = np.ascontiguousarray(weights.T), np.empty((len(touch), len(weights)))
        lower: list[np.ndarray] = []
        # For each column, the earlier steps that touch it, and its place among their rows.
        updates: dict[int, list[tuple[int, int]]] = {}
        for step, (column, later) in enumerate(plan):
            own, rows = _support(columns[:, column]), np.append(column, later)
            entries = (columns[own][:, rows].T * columns[own, column]) @ by_sample[own]
            for earlier, place in updates.pop(column, []):
                source, its_rows = plan[earlier]
                _, here, there = np.intersect1d(rows, its_rows, True, return_indices=True)
                entries[here] -= lower[earlier][there] * (lower[earlier][place] * pivots[source])
            pivots[column] = entries[0].clip(0) + RIDGE
            lower.append(entries[1:] / pivots[column])
            for place, row in enumerate(later.tolist()):
                updates.setdefault(row, []).append((step, place))
        return cls([(*step, part) for step, part in zip(plan, lower, strict=True)], pivots)

    @property
    def rank(self) -> np.ndarray:
        """The number of columns that each gene's values determine."""
        return np.count_nonzero(self.pivots > 0.1 / UNDETERMINED, axis=0)

    def solve(self, projections: np.ndarray) -> np.ndarray:
        """Return the coefficients, given XᵀW y as (columns, genes), which is overwritten."""
        for column, later, lower in self.steps:
            projections[later] -= lower * projections[column]
        projections /= self.pivots
        for column, later, lower in reversed(self.steps):
            projections[column] -= (lower * projections[later]).sum(axis=0)
        return projections

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        """Return C (XᵀW X)⁻¹ Cᵀ as (genes, q, q), at the cost of the columns that C reaches."""
        reached, steps = (np.abs(rows) > 1e-13).any(axis=0), []
        for column, later, lower in self.steps:
            if reached[column]:
                reached[later] = True
                steps.append((column, later, lower))
        place, genes = np.cumsum(reached) - 1, self.pivots.shape[1]
        result = np.empty((genes, len(rows), len(rows)))
        if not any(len(later) for _, later, _ in steps):
            products = np.einsum("ac,bc->cab", rows[:, reached], rows[:, reached])
            flat = products.reshape(len(steps), len(rows) ** 2)
            return (1 / self.pivots[reached].T @ flat).reshape(result.shape)
        for part in chunks(genes, _CHUNK_NUMBERS // (len(steps) * len(rows))):
            roots = np.sqrt(self.pivots[reached, part])[:, None]
            solved = np.repeat(rows[:, reached].T[..., None], roots.shape[-1], axis=-1)
            for column, later, lower in steps:
                solved[place[later]] -= lower[:, None, part] * solved[place[column]]
            solved = np.ascontiguousarray((solved / roots).T)
            result[part] = solved @ solved.mT
        return result


def _support(column: np.ndarray) -> np.ndarray | slice:
    """The samples in which a column is not zero; as a slice, which copies nothing, if in all."""
    return slice(None) if column.all() else np.flatnonzero(column)
