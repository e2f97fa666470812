"""The mode of the posterior, and the curvature there."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescycle.inference.mode import find_mode
from bayescycle.inference.priors import Prior
from bayescycle.mixture.estimation.likelihood import Likelihood
from bayescycle.mixture.estimation.sandwich import gradient, information
from bayescycle.mixture.estimation.structure import Parameters


def log_prior(priors: Mapping[str, Prior], parameters: Parameters) -> tuple[float, np.ndarray]:
    """Return the log density of the priors, flat where there is none, and its gradient."""
    values, total, derivatives = parameters.by_name(), 0.0, {}
    for name, value in values.items():
        derivatives[name] = (
            priors[name].log_density_derivative(value) if name in priors else 0 * value
        )
        total += np.sum(priors[name].log_density(value)) if name in priors else 0
    shares = parameters.proportions
    derivatives["proportion"] = shares * (
        derivatives["proportion"] - derivatives["proportion"] @ shares
    )
    derivatives["noise_scale"] = derivatives["noise_scale"] * values["noise_scale"]
    return total, np.concatenate(list(derivatives.values()), axis=None)


def curvature(
    likelihood: Likelihood, parameters: Parameters, priors: Mapping[str, Prior]
) -> np.ndarray:
    """Return a positive definite approximation to minus the Hessian of the log posterior.

    `priors` must name every parameter.
    """
    observed, _ = information(likelihood, parameters, likelihood.structure.covariance.fixed)
    # Where the likelihood is flat, as along a curve's level, the width of the prior is what counts.
    widths = [
        np.full(
            np.size(value),
            priors[name].parameters.get("sigma", 1.0) if priors[name].support[0] else 1.0,
        )
        for name, value in parameters.by_name().items()
    ]
    scale = np.concatenate(widths)
    values, vectors = np.linalg.eigh(observed * scale * scale[:, None])
    return (vectors * (np.abs(values) + 1)) @ vectors.T / scale / scale[:, None]


def posterior_mode(
    likelihood: Likelihood, start: Parameters, priors: Mapping[str, Prior], hessian: np.ndarray
) -> Parameters:
    """Climb from the maximum of the likelihood to the mode under `priors`.

    `hessian` is the `curvature` at `start`, which sets the scale of the steps.
    """
    steps = np.linalg.inv(np.linalg.cholesky(hessian)).T
    if likelihood.structure.covariance.fixed:
        steps[-len(start.covariance) :] = 0

    def log_posterior(position: np.ndarray) -> tuple[float, np.ndarray]:
        trial = start.with_vector(start.vector + steps @ position)
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                e_step, (density, prior_gradient) = likelihood(trial), log_prior(priors, trial)
                return e_step.log_likelihood + density, (gradient(e_step) + prior_gradient) @ steps
        except np.linalg.LinAlgError, FloatingPointError:
            return -1e100, np.zeros(len(position))

    position, _ = find_mode(log_posterior, len(steps), tolerance=1e-3)
    mode = start.with_vector(start.vector + steps @ position)
    return replace(mode, logits=np.log(mode.proportions))
