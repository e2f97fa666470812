"""Sampling each environment, and gathering the draws into one DataTree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.sampling.compilation import uncompiled_mode
from bayescycle.inference.sampling.sampler import Sampler
from bayescycle.parallel import map_chunks
from bayescycle.periods.bayes.graph import build_model, culture_model
from bayescycle.periods.bayes.pointwise import VALUES_PER_CHUNK, Conditionals
from bayescycle.periods.bayes.starts import Start
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import PARAMETERS
from bayescycle.periods.tables import gene_labels

_COORDINATES_ONLY = {"level", "period_offset", "sigma_offset"}
# Beyond this many entries, single precision halves the memory at no cost to LOO.
_DOUBLE_ENTRIES = 10_000_000
# The environments are independent, so their chains together are one chain of the whole model.
_COMBINE = {"diverging": "any", "maxdepth_reached": "any", "depth": "max", "step_size": "min"}


def sample_posterior(
    data: TimeCourse, starts: Sequence[Start], sampler: Sampler, seed: int
) -> xr.DataTree:
    """Return the draws of every environment, with their pointwise log-likelihood."""
    problems = tuple(start.problem for start in starts)
    seeds = np.random.default_rng(seed).integers(2**63, size=len(starts)).tolist()
    shape = (sampler.chains, sampler.draws, sum(p.observations.counts.sum() for p in problems))
    pointwise = np.empty(shape, float if np.prod(shape) <= _DOUBLE_ENTRIES else np.float32)
    ends = np.cumsum([problem.observations.counts.sum() for problem in problems])
    blocks = np.split(pointwise.reshape(-1, shape[-1]), ends[:-1], axis=1)

    draws, statistics = [], []
    for start, block, own_seed in zip(starts, blocks, seeds, strict=True):
        tree = run_chains(data, start, sampler, own_seed)
        draws.append(_derive(start, tree.posterior.to_dataset(), block))
        statistics.append(tree.sample_stats.to_dataset())
    posterior, stats = draws[0], statistics[0]
    if len(starts) > 1:
        posterior = _join(draws).assign_coords(environment=list(data.environment_names))
        stacked = xr.concat(statistics, "environment").data_vars.items()
        stats = xr.Dataset(
            {name: getattr(x, _COMBINE.get(str(name), "sum"))("environment") for name, x in stacked}
        )
    observed, design = _observations(data, problems)
    likelihood = {"expression": (("chain", "draw", "observation"), pointwise)}
    return xr.DataTree.from_dict(
        {
            "posterior": posterior.assign_coords(gene=gene_labels(data).tolist()),
            "sample_stats": stats,
            "log_likelihood": xr.Dataset(likelihood, {**stats.coords, **observed.coords}),
            "observed_data": observed,
            "constant_data": design,
        }
    )


def run_chains(data: TimeCourse, start: Start, sampler: Sampler, seed: int) -> xr.DataTree:
    """Return the draws of one environment's free variables."""
    model = culture_model(data, start, for_sampler=True)
    return sampler.run(model, start.shared_directions(), seed=seed)


def _derive(start: Start, free: xr.Dataset, pointwise: np.ndarray) -> xr.Dataset:
    """Return the draws in the paper's parameters, and fill in the pointwise log-likelihood."""
    problem, observations = start.problem, start.problem.observations
    point = {str(n): x.to_numpy().reshape(-1, *problem.shape(str(n))) for n, x in free.items()}
    if "loading" in point and not problem.priors["loading"].parameters["mu"]:
        # The factor's sign is arbitrary; take the one that agrees with the mode.
        agreement = point["loading"] @ start.mode.point["loading"]
        point["loading"] = point["loading"] * np.where(agreement < 0, -1, 1)[:, None]
    curves = np.empty((len(pointwise), len(observations.values), len(PARAMETERS)))
    conditionals = Conditionals(observations)

    def evaluate(chunk: slice) -> None:
        some = {name: values[chunk] for name, values in point.items()}
        whole = problem.curves(some, start.mode.pivot)
        means, curves[chunk] = problem.means(whole), whole[..., : len(PARAMETERS)]
        pointwise[chunk] = conditionals.log_density(
            (observations.filled - means) * observations.seen, some
        )

    map_chunks(evaluate, len(curves), VALUES_PER_CHUNK // observations.values.size)

    derived = dict(zip(PARAMETERS, np.moveaxis(curves, -1, 0), strict=True))
    named = {name: point[name] for name in PARAMETERS[:2] if name in point}
    named |= {name: derived[name] for name in PARAMETERS[2:]}
    named |= {f"gene_{name}": derived[name] for name in PARAMETERS if f"{name}_spread" in point}
    named |= {name: x for name, x in point.items() if name not in {*named, *_COORDINATES_ONLY}}
    if not problem.is_per_gene("noise"):
        named["noise"] = named["noise"][:, 0]
    runs, variables = (free.sizes["chain"], free.sizes["draw"]), {}
    for name, values in named.items():
        values = observations.in_input_order(values, 1) if values.ndim > 1 else values
        dims = ("chain", "draw", "gene", f"{name}_column")[: values.ndim + 1]
        variables[name] = (dims, values.reshape(*runs, *values.shape[1:]))
    return xr.Dataset(variables, {name: free[name] for name in ("chain", "draw")})


def _join(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """Stack environments; a parameter that one of them lacks is NaN there."""
    return xr.concat(parts, "environment", data_vars="all").transpose(..., "environment")


def _observations(data: TimeCourse, problems: Sequence[Problem]) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the values that are present, and the gene and the sample of each."""
    places = []
    for problem in problems:
        rows, columns = np.nonzero(problem.observations.seen)
        places.append([problem.observations.rows[rows], problem.observations.columns[columns]])
    rows, columns = np.concatenate(places, axis=1)
    design: dict[str, Any] = {
        "gene": gene_labels(data)[rows].astype(str),
        "environment": data.environments[columns].astype(str),
        "time": data.times[columns],
        "replicate": data.replicates[columns].astype(str),
    }
    coords = {"observation": np.arange(len(rows))}
    return (
        xr.Dataset({"expression": ("observation", data.values[rows, columns])}, coords),
        xr.Dataset({name: ("observation", values) for name, values in design.items()}, coords),
    )


def sample_prior(data: TimeCourse, starts: Sequence[Start], draws: int, seed: int) -> xr.DataTree:
    """Return the prior, the prior predictive and the observed data."""
    tree = pm.sample_prior_predictive(
        draws,
        build_model(data, starts),
        random_seed=seed,
        compile_kwargs={"mode": uncompiled_mode()},
    )
    tree["constant_data"] = _observations(data, [start.problem for start in starts])[1]
    return tree
