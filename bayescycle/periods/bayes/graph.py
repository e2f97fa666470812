"""The random-periods model in PyMC.

Every number that depends on the data enters as `pm.Data`, so one compilation serves all data sets.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescycle.curves.quadrature import damped_wave
from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.priors import Prior
from bayescycle.noise.autoregression import Lags
from bayescycle.periods.bayes.starts import Start
from bayescycle.periods.bayes.wave_op import interpolated_wave
from bayescycle.periods.estimation import likelihood
from bayescycle.periods.estimation.ascent import WAVE
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import baselines, wave_frame
from bayescycle.periods.tables import gene_labels


def build_model(data: TimeCourse, starts: Sequence[Start]) -> pm.Model:
    """Return the model of all the environments."""
    if len(starts) == 1:
        return culture_model(data, starts[0])
    with pm.Model(coords={"environment": data.environment_names}) as model:
        parts = [culture_model(data, start, f"environment{i}") for i, start in enumerate(starts)]
        for name in ("period", "sigma"):
            if name in starts[0].problem.priors and starts[0].problem.periods != "per_gene":
                pm.Deterministic(name, pt.stack([part[name] for part in parts]), dims="environment")
    return model


def culture_model(
    data: TimeCourse, start: Start, name: str = "", *, for_sampler: bool = False
) -> pm.Model:
    """Return the model of one environment. A `name` prefixes its variables and dimensions.

    `for_sampler` gives the same posterior in a form that is quicker to sample. The wave is read
    from a table, and the free variables are its coefficients in place of their ratios to
    `wave_size`, which makes the mode a poor estimate.
    """
    problem, observations = start.problem, start.problem.observations
    gene, time, observation = (
        f"{name}_{d}" if name else d for d in ("gene", "time", "observation")
    )
    coords = {
        gene: gene_labels(data)[observations.rows],
        time: np.unique(observations.times),
        observation: np.arange(observations.counts.sum()),
    }
    for term, width in problem.terms.widths.items():
        coords[gene.replace("gene", f"{term}_column")] = np.arange(width)
    with pm.Model(name, coords=coords) as model:
        point = _variables(start, gene, for_sampler)
        point["noise"] = pt.atleast_1d(point["noise"])
        _observe(problem, _means(start, point, gene, time, for_sampler), point, observation)
    return model


def _variables(start: Start, gene: str, for_sampler: bool) -> dict[str, Any]:
    problem, initial, point = start.problem, start.mode.point, dict[str, Any]()
    sized = WAVE if "wave_size" in problem.priors else ()

    def add(prior: Prior, name: str, value: Any, dims: Any = None, **others: Any) -> Any:
        spread = np.reshape(start.spread[name], np.shape(value)) if name in start.spread else None
        return prior.variable(name, start=value, spread=spread, dims=dims, **others)

    for name, prior in problem.priors.items():
        if not problem.is_per_gene(name):
            point[name] = add(prior, name, initial[name].item())
        elif name in problem.columns:
            point[name] = add(
                prior, name, initial[name], (gene, gene.replace("gene", f"{name}_column"))
            )
        elif name not in sized:
            point[name] = add(prior, name, initial[name], gene)
        elif for_sampler:
            scale = pm.Data(f"{name}_sigma", np.asarray(prior.parameters["sigma"], float))
            point[name] = add(prior, name, initial[name], gene, sigma=point["wave_size"] * scale)
        else:
            ratio = add(prior, f"{name}_ratio", initial[name] / initial["wave_size"], gene)
            point[name] = pm.Deterministic(name, point["wave_size"] * ratio, dims=gene)
    return point


def _means(start: Start, point: dict[str, Any], gene: str, time: str, for_sampler: bool) -> Any:
    problem, observations = start.problem, start.problem.observations
    times = pm.Data("times", np.unique(observations.times), dims=time)
    middle = pm.Data("middle", np.float64(observations.middle))
    pivot = pm.Data("pivot", np.float64(start.mode.pivot))
    fixed = None if "period" in point else pm.Data("period", np.float64(problem.bounds.period[0]))
    period, sigma = problem.cultures(pt, point, fixed)

    if problem.terms.harmonics > 1:
        raise InputError("A second harmonic can be fitted, but not sampled.")
    if for_sampler:
        parts = interpolated_wave(np.unique(observations.times), problem.bounds, period, sigma)
    else:
        parts = damped_wave(pt, 2 * np.pi * times / period, sigma)
    for label, part in zip(("wave_real", "wave_imaginary"), parts, strict=True):
        single = part.type.shape[0] == 1
        pm.Deterministic(label, part[0] if single else part, dims=time if single else (gene, time))
    if observations.replicated:
        of_sample = pm.Data("time_of_sample", observations.time_index)
        parts, times = (parts[0][:, of_sample], parts[1][:, of_sample]), times[of_sample]
    frame = wave_frame(pt, *parts, period, pivot)
    x, y = frame[0][..., 0], frame[1][..., 0]
    real, imaginary = (
        point["cosine"] * x - point["sine"] * y,
        point["cosine"] * y + point["sine"] * x,
    )
    pm.Deterministic("amplitude", pt.sqrt(real**2 + imaginary**2), dims=gene)
    pm.Deterministic("phase", pt.arctan2(imaginary, real) % (2 * np.pi), dims=gene)
    pm.Deterministic("intercept", point["level"] - point.get("slope", 0) * middle, dims=gene)
    for label, value in [("period", period), ("sigma", sigma)]:
        if f"{label}_spread" in point:
            pm.Deterministic(f"gene_{label}", value[:, 0], dims=gene)
    columns = {name: pm.Data(f"{name}_columns", x) for name, x in problem.columns.items()}
    waves = real[:, None] * parts[0] - imaginary[:, None] * parts[1]
    return baselines(point, times - middle, columns) + waves


def _observe(problem: Problem, means: Any, point: dict[str, Any], observation: str) -> None:
    """Add the values that are present, gene by gene, as one variable with a joint density."""
    observations = problem.observations
    lags = Lags(
        *[
            None if array is None else pm.Data(f"lags_{name}", np.asarray(array))
            for name, array in observations.lags._asdict().items()
        ]
    )
    places = pm.Data(
        "place_of_value",
        (np.cumsum(observations.seen) - 1).clip(0).reshape(observations.seen.shape),
    )
    values = pm.Data("values", observations.values[observations.seen], dims=observation)
    names = [name for name in likelihood.NOISE_PARAMETERS if name in point]

    def log_density(value: Any, _: Any, means: Any, *noise: Any) -> Any:
        residuals = (value[places] - means) * lags.seen
        return likelihood.log_likelihood(pt, lags, residuals, dict(zip(names, noise, strict=True)))

    def draw(_: Any, means: np.ndarray, *noise: Any, rng: Any, size: Any = None) -> np.ndarray:
        parameters = dict(zip(names, map(np.asarray, noise), strict=True))
        return (means + likelihood.simulate_noise(observations.lags, parameters, rng))[
            ..., observations.seen
        ]

    shapes = ",".join(f"({name})" if point[name].ndim else "()" for name in names)
    pm.CustomDist(
        "expression",
        values,  # gives the variable its length
        means,
        *[point[name] for name in names],
        logp=log_density,
        random=draw,
        signature=f"(values),(genes,samples),{shapes}->(values)",
        observed=values,
        dims=observation,
    )
