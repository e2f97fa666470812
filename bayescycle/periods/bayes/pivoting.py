"""A change of variables that leaves the posterior as it is, and makes it far easier to sample.

The data fix a wave's size and phase amid the samples. At release those move along a spiral as T
and σ change. So the sampler moves each wave's coefficients c in its `wave_frame`, and the model's
own are c × frame, with the Jacobian |frame|². `gain.py` eases the size that the waves have in
common. Genes with periods of their own need more than that: see `centring.py`.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor import shared

from bayescycle.curves.wave_table import interpolated_waves
from bayescycle.inference.priors import Prior
from bayescycle.inference.sampling.coordinates import Stretch
from bayescycle.inference.sampling.shortcuts import with_shortcut
from bayescycle.parallel import map_chunks
from bayescycle.periods.bayes.centring import Funnel, Regression
from bayescycle.periods.bayes.culture_draws import VALUES_PER_CHUNK
from bayescycle.periods.bayes.gain import Steps
from bayescycle.periods.bayes.graph import PREFIXES, frame
from bayescycle.periods.bayes.layout import Layout
from bayescycle.periods.bayes.starts import Start
from bayescycle.periods.estimation.trajectory import WAVES

SUFFIX = "_at_pivot"


def pivoted(model: pm.Model, layout: Layout) -> pm.Model:
    """Return the model with free variables like `cosine_at_pivot` in the place of `cosine`.

    Each is about 0 ± 1 at the start. Priors on the amplitude or the phase keep those two.
    """
    model, replacements = model.copy(), dict[str, Any]()
    # The funnel's quantiles span a range, which an unbounded prior of the user's does not have.
    if _is_centred(layout) and "period" in layout.names and _is_bounded(layout.prior("period")):
        model = _without_funnel(model, layout)
    for order, names in enumerate(WAVES, 1):
        if names[0] not in model.named_vars:
            continue
        with model:
            scores = [pm.Flat(name + SUFFIX, dims=layout.dims(name)) for name in names]
            *coefficients, log_jacobian = _released(model, layout, order, scores)
            released = dict(zip(names, coefficients, strict=True))
            priors = [pm.logp(model[name], released[name], warn_rvs=False) for name in names]
            pm.Potential(f"{names[0]}_prior", (priors[0] + priors[1] + log_jacobian).sum())
        replacements |= released
    if "cosine" in replacements and _size_follows_waves(layout):
        with model:
            score = pm.Flat("wave_size" + SUFFIX, dims=layout.dims("wave_size") or None)
            widths = {name: shared(width) for name, width in _widths(layout).items()}
            size = replacements["wave_size"] = _wave_size(pt, score, replacements, widths)
            prior = pm.logp(model["wave_size"], size, warn_rvs=False)
            pm.Potential("wave_size_prior", (prior + pt.log(size)).sum())
    return pm.do(model, replacements) if replacements else model


def _is_centred(layout: Layout) -> bool:
    """Whether the waves take the coordinates of `centring.py` instead of a frame."""
    own = layout.problems[0].periods == "per_gene" and {"period", "sigma"} & set(layout.names)
    return bool(own) and not layout.several


def _is_shared(name: str, layout: Layout) -> bool:
    """Whether several genes have a variable in common. One wave alone can pass through zero."""
    return name in layout.names and len(layout.rows) > 1


def _size_follows_waves(layout: Layout) -> bool:
    """Whether there is a `wave_size` that may take any positive value."""
    return _is_shared("wave_size", layout) and layout.prior("wave_size").support == (0, np.inf)


def _widths(layout: Layout) -> dict[str, np.ndarray]:
    """The widths of the coefficients' priors, which `wave_size` multiplies."""
    names = [name for pair in WAVES for name in pair if name in layout.names]
    sigmas = {name: [p.priors[name].parameters["sigma"] for p in layout.problems] for name in names}
    return {name: layout.gather(name, each) for name, each in sigmas.items()}


def _wave_size(xp: Any, score: Any, waves: Mapping[str, Any], widths: Mapping[str, Any]) -> Any:
    """Return `wave_size`, which is also the Jacobian of its score up to a constant.

    Given n coefficients of any size, its log is that of their root mean square ± 1 / √(2n).
    """
    squares: Any = sum((waves[name] / width) ** 2 for name, width in widths.items())
    axis, count = -widths["cosine"].ndim, len(widths) * widths["cosine"].shape[0]
    return xp.sqrt(squares.sum(axis) / count) * xp.exp(score / xp.sqrt(2.0 * count))


def _is_bounded(prior: Prior) -> bool:
    return all(np.isfinite(end).all() for end in prior.support)


def _without_funnel(model: pm.Model, layout: Layout) -> pm.Model:
    def formula(logit: Any, sigma: Any, *arrays: Any) -> tuple[Any, Any]:
        return Funnel(*arrays).period(pt, logit, sigma)

    with model:
        logit = pm.Flat("period" + SUFFIX, dims="gene")
        sigma = model["sigma"] if "sigma" in layout.names else 0.0
        # Left open, the formula would be rewritten in some terms only, and the wave read twice.
        arrays = map(shared, Funnel.of(layout))
        period, log_jacobian = with_shortcut(formula, formula, logit, sigma, *arrays)
        prior = pm.logp(model["period"], period, warn_rvs=False)
        pm.Potential("period_prior", (prior + log_jacobian).sum())
    return pm.do(model, {"period": period})


def _released(model: pm.Model, layout: Layout, order: int, scores: list[Any]) -> tuple[Any, ...]:
    """A harmonic's two coefficients at release, and the log Jacobian up to a constant."""
    if _is_centred(layout):
        arrays = (x if x is None else shared(x) for x in Regression.of(layout, order))
        parts = (model[f"{PREFIXES[order - 1]}wave_{part}"] for part in ("real", "imaginary"))
        return Regression(*arrays).coefficients(pt, *parts, *scores)
    steps = Steps(*map(shared, Steps.of(layout, order)))
    cosine, sine, log_jacobian = _stepped(pt, steps, layout, order, scores)
    x, y = frame(model, layout, order)
    return cosine * x - sine * y, cosine * y + sine * x, log_jacobian + pt.log(x**2 + y**2)


def _stepped(xp: Any, steps: Steps, layout: Layout, order: int, scores: list[Any]) -> Any:
    """The coefficients in the frame, and their log Jacobian. Only the first harmonic wobbles."""
    if order == 1 and _is_shared("wobble", layout):
        return steps.with_gain(xp, *scores)
    return steps.added(*scores)


def unpivoted(posterior: xr.Dataset, layout: Layout) -> dict[str, np.ndarray]:
    """Return the built model's free variables, from draws of the `pivoted` one's."""
    if (name := "period" + SUFFIX) in posterior:
        sigma = posterior["sigma"].to_numpy() if "sigma" in posterior else 0.0
        period = Funnel.of(layout).period(np, posterior[name].to_numpy(), sigma)[0]
        posterior = posterior.assign(period=posterior[name].copy(data=period)).drop_vars(name)
    draws = {str(name): values.to_numpy() for name, values in posterior.items()}
    for order, names in enumerate(WAVES, 1):
        if names[0] + SUFFIX in draws:
            scores = [draws.pop(name + SUFFIX) for name in names]
            undo = _uncentred if _is_centred(layout) else _unframed
            released = undo(posterior, layout, order, scores)
            draws |= dict(zip(names, (released.real, released.imag), strict=True))
    if (score := draws.pop("wave_size" + SUFFIX, None)) is not None:
        draws["wave_size"] = _wave_size(np, score, draws, _widths(layout))
    return draws


def _unframed(posterior: xr.Dataset, layout: Layout, order: int, scores: list[Any]) -> np.ndarray:
    cosine, sine, _ = _stepped(np, Steps.of(layout, order), layout, order, scores)

    def frames(culture: int, start: Start) -> np.ndarray:
        own = posterior.isel(environment=culture, missing_dims="ignore")
        return _at_draws(
            own,
            start,
            order,
            lambda _, period, sigma: start.problem.frame(period, sigma, start.pivot),
        )

    each = [frames(culture, start) for culture, start in enumerate(layout.starts)]
    return (cosine + 1j * sine) * (np.stack(each, -1) if layout.several else each[0])


def _uncentred(posterior: xr.Dataset, layout: Layout, order: int, scores: list[Any]) -> np.ndarray:
    regression, (first, second) = Regression.of(layout, order), map(np.concatenate, scores)

    def released(draws: slice, period: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        wave = interpolated_waves(layout.times, period, sigma)[0]
        found = regression.coefficients(np, wave.real, wave.imag, first[draws], second[draws])
        return found[0] + 1j * found[1]

    return _at_draws(posterior, layout.starts[0], order, released)


def _at_draws(
    posterior: xr.Dataset, start: Start, order: int, work: Callable[..., np.ndarray]
) -> np.ndarray:
    """Return `work(draws, period, sigma)` for one environment, as (chain, draw, genes or 1)."""
    point = {str(name): values.to_numpy() for name, values in posterior.items()}
    period, sigma = start.problem.cultures(point)
    runs = (posterior.sizes["chain"], posterior.sizes["draw"])
    period, sigma, _ = np.broadcast_arrays(period / order, sigma, np.zeros((*runs, 1, 1)))
    period, sigma = np.concatenate(period), np.concatenate(sigma)
    size = VALUES_PER_CHUNK // (period.shape[1] * len(start.problem.observations.times))
    parts = map_chunks(lambda at: work(at, period[at], sigma[at]), len(period), size)
    return np.concatenate(parts).reshape(*runs, -1)


def wide_directions(model: pm.Model, layout: Layout) -> Stretch:
    """Return the directions among the free variables in which the posterior is unusually wide."""
    names = [variable.name.removesuffix(SUFFIX) for variable in model.free_RVs]

    def flat(culture: int, move: dict[str, Any]) -> np.ndarray:
        cultures = range(len(layout.starts))
        parts = [
            layout.gather(
                name,
                [
                    move.get(name, 0.0) * (other == culture)
                    if name in layout.starts[other].released
                    else None
                    for other in cultures
                ],
            )
            for name in names
        ]
        return np.concatenate(parts, axis=None)

    moves = [flat(c, move) for c, start in enumerate(layout.starts) for move in start.joint_moves()]
    stacked = np.reshape(moves, (len(moves), len(flat(0, {}))))
    _, lengths, directions = np.linalg.svd(stacked, full_matrices=False)
    return Stretch(directions, np.sqrt(1 + lengths**2))
