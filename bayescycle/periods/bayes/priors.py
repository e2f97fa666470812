"""The random-periods model's default priors, which scale with the data."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayescycle.errors import InputError
from bayescycle.inference.priors import Prior
from bayescycle.periods import rules
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.mode import weighted_least_squares
from bayescycle.periods.estimation.problem import Problem


@dataclass(frozen=True)
class _Scaled:
    """A prior that the data set, and how to say so."""

    text: str
    make: Callable[[Problem], Prior]

    def __str__(self) -> str:
        return self.text


def _spread(problem: Problem) -> np.ndarray:
    return np.nanstd(problem.observations.values, axis=1)


def _residual_spread(problem: Problem) -> np.ndarray:
    """The SD of the least-squares residuals, for each noise variance."""
    observations, spread = problem.observations, _spread(problem)
    sse = weighted_least_squares(problem, observations.values, spread)[1]
    # The floor keeps the prior proper for exact data.
    variances = sse / problem.linear_df + (1e-3 * spread) ** 2
    moderated = problem.variances.moderate(variances, problem.linear_df)[0]
    return np.sqrt(problem.variances.combine(moderated, np.mean))


DEFAULT_PRIORS: dict[str, Prior | _Scaled] = {
    "period": _Scaled(
        "Uniform(the range of periods)",
        lambda problem: Prior(
            "Uniform", lower=problem.bounds.period[0], upper=problem.bounds.period[1]
        ),
    ),
    "sigma": Prior("HalfNormal", sigma=0.3),
    "period_spread": Prior("HalfNormal", sigma=0.1),
    "sigma_spread": Prior("HalfNormal", sigma=0.3),
    # A wobble leaves the waves' common size far less certain than their directions. Unless a
    # parameter of its own stands for that size, the volume of the directions inflates it.
    "wave_size": Prior("LogNormal", mu=0.0, sigma=1.0),
    "wave": _Scaled(
        "Normal(mu=0, sigma=3 × the gene's SD)",
        lambda problem: Prior("Normal", mu=0.0, sigma=3 * _spread(problem)),
    ),
    "harmonic": _Scaled(
        "Normal(mu=0, sigma=the gene's SD)",
        lambda problem: Prior("Normal", mu=0.0, sigma=_spread(problem)),
    ),
    "level": _Scaled(
        "Normal(mu=the gene's mean, sigma=3 × its SD)",
        lambda problem: Prior(
            "Normal", mu=np.nanmean(problem.observations.values, axis=1), sigma=3 * _spread(problem)
        ),
    ),
    "slope": _Scaled(
        "Normal(mu=0, sigma=3 × the gene's SD / the SD of the times)",
        lambda problem: Prior(
            "Normal", mu=0.0, sigma=3 * _spread(problem) / problem.observations.times.std()
        ),
    ),
    **dict.fromkeys(
        ["baseline", "adjustment"],
        _Scaled(
            "Normal(mu=0, sigma=3 × the gene's SD)",
            lambda problem: Prior("Normal", mu=0.0, sigma=3 * _spread(problem)[:, None]),
        ),
    ),
    # It vanishes quickly at 0, so that no gene wins by fitting exactly, or by being the factor.
    "noise": _Scaled(
        "InverseGamma(alpha=4, beta=4 × the SD of the least-squares residuals)",
        lambda problem: Prior("InverseGamma", alpha=4.0, beta=4 * _residual_spread(problem)),
    ),
    "correlation": Prior("Beta", alpha=1.5, beta=2.0),
    "replicate_correlation": Prior("Beta", alpha=1.5, beta=2.0),
    "factor": Prior("Gamma", alpha=2.0, beta=4.0),
    "loading": Prior("Normal", mu=0.0, sigma=1.0),
    "wobble": Prior("Gamma", alpha=2.0, beta=10.0),
    "nu": Prior("Gamma", alpha=2.0, beta=0.1),
}

_DOMAINS = {
    **dict.fromkeys(
        [
            "amplitude",
            "sigma",
            "period_spread",
            "sigma_spread",
            "wave_size",
            "noise",
            "factor",
            "wobble",
            "nu",
        ],
        (0.0, np.inf),
    ),
    **dict.fromkeys(["correlation", "replicate_correlation"], (0.0, 1.0)),
}


def default_prior(name: str, problem: Problem) -> Prior:
    """Return the default prior of a name, for some data."""
    prior = DEFAULT_PRIORS[name]
    return prior if isinstance(prior, Prior) else prior.make(problem)


def without_slow_waves(problem: Problem, estimates: np.ndarray) -> Problem:
    """Keep each gene's own period to those that one series can tell from slow noise."""
    low, high = problem.bounds.period
    upper = np.maximum(problem.observations.span / rules.OWN_CYCLES, rules.OWN_REACH * estimates)
    prior = Prior("Uniform", lower=low, upper=upper.clip(max=high))
    return replace(problem, priors=problem.priors | {"period": prior})


def check_prior(name: str, prior: Prior) -> None:
    """Refuse a prior that the parameter cannot have."""
    # A mixture's lists are of its components.
    if prior.family != "Mixture" and any(np.ndim(value) for value in prior.parameters.values()):
        raise InputError(f"The prior for {name} must have one number for each of its parameters.")
    low, high = _DOMAINS.get(name, (-np.inf, np.inf))
    if prior.support[0] < low or prior.support[1] > high:
        raise InputError(
            f"{name} lies between {low:g} and {high:g}, but its prior {prior} reaches beyond. "
            "Choose a family with that support."
        )
    if name == "loading" and np.isfinite(prior.support).any():
        raise InputError(f"The prior for loading must allow any real number; got {prior}.")
    if name in ("wave", "harmonic") and not (
        prior.family == "Normal"
        and prior.parameters.keys() == {"mu", "sigma"}
        and prior.parameters["mu"] == 0
    ):
        raise InputError(
            f"The prior for {name} must be a Normal with mu=0 and a sigma, which favours no phase; "
            f"got {prior}. Any other distribution can be the prior of amplitude or of phase."
        )


def narrow_to_prior(bounds: Bounds, prior: Prior) -> Bounds:
    """Keep the search to the periods that a prior finds at all plausible."""
    low, high = bounds.period
    grid = np.geomspace(low / 100, high * 100, 20_001)
    grid = grid[(grid > prior.support[0]) & (grid < prior.support[1])]
    if len(grid):
        density = prior.log_density(grid)
        grid = grid[density > density.max() - 18]
        # A step's margin keeps a very sharp prior from closing the range.
        low = max(low, prior.support[0], grid[0] / 1.001)
        high = min(high, prior.support[1], grid[-1] * 1.001)
    if not len(grid) or low >= high:
        raise InputError(
            f"The prior {prior} for the period lies outside the range that is searched, "
            f"{bounds.period[0]:.4g} to {bounds.period[1]:.4g}. Give it in the unit of the times, "
            "or set period_range."
        )
    return Bounds((float(low), float(high)), bounds.sigma)
