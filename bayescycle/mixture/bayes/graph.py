"""The mixture as a PyMC model, with the memberships summed out.

`pm.Mixture` over `pm.MvNormal` factorises and solves for each gene and cluster. Here the shared
covariance makes all the distances one matrix product.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.priors import Prior
from bayescycle.inference.sampling.log_sum_exp import LogSumExp
from bayescycle.mixture.bayes.gap_op import GapTerms
from bayescycle.mixture.bayes.priors import DIMS, free_values
from bayescycle.mixture.estimation.density import (
    QuadraticForm,
    log_density,
    squared_distances,
    standardise,
)
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.likelihood import Likelihood
from bayescycle.noise.tails import Gaussian


def build_model(
    estimate: PointEstimate,
    data: TimeCourse,
    priors: Mapping[str, Prior],
    pointwise: bool = True,
    spread: Any = None,
) -> pm.Model:
    """Return the model of an estimate's structure and genes, starting from that estimate.

    Without `pointwise` it is for our sampler, which brings its own start and needs only the sum of
    the genes' log densities.
    """
    structure, spread = estimate.structure, spread or {}
    observations = estimate.observations.take(estimate.observations.rows.argsort())
    free = free_values(structure, estimate.parameters)
    coords: dict[str, Any] = {
        dim: range(size)
        for name in free
        for dim, size in zip(DIMS[name], np.shape(free[name]), strict=True)
    }
    coords |= {
        "cluster": range(1, estimate.parameters.clusters + 1),
        "environment": structure.design.names,
        "gene": data.genes[observations.rows],
        # ArviZ keeps the name "sample" for its own stacked draws.
        "assay": data.samples,
    }
    if "effect" in free:
        coords["covariate"] = estimate.coding.names

    with pm.Model(coords=coords) as model:
        variables = {}
        for name, value in estimate.parameters.by_name().items():
            if name not in free:
                variables[name] = pm.Data(f"held_{name}", value) if np.size(value) else value
                continue
            prior = priors[name]
            if name == "proportion":
                prior = Prior("Dirichlet", a=np.full(len(value), prior.parameters["a"]))
            dims = DIMS[name] or None
            variables[name] = prior.variable(name, start=value, spread=spread.get(name), dims=dims)

        if structure.mean.shape_size:
            means = structure.means(pt, variables["coefficient"], variables["shape"])
        else:
            means = variables["coefficient"] @ pm.Data("basis_values", structure.linear_basis.T)
        unconstrained = pt.concatenate(
            [pt.log(variables["noise_scale"])[None], variables["pattern"]]
        )
        matrix = structure.matrix(pt, unconstrained)
        spreads = (
            variables["spread"] if "spread" in free else pt.zeros_like(variables["proportion"])
        )
        offsets = []
        if "effect" in free:
            covariates = pm.Data("covariates", observations.covariates, dims=("gene", "covariate"))
            offsets = [covariates @ (variables["effect"] @ structure.effect_basis)]
        density = _Density(Likelihood(structure, observations), pointwise)
        pm.CustomDist(
            "expression",
            variables["proportion"],
            pm.Deterministic("mean", means, dims=("cluster", "assay")),
            matrix,
            spreads - spreads.mean(),
            *offsets,
            logp=density.log_density,
            random=density.simulate,
            signature=f"(k),(k,s),(s,s),(k){',(s)' * len(offsets)}->(s)",
            observed=pm.Data("values", observations.values, dims=("gene", "assay")),
            dims=("gene", "assay"),
        )
    return model


class _Density:
    """The distribution of a gene's values. Its data join the model that is being built."""

    def __init__(self, likelihood: Likelihood, pointwise: bool):
        self.structure, gaps = likelihood.structure, likelihood.observations.gaps
        genes = likelihood.observations
        # Normal noise is linear in yᵀQy, so the mean of that over the genes gives the same total.
        alike = genes.variances is None and self.structure.spread == "shared"
        pooled = (
            alike
            and not (pointwise or genes.covariates.size)
            and isinstance(self.structure.tails, Gaussian)
        )
        self.gene_variances = np.ones(len(genes)) if genes.variances is None else genes.variances
        self.variances = None if alike else pm.Data("gene_variances", self.gene_variances)
        self.moments = pm.Data("moments", genes.moments / len(genes)) if pooled else None
        self.dimensions = pm.Data("dimensions", np.asarray(likelihood.dimensions, float))
        self.constant = pm.Data("constant", np.asarray(likelihood.constant, float))
        self.gaps = [
            pm.Data(f"gaps_{k}", part) for k, part in enumerate(gaps.index if gaps else ())
        ]

    def log_density(
        self,
        values: Any,
        proportions: Any,
        means: Any,
        matrix: Any,
        log_spreads: Any,
        *offsets: Any,
    ) -> Any:
        # PyMC gives the shared parameters a leading axis of length 1, for the genes.
        proportions = pt.atleast_Nd(proportions, n=2)[0]
        log_spreads = pt.atleast_Nd(log_spreads, n=2)[0] if self.structure.spread == "own" else None
        means, matrix = (pt.atleast_Nd(part, n=3)[0] for part in (means, matrix))
        values = values - offsets[0] if offsets else values
        whitener, log_determinant = self.structure.whitener(pt, matrix)
        precision = whitener.T @ whitener
        weighted_genes, weighted_means = values @ precision, means @ precision
        if self.moments is None:
            squares = (weighted_genes * values).sum(axis=1)
        else:
            squares = (precision * self.moments).sum()
        distances = squared_distances(
            QuadraticForm(values, weighted_genes, squares),
            QuadraticForm(means, weighted_means, (weighted_means * means).sum(axis=1)),
        )
        if self.gaps:
            terms: Any = GapTerms()(precision, weighted_genes, weighted_means, *self.gaps)
            distances, log_determinant = distances + terms[0], log_determinant + terms[1]
        distances = standardise(pt, distances, self.variances, log_spreads)
        tails, normaliser = self.structure.tails, self.constant - log_determinant / 2
        return log_density(
            pt,
            tails,
            proportions,
            log_spreads,
            distances,
            self.dimensions,
            normaliser,
            _sum_over_clusters,
        )[0]

    def simulate(self, *parameters: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
        proportions, means, matrix, log_spreads, *offsets = parameters
        shared = (
            proportions.ravel(),
            means.reshape(means.shape[-2:]),
            matrix.reshape(matrix.shape[-2:]),
        )
        variances = np.resize(self.gene_variances, int(np.prod(size)))
        return self.structure.simulate(rng, *shared, variances, log_spreads.ravel()) + sum(offsets)


def _sum_over_clusters(joint: Any) -> tuple[Any, Any]:
    outputs: Any = LogSumExp()(joint)
    log_sum, terms, total = outputs
    return log_sum, terms / total
