"""Whether the genes of a set peak together, and otherwise than the other genes that cycle."""

import numpy as np
from scipy import sparse
from scipy.special import i0e, i1e

from bayescycle.inference.circular import TURN, wrap_phase


def peaks_together(membership: sparse.csr_array, phases: np.ndarray) -> np.ndarray:
    """Return each set's p-value: the larger of two, so that both statements must hold.

    1. The set's phases are bunched: Rayleigh's test.
    2. They are no random draw from all of `phases`: the same test on the phases' ranks, spread
       evenly round the circle (the uniform scores of Wheeler and Watson). Ranks keep its level
       however bunched the phases are.

    Parameters
    ----------
    membership : sparse array, shape (sets, genes)
        Each set has some of the genes, and not all.
    phases : array, shape (genes,)
    """
    total, sizes = len(phases), membership.sum(axis=1)
    bunched = rayleigh_tail(np.abs(membership @ np.exp(1j * phases)) / sizes, sizes)

    # Templates give many genes one phase. Ties are broken in an order that no set can follow.
    order = np.lexsort([np.random.default_rng(0).permutation(total), wrap_phase(phases)])
    scores = np.exp(1j * TURN * np.argsort(order) / total)
    # The scores sum to zero, so a set and the rest have resultants of one length.
    drawn = np.minimum(sizes, total - sizes)
    # A mean of draws without replacement varies as little as that of this many with replacement.
    effective = drawn * (total - 1) / (total - drawn)
    return np.maximum(bunched, rayleigh_tail(np.abs(membership @ scores) / drawn, effective))


def rayleigh_tail(length: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Return the chance that the mean of `count` uniform directions is at least `length` long.

        P ≈ sqrt(ρ / (κ A'(κ))) exp(−n (κρ − log I₀(κ))),    where A(κ) = I₁(κ) / I₀(κ) = ρ

    This is the saddlepoint approximation. The usual exp(−nρ²) is far too large for a few genes
    that peak closely together.
    """
    grid = np.geomspace(1e-4, 1e4, 4000)
    kappa = np.interp(length, i1e(grid) / i0e(grid), grid)
    rho = i1e(kappa) / i0e(kappa)
    slope = 1 - rho / kappa - rho**2
    rate = kappa * (rho - 1) - np.log(i0e(kappa))
    return np.minimum(np.sqrt(rho / (kappa * slope)) * np.exp(-count * rate), 1)
