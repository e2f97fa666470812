"""Draws of a PyMC model as ArviZ's groups, whether ours or a user's sampler made them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from arviz_base import dict_to_dataset
from pytensor.graph import rewrite_graph, vectorize_graph

from bayescycle.errors import InputError
from bayescycle.inference.sampling.compilation import UNCHECKED, uncompiled_mode

RUNS = ("chain", "draw")


def over_draws(outputs: Mapping[str, Any], draws: Mapping[Any, Any]) -> dict[str, np.ndarray]:
    """Evaluate graphs at all draws at once. `draws` maps variables to (chain, draw, ...) arrays."""
    runs = np.shape(next(iter(draws.values())))[:2]
    single = {variable: variable.type() for variable in draws}
    graphs: Any = pytensor.graph.clone_replace(list(outputs.values()), single)
    graphs = rewrite_graph(graphs, include=["inline_ofg_expansion", "useless", *UNCHECKED])
    batches = {x: pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in single.values()}
    function = pytensor.function(
        list(batches.values()),
        vectorize_graph(graphs, batches),
        mode=uncompiled_mode(),
        on_unused_input="ignore",
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        results = function(*[np.concatenate(np.asarray(x, v.dtype)) for v, x in draws.items()])
    # What depends on no draw comes back once.
    shapes = [r.shape[r.ndim - g.ndim :] for r, g in zip(results, graphs, strict=True)]
    return {
        name: np.broadcast_to(result, (np.prod(runs), *shape)).reshape(*runs, *shape).copy()
        for name, result, shape in zip(outputs, results, shapes, strict=True)
    }


def evaluate(model: Any, posterior: Any, outputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return functions of the model's free variables at each draw, as (chain, draw, ...)."""
    return over_draws(outputs, {rv: posterior[rv.name].to_numpy() for rv in model.free_RVs})


def log_prior(model: Any, posterior: Any) -> xr.Dataset:
    """Return the prior's log density of each free variable at each draw."""
    values = {rv: rv.type() for rv in model.free_RVs}
    densities = {rv.name: pm.logp(rv, value) for rv, value in values.items()}
    draws = {x: posterior[rv.name].to_numpy() for rv in values for x in (rv, values[rv])}
    return labelled(model, over_draws(densities, draws)).assign_coords(
        {name: posterior[name] for name in RUNS}
    )


def labelled(model: Any, arrays: Mapping[str, Any], runs: tuple[str, ...] = RUNS) -> xr.Dataset:
    """Give arrays the dimensions and coordinates of the model's variables of the same names."""
    dims: Any = {
        name: list(model.named_vars_to_dims.get(name, ()))[: np.ndim(array) - len(runs)]
        for name, array in arrays.items()
    }
    coords: Any = {name: np.asarray(values) for name, values in model.coords.items() if values}
    return dict_to_dataset(dict(arrays), coords=coords, dims=dims, sample_dims=list(runs))


def constant_data(model: Any) -> xr.Dataset:
    """Return the model's data. PyMC's predictions compare them to tell what has been changed."""
    observed = {model.rvs_to_values[variable] for variable in model.observed_RVs}
    data = {x.name: _value(x) for x in model.data_vars if x not in observed}
    return labelled(model, data, runs=())


def as_groups(model: Any, posterior: xr.Dataset, statistics: xr.Dataset) -> xr.DataTree:
    """Return our sampler's draws as ArviZ's groups, with `log_prior` and `constant_data`."""
    groups = {"posterior": posterior, "sample_stats": statistics}
    groups |= {"log_prior": log_prior(model, posterior), "constant_data": constant_data(model)}
    return xr.DataTree.from_dict(groups)


def adopt(model: Any, idata: Any) -> xr.DataTree:
    """Return a copy of a user's trace of `model`, or of an extension of it, with a `log_prior`.

    A variable that `pm.do` fixed is given its value at every draw.
    """
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise InputError(
            f"Got {type(idata).__name__} with no group `posterior`; give what pm.sample returns."
        )
    tree, posterior = idata.copy(deep=True), idata["posterior"].to_dataset().copy(deep=True)
    constants: Any = tree.children.get("constant_data", {})
    shapes = pytensor.function(
        [], [variable.shape for variable in model.free_RVs], mode=uncompiled_mode()
    )()
    for variable, shape in zip(model.free_RVs, shapes, strict=True):
        name, shape = variable.name, tuple(shape.tolist())
        if name not in posterior and name in constants:
            fixed = np.broadcast_to(
                constants[name], [posterior.sizes[run] for run in RUNS] + [*shape]
            ).copy()
            posterior[name] = labelled(model, {name: fixed})[name].variable
        if name not in posterior:
            raise InputError(
                f"The trace has no draws of {name}. Sample the model that build returns for this "
                "specification, and keep all its variables."
            )
        posterior[name] = posterior[name].transpose(*RUNS, ...)
        if posterior[name].shape[2:] != shape:
            raise InputError(
                f"The draws of {name} have shape {posterior[name].shape[2:]}, where this model of "
                f"these data has {shape}. Give the data that the model was built from."
            )
    _check_data(model, tree)
    tree["posterior"] = posterior
    if "log_prior" not in tree.children:
        tree["log_prior"] = log_prior(model, posterior)
    return tree


def _check_data(model: Any, tree: xr.DataTree) -> None:
    theirs: Any = tree.children.get("observed_data", {})
    for variable in (variable for variable in model.observed_RVs if variable.name in theirs):
        ours, found = _value(model.rvs_to_values[variable]), theirs[variable.name].to_numpy()
        if ours.shape != found.shape or not np.allclose(
            ours[found == found], found[found == found]
        ):
            raise InputError(
                f"The trace is of other values of {variable.name} than these data hold. Give the "
                "data that the model was built from, with the same genes and transform."
            )


def _value(variable: Any) -> np.ndarray:
    if isinstance(variable, pytensor.compile.SharedVariable):
        return variable.get_value()
    return variable.eval(mode=uncompiled_mode())
