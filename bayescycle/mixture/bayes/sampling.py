"""Sampling the posterior in coordinates that are white at its mode."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.priors import Prior
from bayescycle.inference.sampling.coordinates import Stretch
from bayescycle.inference.sampling.diagnostics import judge
from bayescycle.inference.sampling.sampler import Sampler
from bayescycle.inference.verdict import Verdict
from bayescycle.mixture.bayes.draws import add_derived, relabel
from bayescycle.mixture.bayes.graph import build_model
from bayescycle.mixture.bayes.pointwise import add_pointwise
from bayescycle.mixture.bayes.priors import free_values
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.mode import curvature, posterior_mode
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.estimation.structure import Parameters


def sample_posterior(
    estimate: PointEstimate,
    data: TimeCourse,
    priors: Mapping[str, Prior],
    noise: SampleNoise | None,
    sampler: Sampler,
    seed: int,
) -> tuple[Any, Verdict, np.ndarray]:
    """Return the draws as a DataTree, the verdict on them, and the genes' mean memberships.

    `noise` is the sample-level noise to add to the stored curves.
    """
    likelihood = estimate.e_step.likelihood
    hessian = curvature(likelihood, estimate.parameters, priors)
    mode = posterior_mode(likelihood, estimate.parameters, priors, hessian)
    spread, stretch = _posterior_scales(estimate, mode, priors)
    model = build_model(replace(estimate, parameters=mode), data, priors, False, spread)
    idata = sampler.run(model, stretch, seed=seed)
    draws = relabel(estimate, idata, mode)
    verdict = judge(idata)
    add_derived(estimate, idata, draws, noise, seed)
    return idata, verdict, add_pointwise(estimate, data, idata, draws)


def _posterior_scales(
    estimate: PointEstimate, mode: Parameters, priors: Mapping[str, Prior]
) -> tuple[dict[str, np.ndarray], Stretch]:
    """Return the posterior SDs in PyMC's coordinates, and the square root of the correlations."""
    values, free = mode.by_name(), free_values(estimate.structure, mode)
    owner = np.repeat(list(values), [np.size(value) for value in values.values()])
    # PyMC's simplex coordinates are the centred logits, without the last.
    transform = np.eye(len(owner))
    transform[: mode.clusters, : mode.clusters] -= 1 / mode.clusters
    kept = np.isin(owner, list(free)) & (np.arange(len(owner)) != mode.clusters - 1)
    transform, owner = transform[kept], owner[kept]
    covariance = transform @ np.linalg.solve(
        curvature(estimate.e_step.likelihood, mode, priors), transform.T
    )
    sd = np.sqrt(covariance.diagonal())
    sizes, axes = np.linalg.eigh(covariance / sd / sd[:, None])
    layouts = {name: -1 if name == "proportion" else np.shape(free[name]) for name in free}
    spread = {name: sd[owner == name].reshape(layout) for name, layout in layouts.items()}
    return spread, Stretch(axes.T, np.sqrt(sizes.clip(1e-14)))
