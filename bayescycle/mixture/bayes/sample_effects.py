"""Sample effects as terms of the Bayesian mixture: the part of `SampleNoise` that mimics a curve.

The genes of cluster j scatter about its curve plus J_j h_j. J is the derivative of the curve in its
parameters, and the *shift* h is what these samples, series and subjects add to those parameters:

    h_j = R_j (A z)_j + L_j u_j,    z, u ~ Normal

z are the scores of the samples' own errors, which A correlates between clusters and R averages.
u are the scores of each series' offset and gain. The part of the effects that no curve could mimic
is not a term: it measured their size, and the scores are widened for the error of that.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.mixture.estimation.sample_noise import SampleNoise

# With fewer, Student's t has a variance far beyond its 95% interval, or none.
_FEWEST_DF = 4


def score_variance(df: float) -> float:
    """Return the variance of a score whose unit was measured with `df` degrees of freedom.

    It is that of Student's t. A normal score then has nearly the t's 95% interval, without the
    tails that a sampler crosses slowly. A free variable for the unit would give those tails, but
    it narrows the bands, probably because the coefficients' wide priors pull it down.
    """
    df = max(df, _FEWEST_DF)
    return df / (df - 2)


@dataclass(frozen=True, eq=False)
class SampleEffects:
    """The matrices of the formula above.

    Attributes
    ----------
    between_clusters : array, shape (clusters, clusters)
        A.
    of_samples : array, shape (clusters, curve parameters, curve parameters)
        R.
    of_series : array, shape (clusters, curve parameters, series errors)
        L. It has no columns if the replicates show no lasting errors.
    """

    between_clusters: np.ndarray
    of_samples: np.ndarray
    of_series: np.ndarray
    sample_variance: float
    series_variance: float

    @classmethod
    def of(cls, noise: SampleNoise) -> Self:
        own, lasting = noise.split(noise.projectors)
        clusters = np.arange(len(own))
        # One sample moves many clusters together; but each keeps the variance of its own band.
        joint = _symmetric_root(noise.excess(clusters))
        lengths = np.linalg.norm(joint, axis=1, keepdims=True).clip(1e-300)
        joint *= noise.excess(clusters[:, None])[:, 0] / lengths
        lasting = lasting[..., np.abs(lasting).max(axis=(0, 1)) > 1e-9 * np.abs(joint).max()]
        variances = score_variance(noise.df), score_variance(noise.lasting_df)
        return cls(joint, _symmetric_root(own), lasting, *variances)


def _symmetric_root(factor: np.ndarray) -> np.ndarray:
    """Return (F Fᵀ)^½. Unlike other roots it is unique, so saved scores keep their meaning."""
    axes, sizes, _ = np.linalg.svd(factor, full_matrices=False)
    return axes * sizes[..., None, :] @ axes.mT
