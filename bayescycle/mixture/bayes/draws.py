"""The draws of a mixture: their clusters numbered as in the fit, and the curves they imply."""

from typing import Any

import numpy as np

from bayescycle.data.design import Design
from bayescycle.mixture.bayes.priors import DIMS, free_values
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.estimation.structure import Parameters
from bayescycle.mixture.tables import named_parameters


def curve_draws(
    estimate: PointEstimate, idata: Any, points: Design, noise: SampleNoise | None, seed: int
) -> np.ndarray:
    """Return the curves as (draws, clusters, points), plus draws of `noise` if that is given."""
    posterior, structure = idata.posterior, estimate.structure
    coefficients = np.concatenate(posterior["coefficient"].to_numpy())
    if "shape" in posterior.data_vars:
        shapes = np.concatenate(posterior["shape"].to_numpy())
        parts = np.array_split(np.arange(len(shapes)), 1 + len(shapes) // 50)
        curves = np.vstack([structure.curves(coefficients[p], shapes[p], points) for p in parts])
    else:
        curves = coefficients @ structure.basis_at(estimate.parameters.shapes[0], points).T
    if noise is None:
        return curves
    return curves + noise.draws(noise.loadings(points), len(curves), np.random.default_rng(seed))


def relabel(estimate: PointEstimate, idata: Any, mode: Parameters) -> list[Parameters]:
    """Number each draw's clusters like the fit's nearest, in `idata` too; return the draws."""
    from scipy.optimize import linear_sum_assignment

    posterior, structure = idata.posterior, estimate.structure
    arrays = {name: posterior[name].to_numpy() for name in free_values(estimate.structure, mode)}
    whitener, draws = estimate.e_step.whitening.whitener, []
    pivots = estimate.e_step.means @ whitener.T
    for at in np.ndindex(posterior.sizes["chain"], posterior.sizes["draw"]):
        values = {name: array[at] for name, array in arrays.items()}
        draw = Parameters.from_names(mode.by_name() | values)
        means = structure.means(np, draw.coefficients, draw.shapes) @ whitener.T
        order = linear_sum_assignment(pivots @ means.T, maximize=True)[1]
        draws.append(draw.take(order))
        for name, array in arrays.items():
            if "cluster" in DIMS[name]:
                array[at] = array[at][order]
    return draws


def add_derived(
    estimate: PointEstimate,
    idata: Any,
    draws: list[Parameters],
    noise: SampleNoise | None,
    seed: int,
) -> None:
    """Add the curves and the rows of the summary to the posterior."""
    design, posterior = estimate.structure.design, idata.posterior.to_dataset()
    by_chain, cells = (posterior.sizes["chain"], posterior.sizes["draw"]), design.cells
    curves = np.full(
        (len(draws), draws[0].clusters, len(design.names), len(design.all_times)), np.nan
    )
    curves[..., cells.environment, cells.time] = curve_draws(estimate, idata, cells, noise, seed)
    named = [named_parameters(estimate.structure, estimate.coding, draw) for draw in draws]
    idata["posterior"] = posterior.assign(
        curve=(
            ("chain", "draw", "cluster", "environment", "time"),
            curves.reshape(*by_chain, *curves.shape[1:]),
        ),
        summary_value=(
            ("chain", "draw", "parameter"),
            np.reshape([list(row.values()) for row in named], (*by_chain, -1)),
        ),
    ).assign_coords(environment=list(design.names), time=design.all_times, parameter=list(named[0]))
