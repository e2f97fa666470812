"""The mixture as a PyMC model, with the memberships summed out.

    curve_j = basis(shape_j) coefficient_j
    mean_j  = curve_j + the effects of these samples, series and subjects     (`sample_effects`)
    gene i  ~ Σ_j proportion_j N or t (mean_j + covariates_i effect, g_i spread_j² Σ)    (`genes`)

Each gene's own level, and its own coefficients on batches and subjects, are integrated out. A few
genes have a known cluster (`anchors`).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.priors import Prior
from bayescycle.mixture.bayes.anchors import Anchors
from bayescycle.mixture.bayes.genes import GeneDistribution
from bayescycle.mixture.bayes.priors import DIMS, free_values
from bayescycle.mixture.bayes.sample_effects import SampleEffects
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.likelihood import Likelihood
from bayescycle.mixture.estimation.mode import curvature
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.estimation.structure import Structure

# With the curves held, the genes leave a score much less free than its prior does.
_SCORE_SPREAD = 0.25


def build_model(
    estimate: PointEstimate,
    data: TimeCourse,
    priors: Mapping[str, Prior],
    noise: SampleNoise | None,
    anchors: Anchors,
) -> pm.Model:
    """Return the model of an estimate's structure and genes, starting from that estimate.

    Without `noise` it has no sample effects, as in the published model. The `anchors` are among the
    estimate's genes.
    """
    structure, design = estimate.structure, estimate.structure.design
    order = estimate.observations.rows.argsort()
    observations = estimate.observations.take(order)
    free = free_values(structure, estimate.parameters)
    coords: dict[str, Any] = {
        dim: range(size)
        for name in free
        for dim, size in zip(DIMS[name], np.shape(free[name]), strict=True)
    }
    coords |= {
        "cluster": range(1, estimate.parameters.clusters + 1),
        "environment": design.names,
        "time": design.all_times,
        "gene": data.genes[observations.rows],
        # ArviZ keeps the name "sample" for its own stacked draws.
        "assay": data.samples,
    }
    if "effect" in free:
        coords["covariate"] = estimate.coding.names

    with pm.Model(coords=coords) as model:
        variables = _parameters(estimate, priors)
        curves = _curves(structure, variables)
        if noise is not None:
            curves = curves + _sample_effects(estimate, SampleEffects.of(noise))
        log_spreads = variables["spread"] if "spread" in free else 0 * variables["proportion"]
        offsets = []
        if "effect" in free:
            covariates = pm.Data("covariates", observations.covariates, dims=("gene", "covariate"))
            offsets = [covariates @ (variables["effect"] @ structure.effect_basis)]
        held = anchors._replace(genes=order.argsort()[anchors.genes])
        genes = GeneDistribution(Likelihood(structure, observations), estimate.parameters, held)
        pm.CustomDist(
            "expression",
            variables["proportion"],
            pm.Deterministic("mean", curves, dims=("cluster", "assay")),
            _covariance(structure, variables),
            log_spreads - log_spreads.mean(),
            *offsets,
            logp=genes.log_density,
            random=genes.simulate,
            signature=f"(k),(k,s),(s,s),(k){',(s)' * len(offsets)}->(s)",
            class_name="GeneMixture",
            observed=pm.Data("values", observations.values, dims=("gene", "assay")),
            dims=("gene", "assay"),
        )
    return model


def _parameters(estimate: PointEstimate, priors: Mapping[str, Prior]) -> dict[str, Any]:
    """Add the parameters of the fit: each with its prior, or as data if it is held."""
    parameters, variables = estimate.parameters, {}
    values, free = parameters.by_name(), free_values(estimate.structure, parameters)
    errors = curvature(estimate.e_step.likelihood, parameters, priors).diagonal() ** -0.5
    ends = np.cumsum([np.size(value) for value in values.values()])
    for (name, value), error in zip(values.items(), np.split(errors, ends[:-1]), strict=True):
        if name not in free:
            variables[name] = pm.Data(f"held_{name}", value) if np.size(value) else value
            continue
        prior, spread = priors[name], error.reshape(np.shape(value))
        if name == "proportion":
            # PyMC's simplex has no coordinate for the last cluster.
            prior = Prior("Dirichlet", a=np.full(len(value), prior.parameters["a"]))
            spread = spread[:-1]
        variables[name] = prior.variable(name, start=value, spread=spread, dims=DIMS[name])
    return variables


def _curves(structure: Structure, variables: Mapping[str, Any]) -> Any:
    """Add `curve`, and return it at each sample."""
    design = structure.design
    if structure.mean.shape_size:
        curves = structure.means(pt, variables["coefficient"], variables["shape"])
    else:
        basis = pm.Data("basis_values", structure.linear_basis.T, dims=("basis", "assay"))
        curves = variables["coefficient"] @ basis
    samples = np.full((len(design.names), len(design.all_times)), -1)
    samples[design.environment, design.cells.time[design.cell]] = np.arange(len(design))
    on_grid = curves[:, samples] + np.where(samples < 0, np.nan, 0.0)
    pm.Deterministic("curve", on_grid, dims=("cluster", "environment", "time"))
    return curves


def _sample_effects(estimate: PointEstimate, effects: SampleEffects) -> Any:
    """Add the scores and `sample_shift`, and return what they add to each cluster's samples."""
    model, (clusters, size, lasting) = pm.modelcontext(None), effects.of_series.shape
    model.add_coords({"curve_parameter": range(size), "other_cluster": range(1, clusters + 1)})
    model.add_coord("other_parameter", range(size))

    def scores(name: str, variance: float, dim: str) -> Any:
        prior = Prior("Normal", mu=0, sigma=variance**0.5)
        return prior.variable(name, spread=_SCORE_SPREAD, dims=("cluster", dim))

    def times(name: str, matrices: np.ndarray, dims: tuple[str, str], vectors: Any) -> Any:
        data = pm.Data(name, matrices, dims=("cluster", *dims))
        return (data * vectors[:, None, :]).sum(axis=-1)

    between = pm.Data("sample_sd", effects.between_clusters, dims=("cluster", "other_cluster"))
    errors = between @ scores("sample_score", effects.sample_variance, "curve_parameter")
    dims = ("curve_parameter", "other_parameter")
    shift = times("sample_loading", effects.of_samples, dims, errors)
    if lasting:
        model.add_coord("series_error", range(lasting))
        errors = scores("series_score", effects.series_variance, "series_error")
        shift += times("series_loading", effects.of_series, (dims[0], "series_error"), errors)
    shift = pm.Deterministic("sample_shift", shift, dims=("cluster", "curve_parameter"))
    structure = estimate.structure
    if not structure.mean.shape_size:
        return shift @ model["basis_values"]
    jacobian = structure.jacobian(estimate.parameters, structure.design)
    return times("curve_jacobian", jacobian, ("assay", "curve_parameter"), shift)


def _covariance(structure: Structure, variables: Mapping[str, Any]) -> Any:
    """Return Σ. The samples' weights are data, so that other weights need no new compilation."""
    design, weights = structure.design, structure.layout.weights
    parameters = pt.concatenate([pt.log(variables["noise_scale"])[None], variables["pattern"]])
    matrix = structure.covariance.matrix(pt, parameters, design)
    if weights is None or not design.replicated:
        return matrix
    # A weight divides the variance that a sample does not share with its replicate.
    first, second = np.flatnonzero(design.cell == np.bincount(design.cell).argmax())[:2]
    own = matrix[first, first] - matrix[first, second]
    return matrix + np.eye(len(design)) * (
        own * (1 / pm.Data("weights", weights, dims="assay") - 1)
    )
