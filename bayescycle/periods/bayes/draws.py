"""Sampling the built model, and giving anyone's draws of it the groups that ArviZ expects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.sampling.compilation import uncompiled_mode
from bayescycle.inference.sampling.diagnostics import diagnose
from bayescycle.inference.sampling.draws import (
    RUNS,
    adopt,
    as_groups,
    constant_data,
    evaluate,
    labelled,
)
from bayescycle.inference.sampling.sampler import Judged, Sampler
from bayescycle.inference.sampling.target import Target
from bayescycle.inference.verdict import Verdict
from bayescycle.periods.bayes.culture_draws import culture_draws
from bayescycle.periods.bayes.graph import build_model
from bayescycle.periods.bayes.layout import Layout
from bayescycle.periods.bayes.pivoting import pivoted, unpivoted, wide_directions
from bayescycle.periods.bayes.pointwise import log_likelihood_by_value
from bayescycle.periods.estimation.trajectory import ANGLES

# Independent environments' chains together are one chain of the whole model.
_COMBINE = {"diverging": "any", "maxdepth_reached": "any", "depth": "max", "step_size": "min"}
# A weak gene can hold a chain in a minor mode, so a run may need to be longer. With more values
# than this in one run, that would take most of an hour.
_MOST_VALUES_TO_LENGTHEN = 5000
# With more variables, multiplying by a whole matrix would cost as much as the gradient.
_MOST_WHITENED = 300


def sample_posterior(data: TimeCourse, layout: Layout, sampler: Sampler, seed: int) -> Judged:
    """Return draws of `build_model(layout)`, and their verdict.

    Three things make that faster, and none changes the posterior: environments that share nothing
    are sampled one at a time, the waves are `pivoted`, and the sampler reads them from a table.
    """
    parts = layout.in_fixed_order().independent_parts()
    seeds = np.random.default_rng(seed).integers(2**63, size=len(parts)).tolist()
    judged = [_sample_part(part, sampler, own) for part, own in zip(parts, seeds, strict=True)]
    trees, verdicts = zip(*judged, strict=True)
    posterior, statistics = _joined(trees, layout)
    model = build_model(layout)
    posterior = posterior.sel(gene=list(model.coords["gene"]))
    tree = _completed(data, layout, as_groups(model, posterior, statistics))
    names = [part.environments[0] for part in parts]
    return tree, Verdict.of_all(dict(zip(names, verdicts, strict=True)))


def _sample_part(layout: Layout, sampler: Sampler, seed: int) -> Judged:
    built = build_model(layout)
    model = pivoted(built, layout)
    stretch: Any = "curvature" if _suits_whitening(layout) else wide_directions(model, layout)

    def judge(moved: xr.Dataset, statistics: xr.Dataset) -> Judged:
        posterior = labelled(built, unpivoted(moved, layout))
        tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics})
        return _judged(layout, built, tree)

    values = sum(problem.observations.values.size for problem in layout.problems)
    return sampler.until_converged(
        Target(model, stretch, sampler.backend),
        judge,
        seed=seed,
        affordable=values <= _MOST_VALUES_TO_LENGTHEN,
    )


def _joined(trees: Sequence[xr.DataTree], layout: Layout) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the draws and the statistics of the whole model, from its independent parts'."""
    draws, statistics = (
        [tree[group].to_dataset() for tree in trees] for group in ("posterior", "sample_stats")
    )
    if len(trees) == 1:
        return draws[0], statistics[0]
    posterior = xr.concat(draws, "environment", data_vars="all").transpose(..., "environment")
    stacked = xr.concat(statistics, "environment").data_vars.items()
    combined = {
        name: getattr(x, _COMBINE.get(str(name), "sum"))("environment") for name, x in stacked
    }
    return posterior.assign_coords(environment=list(layout.environments)), xr.Dataset(combined)


def _suits_whitening(layout: Layout) -> bool:
    """Whether the curvature at the mode describes the posterior, and is small enough to use."""
    problem = layout.problems[0]
    size = sum(np.size(value) for start in layout.starts for value in start.point.values())
    return problem.periods == "shared" and not problem.polar_priors and size <= _MOST_WHITENED


def adopt_trace(data: TimeCourse, layout: Layout, idata: Any) -> Judged:
    """Return a user's draws of the model, or of an extension of it, in the form of our own."""
    model = build_model(layout)
    tree, verdict = _judged(layout, model, adopt(model, idata))
    if "constant_data" not in tree.children:
        tree["constant_data"] = constant_data(model)
    return _completed(data, layout, tree), verdict


def _judged(layout: Layout, model: pm.Model, tree: xr.DataTree) -> Judged:
    """Add the genes' parameters to the draws, and judge the chains.

    What varies with `time` is left out, since it would be as large as the log-likelihood.
    """
    posterior = _with_one_sign(tree.posterior.to_dataset(), layout)
    wanted = {
        variable.name: variable
        for variable in model.deterministics
        if variable.name not in posterior and "time" not in model.named_vars_to_dims[variable.name]
    }
    if wanted:
        derived = labelled(model, evaluate(model, posterior, wanted))
        posterior = posterior.assign({name: x.variable for name, x in derived.items()})
    tree["posterior"] = posterior
    names = [str(name) for name, draws in posterior.items() if "time" not in draws.dims]
    return tree, diagnose(tree, names, ANGLES)


def _completed(data: TimeCourse, layout: Layout, tree: xr.DataTree) -> xr.DataTree:
    """Add the pointwise log-likelihood and the data."""
    posterior = tree["posterior"].to_dataset()
    cultures = culture_draws(posterior, layout.problems, [start.pivot for start in layout.starts])
    observed, design = _observations(data, layout)
    pointwise = ((*RUNS, "observation"), log_likelihood_by_value(cultures))
    coords = {name: posterior[name] for name in RUNS} | {"observation": observed["observation"]}
    for group, ours in [
        ("log_likelihood", xr.Dataset({"expression": pointwise}, coords)),
        ("observed_data", observed),
    ]:
        tree[group] = tree[group].to_dataset().assign(ours) if group in tree.children else ours
    tree["constant_data"] = _with_design(tree["constant_data"].to_dataset(), design)
    return tree


def _with_one_sign(posterior: xr.Dataset, layout: Layout) -> xr.Dataset:
    """The common factor's sign is arbitrary under a symmetric prior. Take that of the mode."""
    if "loading" not in layout.names:
        return posterior
    prior, probes = layout.prior("loading"), np.array([0.5, 1.5])
    if not np.allclose(prior.log_density(probes), prior.log_density(-probes)):
        return posterior
    at_mode = layout.gather("loading", [start.point.get("loading") for start in layout.starts])
    agreement = (posterior["loading"] * at_mode).sum("gene")
    return posterior.assign(loading=posterior["loading"] * xr.where(agreement < 0, -1, 1))


def _observations(data: TimeCourse, layout: Layout) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the values that are present, and the gene and the sample of each."""
    places = []
    for problem in layout.problems:
        rows, columns = np.nonzero(problem.observations.seen)
        places.append([problem.observations.rows[rows], problem.observations.columns[columns]])
    rows, columns = np.concatenate(places, axis=1)
    design: dict[str, Any] = {
        "gene": layout.labels[rows].astype(str),
        "environment": data.environments[columns].astype(str),
        "time": data.times[columns],
        "replicate": data.replicates[columns].astype(str),
    }
    coords = {"observation": np.arange(len(rows))}
    return (
        xr.Dataset({"expression": ("observation", data.values[rows, columns])}, coords),
        xr.Dataset({name: ("observation", values) for name, values in design.items()}, coords),
    )


def _with_design(constants: xr.Dataset, design: xr.Dataset) -> xr.Dataset:
    """Join the model's data and the design, whose columns have the names of some dimensions."""
    constants = constants.drop_vars(list(design), errors="ignore")
    clashes = {name: f"{name}_index" for name in design if name in constants.dims}
    return design.merge(constants.rename_dims(clashes))


def sample_prior(data: TimeCourse, layout: Layout, draws: int, seed: int) -> xr.DataTree:
    """Return the prior, the prior predictive and the observed data."""
    tree = pm.sample_prior_predictive(
        draws, build_model(layout), random_seed=seed, compile_kwargs={"mode": uncompiled_mode()}
    )
    design = _observations(data, layout)[1]
    tree["constant_data"] = _with_design(tree["constant_data"].to_dataset(), design)
    return tree
