"""The size of differences between curves, under a prior that allows them to be nil.

The model's prior on each curve is wide, which suits estimation. But it all but rules out that two
curves are close at every time, so the root mean square of a drawn difference counts noise as
effect. A test gives the differences δ of its clusters a hierarchical prior in its place:

    d_j ~ N(δ_j, λ_j V_j),    δ_j ~ N(0, g_j V_j) with probability π, and otherwise 0

The draws give d and V, their mean and covariance, which under the wide prior are the likelihood's.
λ is the error in the measured size of the samples' noise, an inverse χ². The clusters share π,
and the centre and the spread of log g, all with flat priors.
"""

import numpy as np
from scipy import special

from bayescycle.mixture.bayes.sample_effects import score_variance

_DRAWS, _NOISE_LEVELS = 2000, 40
# Below the first, a difference could not be told from none.
_RATIOS = np.geomspace(0.25, 1e6, 45)
# In units of their noise, the differences may be much alike, or of all sizes.
_LOG_RATIO_SDS = np.array([1.0, 2.0, 4.0, 8.0])
_SHARES = np.linspace(0.01, 0.99, 25)


def shrunken_lengths(
    draws: np.ndarray, df: float, rng: np.random.Generator, more: np.ndarray | float = 0.0
) -> np.ndarray:
    """Return draws of each δ's length, given draws of d as (draws, hypotheses, values).

    `df` are the degrees of freedom of the samples' noise, or infinite if it is not counted.
    `more` is added to each V, as (hypotheses, values, values).
    """
    levels, level_chances = _noise_levels(df)
    ratios = np.append(0, _RATIOS)[:, None]
    parts = list(map(_principal_parts, draws.mean(axis=0), covariances(draws) + more, strict=True))
    totals = ratios + levels
    evidence = np.array(
        [level_chances - (len(d) * np.log(totals) + d**2 @ (1 / v) / totals) / 2 for d, v in parts]
    )
    by_ratio = special.logsumexp(evidence, axis=-1)
    lengths = []
    for (d, variances), own, chances in zip(parts, evidence, _ratio_chances(by_ratio), strict=True):
        joint = chances[:, None] * special.softmax(own, axis=-1)
        picks = rng.choice(joint.size, _DRAWS, p=joint.ravel() / joint.sum())
        kept = (ratios / totals).ravel()[picks, None]
        sd = np.sqrt(kept * levels[picks % len(levels), None] * variances)
        lengths.append(np.linalg.norm(kept * d + sd * rng.normal(size=sd.shape), axis=1))
    return np.transpose(lengths)


def covariances(draws: np.ndarray) -> np.ndarray:
    """Take (draws, hypotheses, values) to each hypothesis's covariance."""
    deviations = (draws - draws.mean(axis=0)).swapaxes(0, 1)
    return deviations.mT @ deviations / (len(draws) - 1)


def _principal_parts(mean: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance along each axis in which there is any."""
    variances, axes = np.linalg.eigh(covariance)
    moving = variances > 1e-10 * variances.max()
    return mean @ axes[:, moving], variances[moving]


def _ratio_chances(evidence: np.ndarray) -> np.ndarray:
    """Return each hypothesis's posterior over g, given its log-likelihood at 0 and at `_RATIOS`."""
    logs = np.log(_RATIOS)
    scores = (logs - logs[:, None]) / _LOG_RATIO_SDS[:, None, None]
    slabs = np.vstack(special.softmax(-(scores**2) / 2, axis=-1))
    shares = np.repeat(_SHARES, len(slabs))[:, None]
    priors = np.c_[1 - shares, shares * np.tile(slabs, (len(_SHARES), 1))]
    likelihoods = special.softmax(evidence, axis=1)
    marginals = likelihoods @ priors.T
    weights = special.softmax(np.log(marginals).sum(axis=0))
    return likelihoods * (weights / marginals @ priors)


def _noise_levels(df: float) -> tuple[np.ndarray, np.ndarray]:
    """Return values of λ, and the log of their prior chances."""
    if np.isinf(df):
        return np.ones(1), np.zeros(1)
    from scipy import stats  # Slow to import, and a point fit has no need of it.

    # The model has already widened V for this error.
    prior = stats.invgamma(df / 2, scale=df / 2 / score_variance(df))
    levels = np.geomspace(prior.ppf(1e-4), prior.isf(1e-6), _NOISE_LEVELS)
    return levels, prior.logpdf(levels) + np.log(levels)
