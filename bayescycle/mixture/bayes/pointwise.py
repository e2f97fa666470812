"""Each gene's log-likelihood at each draw, for LOO, and its memberships over the draws."""

from typing import Any

import numpy as np
import xarray as xr

from bayescycle.data.timecourse import TimeCourse
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.likelihood import Likelihood
from bayescycle.mixture.estimation.structure import Parameters
from bayescycle.parallel import map_chunks

# Pointwise log-likelihoods are thinned to stay within 160 MB, but LOO needs some draws.
_MOST_POINTWISE, _FEWEST_DRAWS = 40_000_000, 100


def add_pointwise(
    estimate: PointEstimate, data: TimeCourse, idata: Any, draws: list[Parameters]
) -> np.ndarray:
    """Add the observed data and each gene's log-likelihood; return its mean memberships."""
    observations, posterior = estimate.observations, idata.posterior
    chains, order = posterior.sizes["chain"], observations.rows.argsort()
    affordable = max(_MOST_POINTWISE // len(observations), _FEWEST_DRAWS)
    kept = slice(None, None, -(-len(draws) // affordable))
    positions = np.arange(len(draws)).reshape(chains, -1)[:, kept].ravel()
    pointwise = np.empty((len(positions), len(observations)), np.float32)

    def evaluate(part: slice) -> np.ndarray:
        likelihood, total = (
            Likelihood(estimate.structure, observations),
            np.zeros_like(estimate.e_step.distances),
        )
        for row, position in zip(pointwise[part], positions[part], strict=True):
            e_step = likelihood(draws[position])
            row[:] = e_step.pointwise[order]
            total += e_step.probabilities
        return total

    memberships = sum(map_chunks(evaluate, len(positions), -(-len(positions) // 8)))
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
