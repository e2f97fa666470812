"""Generalised least squares of all genes on the same columns.

    y_g = X β_g + ε_g,   Var ε_g = σ_g² W_g^−½ R W_g^−½

W_g holds a precision weight for each value, and R is a covariance between the samples. A missing
value drops out exactly, together with whatever only it could determine.
"""

from dataclasses import dataclass

import numpy as np

# Among orthonormal columns, this ridge changes no estimate that the values determine. Whatever a
# gene's gaps leave undetermined gets a variance near its inverse, far beyond the second number.
_RIDGE, UNDETERMINED = 1e-11, 1e7


@dataclass(frozen=True, eq=False)
class Regression:
    """The estimates of every gene, in an orthonormal basis of the columns: β = `to_columns` θ.

    Attributes
    ----------
    theta : array, shape (genes, rank)
    inverse : array, shape (genes or 1, rank, rank)
        Var θ̂ / σ². Genes with the same weights and no gaps share it.
    to_columns : array, shape (columns, rank)
    aliased : array, shape (columns, columns − rank)
        The directions of β that no gene's values determine, as when subjects absorb a column.
    residuals : array, shape (genes, samples)
        Unweighted, with NaN in the gaps.
    squares, df : arrays, shape (genes,)
        The weighted sum of squared residuals, and its degrees of freedom.
    log_determinant : array, shape (genes,)
        log det R + log det(XᵀR⁻¹X), up to a constant: the rest of the restricted likelihood.
    incomplete : array of bool, shape (genes,)
        Whether the gene's gaps leave some of θ undetermined.
    """

    theta: np.ndarray
    inverse: np.ndarray
    to_columns: np.ndarray
    aliased: np.ndarray
    residuals: np.ndarray
    squares: np.ndarray
    df: np.ndarray
    log_determinant: np.ndarray
    incomplete: np.ndarray

    @property
    def coefficients(self) -> np.ndarray:
        """β̂, as (genes, columns). It has no part in the `aliased` directions."""
        return self.theta @ self.to_columns.T

    @property
    def variances(self) -> np.ndarray:
        """Each gene's own estimate of σ², or NaN if it has no degrees of freedom."""
        return self.squares / np.where(self.df > 0, self.df, np.nan)

    def estimate(self, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return C β̂ as (genes, q), and its covariance over σ² as (genes or 1, q, q)."""
        rows = contrasts @ self.to_columns
        return self.theta @ rows.T, rows @ self.inverse @ rows.T


def regress(
    values: np.ndarray,
    columns: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    covariance: np.ndarray | None = None,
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
    covariance : array, shape (samples, samples), optional
        R. By default the samples are independent.
    subjects : array of int, shape (samples,), optional
        Each subject gets a level of its own, which is not among the coefficients.
    """
    members = np.zeros((len(columns), 0)) if subjects is None else indicators(subjects)
    basis, to_columns, aliased = _orthonormal(columns, members)
    missing = np.isnan(values)
    weights = np.atleast_2d(np.ones(len(columns)) if weights is None else weights)
    filled = np.where(missing, 0.0, values) if missing.any() else values
    if covariance is None:
        weights = weights * ~missing if missing.any() else weights
        theta, inverse, residuals, levels = _independent(filled, basis, weights, members)
        squares, log_determinant = np.vecdot(weights * residuals, residuals), np.zeros(1)
    else:
        # Correlated noise cannot be centred within subjects, so they join the columns.
        joined = np.c_[basis, members / np.sqrt(members.sum(axis=0))]
        theta, inverse, squares, log_determinant = _correlated(
            filled, missing, joined, weights, covariance
        )
        residuals, levels = filled - theta @ joined.T, np.zeros(1)
    undetermined = np.rint(_RIDGE * np.linalg.trace(inverse))
    df = (~missing).sum(axis=1) - inverse.shape[-1] + undetermined - levels
    log_determinant = log_determinant - np.linalg.slogdet(inverse).logabsdet
    rank, genes = basis.shape[1], len(values)
    return Regression(
        theta[:, :rank],
        inverse[:, :rank, :rank],
        to_columns,
        aliased,
        np.where(missing, np.nan, residuals) if missing.any() else residuals,
        squares,
        df,
        np.broadcast_to(log_determinant, genes),
        np.broadcast_to(undetermined > 0, genes),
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
    values: np.ndarray, basis: np.ndarray, weights: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Weighted least squares. Also return the residuals, and how many subjects each gene has."""
    samples, rank = basis.shape
    products = (basis[:, :, None] * basis[:, None]).reshape(samples, -1)
    gram = (weights @ products).reshape(len(weights), rank, rank)
    totals = weights @ members

    def within_subjects(series: np.ndarray) -> np.ndarray:
        if not members.size:
            return series
        return series - (weights * series) @ members / totals.clip(1e-300) @ members.T

    # Centring within subjects keeps the cost linear in their number.
    for own, total in zip(members.T > 0, totals.T, strict=True):
        sums = weights[:, own] @ basis[own] / np.sqrt(total.clip(1e-300))[:, None]
        gram -= sums[:, :, None] * sums[:, None]
    inverse, values = _invert(gram), within_subjects(values)
    theta = _multiply(inverse, (weights * values) @ basis)
    return theta, inverse, values - within_subjects(theta @ basis.T), (totals > 0).sum(axis=1)


def _correlated(
    values: np.ndarray,
    missing: np.ndarray,
    basis: np.ndarray,
    weights: np.ndarray,
    covariance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Generalised least squares. Also return the sums of squares, and log det R for each gene."""
    precision, roots = np.linalg.inv(covariance), np.sqrt(weights)
    log_determinant = np.linalg.slogdet(covariance).logabsdet * np.ones(1)
    columns, values = roots[:, None] * basis.T, roots * values
    weighted_columns = (columns.reshape(-1, len(basis)) @ precision).reshape(columns.shape)
    weighted_values = values @ precision
    gram, projections = weighted_columns @ columns.mT, _multiply(columns, weighted_values)
    squares = np.vecdot(weighted_values, values)
    if missing.any():
        from bayescycle.linear.gaps import Gaps

        solver = Gaps.of(missing).under(precision)
        parts = [
            np.broadcast_to(part, values.shape)
            for part in (*weighted_columns.swapaxes(0, 1), weighted_values)
        ]
        lost, size = solver.lost_products(parts), basis.shape[1]
        gram, projections = gram - lost[:, :size, :size], projections - lost[:, :size, size]
        squares = squares - lost[:, size, size]
        log_determinant = log_determinant + solver.log_determinants
    inverse = _invert(gram)
    theta = _multiply(inverse, projections)
    # The ridge's own share of the sum of squares is no residual.
    squares = squares - np.vecdot(theta, projections + _RIDGE * theta)
    return theta, inverse, squares.clip(0), log_determinant


def _invert(gram: np.ndarray) -> np.ndarray:
    return np.linalg.inv(gram + _RIDGE * np.eye(gram.shape[-1]))


def _multiply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each gene's matrix times its vector. A shared matrix makes that one product."""
    return vectors @ matrices[0].T if len(matrices) == 1 else np.matvec(matrices, vectors)
