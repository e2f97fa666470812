"""Generalised least squares of all genes on the same columns.

    y_g = X β_g + ε_g,   Var ε_g = σ_g² W_g^−½ R W_g^−½

W_g holds a precision weight for each value, and R is a covariance between the samples. A missing
value drops out exactly, together with whatever only it could determine.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayescycle.linear.elimination import RIDGE, Elimination

# With more columns than this, a sparse product beats a dense one.
_WIDE = 64


@dataclass(frozen=True, eq=False)
class SampleCovariance:
    """A covariance between the samples, which is inverted once however many regressions use it."""

    matrix: np.ndarray

    @cached_property
    def precision(self) -> np.ndarray:
        return np.linalg.inv(self.matrix)

    @cached_property
    def log_determinant(self) -> float:
        return 2 * np.log(np.linalg.cholesky(self.matrix).diagonal()).sum()


@dataclass(frozen=True, eq=False)
class Regression:
    """The estimates of every gene, in an orthonormal basis of the columns: β = `to_columns` θ.

    Attributes
    ----------
    theta : array, shape (genes, rank)
    unscaled : callable
        Gives A Var θ̂ Aᵀ / σ² for some rows A, as (genes or 1, rows, rows). Genes with the same
        weights and no gaps share it.
    to_columns : array, shape (columns, rank)
    aliased : array, shape (columns, columns − rank)
        The directions of β that no gene's values determine, as when subjects absorb a column.
    residuals : array, shape (genes, samples)
        Unweighted, with NaN in the gaps.
    squares, df : arrays, shape (genes,)
        The weighted sum of squared residuals, and its degrees of freedom.
    noise_log_determinant : array, shape (genes or 1,)
        log det R, over the samples that the gene has.
    incomplete : array of bool, shape (genes,)
        Whether the gene's gaps leave some of θ undetermined.
    gap_residuals : array, shape (missing values,)
        What the gene's other residuals predict in each gap, in the order of ``values[missing]``.
    """

    theta: np.ndarray
    unscaled: Callable[[np.ndarray], np.ndarray]
    to_columns: np.ndarray
    aliased: np.ndarray
    residuals: np.ndarray
    squares: np.ndarray
    df: np.ndarray
    noise_log_determinant: np.ndarray
    incomplete: np.ndarray
    gap_residuals: np.ndarray

    @cached_property
    def coefficients(self) -> np.ndarray:
        """β̂, as (genes, columns). It has no part in the `aliased` directions."""
        return (self.to_columns @ self.theta.T).T

    @property
    def variances(self) -> np.ndarray:
        """Each gene's own estimate of σ², or NaN if it has no degrees of freedom."""
        return self.squares / np.where(self.df > 0, self.df, np.nan)

    @cached_property
    def inverse(self) -> np.ndarray:
        """Var θ̂ / σ², as (genes or 1, rank, rank)."""
        return self.unscaled(np.eye(self.theta.shape[1]))

    @cached_property
    def log_determinant(self) -> np.ndarray:
        """log det R + log det(XᵀR⁻¹X) + a constant: the rest of the restricted likelihood."""
        total = self.noise_log_determinant - np.linalg.slogdet(self.inverse).logabsdet
        return np.broadcast_to(total, len(self.theta))

    def estimate(self, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return C β̂ as (genes, q), and its covariance over σ² as (genes or 1, q, q)."""
        used = np.flatnonzero(contrasts.any(axis=0))
        values = self.coefficients[:, used] @ contrasts[:, used].T
        return values, self.unscaled(contrasts @ self.to_columns)


def regress(
    values: np.ndarray,
    columns: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    covariance: np.ndarray | SampleCovariance | None = None,
    subjects: np.ndarray | None = None,
) -> Regression:
    """Regress every gene on the columns.

    Parameters
    ----------
    values : array, shape (genes, samples)
        Missing values are NaN.
    columns : array, shape (samples, columns)
        They may be redundant.
    weights : array, shape (samples,) or (genes, samples), optional
        Positive precisions, of order 1.
    covariance : array, shape (samples, samples), or SampleCovariance, optional
        R. By default the samples are independent.
    subjects : array of int, shape (samples,), optional
        Each subject gets a level of its own, which is not among the coefficients.
    """
    members = np.zeros((len(columns), 0)) if subjects is None else indicators(subjects)
    basis, to_columns, aliased = _orthonormal(columns, members)
    missing = np.isnan(values)
    has_gaps = missing.any()
    weights = np.atleast_2d(np.ones(len(columns)) if weights is None else weights)
    filled = np.where(missing, 0.0, values) if has_gaps else values
    rank, levels = basis.shape[1], members / np.sqrt(members.sum(axis=0))
    predicted = np.zeros(np.count_nonzero(missing))
    unscaled: Callable[[np.ndarray], np.ndarray]
    if covariance is None and len(weights) == 1 and not has_gaps:
        # One matrix serves all genes, and its columns are independent.
        joined = np.c_[basis, levels]
        inverse = np.linalg.inv(joined.T * weights @ joined)
        theta = values @ (inverse @ joined.T * weights).T
        residuals, theta = values - theta @ joined.T, theta[:, :rank]
        squares, log_determinant = residuals**2 @ weights[0], np.zeros(1)
        determined, incomplete = np.array([len(inverse)]), np.zeros(1, bool)
        unscaled = partial(_between, inverse[None, :rank, :rank])
    elif covariance is None:
        weights = weights * ~missing if has_gaps else weights
        # An orthonormal basis is the safer, but would fill in the zeros that make the work quick.
        is_sparse = np.count_nonzero(columns) < columns.size / 2
        own = columns / np.linalg.norm(columns, axis=0).clip(1e-100) if is_sparse else basis
        theta, unscaled, residuals, determined = _independent(
            filled, np.c_[own, levels], basis, weights
        )
        squares, log_determinant = np.vecdot(weights * residuals, residuals), np.zeros(1)
        incomplete = determined < rank + np.count_nonzero(weights @ members, axis=1)
    else:
        joined = np.c_[basis, levels]
        noise = (
            covariance if isinstance(covariance, SampleCovariance) else SampleCovariance(covariance)
        )
        theta, inverse, squares, log_determinant, shifts = _correlated(
            filled, missing, joined, weights, noise
        )
        residuals, theta = filled - theta @ joined.T, theta[:, :rank]
        predicted = residuals[missing] - shifts
        determined = joined.shape[1] - np.rint(RIDGE * np.linalg.trace(inverse))
        unscaled, incomplete = (
            partial(_between, inverse[:, :rank, :rank]),
            determined < len(joined.T),
        )
        if members.size:
            # The subjects' levels belong in the restricted likelihood, though not in θ.
            whole, part = (
                np.linalg.slogdet(m).logabsdet for m in (inverse, inverse[:, :rank, :rank])
            )
            log_determinant = log_determinant - whole + part
    return Regression(
        theta,
        unscaled,
        to_columns,
        aliased,
        np.where(missing, np.nan, residuals) if has_gaps else residuals,
        squares,
        len(columns) - np.count_nonzero(missing, axis=1) - determined.astype(float),
        log_determinant,
        np.broadcast_to(incomplete, len(values)),
        predicted,
    )


def indicators(labels: np.ndarray) -> np.ndarray:
    """Return a column of 0 and 1 for each distinct label."""
    return (labels[:, None] == np.unique(labels)).astype(float)


def span(columns: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the columns, leaving out what is only rounding error."""
    axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return axes[:, sizes > 1e-8 * max(sizes.max(initial=0), 1)]


def _orthonormal(
    columns: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A basis of the columns within subjects, the map back to them, and the aliased directions."""
    lengths = np.linalg.norm(columns, axis=0).clip(1e-100)[:, None]
    within = columns - members @ (members.T @ columns / members.sum(axis=0)[:, None])
    axes, sizes, turn = np.linalg.svd(within / lengths.T, full_matrices=len(columns) < len(lengths))
    rank = np.count_nonzero(sizes > 1e-8)
    return axes[:, :rank], turn[:rank].T / sizes[:rank] / lengths, turn[rank:].T / lengths


def _independent(
    values: np.ndarray, columns: np.ndarray, basis: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray], np.ndarray, np.ndarray]:
    """Weighted least squares on `columns`, as θ of `basis`, with the residuals and the rank."""
    factors, to_theta = Elimination.of(columns, weights), basis.T @ columns
    if columns.shape[1] > _WIDE and np.count_nonzero(columns) < columns.size / 10:
        from scipy.sparse import csr_array

        columns = csr_array(columns)
    coefficients = factors.solve(columns.T @ (weights * values).T)
    unscaled = partial(_mapped, factors, to_theta)
    return (to_theta @ coefficients).T, unscaled, values - coefficients.T @ columns.T, factors.rank


def _mapped(factors: Elimination, to_theta: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return factors.covariance(rows @ to_theta)


def _between(inverse: np.ndarray, rows: np.ndarray) -> np.ndarray:
    # Two products over all genes at once are far quicker than a small one for each.
    half = (inverse.reshape(-1, rows.shape[1]) @ rows.T).reshape(*inverse.shape[:2], len(rows))
    return (half.mT.reshape(-1, rows.shape[1]) @ rows.T).reshape(len(half), len(rows), len(rows))


def _correlated(
    values: np.ndarray,
    missing: np.ndarray,
    basis: np.ndarray,
    weights: np.ndarray,
    covariance: SampleCovariance,
) -> tuple[np.ndarray, ...]:
    """Generalised least squares.

    Also return the sums of squares, log det R for each gene, and the residuals' shifts in the gaps.
    """
    precision, roots = covariance.precision, np.sqrt(weights)
    log_determinant, shifts = covariance.log_determinant * np.ones(1), np.zeros(0)
    columns, values = roots[:, None] * basis.T, roots * values
    weighted_columns = (columns.reshape(-1, len(basis)) @ precision).reshape(columns.shape)
    weighted_values = values @ precision
    gram, projections = weighted_columns @ columns.mT, _multiply(columns, weighted_values)
    squares = np.vecdot(weighted_values, values)
    if has_gaps := missing.any():
        from bayescycle.linear.gaps import Gaps

        size = basis.shape[1]
        parts = np.broadcast_to(weighted_columns, (len(values), size, len(basis)))
        parts = np.concatenate([parts, weighted_values[:, None]], axis=1)
        lost, each, of_gaps = Gaps.of(missing).remove(precision, parts)
        gram, projections = gram - lost[:, :size, :size], projections - lost[:, :size, size]
        squares = squares - lost[:, size, size]
        log_determinant = log_determinant + of_gaps
    ridge = RIDGE * np.eye(gram.shape[-1])
    if len(weights) == 1 and has_gaps:
        # The genes without gaps share one inverse.
        own, inverse = missing.any(axis=1), np.empty_like(gram)
        inverse[~own] = np.linalg.inv(gram[own.argmin()] + ridge)
        inverse[own] = np.linalg.inv(gram[own] + ridge)
    else:
        inverse = np.linalg.inv(gram + ridge)
    theta = _multiply(inverse, projections)
    # The ridge's own share of the sum of squares is no residual.
    squares = squares - np.vecdot(theta, projections + RIDGE * theta)
    if has_gaps:
        shifts = each[:, -1] - np.vecdot(each[:, :-1], theta[missing.nonzero()[0]])
        shifts /= np.broadcast_to(roots, missing.shape)[missing]
    return theta, inverse, squares.clip(0), log_determinant, shifts


def _multiply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each gene's matrix times its vector. A shared matrix makes that one product."""
    return vectors @ matrices[0].T if len(matrices) == 1 else np.matvec(matrices, vectors)
