"""The variables of the Bayesian mixture, and their priors."""

from collections.abc import Mapping

import numpy as np

from bayescycle.errors import InputError
from bayescycle.inference.priors import Prior, check_overrides
from bayescycle.mixture.estimation.observations import Observations
from bayescycle.mixture.estimation.structure import Parameters, Structure

DESCRIPTIONS: dict[str, Prior | str] = {
    "proportion": Prior("Dirichlet", a=1),
    "coefficient": "Normal(mu=0, sigma=5 × the RMS of the values)",
    "shape": Prior("Normal", mu=0, sigma=1.5),
    "effect": "Normal(mu=0, sigma=5 × the RMS of the values)",
    "spread": Prior("Normal", mu=0, sigma=1),
    "noise_scale": "LogNormal(mu=log of the RMS of the values, sigma=2)",
    "pattern": Prior("Normal", mu=0, sigma=1.5),
}


DIMS = {
    "proportion": ("cluster",),
    "coefficient": ("cluster", "basis"),
    "shape": ("cluster", "environment", "shape_parameter"),
    "effect": ("covariate", "effect_basis"),
    "spread": ("cluster",),
    "noise_scale": (),
    "pattern": ("pattern_parameter",),
}


def free_values(structure: Structure, parameters: Parameters) -> dict[str, np.ndarray]:
    """Return the variables that are sampled, at these parameters, in the model's order."""
    held = {"noise_scale", "pattern"} if structure.covariance.fixed else set()
    held |= {"proportion"} if parameters.clusters == 1 else set()
    return {k: v for k, v in parameters.by_name().items() if np.size(v) and k not in held}


def check_priors(overrides: Mapping[str, Prior]) -> None:
    """Refuse priors that do not suit their parameters."""
    check_overrides(overrides, DESCRIPTIONS)
    for name, prior in overrides.items():
        if name == "proportion":
            suits, wanted = prior.family == "Dirichlet", "Dirichlet"
        elif name == "noise_scale":
            suits, wanted = (
                prior.support == (0, np.inf),
                "positive and unbounded, such as LogNormal",
            )
        else:
            suits, wanted = prior.support == (-np.inf, np.inf), "unbounded, such as Normal"
        # Priors are the same for all clusters, whose numbering follows from the fit.
        if not suits or prior.per_element:
            raise InputError(f"The prior for {name} must be {wanted}, with scalars; got {prior}.")


def all_priors(observations: Observations, overrides: Mapping[str, Prior]) -> dict[str, Prior]:
    """Return a prior for every variable: the user's, or else a weak one scaled to the data."""
    size = observations.rms
    wide = Prior("Normal", mu=0, sigma=5 * size)
    scaled = {
        "coefficient": wide,
        "effect": wide,
        "noise_scale": Prior("LogNormal", mu=np.log(size), sigma=2),
    }
    weak = {name: p if isinstance(p, Prior) else scaled[name] for name, p in DESCRIPTIONS.items()}
    return weak | dict(overrides)
