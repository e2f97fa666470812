"""The random-periods model in PyMC.

    wave       = E[exp(2πi × times / (period × exp(sigma × Z)))],   Z ~ N(0, 1)
    mean       = intercept + slope × times + amplitude × Re(exp(i × phase) × wave) + other terms
    expression = the mean at each sample + its adjustment + noise

Named variables have the environment as their last dimension. Here it is the first, to broadcast.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.raise_op import Assert

from bayescycle.periods.bayes.layout import Layout
from bayescycle.periods.bayes.observed import design_array, observe
from bayescycle.periods.bayes.wave_op import wave_parts
from bayescycle.periods.estimation.likelihood import NOISE_PARAMETERS
from bayescycle.periods.estimation.trajectory import WAVES, wave_frame

PREFIXES = ("", "harmonic_")
"""What the names of each harmonic's variables begin with."""


def build_model(layout: Layout) -> pm.Model:
    """Return the model of all the environments."""
    problem = layout.problems[0]
    with pm.Model(coords=layout.coords) as model:
        pm.Data("times", layout.times, dims="time")
        if "period" not in layout.names:
            pm.Data("period", np.float64(problem.bounds.period[0]))
        for name in (name for name in layout.names if name not in (*WAVES[0], *WAVES[1])):
            layout.variable(name)
        for name in ("period", "sigma"):
            if f"{name}_spread" in layout.names:
                shift = model[f"{name}_spread"] * model[f"{name}_offset"]
                pm.Deterministic(
                    f"gene_{name}", model[name] * pt.exp(shift), dims=layout.dims("level")
                )
        mean = _add_trend(model, layout)
        for order in range(1, problem.terms.harmonics + 1):
            mean = mean + _add_wave(model, layout, order)
        _name(layout, "mean", mean, "gene", "time")
        observe(layout, _sample_means(model, layout), _noise_parameters(model, layout))
    return model


def _get(model: pm.Model, name: str) -> Any:
    """A named variable, with any dimension for the environments first."""
    last = model.named_vars_to_dims.get(name, ())[-1:]
    return pt.moveaxis(model[name], -1, 0) if last == ("environment",) else model[name]


def _name(layout: Layout, name: str, value: Any, *dims: str) -> Any:
    """Give a value a name in the current model, and return it as `_get` does."""
    if layout.several and value.ndim > len(dims):
        value, dims = pt.moveaxis(value, 0, -1), (*dims, "environment")
    pm.Deterministic(name, value, dims=dims)
    return _get(pm.modelcontext(None), name)


def _each(layout: Layout, values: Any) -> np.ndarray:
    """A number or an array for each environment, as one array."""
    return np.array(values if layout.several else values[0], float)


def _add_trend(model: pm.Model, layout: Layout) -> Any:
    """Add the intercept, and return the mean without its waves."""
    middle = design_array(_each(layout, [p.observations.middle for p in layout.problems]))
    level, times = _get(model, "level"), model["times"]
    if "slope" not in layout.names:
        trend = _name(layout, "intercept", level, "gene")[..., None]
    else:
        slope = _get(model, "slope")
        intercept = _name(layout, "intercept", level - slope * middle[..., None], "gene")
        trend = intercept[..., None] + slope[..., None] * times
    if "baseline" not in layout.widths:
        return trend
    columns = []
    for problem in layout.problems:
        own = pt.zeros((times.shape[0], layout.widths["baseline"]))
        if baseline := problem.terms.baseline:
            own = own[:, : baseline.mixing.shape[1]].set(baseline.at(times, pt))
        columns.append(own)
    return (
        trend + _get(model, "baseline") @ (pt.stack(columns) if layout.several else columns[0]).mT
    )


def _culture(model: pm.Model, layout: Layout, order: int) -> tuple[Any, Any]:
    """A harmonic's period, and σ or None, as (..., genes or 1)."""
    found: list[Any] = []
    for name in ("period", "sigma"):
        name = f"gene_{name}" if f"{name}_spread" in layout.names else name
        if name not in model.named_vars:
            found.append(None)
        elif "gene" in model.named_vars_to_dims.get(name, ()):
            found.append(_get(model, name))
        else:
            found.append(_get(model, name)[..., None])
    return found[0] / order, found[1]


def _add_wave(model: pm.Model, layout: Layout, order: int) -> Any:
    """Add a harmonic's wave, amplitude and phase, and return its part of the mean."""
    prefix, parts = PREFIXES[order - 1], []
    for part, value in zip(
        ("real", "imaginary"),
        wave_parts(layout, model["times"], *_culture(model, layout, order)),
        strict=True,
    ):
        if value.type.shape[-2] == 1:
            parts.append(
                _name(layout, f"{prefix}wave_{part}", value[..., 0, :], "time")[..., None, :]
            )
        else:
            parts.append(_name(layout, f"{prefix}wave_{part}", value, "gene", "time"))
    _add_amplitude_and_phase(model, layout, order)
    amplitude, phase = (_get(model, prefix + name)[..., None] for name in ("amplitude", "phase"))
    return (amplitude * pt.cos(phase)) * parts[0] - (amplitude * pt.sin(phase)) * parts[1]


def _add_amplitude_and_phase(model: pm.Model, layout: Layout, order: int) -> None:
    """By default K cos φ and K sin φ are normal, so K is Rayleigh and φ is uniform."""
    polar, (cosine, sine) = layout.problems[0].polar_priors, WAVES[order - 1]
    if order == 1 and "amplitude" in polar:
        layout.variable("amplitude"), layout.variable("phase")
        return
    width = np.asarray(layout.prior(cosine).parameters["sigma"], float)
    scale = pm.Data(f"{PREFIXES[order - 1]}wave_width", width) * _wave_size(model, layout, order)
    if order == 1 and polar:
        layout.variable("amplitude", beta=np.sqrt(2) * scale), layout.variable("phase")
        return
    x, y = (layout.variable(name, sigma=scale) for name in (cosine, sine))
    prefix, dims = PREFIXES[order - 1], layout.dims(cosine)
    pm.Deterministic(f"{prefix}amplitude", pt.sqrt(x**2 + y**2), dims=dims)
    pm.Deterministic(f"{prefix}phase", pt.arctan2(y, x) % (2 * np.pi), dims=dims)


def _wave_size(model: pm.Model, layout: Layout, order: int) -> Any:
    """The factor on the width of the waves' prior, in the order of a named variable's dimensions.

    Were that width fixed, the volume of many genes' amplitudes would favour a large σ. So either it
    is a free variable, or the prior is on the size that the wave has over the samples.
    """
    if "wave_size" in layout.names:
        return model["wave_size"]
    if "sigma" not in layout.names:
        return 1.0
    if "sampled_times" not in model.named_vars:
        # These stay as they are when `times` is set to others.
        pm.Data("sampled_times", layout.times)
        pm.Data("share_of_samples", _shares(layout))
    parts = wave_parts(layout, model["sampled_times"], *_culture(model, layout, order))
    x, y = wave_frame(pt, _power(parts, model["share_of_samples"]), 1.0, 0.0)
    size = pt.sqrt(x**2 + y**2)
    return size.T if layout.several else size


def _shares(layout: Layout) -> np.ndarray:
    """The share of each environment's samples that were taken at each of the model's times."""
    matches = [layout.times[:, None] == problem.observations.times for problem in layout.problems]
    return _each(layout, [match.mean(axis=1) for match in matches])


def _power(parts: Any, shares: Any) -> Any:
    return ((parts[0] ** 2 + parts[1] ** 2) * shares[..., None, :]).sum(-1)


def frame(model: pm.Model, layout: Layout, order: int) -> tuple[Any, Any]:
    """Return the `wave_frame` of a harmonic, in the order of a named variable's dimensions."""
    parts = []
    for name in (f"{PREFIXES[order - 1]}wave_{part}" for part in ("real", "imaginary")):
        own = "gene" in model.named_vars_to_dims[name]
        part = _as_sampled(layout, model, name)
        parts.append(part if own else part[..., None, :])
    power, period = _power(parts, design_array(_shares(layout))), _culture(model, layout, order)[0]
    pivot = design_array(_each(layout, [start.pivot for start in layout.starts]))
    x, y = wave_frame(pt, power, period, pivot[..., None])
    return (x.T, y.T) if layout.several else (x, y)


def _as_sampled(layout: Layout, model: pm.Model, name: str) -> Any:
    """A variable along `time`, for uses that hold only while the times are the sampled ones."""
    message = "`expression` exists only at the sampled times. At others, use var_names=['mean']."
    unchanged = pt.eq(model["times"].shape[0], design_array(np.int64(len(layout.times))))
    return Assert(message)(_get(model, name), unchanged)


def _sample_means(model: pm.Model, layout: Layout) -> list[Any]:
    """Each environment's means at its samples."""
    mean, found = _as_sampled(layout, model, "mean"), []
    for culture, problem in enumerate(layout.problems):
        own = mean[culture] if layout.several else mean
        if len(layout.times) != len(problem.observations.times) or problem.observations.replicated:
            own = own[:, design_array(np.searchsorted(layout.times, problem.observations.times))]
        if (columns := problem.terms.adjustment) is not None:
            effects = model["adjustment"][..., culture] if layout.several else model["adjustment"]
            unused = layout.widths["adjustment"] - columns.shape[1]
            own = own + effects @ design_array(np.pad(columns, [(0, 0), (0, unused)]).T.copy())
        found.append(own)
    return found


def _noise_parameters(model: pm.Model, layout: Layout) -> list[dict[str, Any]]:
    """Each environment's arguments of the likelihood. The wobble follows the wave at the pivot."""
    values = {
        name: model[name]
        for name in NOISE_PARAMETERS
        if name in layout.names and name not in WAVES[0]
    }
    if "wobble" in values:
        (x, y), amplitude, phase = frame(model, layout, 1), model["amplitude"], model["phase"]
        cosine, sine = amplitude * pt.cos(phase), amplitude * pt.sin(phase)
        values["cosine"] = (cosine * x + sine * y) / (x**2 + y**2)
        values["sine"] = (sine * x - cosine * y) / (x**2 + y**2)
    return [
        {
            name: value[..., culture] if layout.several else value
            for name, value in values.items()
            if name in problem.priors
        }
        for culture, problem in enumerate(layout.problems)
    ]
