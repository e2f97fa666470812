"""Predictive checks of a mixture: features of the genes that it could miss."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.inference.predictive import Feature, check_table
from bayescycle.mixture.bayes.pointwise import likelihood_given_means
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.likelihood import EStep
from bayescycle.mixture.estimation.structure import Parameters

FEATURES = {
    "spread": Feature(
        "the typical gene's distance from its cluster", 0.2, "Try another noise or covariance."
    ),
    "tails": Feature(
        "how far the farthest genes lie",
        0.5,
        'Try noise="student-t", with fewer degrees of freedom.',
    ),
    "serial_correlation": Feature(
        "the correlation of neighbouring times", 0.15, 'Try covariance="ar1", or a freer mean.'
    ),
    "main_axis": Feature(
        "the share of the residuals that lies along one axis",
        0.1,
        "The genes vary in a way that neither the clusters nor the covariance describe.",
    ),
}

# Each feature is an average over genes, and so many make it sharp enough for its tolerance.
_DRAWS, _MOST_GENES = 100, 2000


def posterior_check(
    estimate: PointEstimate, draws: Sequence[Parameters], level: float, seed: int
) -> pd.DataFrame:
    """Return the table of `MixturePosterior.predictive_check`, given `draws_of_means`."""
    rng, structure, genes = np.random.default_rng(seed), estimate.structure, estimate.observations
    genes = genes.take(np.sort(rng.permutation(len(genes))[:_MOST_GENES]))
    real, observed, replicated = likelihood_given_means(structure, genes), [], []
    variances = np.ones(len(genes)) if genes.variances is None else genes.variances
    for draw in draws[:: max(1, len(draws) // _DRAWS)]:
        mixture = draw.proportions, draw.coefficients, structure.matrix(np, draw.covariance)
        values = structure.simulate(rng, *mixture, variances, draw.log_spreads)
        values += genes.covariates @ draw.effects @ structure.effect_basis
        new = likelihood_given_means(structure, replace(genes, values=values))
        observed.append(_features(real(draw)))
        replicated.append(_features(new(draw)))
    return check_table(dict(pd.DataFrame(observed)), dict(pd.DataFrame(replicated)), level)


def _features(e_step: EStep) -> dict[str, float]:
    structure, genes = e_step.likelihood.structure, e_step.likelihood.observations
    design, labels = structure.design, e_step.labels
    distances = e_step.distances[labels, np.arange(len(labels))] / e_step.likelihood.dimensions
    typical, far = np.sqrt(np.quantile(distances, [0.5, 0.99]))
    residuals = e_step.values - e_step.means[labels]
    if genes.gaps:
        # A gap's guess says nothing of the gene's level, and so of its other residuals.
        residuals = np.where(genes.missing, np.nan, residuals)
        residuals = np.nan_to_num(residuals - structure.centred * np.nanmean(residuals, 1)[:, None])
    residuals = residuals @ structure.contrasts.T @ structure.contrasts
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-300)
    scatter = residuals.T @ residuals / len(residuals)
    features = {"spread": typical, "tails": far / typical}
    lags = design.cells.time[design.cell]
    neighbours = (lags[:, None] + 1 == lags) & (design.environment[:, None] == design.environment)
    if neighbours.any():
        features["serial_correlation"] = scatter[neighbours].mean() / scatter.diagonal().mean()
    return features | {"main_axis": np.linalg.eigvalsh(scatter)[-1]}


def prior_check(estimate: PointEstimate, prior: Mapping[str, Any], level: float) -> pd.DataFrame:
    """Set the fit's curves and noise beside the priors' draws of `curve` and `noise_scale`."""
    cells = estimate.e_step.means[:, estimate.structure.design.membership.argmax(axis=0)]
    observed = {"curve_size": np.sqrt(np.mean(cells**2))}
    drawn = {"curve_size": np.sqrt(np.nanmean(np.asarray(prior["curve"]) ** 2, axis=(-3, -2, -1)))}
    if "noise_scale" in prior:
        observed["noise_scale"] = estimate.parameters.by_name()["noise_scale"]
        drawn["noise_scale"] = np.asarray(prior["noise_scale"])
    return check_table(observed, drawn, level)
