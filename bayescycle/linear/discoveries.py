"""False discovery rates over a genome, which shows what share of its genes is null."""

import numpy as np
from scipy.optimize import isotonic_regression

from bayescycle.inference.fdr import benjamini_hochberg


def null_share(p_values: np.ndarray) -> float:
    """Return π₀, from the p-values above a half, which are nearly all null (Storey et al. 2004)."""
    return min(1.0, 2 * (1 + np.count_nonzero(p_values > 0.5)) / len(p_values))


def adaptive_q_values(p_values: np.ndarray) -> np.ndarray:
    """Return Benjamini and Hochberg's q-values times π₀, but none below its own p-value."""
    return np.maximum(null_share(p_values) * benjamini_hochberg(p_values), p_values)


def local_fdr(p_values: np.ndarray) -> np.ndarray:
    """Return each gene's probability of being null: π₀ over the density of p-values at its own.

    The density is Grenander's, the likeliest that never rises.
    """
    distinct, place, counts = np.unique(p_values, return_inverse=True, return_counts=True)
    spacings = isotonic_regression(np.diff(distinct, prepend=0) / counts, weights=counts).x
    return (null_share(p_values) * len(p_values) * spacings[place]).clip(p_values, 1)
