"""The mixture's posterior on public data. `-m study -s` prints the figures of the manual."""

import warnings
from functools import partial

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayescycle as bc
from bayescycle.inference.verdict import ConvergenceWarning
from bayescycle.studies.engine import run_study
from tests.studies.bounds import figures

pytestmark = pytest.mark.study

# The tests need only the draws' means and covariances.
SHORT = {"draws": 400, "tune": 100, "chains": 1}


def read(public, name):
    (table,) = public.glob(f"*/{name}.expression.csv.gz")
    return bc.read(table, samples=table.with_name(f"{name}.samples.csv"))


def sample_briefly(data, seed=0):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return bc.EnvironmentMixture(8).sample(data, seed=seed, **SHORT)


def false_environments(data, rng, split):
    """Call one replicate of one condition another environment: at each time, or throughout."""
    data = data.environment(rng.choice(data.environment_names)).usable
    time = pd.factorize(data.times)[0]
    chosen = rng.choice(np.unique(data.replicates), time.max() + 1 if split == "random" else 1)
    labels = np.where(data.replicates == chosen[time % len(chosen)], "one", "others")
    # In one order of the samples, every split has the same design, and so the same compilation.
    order = np.lexsort([data.times, labels])
    false = bc.TimeCourse.from_arrays(
        data.values[:, order],
        data.times[order],
        environments=labels[order],
        replicates=data.replicates[order],
    )
    posterior = sample_briefly(false, int(rng.integers(1000)))
    for size in (0.1, 0.25):
        for q_value in posterior.test_environment(size=size)["q_value"]:
            yield {"method": "posterior", "target": str(size), "p_value": q_value, "null": True}


@pytest.mark.parametrize("name", ["influenza500", "fission"])
def test_replicates_of_one_condition_are_not_called_different(public, length, name):
    run, trial = length(6, 3), partial(false_environments, read(public, name))
    grid = {"split": ["random", "batches"]}
    study = run_study(trial, grid, repeats=run.repeats, workers=1, seed=100)
    assert study.repeats["p_value"].notna().all()
    run.assert_at_most(figures(study, "size"), 0.075)


def test_a_real_difference_is_found(public):
    data = read(public, "crypto_wakeup")
    data = data.take_samples(np.isin(data.environments, ["YPD25C", "YPD37C"]))
    posterior = sample_briefly(data)
    tests = {size: posterior.test_environment(size=size) for size in (0.1, 0.25)}
    print(pd.concat(tests).to_string())
    assert (tests[0.1]["q_value"] <= 0.05).sum() >= 5


SLOW = [
    *("influenza500", "eisen186", "fission", "crypto_wakeup", "gasch_stress", "gasch_starvation"),
    *("causton", "cglabrata", "rpos_cold", "rpos_stationary"),
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "name", ["cho386", *(pytest.param(name, marks=pytest.mark.long_only) for name in SLOW)]
)
def test_the_default_run_converges(public, name, seed):
    verdict = bc.EnvironmentMixture().sample(read(public, name), seed=seed).verdict
    print(name, verdict)
    assert verdict.converged


@pytest.mark.long_only
@pytest.mark.filterwarnings("ignore:Estimated shape parameter", "ignore:Numba will use object mode")
def test_pymcs_own_sampler_and_tools_agree_with_ours(public):
    fit = bc.EnvironmentMixture(5).fit(read(public, "cho386"))
    ours, model = fit.sample(), fit.build()
    trace = pm.sample(model=model, chains=4, random_seed=0, progressbar=False)
    # Without our whitened coordinates, a run of the default length is a little short of converged.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        theirs = fit.from_trace(trace)
    assert theirs.verdict.r_hat < 1.03
    widths = [each.curves["upper"] - each.curves["lower"] for each in (theirs, ours)]
    shifts = (theirs.curves["estimate"] - ours.curves["estimate"]) / ours.curves["se"]
    print((widths[0] / widths[1]).describe(), shifts.abs().max(), theirs.verdict)
    assert (widths[0] / widths[1]).median() == pytest.approx(1, abs=0.05)
    assert shifts.abs().max() < 0.3

    idata, options = ours.idata.copy(), {"model": model, "progressbar": False}
    new = pm.sample_posterior_predictive(idata, random_seed=0, **options).posterior_predictive
    predicted = new["expression"].mean(["chain", "draw", "gene"])
    assert np.corrcoef(predicted, idata.observed_data["expression"].mean("gene"))[0, 1] > 0.99
    pm.compute_log_likelihood(idata, **options)
    assert az.loo(idata).elpd == pytest.approx(az.loo(ours.idata).elpd, abs=0.1)
    assert az.psense_summary(ours.idata, var_names=["proportion"]).notna().all(axis=None)
