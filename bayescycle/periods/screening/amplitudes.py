"""How large each gene's wave is, given how large the genome's are.

The prior on β = K (cos φ, sin φ) is a mixture of normals N(0, τ²I), whose shares are learnt from
all genes (Stephens 2017). It serves for sizes alone. Whether there is any wave at all is left
to the p-value, since such a prior cannot tell no wave from a tiny one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chndtr

from bayescycle.linear.noise_mixture import mixture_shares

_GRID_RATIO = 1.7


@dataclass(frozen=True, eq=False)
class Amplitudes:
    """Each gene's posterior: a mixture of normals, as arrays (components, genes)."""

    chances: np.ndarray
    centres: np.ndarray
    variances: np.ndarray

    @classmethod
    def shrink(cls, estimates: np.ndarray, errors: np.ndarray) -> Self:
        """Return the posterior of amplitudes that were estimated with these standard errors."""
        least = max(np.quantile(errors, 0.1) / 4, 1e-4 * estimates.max(), 1e-50)
        count = int(np.log(max(estimates.max() / least, 1)) / np.log(_GRID_RATIO)) + 2
        prior = (least * _GRID_RATIO ** np.arange(count)[:, None]) ** 2
        total = prior + errors**2
        logs = -np.log(total) - estimates**2 / (2 * total)
        likelihoods = np.exp(logs - logs.max(axis=0))
        chances = mixture_shares(likelihoods)[:, None] * likelihoods
        kept = prior / total
        return cls(chances / chances.sum(axis=0), kept * estimates, kept * errors**2)

    def exceed(self, smallest: float) -> np.ndarray:
        """Return each gene's probability that K > `smallest`."""
        if not smallest:
            return np.ones(self.chances.shape[1])
        edges, offsets = smallest**2 / self.variances, self.centres**2 / self.variances
        tails = (offsets > edges).astype(float)
        # The noncentral χ² is slow, and elsewhere it is 0 or 1, or counts for nothing.
        near = (np.abs(np.sqrt(offsets) - np.sqrt(edges)) < 6) & (self.chances > 1e-6)
        tails[near] = 1 - chndtr(edges[near], 2, offsets[near])
        return (self.chances * tails).sum(axis=0).clip(0, 1)
