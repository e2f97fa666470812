"""A covariance Σ, factorised for a likelihood that ignores some `free` columns F of the samples.

That likelihood is of the orthonormal contrasts C which F does not move. They are never formed, as
for many samples that would cost far more than the rest:

    Q = Cᵀ(C Σ Cᵀ)⁻¹C = Σ⁻¹ − Σ⁻¹F (FᵀΣ⁻¹F)⁻¹ FᵀΣ⁻¹,   det C Σ Cᵀ = det Σ · det FᵀΣ⁻¹F
"""

from typing import NamedTuple, Self

import numpy as np

_BLOCK = 64


class Factors(NamedTuple):
    """A square W, the precision Q = WᵀW, log det C Σ Cᵀ, and the number of contrasts."""

    whitener: np.ndarray
    precision: np.ndarray
    log_determinant: float
    dimensions: int

    @classmethod
    def of(cls, matrix: np.ndarray, free: np.ndarray | None = None) -> Self:
        """Factorise Σ, given any orthonormal `free` columns."""
        root = np.linalg.cholesky(matrix)
        whitener, diagonal, dimensions = _invert_lower(root), root.diagonal(), len(matrix)
        if free is not None and free.size:
            axes, triangle = np.linalg.qr(whitener @ free)
            whitener -= axes @ (axes.T @ whitener)
            diagonal = np.append(diagonal, np.abs(triangle.diagonal()))
            dimensions -= free.shape[1]
        return cls(whitener, whitener.T @ whitener, 2 * np.log(diagonal).sum(), dimensions)


def _invert_lower(root: np.ndarray) -> np.ndarray:
    """Invert a lower triangular matrix by halves. NumPy's inverse would not use its zeros."""
    if len(root) <= _BLOCK:
        return np.linalg.inv(root)
    half, inverse = len(root) // 2, np.zeros_like(root)
    first = inverse[:half, :half] = _invert_lower(root[:half, :half])
    second = inverse[half:, half:] = _invert_lower(root[half:, half:])
    inverse[half:, :half] = -second @ root[half:, :half] @ first
    return inverse
