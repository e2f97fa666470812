"""The draws of a mixture: their clusters numbered as in the fit, and the curves they imply."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayescycle.data.design import Design
from bayescycle.mixture.bayes.priors import free_values
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.structure import Parameters
from bayescycle.mixture.tables import named_parameters

if TYPE_CHECKING:
    import xarray as xr

# These belong to a cluster's number, through the size of its sample effects.
_NOT_RELABELLED = {"sample_score", "series_score", "sample_shift"}


def curve_draws(estimate: PointEstimate, posterior: Any, points: Design) -> np.ndarray:
    """Return the curves as (draws, clusters, points)."""
    structure, coefficients = estimate.structure, np.concatenate(posterior["coefficient"].values)
    if "shape" not in posterior.data_vars:
        return coefficients @ structure.basis_at(estimate.parameters.shapes[0], points).T
    shapes = np.concatenate(posterior["shape"].to_numpy())
    parts = np.array_split(np.arange(len(shapes)), 1 + len(shapes) // 50)
    return np.vstack([structure.curves(coefficients[p], shapes[p], points) for p in parts])


def effect_draws(estimate: PointEstimate, posterior: Any, points: Design) -> np.ndarray | float:
    """Return what the samples add to the curves, as (draws, clusters, points)."""
    if "sample_shift" not in posterior.data_vars:
        return 0.0
    shifts = np.concatenate(posterior["sample_shift"].to_numpy()).swapaxes(0, 1)
    return (shifts @ estimate.structure.jacobian(estimate.parameters, points).mT).swapaxes(0, 1)


def mean_draws(estimate: PointEstimate, posterior: Any) -> np.ndarray:
    """Return the model's `mean` as (draws, clusters, samples): as stored, or from its terms."""
    if "mean" in posterior.data_vars:
        return np.concatenate(posterior["mean"].to_numpy())
    samples = estimate.structure.design
    return curve_draws(estimate, posterior, samples) + effect_draws(estimate, posterior, samples)


def parameter_draws(estimate: PointEstimate, posterior: Any) -> list[Parameters]:
    """Return each draw in the form of the fit's parameters, with the chains end to end."""
    fitted, names = (
        estimate.parameters.by_name(),
        free_values(estimate.structure, estimate.parameters),
    )
    arrays = [np.concatenate(posterior[name].to_numpy()) for name in names]
    return [
        Parameters.from_names(fitted | dict(zip(names, values, strict=True)))
        for values in zip(*arrays, strict=True)
    ]


def relabel(estimate: PointEstimate, posterior: "xr.Dataset") -> bool:
    """Number each draw's clusters like the fit's nearest, in place. Return whether any changed."""
    from scipy.optimize import linear_sum_assignment

    pivots, changed = estimate.e_step.means @ estimate.e_step.whitening.precision, False
    arrays = {
        name: array.transpose("chain", "draw", "cluster", ...).to_numpy()
        for name, array in posterior.data_vars.items()
        if "cluster" in array.dims
    }
    runs = np.ndindex(posterior.sizes["chain"], posterior.sizes["draw"])
    for at, means in zip(runs, mean_draws(estimate, posterior), strict=True):
        order = linear_sum_assignment(pivots @ means.T, maximize=True)[1]
        if (np.diff(order) == 1).all():
            continue
        changed = True
        for name in set(arrays) - _NOT_RELABELLED:
            arrays[name][at] = arrays[name][at][order]
        if "sample_shift" in arrays:
            shift = arrays["sample_shift"][at][:, : arrays["coefficient"].shape[-1]]
            arrays["coefficient"][at] += shift[order] - shift
    return changed


def with_tables(
    estimate: PointEstimate, posterior: "xr.Dataset", draws: list[Parameters]
) -> "xr.Dataset":
    """Add `curve`, and the rows of the summary as `summary_value`."""
    design = estimate.structure.design
    by_chain, cells = (posterior.sizes["chain"], posterior.sizes["draw"]), design.cells
    curves = np.full(
        (len(draws), draws[0].clusters, len(design.names), len(design.all_times)), np.nan
    )
    curves[..., cells.environment, cells.time] = curve_draws(estimate, posterior, cells)
    named = [named_parameters(estimate.structure, estimate.coding, draw) for draw in draws]
    return posterior.assign(
        curve=(
            ("chain", "draw", "cluster", "environment", "time"),
            curves.reshape(*by_chain, *curves.shape[1:]),
        ),
        summary_value=(
            ("chain", "draw", "parameter"),
            np.reshape([list(row.values()) for row in named], (*by_chain, -1)),
        ),
    ).assign_coords(environment=list(design.names), time=design.all_times, parameter=list(named[0]))
