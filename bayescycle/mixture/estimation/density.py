"""The mixture's density, for NumPy in `fit` and for PyTensor in `build`.

    log f(y_i) = log Σ_j π_j s_j^−d k(δ_ij) + c − ½ log det g_i Σ
    δ_ij = (y_i − μ_j)ᵀ Q (y_i − μ_j) / (g_i s_j²)

Gene i in cluster j has the covariance g_i s_j² Σ, over d contrasts: g_i is known from the gene's
replicates, and s_j is the cluster's spread. In the published model both are 1. Q is the precision
of Σ, less what `layout` projects out, and the tails give the kernel k and the constant c. For a
gene with missing values, `bayescycle.linear.gaps` corrects δ and log det Σ.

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
    """Return yᵀQ y − 2 μᵀQ y + μᵀQ μ as (clusters, genes), by one matrix product."""
    distances = (-2 * means.weighted) @ genes.values.T
    distances += genes.squares
    distances += means.squares[:, None]
    return distances


def standardise(xp: Any, distances: Array, variances: Array, log_spreads: Array) -> Array:
    """Divide squared distances by the genes' g and the clusters' s², to give δ. None means 1."""
    if variances is not None:
        distances *= 1 / variances
    if log_spreads is not None:
        distances *= xp.exp(-2 * log_spreads)[:, None]
    return distances


def log_density(
    xp: Any,
    tails: Tails,
    proportions: Array,
    log_spreads: Array,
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
    log_spreads : array, shape (clusters,), or None
    distances : array, shape (clusters, genes)
        δ, from `standardise`.
    dimensions, log_normaliser : scalars, or arrays of shape (genes,)
        The number of values that the density is of, and c − ½ log det g Σ.
    sum_over_clusters : callable
        Takes the log terms, which it may overwrite, to their log-sum-exp and the memberships.
    """
    joint = tails.log_kernel(xp, distances, dimensions)
    joint += xp.log(xp.maximum(proportions, 1e-300))[:, None]
    if log_spreads is not None:
        joint -= log_spreads[:, None] * dimensions
    pointwise, memberships = sum_over_clusters(joint)
    pointwise += log_normaliser
    return pointwise, memberships
