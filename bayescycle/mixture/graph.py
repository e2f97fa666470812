"""The mixture as a PyMC model, with the memberships summed out.

`pm.Mixture` over `pm.MvNormal` factorises and solves for each gene and cluster. Here the shared
covariance makes all the distances one matrix product.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescycle.inference.priors import Prior
from bayescycle.mixture.likelihood import Likelihood
from bayescycle.mixture.ops import GapTerms, LogSumExp
from bayescycle.mixture.priors import natural
from bayescycle.mixture.structure import Parameters
from bayescycle.noise.tails import Gaussian

if TYPE_CHECKING:
    from bayescycle.mixture.fit import MixtureFit

DIMS = {
    "proportion": ("cluster",),
    "coefficient": ("cluster", "basis"),
    "shape": ("cluster", "environment", "shape_parameter"),
    "effect": ("covariate", "effect_basis"),
    "noise_scale": (),
    "pattern": ("pattern_parameter",),
}


def free_values(fit: "MixtureFit", parameters: Parameters) -> dict[str, np.ndarray]:
    """Return the model's free variables at these parameters, in the model's order."""
    held = {"noise_scale", "pattern"} if fit.structure.covariance.fixed else set()
    held |= {"proportion"} if parameters.clusters == 1 else set()
    return {k: v for k, v in natural(parameters).items() if np.size(v) and k not in held}


def build_model(fit: "MixtureFit", pointwise: bool = True) -> pm.Model:
    """Return the model that `fit` chose, starting from its estimate.

    Without `pointwise` it is for our sampler, which brings its own start and needs only the sum of
    the genes' log densities.
    """
    structure, estimate = fit.structure, natural(fit.parameters)
    observations = fit.observations.take(fit.observations.rows.argsort())
    free = free_values(fit, fit.parameters)
    coords: dict[str, Any] = {
        dim: range(size)
        for name in free
        for dim, size in zip(DIMS[name], np.shape(free[name]), strict=True)
    }
    coords |= {
        "cluster": range(1, fit.parameters.clusters + 1),
        "environment": structure.design.names,
        "gene": fit.data.genes[observations.rows],
        # ArviZ keeps the name "sample" for its own stacked draws.
        "assay": fit.data.samples,
    }
    if "effect" in free:
        coords["covariate"] = fit.preparation.coding.names

    with pm.Model(coords=coords) as model:
        variables = {}
        for name, value in estimate.items():
            if name not in free:
                variables[name] = pm.Data(f"held_{name}", value) if np.size(value) else value
                continue
            prior = fit.priors[name]
            if name == "proportion":
                prior = Prior("Dirichlet", a=np.full(len(value), prior.parameters["a"]))
            dims = DIMS[name] or None
            variables[name] = (
                prior.variable_starting_at(value, name, dims)
                if pointwise
                else prior.variable(name, dims=dims)
            )

        if structure.mean.shape_size:
            means = structure.means(pt, variables["coefficient"], variables["shape"])
        else:
            means = variables["coefficient"] @ pm.Data("basis_values", structure.linear_basis.T)
        unconstrained = pt.concatenate(
            [pt.log(variables["noise_scale"])[None], variables["pattern"]]
        )
        matrix = structure.covariance.matrix(pt, unconstrained, structure.design)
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
            *offsets,
            logp=density.log_density,
            random=density.draw,
            signature=f"(k),(k,s),(s,s){',(s)' * len(offsets)}->(s)",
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
        pooled = not (pointwise or genes.covariates.size) and isinstance(
            self.structure.tails, Gaussian
        )
        self.moments = pm.Data("moments", genes.moments / len(genes)) if pooled else None
        self.dimensions = pm.Data("dimensions", np.asarray(likelihood.dimensions, float))
        self.constant = pm.Data("constant", np.asarray(likelihood.constant, float))
        self.gaps = [
            pm.Data(f"gaps_{k}", part) for k, part in enumerate(gaps.index if gaps else ())
        ]

    def log_density(
        self, values: Any, proportions: Any, means: Any, matrix: Any, *offsets: Any
    ) -> Any:
        # PyMC gives the shared parameters a leading axis of length 1, for the genes.
        proportions = pt.atleast_Nd(proportions, n=2)[0]
        means, matrix = (pt.atleast_Nd(part, n=3)[0] for part in (means, matrix))
        values = values - offsets[0] if offsets else values
        whitener, log_determinant = self.structure.whitener(pt, matrix)
        precision = whitener.T @ whitener
        genes, clusters = values @ precision, means @ precision
        if self.moments is None:
            lengths = (genes * values).sum(axis=1)
        else:
            lengths = (precision * self.moments).sum()
        distances = (-2 * clusters) @ values.T + lengths + (clusters * means).sum(axis=1)[:, None]
        if self.gaps:
            terms: Any = GapTerms()(precision, genes, clusters, *self.gaps)
            distances, log_determinant = distances + terms[0], log_determinant + terms[1]
        joint = self.structure.tails.log_kernel(pt, distances, self.dimensions)
        joint += pt.log(proportions)[:, None]
        summed: Any = LogSumExp()(joint)
        return summed[0] + self.constant - log_determinant / 2

    def draw(self, *parameters: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
        proportions, means, matrix, *offsets = parameters
        shared = (
            proportions.ravel(),
            means.reshape(means.shape[-2:]),
            matrix.reshape(matrix.shape[-2:]),
        )
        return self.structure.draw(rng, *shared, int(np.prod(size))) + sum(offsets)
