"""A change of variables that leaves the posterior as it is, and makes it far easier to sample.

The data fix a wave's size and phase amid the samples. At release those move along a spiral as T
and σ change. So the sampler moves each wave's coefficients c in its `wave_frame`, and the model's
own are c × frame, with the Jacobian |frame|².
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor import shared

from bayescycle.inference.sampling.coordinates import Stretch
from bayescycle.parallel import map_chunks
from bayescycle.periods.bayes.culture_draws import VALUES_PER_CHUNK
from bayescycle.periods.bayes.graph import frame
from bayescycle.periods.bayes.layout import Layout
from bayescycle.periods.bayes.starts import Start
from bayescycle.periods.estimation.trajectory import WAVES

SUFFIX = "_at_pivot"


def pivoted(model: pm.Model, layout: Layout) -> pm.Model:
    """Return the model with free variables like `cosine_at_pivot` in the place of `cosine`.

    Each is in standard errors from the start. Priors on the amplitude or the phase keep those two.
    """
    model, replacements = model.copy(), dict[str, Any]()
    for order, names in enumerate(WAVES, 1):
        if names[0] not in model.named_vars:
            continue
        with model:
            cosine, sine = (_coefficient(layout, name) for name in names)
            x, y = frame(model, layout, order)
            released = dict(zip(names, (cosine * x - sine * y, cosine * y + sine * x), strict=True))
            priors = [pm.logp(model[name], released[name], warn_rvs=False) for name in names]
            pm.Potential(f"{names[0]}_prior", (priors[0] + priors[1] + pt.log(x**2 + y**2)).sum())
        replacements |= released
    return pm.do(model, replacements) if replacements else model


def _coefficient(layout: Layout, name: str) -> Any:
    centre, unit = map(shared, _centre_and_unit(layout, name))
    return centre + unit * pm.Flat(name + SUFFIX, dims=layout.dims(name))


def _centre_and_unit(layout: Layout, name: str) -> tuple[np.ndarray, np.ndarray]:
    centres, units = zip(*[(s.point[name], s.errors[name]) for s in layout.starts], strict=True)
    return layout.gather(name, centres), layout.gather(name, units)


def unpivoted(posterior: xr.Dataset, layout: Layout) -> dict[str, np.ndarray]:
    """Return the built model's free variables, from draws of the `pivoted` one's."""
    draws = {str(name): values.to_numpy() for name, values in posterior.items()}
    for order, names in enumerate(WAVES, 1):
        if names[0] + SUFFIX not in draws:
            continue
        scales = [_centre_and_unit(layout, name) for name in names]
        cosine, sine = (
            centre + unit * draws.pop(name + SUFFIX)
            for name, (centre, unit) in zip(names, scales, strict=True)
        )
        frames = [
            _frames(posterior, start, index, order) for index, start in enumerate(layout.starts)
        ]
        released = (cosine + 1j * sine) * (np.stack(frames, -1) if layout.several else frames[0])
        draws |= dict(zip(names, (released.real, released.imag), strict=True))
    return draws


def _frames(posterior: xr.Dataset, start: Start, culture: int, order: int) -> np.ndarray:
    """One environment's frame at each draw, (chain, draw, genes or 1)."""
    own = posterior.isel(environment=culture, missing_dims="ignore")
    point = {str(name): values.to_numpy() for name, values in own.items()}
    period, sigma = start.problem.cultures(point)
    runs = (own.sizes["chain"], own.sizes["draw"])
    period, sigma, _ = np.broadcast_arrays(period / order, sigma, np.zeros((*runs, 1, 1)))
    period, sigma = np.concatenate(period), np.concatenate(sigma)
    size = VALUES_PER_CHUNK // (period.shape[1] * len(start.problem.observations.times))
    frames = map_chunks(
        lambda at: start.problem.frame(period[at], sigma[at], start.pivot), len(period), size
    )
    return np.concatenate(frames).reshape(*runs, -1)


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
