"""From the PyMC model to all that a posterior holds, whoever drew from it."""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import xarray as xr

from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.predictive import misfits, prior_misfits
from bayescycle.inference.sampling.compilation import uncompiled_mode
from bayescycle.inference.sampling.diagnostics import diagnose, warn_unless_converged
from bayescycle.inference.sampling.draws import adopt, as_groups, evaluate, labelled, log_prior
from bayescycle.inference.sampling.sampler import Judged, Sampler
from bayescycle.inference.sampling.target import Target
from bayescycle.inference.verdict import Verdict
from bayescycle.mixture.bayes.anchors import Anchors
from bayescycle.mixture.bayes.draws import parameter_draws, relabel, with_tables
from bayescycle.mixture.bayes.pointwise import add_pointwise, draws_of_means
from bayescycle.mixture.bayes.predictive import FEATURES, posterior_check, prior_check
from bayescycle.mixture.estimation.estimate import PointEstimate

_PRIOR_DRAWS = 400
# In a continuum, genes pass slowly between small clusters, and a run may need to be longer. With
# more values than this, that would take hours.
_MOST_VALUES_TO_LENGTHEN = 500_000


class Sampled(NamedTuple):
    """The fields of `MixturePosterior` that come from the draws."""

    idata: xr.DataTree
    verdict: Verdict
    memberships: np.ndarray
    misfits: tuple[str, ...]


class Built(NamedTuple):
    """A PyMC model, and what it was built from."""

    model: pm.Model
    estimate: PointEstimate
    data: TimeCourse
    anchors: Anchors


def sample_posterior(built: Built, sampler: Sampler, seed: int) -> Sampled:
    """Sample the model of an estimate, in coordinates that are white at its mode."""
    idata, verdict = sampler.until_converged(
        Target(built.model, "curvature", sampler.backend),
        lambda draws, statistics: _judged(built, as_groups(built.model, draws, statistics)),
        seed=seed,
        affordable=built.estimate.observations.values.size <= _MOST_VALUES_TO_LENGTHEN,
        normal_modes=True,
    )
    return _completed(built, idata, verdict, seed)


def adopt_trace(built: Built, idata: Any) -> Sampled:
    """Take a user's draws of the model, or of an extension of it."""
    return _completed(built, *_judged(built, adopt(built.model, idata)), seed=0)


def sample_prior(model: pm.Model, draws: int, seed: int) -> Any:
    """Return draws of the priors, and of the genes under them."""
    options = {"random_seed": seed, "compile_kwargs": {"mode": uncompiled_mode()}}
    return pm.sample_prior_predictive(draws, model, **options)


def _judged(built: Built, idata: xr.DataTree) -> Judged:
    """Number the clusters of each draw as the fit does, and then judge the chains."""
    model, posterior = built.model, idata["posterior"].to_dataset()
    sampled = [
        str(name)
        for name in posterior.data_vars
        if name not in {x.name for x in model.deterministics}
    ]
    if "sample_shift" in model.named_vars and "sample_shift" not in posterior:
        shift = evaluate(model, posterior, {"sample_shift": model["sample_shift"]})
        posterior = posterior.assign(labelled(model, shift)["sample_shift"].to_dataset())
    # Anchors fix the numbers themselves.
    if not built.anchors.genes.size and relabel(built.estimate, posterior):
        idata["log_prior"] = idata["log_prior"].to_dataset().assign(log_prior(model, posterior))
    idata["posterior"] = posterior
    return idata, diagnose(idata, sampled)


def _completed(built: Built, idata: xr.DataTree, verdict: Verdict, seed: int) -> Sampled:
    model, estimate, data, anchors = built
    warn_unless_converged(verdict)
    posterior = idata["posterior"].to_dataset()
    draws = parameter_draws(estimate, posterior)
    idata["posterior"] = with_tables(estimate, posterior, draws)
    draws = draws_of_means(estimate, posterior, draws)
    memberships = add_pointwise(estimate, data, anchors, idata, draws)
    found = misfits(posterior_check(estimate, draws, 0.95, seed), FEATURES)
    return Sampled(idata, verdict, memberships, _prior_misfits(model, estimate, seed) + found)


def _prior_misfits(model: pm.Model, estimate: PointEstimate, seed: int) -> tuple[str, ...]:
    names = [name for name in ("curve", "noise_scale") if name in model.named_vars]
    try:
        drawn = pm.draw([model[n] for n in names], _PRIOR_DRAWS, seed, mode=uncompiled_mode())
    except NotImplementedError:
        return ()  # A flat prior has no draws, and rules nothing out.
    table = prior_check(estimate, dict(zip(names, drawn, strict=True)), 0.95)
    # Priors that allow far larger curves than the data show are only vague.
    return prior_misfits(table[(table["statistic"] != "curve_size") | (table["p_value"] < 0.5)])
