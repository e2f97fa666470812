"""Inference on the 18 HeLa markers of Liu et al. (2004)."""

import warnings

import arviz as az
import numpy as np
import pymc as pm
import pytest

import bayescycle as bc

MODELS = {
    "shared": bc.RandomPeriods(),
    "pooled": bc.RandomPeriods("pooled"),
    "per gene": bc.RandomPeriods("per_gene"),
    "no attenuation": bc.RandomPeriods(attenuation=False),
    "Student": bc.RandomPeriods(noise="student-t"),
    "paper": bc.RandomPeriods.paper(),
}


@pytest.fixture(scope="module")
def markers(public):
    return bc.read(public / "cycle" / "hela_markers.csv.gz")


def test_the_published_fit_and_its_tests_of_attenuation(markers):
    fit = bc.RandomPeriods.paper().fit(markers)
    assert fit.culture["estimate"][:2].tolist() == pytest.approx([14.474, 0.0699], rel=1e-3)
    table = fit.all_tests(resamples=500).set_index("test")
    assert (table.loc["gene_no_attenuation", "p_value"] < 0.05).sum() >= 14


def test_the_default_finds_one_fading_culture(markers):
    fit = bc.RandomPeriods().fit(markers)
    period, table = fit.summary().loc["period"], fit.tests.set_index("test")
    assert period["lower"] < 14.42 < period["upper"]
    assert table.loc["no_attenuation", "p_value"] < 0.001
    assert table.loc["common_period", "p_value"] > 0.05
    assert fit.notes == ()


@pytest.mark.study
def test_bic_prefers_a_shared_fading_period(markers):
    fits = {name: model.fit(markers) for name, model in MODELS.items()}
    table = bc.compare(fits)
    print("\n", table.to_string())
    for name in ("paper", "shared"):
        print(fits[name], fits[name].tests.to_string(), sep="\n")
    assert table.drop("pooled").index[0] == "shared"


@pytest.mark.study
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.long_only) for seed in range(1, 10))]
)
def test_default_sampling_converges(markers, seed):
    posterior = bc.RandomPeriods().sample(markers, seed=seed)
    verdict = posterior.verdict
    print(posterior if seed == 0 else verdict, flush=True)
    assert verdict.r_hat <= 1.01
    assert verdict.ess >= 1000
    assert verdict.divergences == 0


@pytest.mark.study
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.long_only) for s in (1, 2))]
)
@pytest.mark.parametrize(
    "model",
    [
        pytest.param(MODELS["per gene"], id="default"),
        pytest.param(bc.RandomPeriods.paper("per_gene"), id="paper", marks=pytest.mark.long_only),
    ],
)
def test_a_period_for_each_gene_converges(markers, model, seed):
    verdict = model.sample(markers, seed=seed).verdict
    print(verdict, flush=True)
    assert verdict.converged


@pytest.fixture(scope="module")
def posterior(markers):
    return bc.RandomPeriods().sample(markers)


@pytest.mark.study
@pytest.mark.filterwarnings("ignore:Numba will use object mode")  # NumPy draws the noise
def test_pymc_and_arviz_work_on_the_posterior(markers, posterior):
    built, idata = bc.RandomPeriods().build(markers), posterior.idata
    drawn = pm.sample_posterior_predictive(idata, built, progressbar=False).posterior_predictive
    predicted = drawn["expression"].mean(["chain", "draw"])
    agreement = np.corrcoef(predicted, idata.observed_data["expression"])[0, 1]
    theirs = pm.compute_log_likelihood(
        idata, model=built, extend_inferencedata=False, progressbar=False
    )
    own = ["period", "sigma"]
    sensitivity = az.psense_summary(idata, var_names=own, prior_var_names=own)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a large Pareto k or two
        loo = az.loo(idata)
    print("\n", agreement, sensitivity, loo, sep="\n")
    assert agreement > 0.8
    assert theirs["expression"].shape == idata.log_likelihood["expression"].shape
    assert (sensitivity["prior"] < 0.05).all()
    assert np.isfinite(loo.elpd)


@pytest.mark.study
@pytest.mark.parametrize("backend", ["jax", pytest.param("numba", marks=pytest.mark.long_only)])
def test_pymcs_own_sampler_gives_the_same_intervals(markers, posterior, backend):
    with warnings.catch_warnings(action="ignore"):
        trace = pm.sample(
            model=bc.RandomPeriods().build(markers),
            chains=2,
            backend=backend,
            random_seed=0,
            progressbar=False,
        )
        theirs = bc.RandomPeriods().from_trace(markers, trace)
    ours, limits = posterior.summary(), ["lower", "upper"]
    ratios = theirs.summary()["se"] / ours["se"]
    misses = (theirs.summary() - ours)[limits].abs().max(axis=1) / ours["se"]
    print("\n", theirs, ratios.describe(), misses.describe())
    assert ratios.between(0.85, 1.15).all()
    assert misses.max() < 0.5


@pytest.mark.study
def test_fit_and_posterior_agree_on_a_hundred_genes(public, markers):
    genome = bc.read(public / "cycle" / "hela.csv.gz")
    best = bc.RandomPeriods().fit(markers).screen(genome).sort_values("rank")["gene"][:100]
    fit = bc.RandomPeriods().fit(genome.select(best))
    with warnings.catch_warnings(action="ignore"):
        draws = bc.RandomPeriods().sample(fit.data, chains=2, draws=500).idata.posterior
    found = {
        n: (fit.cultures[0].point[n], draws[n].mean().item(), draws[n].std().item())
        for n in ("period", "sigma", "correlation")
    }
    print("\n", found)
    assert all(abs(mode - mean) < 0.6 * sd for mode, mean, sd in (found["period"], found["sigma"]))
    assert found["correlation"][0] == pytest.approx(found["correlation"][1], abs=0.07)


@pytest.mark.study
@pytest.mark.long_only
def test_loo_prefers_attenuation(markers):
    names = ("shared", "pooled", "per gene", "no attenuation")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the table has them
        posteriors = {name: MODELS[name].sample(markers) for name in names}
        tables = [bc.compare(posteriors, leave_out=unit) for unit in ("value", "time")]
    for table in tables:
        print("\n", table.to_string())
        assert table.loc["shared", "elpd"] > table.loc["no attenuation", "elpd"]


@pytest.mark.study
@pytest.mark.long_only
@pytest.mark.parametrize("name", ["pooled", "Student", "paper"])
def test_the_other_models_converge(markers, name):
    posterior = MODELS[name].sample(markers)
    print("\n", posterior)
    assert posterior.verdict.converged
