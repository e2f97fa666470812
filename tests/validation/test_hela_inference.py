"""Inference on the 18 HeLa markers of Liu et al. (2004)."""

import warnings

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
@pytest.mark.long_only
def test_loo_prefers_attenuation(markers):
    names = ("shared", "pooled", "per gene", "no attenuation")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the table has them
        posteriors = {name: MODELS[name].sample(markers) for name in names}
        table = bc.compare(posteriors)
    print("\n", table.to_string(), *[p.verdict for p in posteriors.values()], sep="\n")
    assert table.loc["shared", "elpd"] > table.loc["no attenuation", "elpd"]


@pytest.mark.study
@pytest.mark.long_only
@pytest.mark.parametrize("name", ["pooled", "Student", "paper"])
def test_the_other_models_converge(markers, name):
    posterior = MODELS[name].sample(markers)
    print("\n", posterior)
    assert posterior.verdict.converged
