"""Each gene's log-likelihood at each draw, for LOO, and its memberships over the draws."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from bayescycle.data.timecourse import TimeCourse
from bayescycle.mixture.bayes.anchors import Anchors
from bayescycle.mixture.bayes.draws import mean_draws
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.likelihood import Likelihood
from bayescycle.mixture.estimation.observations import Observations
from bayescycle.mixture.estimation.structure import Parameters, Structure
from bayescycle.parallel import map_chunks

# Pointwise log-likelihoods are thinned to stay within 160 MB, but LOO needs some draws.
_MOST_POINTWISE, _FEWEST_DRAWS = 40_000_000, 100


class _GivenMeans(Structure):
    def means(self, xp: Any, coefficients: Any, shapes: Any) -> Any:
        return coefficients


def likelihood_given_means(structure: Structure, observations: Observations) -> Likelihood:
    """Return the likelihood of `draws_of_means`."""
    parts = (getattr(structure, field.name) for field in fields(structure))
    return Likelihood(_GivenMeans(*parts), observations)


def draws_of_means(
    estimate: PointEstimate, posterior: Any, draws: list[Parameters]
) -> list[Parameters]:
    """Return the draws with the clusters' means in each sample as their coefficients.

    The genes scatter about those, which hold the sample effects and any terms of a user's own.
    """
    pairs = zip(draws, mean_draws(estimate, posterior), strict=True)
    return [replace(draw, coefficients=means) for draw, means in pairs]


def add_pointwise(
    estimate: PointEstimate,
    data: TimeCourse,
    anchors: Anchors,
    idata: Any,
    draws: list[Parameters],
) -> np.ndarray:
    """Add the observed data and each gene's log-likelihood; return its mean memberships.

    The `draws` are those of `draws_of_means`.
    """
    observations, posterior = estimate.observations, idata.posterior
    chains, order = posterior.sizes["chain"], observations.rows.argsort()
    affordable = max(_MOST_POINTWISE // len(observations), _FEWEST_DRAWS)
    kept = slice(None, None, -(-len(draws) // affordable))
    positions = np.arange(len(draws)).reshape(chains, -1)[:, kept].ravel()
    pointwise = np.empty((len(positions), len(observations)), np.float32)

    def evaluate(part: slice) -> np.ndarray:
        likelihood, total = (
            likelihood_given_means(estimate.structure, observations),
            np.zeros_like(estimate.e_step.distances),
        )
        for row, position in zip(pointwise[part], positions[part], strict=True):
            e_step = likelihood(draws[position])
            densities = e_step.pointwise.copy()
            densities[anchors.genes] += np.log(
                e_step.probabilities[anchors.clusters, anchors.genes]
            )
            row[:] = densities[order]
            total += e_step.probabilities
        return total

    memberships = sum(map_chunks(evaluate, len(positions), -(-len(positions) // 8)))
    import xarray as xr  # Slow to import, and a point fit has no need of it.

    genes = {"gene": data.genes[observations.rows[order]].astype(str)}
    idata["log_likelihood"] = xr.Dataset(
        {"expression": (("chain", "draw", "gene"), pointwise.reshape(chains, -1, len(order)))},
        {"chain": posterior["chain"], "draw": posterior["draw"][kept], **genes},
    )
    observed = np.where(observations.missing, np.nan, observations.values)[order]
    idata["observed_data"] = xr.Dataset(
        {"expression": (("gene", "assay"), observed)},
        genes | {"assay": data.samples.astype(str)},
    )
    return np.asarray(memberships) / len(positions)
