"""What the replicates say before any clustering: the quality of samples, and each gene's noise.

A gene scatters about its cluster's curve because it truly departs from it, with a variance τ² that
all genes share, and because of its own noise σ_i², which its replicates show. So its variance in
the mixture is in proportion to g_i = τ² + σ_i². A strong response that the replicates agree on is
then never taken for noise.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayescycle.data.timecourse import TimeCourse
from bayescycle.linear.moderation import VariancePrior
from bayescycle.linear.regression import Regression, regress
from bayescycle.linear.weights import Weights
from bayescycle.mixture import rules
from bayescycle.mixture.estimation.layout import Layout


@dataclass(frozen=True)
class GeneNoise:
    """What turns the scatter of a gene's replicates into its g, for new genes too.

    Attributes
    ----------
    centre, scatter, total_df : float
        The `VariancePrior` that moderates σ_i².
    departure : float
        τ².
    unit : float
        The median of τ² + σ_i², so that the typical gene has g = 1.
    """

    centre: float
    scatter: float
    total_df: float
    departure: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, within: Regression) -> Self | None:
        """Fit the prior, with no departure yet. Replicates that are mere copies show nothing."""
        known = within.df > 0
        if not known.any() or np.median(within.squares[known]) < 1e-12 * np.mean(within.theta**2):
            return None
        prior = VariancePrior.fit(within.variances, within.df)
        return cls(float(prior.centre), prior.scatter, prior.total_df)

    def variances(self, within: Regression, scales: np.ndarray | float) -> np.ndarray:
        """Return g for genes whose values are then divided by `scales`."""
        prior = VariancePrior(np.array(self.centre), self.scatter, self.total_df)
        own = np.nan_to_num(prior.moderate(within.variances, within.df)[0], nan=np.exp(self.centre))
        return (self.departure + own / scales**2) / self.unit


def shows_noise(layout: Layout) -> bool:
    """Return whether enough of the samples are replicated to speak for the rest."""
    design = layout.design
    replicated = design.membership.sum(axis=0)[design.cell] > 1
    df = len(design) - len(design.cells) - layout.nuisance.shape[1]
    return df >= rules.FEWEST_NOISE_DF and replicated.mean() >= rules.LEAST_SHARE_REPLICATED


def within_cells(values: np.ndarray, layout: Layout) -> Regression:
    """Regress genes on a mean for each cell, followed by the nuisance columns."""
    return regress(values, np.c_[layout.design.membership, layout.nuisance], weights=layout.weights)


def nuisance_fit(values: np.ndarray, layout: Layout) -> np.ndarray:
    """Return what the nuisance columns add to each of the values."""
    return (
        within_cells(values, layout).coefficients[:, len(layout.design.cells) :] @ layout.nuisance.T
    )


def sample_weights(data: TimeCourse, layout: Layout) -> np.ndarray:
    """Return each sample's precision. No level, batch or subject has any bearing on it."""
    values = data.values - np.nanmean(data.values, axis=1, keepdims=True)
    if layout.nuisance.size:
        values -= nuisance_fit(values, layout)
    columns = np.c_[layout.design.membership, layout.nuisance]
    return Weights.estimate(replace(data, values=values, size_factors=None), columns).samples
