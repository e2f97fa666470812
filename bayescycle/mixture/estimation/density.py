"""The mixture's density, for NumPy in `fit` and for PyTensor in `build`.

    log f(y) = log Σ_j π_j k(δ_j) + c − ½ log det Σ,    δ_j = (y − μ_j)ᵀ Q (y − μ_j)

Q is the precision that all clusters share, and the tails give the kernel k and the constant c. For
a gene with missing values, `bayescycle.linear.gaps` corrects δ and log det Σ.

The sums are augmented assignments, which spare NumPy a copy and mean the same to PyTensor.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from bayescycle.arrays import Array
from bayescycle.noise.tails import Tails


class QuadraticForm(NamedTuple):
    """Some profiles y, as (profiles, samples), with Q y and yᵀQ y for each."""

    values: Array
    weighted: Array
    squares: Array


def squared_distances(genes: QuadraticForm, means: QuadraticForm) -> Array:
    """Return δ = yᵀQ y − 2 μᵀQ y + μᵀQ μ as (clusters, genes), by one matrix product."""
    distances = (-2 * means.weighted) @ genes.values.T
    distances += genes.squares
    distances += means.squares[:, None]
    return distances


def log_density(
    xp: Any,
    tails: Tails,
    proportions: Array,
    distances: Array,
    dimensions: Array,
    log_normaliser: Array,
    sum_over_clusters: Callable[[Array], tuple[Array, Array]],
) -> tuple[Array, Array]:
    """Return log f(y) for each gene, and its memberships as `sum_over_clusters` gives them.

    Parameters
    ----------
    xp : module
        NumPy or `pytensor.tensor`.
    distances : array, shape (clusters, genes)
    dimensions, log_normaliser : scalars, or arrays of shape (genes,)
        The number of values that the density is of, and c − ½ log det Σ.
    sum_over_clusters : callable
        Takes log π_j k(δ_j), which it may overwrite, to its log-sum-exp and the memberships.
    """
    joint = tails.log_kernel(xp, distances, dimensions)
    joint += xp.log(xp.maximum(proportions, 1e-300))[:, None]
    pointwise, memberships = sum_over_clusters(joint)
    pointwise += log_normaliser
    return pointwise, memberships
