"""Every kind of model from its PyMC graph to its tables, in runs too short to need a compiler.

That they converge is shown by the studies.
"""

import numpy as np
import pymc as pm
import pytest

import bayescycle as bc
from bayescycle.inference.sampling.compilation import uncompiled_mode
from bayescycle.inference.verdict import ConvergenceWarning
from tests.periods.bayes.kinds import KINDS

pytestmark = pytest.mark.usefixtures("uncompiled_sampler")
UNCOMPILED = {"compile_kwargs": {"mode": uncompiled_mode()}, "progressbar": False}


def brief(model, data):
    with pytest.warns(ConvergenceWarning):
        return model.sample(data, draws=10, tune=10, chains=1)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_every_table_and_draws_of_the_built_model(kind, tmp_path):
    model, data = KINDS[kind]
    brief(model, data).save(tmp_path / "fit.nc")
    posterior, built = bc.load(tmp_path / "fit.nc"), model.build(data)
    names = {variable.name for variable in built.free_RVs}
    assert names == set(posterior.idata.log_prior) <= set(posterior.idata.posterior)
    assert np.isfinite(posterior.idata.log_likelihood["expression"]).all()
    assert np.isfinite(posterior.predictive().posterior_predictive["expression"]).all()
    assert np.isfinite(posterior.summary()).all(axis=None)
    assert posterior.predictive_check()["p_value"].between(0, 1).all()
    assert "Do not trust" in repr(posterior)
    assert posterior.genes.query("environment == 'a'")["gene"].tolist() == data.genes.tolist()

    new = pm.sample_posterior_predictive(
        posterior.idata, built, var_names=["mean", "expression"], random_seed=0, **UNCOMPILED
    ).posterior_predictive.mean(["chain", "draw"])
    assert np.corrcoef(new["expression"], posterior.idata.observed_data["expression"])[0, 1] > 0.6
    ours = posterior.curves_at(new["time"].to_numpy()).query("environment == 'a'")["estimate"]
    theirs = new["mean"].isel(environment=0, missing_dims="ignore")
    np.testing.assert_allclose(ours, theirs.to_numpy().ravel(), atol=1e-4)


@pytest.fixture
def sampled():
    model, data = KINDS["default"]
    return brief(model, data), model.build(data)


def predict(posterior, built, *names):
    tree = pm.sample_posterior_predictive(posterior.idata, built, var_names=names, **UNCOMPILED)
    return tree.posterior_predictive


@pytest.mark.parametrize("setting", [{"sigma": 0.0}, {"period": 20.0}])
def test_setting_the_culture_leaves_amplitudes_and_phases_alone(sampled, setting):
    posterior, built = sampled
    new = predict(posterior, pm.do(built, setting), "amplitude", "phase", "mean")
    draws = posterior.idata.posterior.to_dataset().assign(setting)
    np.testing.assert_allclose(new["amplitude"], draws["amplitude"])
    np.testing.assert_allclose(new["phase"], draws["phase"])
    last = {n: draws[n].isel(chain=0, draw=-1, gene=0, missing_dims="ignore").item() for n in draws}
    times = new["time"].to_numpy()
    periods = last["period"] * np.exp(last["sigma"] * np.linspace(-6, 6, 601))
    cells = np.cos(2 * np.pi * times / periods[:, None] + last["phase"])
    wave = np.average(cells, axis=0, weights=np.exp(-(np.linspace(-6, 6, 601) ** 2) / 2))
    expected = last["intercept"] + last["slope"] * times + last["amplitude"] * wave
    np.testing.assert_allclose(new["mean"][0, -1, 0], expected, atol=1e-6)


def test_the_mean_is_predicted_at_new_times(sampled):
    posterior, built = sampled
    times = [-1.0, 2.5, 60.0]
    pm.set_data({"times": times}, built, coords={"time": times})
    mean = predict(posterior, built, "mean")["mean"].mean(["chain", "draw"]).to_numpy()
    np.testing.assert_allclose(mean.ravel(), posterior.curves_at(times)["estimate"], atol=1e-4)
    with pytest.raises(AssertionError, match="only at the sampled times"):
        predict(posterior, built, "expression")


def test_a_trace_with_a_changed_mean_is_scored_by_that_mean(sampled):
    posterior, built = sampled
    model, data = KINDS["default"]
    trace = posterior.idata.copy()
    trace["posterior/mean"] = predict(posterior, built, "mean")["mean"]
    with pytest.warns(ConvergenceWarning):
        same = model.from_trace(data, trace)
    trace["posterior/mean"] = trace["posterior/mean"] + 1
    with pytest.warns(ConvergenceWarning):
        shifted = model.from_trace(data, trace)
    pointwise = [p.idata.log_likelihood["expression"] for p in (posterior, same, shifted)]
    np.testing.assert_allclose(pointwise[1], pointwise[0], atol=1e-3)
    assert pointwise[2].sum() < pointwise[0].sum() - 100
    assert same.summary().equals(posterior.summary())


def test_priors_that_rule_out_the_data_are_a_warning():
    model = bc.RandomPeriods(priors={"level": bc.Prior("Normal", mu=8, sigma=0.5)})
    with pytest.warns(UserWarning, match="prior predictive check fails for level"):
        model.sample_prior(KINDS["default"][1])
    assert "prior predictive check fails for level" in " ".join(
        brief(model, KINDS["default"][1]).notes
    )
