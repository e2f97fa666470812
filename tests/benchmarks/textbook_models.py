"""Our two posteriors, with our priors, as an expert would write them plainly in PyMC.

Each function returns the model and a start at the mode, without which chains find other periods or
number the clusters differently. `test_textbook_models.py` checks that the densities are ours.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescycle.periods.bayes.starts import Start


def textbook_culture(fit):
    """The default model of complete, evenly spaced series: one quadrature, and `MvNormal` noise."""
    (culture,) = fit.cultures
    priors, observations = culture.problem.priors, culture.problem.observations
    values, times = observations.values, observations.times
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)

    def free(name, **changes):
        family, parameters = getattr(pm, priors[name].family), priors[name].parameters | changes
        return family(name, **parameters, shape=culture.problem.shape(name))

    with pm.Model() as model:
        period, sigma, level, slope = map(free, ["period", "sigma", "level", "slope"])
        noise, correlation, wobble = map(free, ["noise", "correlation", "wobble"])
        loading = free("factor") * free("loading")
        width = free("wave_size") * priors["cosine"].parameters["sigma"]
        waves = pt.stack([free("cosine", sigma=width), free("sine", sigma=width)], axis=1)

        angles = 2 * np.pi * times[:, None] / (period * pt.exp(sigma * nodes))
        parts = pt.stack([pt.cos(angles), -pt.sin(angles)]) @ (weights / weights.sum())
        mean = level[:, None] + slope[:, None] * (times - observations.middle) + waves @ parts
        residuals, gain = (values - mean).T, 1 / pt.sqrt(1 - correlation**2)
        later = gain * (residuals[1:] - correlation * residuals[:-1])

        # The root of the covariance across genes is that of `shared_noise.py`.
        own, length = noise / pt.sqrt(1 + loading**2), pt.sqrt(1 + loading @ loading)
        scaled = waves * pt.sqrt((parts**2).sum(axis=0).mean()) / own[:, None]
        scaled -= pt.outer(loading, loading @ scaled) / (length * (1 + length))
        growth = pt.sqrt(1 + wobble**2 * (scaled**2).sum() / 2)
        root = np.eye(len(values)) + wobble**2 / (1 + growth) * scaled @ scaled.T
        root = own[:, None] * (root + pt.outer(loading, loading @ root) / (1 + length))
        shocks = pm.MvNormal.dist(np.zeros(len(values)), root @ root.T)
        density = pm.logp(shocks, pt.concatenate([residuals[:1], later])).sum()
        pm.Potential("expression", density + values[:, 1:].size * pt.log(gain))
    return model, Start.of(culture).released


def textbook_mixture(fit):
    """The published model. Whitening once makes it far faster than `pm.Mixture` of `MvNormal`."""
    structure, start = fit.structure, fit.parameters.by_name()
    with pm.Model() as model:
        proportion = pm.Dirichlet("proportion", np.ones(len(start["proportion"])))
        coefficient, scale, pattern = (
            getattr(pm, fit.priors[name].family)(
                name, **fit.priors[name].parameters, shape=np.shape(start[name])
            )
            for name in ("coefficient", "noise_scale", "pattern")
        )
        parameters = pt.concatenate([pt.log(scale)[None], pattern])
        root = pt.linalg.cholesky(structure.covariance.matrix(pt, parameters, structure.design))
        whitener = pt.linalg.solve_triangular(root, np.eye(len(fit.data.times)), lower=True)
        genes = whitener @ fit.data.values.T
        means = coefficient @ (whitener @ structure.linear_basis).T
        joint = (pt.log(proportion) - (means**2).sum(axis=1) / 2)[:, None] + means @ genes
        normaliser = pt.log(np.sqrt(2 * np.pi) * pt.diagonal(root)).sum()
        each = pt.logsumexp(joint, axis=0) - (genes**2).sum(axis=0) / 2 - normaliser
        pm.Potential("expression", each.sum())
    return model, start
