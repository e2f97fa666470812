"""The sampler on a model whose posterior is known, and the groups that it returns."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

from bayescycle import InputError, Prior
from bayescycle.inference.sampling.compilation import uncompiled_mode
from bayescycle.inference.sampling.draws import adopt, as_groups, evaluate
from bayescycle.inference.sampling.sampler import Sampler
from bayescycle.inference.sampling.target import Target

COUNTS = np.array([3, 40])


def rates(counts=COUNTS):
    with pm.Model(coords={"gene": ["a", "b", "c"][: len(counts)]}) as model:
        prior = Prior("Gamma", alpha=np.full(len(counts), 2.0), beta=0.5)
        rate = prior.variable("rate", start=counts, spread=counts**-0.5, dims="gene")
        Prior("Normal", mu=0, sigma=1).variable("other", mu=rate[0])
        pm.Poisson("count", rate, observed=pm.Data("counts", counts, dims="gene"), dims="gene")
    return model


def sample(sampler, model, stretch=None):
    target = Target(model, stretch, sampler.backend)
    positions, statistics = sampler.run(target, seed=0)
    return as_groups(model, target.draws(positions), statistics)


@pytest.fixture(scope="module")
def trace():
    return sample(Sampler(2000, 200, 2, None), rates(), "curvature")


@pytest.mark.parametrize("backend", ["numba", "jax"])
def test_draws_follow_the_conjugate_posterior(backend, trace):
    if backend == "jax":
        trace = sample(Sampler(2000, 200, 2, None, backend), rates())
    draws, exact = trace.posterior["rate"], stats.gamma(2 + COUNTS, scale=1 / 1.5)
    np.testing.assert_allclose(draws.mean(("chain", "draw")), exact.mean(), rtol=0.04)
    np.testing.assert_allclose(draws.std(("chain", "draw")), exact.std(), rtol=0.08)


def test_thinning_keeps_evenly_spaced_transitions(trace):
    thinned = sample(Sampler(500, 200, 2, None, thin=4), rates(), "curvature")
    for group, name in [("posterior", "rate"), ("sample_stats", "logp")]:
        np.testing.assert_array_equal(thinned[group][name], trace[group][name][:, ::4])


def test_a_repeated_run_learns_the_wide_direction_and_keeps_the_posterior():
    with pm.Model() as model:
        pm.Normal("x", pm.Normal("centre", 0, 3), 1, shape=30)
    sampler, target = Sampler(1000, 200, 2, None), Target(model)
    first = sampler.run(target, seed=0)
    per_step = []
    for positions, statistics in (first, sampler.repeat(target, first[0], seed=0)):
        draws = target.draws(positions)
        per_step.append(az.ess(draws)["centre"].item() / statistics["n_steps"].sum().item())
    assert per_step[1] > 5 * per_step[0]
    assert draws["centre"].std() == pytest.approx(3, rel=0.1)
    assert (draws["x"] - draws["centre"]).std() == pytest.approx(1, rel=0.03)


def test_pymc_and_arviz_take_the_trace(trace):
    model, trace = rates(), trace.copy()
    rate, other = trace.posterior["rate"], trace.posterior["other"]
    np.testing.assert_allclose(trace.log_prior["rate"], stats.gamma.logpdf(rate, 2, scale=2))
    np.testing.assert_allclose(trace.log_prior["other"], stats.norm.logpdf(other, rate[..., 0]))
    doubled = evaluate(model, trace.posterior, {"twice": 2 * model["rate"]})["twice"]
    np.testing.assert_allclose(doubled, 2 * rate)
    options = {"progressbar": False, "compile_kwargs": {"mode": uncompiled_mode()}}
    new = pm.sample_posterior_predictive(trace, model, random_seed=0, **options)
    assert new.posterior_predictive["count"][..., 1].mean() == pytest.approx(28, rel=0.03)
    pm.compute_log_likelihood(trace, model=model, **options)
    assert az.psense_summary(trace).loc["rate[b]", "prior"] > 0.05


def test_a_trace_is_adopted_only_if_it_is_of_the_model(trace):
    theirs = trace.copy()
    del theirs["log_prior"]
    assert adopt(rates(), theirs).log_prior.to_dataset().equals(trace.log_prior.to_dataset())
    with pytest.raises(InputError, match=r"shape \(2,\), where"):
        adopt(rates(np.array([1, 2, 3])), theirs)
    with pytest.raises(InputError, match=r"what pm\.sample returns"):
        adopt(rates(), trace.posterior.to_dataset())
    theirs["observed_data"] = xr.Dataset({"count": ("gene", [3, 41])})
    with pytest.raises(InputError, match="other values of count"):
        adopt(rates(), theirs)
    del theirs["observed_data"], theirs["posterior"]["other"]
    with pytest.raises(InputError, match="no draws of other"):
        adopt(rates(), theirs)
    theirs["constant_data"]["other"] = 2.5
    assert (adopt(rates(), theirs).posterior["other"] == 2.5).all()
