"""Integrating missing values out of a normal or Student-t density, for any precision matrix.

Let Q be the precision over all samples, M a gene's missing samples, and r = y − μ its residual, in
which the entries M may hold any finite number. With b = (Q r)_M and the *shift* e = Q_MM⁻¹ b:

- the observed entries have the squared Mahalanobis distance rᵀQ r − bᵀe;
- the log determinant of their covariance is that of the whole covariance, plus log det Q_MM;
- given them, the missing entries have the mean y_M − e and, if normal, the covariance Q_MM⁻¹.

So all genes share one Q, and a gene costs only a solve of the size of its gaps. Q may be singular,
as when nuisance terms are projected out of it, provided that each Q_MM is positive definite.

Use `Gaps.of(missing).under(precision)`. The loops behind it are public for other compiled code to
call. Importing this module loads Numba, so import it only once a value is known to be missing.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayescycle.compiling import compiled

type Index = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Removal(NamedTuple):
    """What leaving out each gene's gaps does to k vectors.

    `lost` (genes, k, k) is what they take from uᵀQ v, `shifts` (missing values, k) holds e, and
    `log_determinants` (genes,) holds log det Q_MM.
    """

    lost: np.ndarray
    shifts: np.ndarray
    log_determinants: np.ndarray


@dataclass(frozen=True, eq=False)
class Gaps:
    """Where the values of a matrix are missing. Genes with the same gaps share a *pattern*.

    Attributes
    ----------
    index : tuple of five arrays
        The rows of the genes that have gaps, and the pattern of each; the patterns' columns end to
        end; where each pattern starts among those; and where its square block starts among the
        blocks.
    genes : int
        The number of rows, with gaps or without.
    """

    index: Index
    genes: int

    @classmethod
    def of(cls, missing: np.ndarray) -> Self:
        """Index a boolean matrix of genes by samples."""
        rows = np.flatnonzero(missing.any(axis=1))
        packed = np.ascontiguousarray(np.packbits(missing[rows], axis=1))
        keys = packed.view(f"V{packed.shape[1]}")[:, 0]
        _, first, patterns = np.unique(keys, return_index=True, return_inverse=True)
        distinct = missing[rows[first]]
        sizes = np.append(0, distinct.sum(axis=1))
        columns = np.ascontiguousarray(distinct.nonzero()[1])
        return cls((rows, patterns, columns, sizes.cumsum(), (sizes**2).cumsum()), len(missing))

    def under(self, precision: np.ndarray) -> "GapSolver":
        """Invert Q_MM for each pattern, given Q of shape (samples, samples)."""
        inverses, log_determinants = invert_blocks(precision, self.index, self.genes)
        return GapSolver(self.index, len(precision), inverses, log_determinants)

    def remove(self, precision: np.ndarray, weighted: np.ndarray) -> Removal:
        """Return the gaps' part in k vectors u, given `weighted` = Q u as (genes, k, samples).

        For a single use this is far quicker than `under`, and keeps no block in memory.
        """
        return Removal(*remove_gaps(precision, self.index, np.ascontiguousarray(weighted)))

    def log_determinants(self, precision: np.ndarray) -> np.ndarray:
        """Return log det Q_MM alone."""
        return self.remove(precision, np.zeros((self.genes, 0, len(precision)))).log_determinants


@dataclass(frozen=True, eq=False)
class GapSolver:
    """The gaps of some genes under one precision matrix.

    Every gene is set against each of several means μ, such as those of clusters. For residuals that
    are already formed, give one mean of zeros.

    Attributes
    ----------
    inverses : array
        Q_MM⁻¹ for each pattern, end to end.
    log_determinants : array, shape (genes,)
        log det Q_MM, which is 0 for a complete gene.
    """

    index: Index
    samples: int
    inverses: np.ndarray
    log_determinants: np.ndarray

    def solve(self, genes: np.ndarray, means: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Return the shifts e as (missing values, means), and subtract bᵀe from `distances`.

        Missing values come in the order of ``values[missing]``.

        Parameters
        ----------
        genes : array, shape (genes, samples)
            Q y for each gene.
        means : array, shape (means, samples)
            Q μ for each mean.
        distances : array, shape (means, genes)
            rᵀQ r, which becomes the distance of the observed entries, in place.
        """
        return solve_gaps(self.inverses, self.index, genes, means, distances)

    def sum_shifts(self, shifts: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return Σ_j w_ji e_ji as (genes, samples), and Σ_i w_ji e_ji as (means, samples)."""
        return sum_shifts(shifts, self.index, weights, self.samples)

    def sum_products(
        self, shifts: np.ndarray, weights: np.ndarray, inverse_weights: np.ndarray
    ) -> np.ndarray:
        """Return Σ_ji w_ji e_ji e_jiᵀ + Σ_i v_i Q_MM⁻¹, as (samples, samples).

        `weights` w are (means, genes), and `inverse_weights` v are (genes,).
        """
        return sum_products(
            shifts, self.inverses, self.index, weights, inverse_weights, self.samples
        )

    def sum_inverses(self, weights: np.ndarray) -> np.ndarray:
        """Return Σ_i w_i Q_MM⁻¹ as S. The genes' own precisions then sum to (Σ_i w_i) Q − Q S Q."""
        none = np.zeros((0, 0))
        return self.sum_products(none, none, weights)


@compiled
def _row(offset: int, row: int, size: int) -> int:
    """Where a row of a block starts. Loops are vectorised only if no index can be negative."""
    return max(offset + row * size, 0)


@compiled
def invert_blocks(precision: np.ndarray, index: Index, genes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return Q_MM⁻¹ for each pattern, end to end, and log det Q_MM for each gene."""
    rows, patterns, columns, starts, offsets = index
    inverses, by_pattern = np.empty(offsets[-1]), np.zeros(len(starts) - 1)
    swept = np.empty(len(precision))
    for pattern in range(len(by_pattern)):
        places = columns[starts[pattern] : starts[pattern + 1]]
        size = len(places)
        block = inverses[offsets[pattern] : offsets[pattern + 1]].reshape(size, size)
        for a in range(size):
            for b in range(a + 1):
                block[a, b] = precision[places[a], places[b]]
        # Sweeping every column (Goodnight 1979) leaves minus the inverse, in one triangle.
        for k in range(size):
            for a in range(size):
                swept[a] = block[max(a, k), min(a, k)]
            pivot = 1 / swept[k]
            by_pattern[pattern] -= np.log(pivot)
            for a in range(size):
                factor = swept[a] * pivot
                for b in range(a + 1):
                    block[a, b] -= factor * swept[b]
            for a in range(size):
                block[max(a, k), min(a, k)] = swept[a] * pivot
            block[k, k] = -pivot
        for a in range(size):
            for b in range(a + 1):
                block[a, b] = block[b, a] = -block[a, b]
    log_determinants = np.zeros(genes)
    for position in range(len(rows)):
        log_determinants[rows[position]] = by_pattern[patterns[position]]
    return inverses, log_determinants


@compiled
def remove_gaps(
    precision: np.ndarray, index: Index, weighted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the fields of `Removal`, by a Cholesky factor L of each gene's Q_MM."""
    rows, patterns, columns, starts, _ = index
    sizes, (genes, count, _) = starts[1:] - starts[:-1], weighted.shape
    lost, log_determinants = np.zeros((genes, count, count)), np.zeros(genes)
    shifts, gap = np.empty((sizes[patterns].sum(), count)), 0
    # The vectors follow the block as further rows, so that factoring turns each b into L⁻¹b.
    factor = np.empty((sizes.max() + count, sizes.max()))
    for position in range(len(rows)):
        i, size = rows[position], sizes[patterns[position]]
        places = columns[starts[patterns[position]] :][:size]
        for a in range(size + count):
            source, row = precision[places[a]] if a < size else weighted[i, a - size], factor[a]
            for b in range(min(a + 1, size)):
                total, above = source[places[b]], factor[b]
                for c in range(b):
                    total -= row[c] * above[c]
                row[b] = np.sqrt(total) if a == b else total / above[b]
        for a in range(size):
            log_determinants[i] += 2 * np.log(factor[a, a])
            for j in range(count):
                for k in range(count):
                    lost[i, j, k] += factor[size + j, a] * factor[size + k, a]
        for j in range(count):
            row = factor[size + j]
            for a in range(size - 1, -1, -1):
                shifts[gap + a, j] = shift = row[a] / factor[a, a]
                for c in range(a):
                    row[c] -= shift * factor[a, c]
        gap += size
    return lost, shifts, log_determinants


@compiled
def solve_gaps(
    inverses: np.ndarray,
    index: Index,
    genes: np.ndarray,
    means: np.ndarray,
    distances: np.ndarray,
) -> np.ndarray:
    """Subtract bᵀe from `distances` in place, and return e as (missing values, means)."""
    rows, patterns, columns, starts, offsets = index
    sizes, count = starts[1:] - starts[:-1], len(means)
    shifts, gap = np.empty((sizes[patterns].sum(), count)), 0
    weighted, found = np.zeros((count + 3, genes.shape[1])), np.zeros(count + 3)
    for position in range(len(rows)):
        i, pattern = rows[position], patterns[position]
        start, size = starts[pattern], sizes[pattern]
        for a in range(size):
            column = columns[start + a]
            for j in range(count):
                weighted[j, a] = genes[i, column] - means[j, column]
        for a in range(size):
            row = _row(offsets[pattern], a, size)
            # Four means at a time share each reading of the block, which is what takes the time.
            for j in range(0, count, 4):
                first = second = third = fourth = 0.0
                for b in range(size):
                    first += inverses[row + b] * weighted[j, b]
                    second += inverses[row + b] * weighted[j + 1, b]
                    third += inverses[row + b] * weighted[j + 2, b]
                    fourth += inverses[row + b] * weighted[j + 3, b]
                found[j], found[j + 1], found[j + 2], found[j + 3] = first, second, third, fourth
            for j in range(count):
                shifts[gap + a, j] = found[j]
                distances[j, i] -= found[j] * weighted[j, a]
        gap += size
    return shifts


@compiled
def sum_shifts(
    shifts: np.ndarray, index: Index, weights: np.ndarray, samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted sums of e for each gene, and for each mean."""
    rows, patterns, columns, starts, _ = index
    by_gene, by_mean = np.zeros((weights.shape[1], samples)), np.zeros((len(weights), samples))
    gap = 0
    for position in range(len(rows)):
        i, pattern = rows[position], patterns[position]
        for a in range(starts[pattern], starts[pattern + 1]):
            for j in range(len(weights)):
                term = weights[j, i] * shifts[gap, j]
                by_gene[i, columns[a]] += term
                by_mean[j, columns[a]] += term
            gap += 1
    return by_gene, by_mean


@compiled
def sum_products(
    shifts: np.ndarray,
    inverses: np.ndarray,
    index: Index,
    weights: np.ndarray,
    inverse_weights: np.ndarray,
    samples: int,
) -> np.ndarray:
    """Return the weighted sum of e eᵀ, plus that of Q_MM⁻¹, each placed at its samples."""
    rows, patterns, columns, starts, offsets = index
    total, gap = np.zeros((samples, samples)), 0
    for position in range(len(rows)):
        i, pattern = rows[position], patterns[position]
        first, size = starts[pattern], starts[pattern + 1] - starts[pattern]
        for a in range(size):
            for b in range(a + 1):
                term = inverse_weights[i] * inverses[offsets[pattern] + a * size + b]
                for j in range(len(weights)):
                    term += weights[j, i] * shifts[gap + a, j] * shifts[gap + b, j]
                total[columns[first + a], columns[first + b]] += term
        gap += size
    for a in range(samples):
        for b in range(a):
            total[b, a] = total[a, b]
    return total
