"""A covariance Σ, factorised for a likelihood that ignores some `free` columns F of the samples.

That likelihood is of the orthonormal contrasts C which F does not move. They are never formed, as
for many samples that would cost far more than the rest:

    Q = Cᵀ(C Σ Cᵀ)⁻¹C = Σ⁻¹ − Σ⁻¹F (FᵀΣ⁻¹F)⁻¹ FᵀΣ⁻¹,   det C Σ Cᵀ = det Σ · det FᵀΣ⁻¹F
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayescycle.data.design import Design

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


class _Split(NamedTuple):
    roots: np.ndarray  # D^−½
    axes: np.ndarray  # (samples, k): the orthonormal directions between cells
    loadings: np.ndarray  # (k, cells)
    within: np.ndarray  # (samples, samples): the whitener of the rest, at w = 0
    within_precision: np.ndarray
    log_determinant: float  # of C D Cᵀ


@dataclass(frozen=True, eq=False)
class Contrasts:
    """The contrasts of a design beside any `free` columns, for samples with these precisions.

    With replicates, Σ = w P + (1 − w) D, where P is over the cells and D is diagonal. The contrasts
    between cells and those within them are then independent, and once samples are multiplied by
    D^−½ the latter are white. So only a matrix of the size of the cells needs factorising.
    """

    design: Design
    free: np.ndarray | None = None
    weights: np.ndarray | None = None

    @property
    def dimensions(self) -> int:
        """The number of contrasts."""
        return len(self.design) - (0 if self.free is None else self.free.shape[1])

    def factorise(self, pattern: np.ndarray, shared: float) -> Factors:
        """Return the factors of Σ for this P and w."""
        if not self.design.replicated:
            return Factors.of(pattern[self.design.cell][:, self.design.cell], self.free)
        split, own = self._split, 1 - shared
        size = len(split.loadings)
        core = Factors.of(shared * split.loadings @ pattern @ split.loadings.T + own * np.eye(size))
        between = core.whitener @ split.axes.T * split.roots
        whitener, precision = split.axes @ between, between.T @ between
        whitener += split.within / np.sqrt(own)
        precision += split.within_precision / own
        rest = split.log_determinant + (self.dimensions - size) * np.log(own)
        return Factors(whitener, precision, core.log_determinant + rest, self.dimensions)

    def parts(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's coordinates between cells, and its sum of squares within them."""
        split = self._split
        within = np.vecdot(values @ split.within_precision, values)
        return values @ (split.roots[:, None] * split.axes), within

    def squares(self, factors: Factors, between: np.ndarray, within: np.ndarray) -> np.ndarray:
        """Return yᵀQ y from the `parts` of each row y."""
        roots = self._split.roots
        axes = self._split.axes / roots[:, None]
        core = axes.T @ factors.precision @ axes
        # The rest of the trace belongs to the directions within cells, which share it equally.
        rest = factors.precision.diagonal() @ roots**-2 - np.trace(core)
        own = rest / max(self.dimensions - len(core), 1)
        return np.einsum("gc,gc->g", between @ core, between) + own * within

    @cached_property
    def _split(self) -> _Split:
        design = self.design
        roots = np.ones(len(design)) if self.weights is None else np.sqrt(self.weights)
        free = np.zeros((len(design), 0)) if self.free is None else self.free
        free, triangle = np.linalg.qr(roots[:, None] * free)
        cells = roots[:, None] * design.membership
        axes, sizes, _ = np.linalg.svd(cells - free @ (free.T @ cells), full_matrices=False)
        axes = axes[:, sizes > 1e-8]
        within = (np.eye(len(roots)) - free @ free.T - axes @ axes.T) * roots
        log_determinant = 2 * (np.log(np.abs(triangle.diagonal())).sum() - np.log(roots).sum())
        return _Split(roots, axes, axes.T @ cells, within, roots[:, None] * within, log_determinant)


def _invert_lower(root: np.ndarray) -> np.ndarray:
    """Invert a lower triangular matrix by halves. NumPy's inverse would not use its zeros."""
    if len(root) <= _BLOCK:
        return np.linalg.inv(root)
    half, inverse = len(root) // 2, np.zeros_like(root)
    first = inverse[:half, :half] = _invert_lower(root[:half, :half])
    second = inverse[half:, half:] = _invert_lower(root[half:, half:])
    inverse[half:, :half] = -second @ root[half:, :half] @ first
    return inverse
