import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayescycle as bc
from bayescycle.periods.estimation.trajectory import trajectories
from bayescycle.periods.hypotheses.constraints import read_hypothesis
from bayescycle.periods.hypotheses.null_fit import fit_null
from bayescycle.studies.cultures import hela_markers, simulate_culture

GENES = pd.DataFrame(
    {"amplitude": 1.0, "phase": [0.04, 6.24, 1.0, 3.0], "slope": [0, 0, 0.03, 0], "noise": 0.25},
    index=["early", "late", "drifting", "opposite"],
)
DATA = simulate_culture(GENES, seed=3).data


@pytest.fixture(scope="module")
def fit():
    return bc.RandomPeriods.paper().fit(DATA)


def two_cultures(periods, sigmas=(0.073, 0.073)):
    parts = [
        simulate_culture(period=period, sigma=sigma, correlation=0.4, times=times, seed=seed).data
        for seed, (period, sigma, times) in enumerate(
            zip(periods, sigmas, [range(47), range(0, 50, 2)], strict=True)
        )
    ]
    return bc.TimeCourse.from_arrays(
        np.hstack([part.values for part in parts]),
        np.concatenate([part.times for part in parts]),
        genes=parts[0].genes,
        environments=["normal"] * 47 + ["tumour"] * 25,
    )


def test_a_nonlinear_hypothesis_follows_the_delta_method(fit):
    names = ["period", "sigma", "slope[late]"]
    period, sigma, slope = fit.summary().loc[names, "estimate"]
    h, jacobian = np.array([period * sigma - 1, slope]), np.array([[sigma, period, 0], [0, 0, 1]])
    statistic = h @ np.linalg.solve(jacobian @ fit.cov_params(names).to_numpy() @ jacobian.T, h)
    result = fit.wald_test(lambda p: [p["period"] * p["sigma"] - 1, p["slope[late]"]])
    assert (result.statistic, result.df) == (pytest.approx(statistic, rel=1e-5), 2)
    assert result.p_value == pytest.approx(stats.chi2.sf(statistic, 2), rel=1e-4)


def test_differences_of_phase_wrap(fit):
    early, late = fit.summary().loc[["phase[early]", "phase[late]"], "estimate"]
    assert late - early > 6
    by_text = fit.wald_test("phase[early] = phase[late]")
    by_function = fit.wald_test(lambda p: p["phase[late]"] - p["phase[early]"])
    assert by_text.statistic == pytest.approx(by_function.statistic)
    assert by_text.p_value > 0.01
    assert fit.wald_test("phase[early] = phase[late] = phase[drifting]").p_value < 1e-6


def test_the_null_fit_is_the_constrained_least_squares(fit):
    (culture,) = fit.cultures
    hypothesis = ["phase[early] = phase[drifting]", "period = 15"]
    constraints = read_hypothesis(hypothesis, fit._index, fit.summary())
    null = fit_null({0: culture.problem}, {0: culture.curves}, constraints)[0]
    panel = culture.problem.observations  # in alphabetical order: drifting, early, late, opposite

    def residuals(x):
        phases = x[[1, 1, 2, 3]]
        curves = np.c_[np.full(4, 15), np.full(4, x[0]), x[4:8], phases, x[8:12], x[12:]]
        return (panel.values - trajectories(panel.times, curves)).ravel()

    best = optimize.least_squares(residuals, np.r_[0.07, 0.5, 0, 3, np.ones(4), np.zeros(8)])
    sse = ((panel.values - trajectories(panel.times, null)) ** 2).sum()
    assert sse == pytest.approx(2 * best.cost, rel=1e-6)


def test_the_published_bootstrap_agrees_with_a_plain_loop():
    data = simulate_culture(GENES[:1], sigma=0.03, correlation=0.3, seed=2).data
    model, rng = bc.RandomPeriods.paper(), np.random.default_rng(0)

    def statistic(values):
        row = model.fit(bc.TimeCourse.from_arrays(values, data.times)).summary().loc["sigma"]
        return row["estimate"] / row["se"]

    null = (
        bc.RandomPeriods.paper(attenuation=False).fit(data).curves_at(times=data.times)["estimate"]
    )
    residuals, observed, above = data.values[0] - null.to_numpy(), statistic(data.values), []
    for starts in rng.integers(39, size=(200, 6)):
        drawn = np.concatenate([residuals[start : start + 9] for start in starts])[:47]
        above.append(statistic((null.to_numpy() + drawn)[None]) >= observed)
    result = model.fit(data).bootstrap_test("sigma = 0")
    assert 0.05 < np.mean(above) < 0.45
    assert result.p_value == pytest.approx(np.mean(above), abs=0.07)
    assert result.method == "moving-block bootstrap"


def test_the_common_period_statistic_is_the_wald_statistic_of_its_constraints(fit):
    own = bc.RandomPeriods.paper("per_gene").fit(DATA)
    names = [f"{name}[{gene}]" for name in ("period", "sigma") for gene in GENES.index]
    wald = own.wald_test(lambda p: np.diff(p[names].to_numpy().reshape(2, 4)))
    row = fit.all_tests(resamples=19).set_index("test").loc["common_period"]
    assert (row["statistic"], row["df"]) == (pytest.approx(wald.statistic, rel=1e-4), 6)


@pytest.mark.parametrize("method", ["whitened", "blocks"])
@pytest.mark.parametrize("periods", ["shared", "per_gene"])
def test_the_bootstrap_works_with_gaps_and_replicates(method, periods):
    data = simulate_culture(GENES, times=range(0, 46, 2), replicates=2, missing=0.15).data
    fit = bc.RandomPeriods(periods).fit(data.take_samples(np.arange(46) != 7))

    def p_value(hypothesis):
        return fit.bootstrap_test(hypothesis, method=method, resamples=99).p_value

    assert p_value("phase[early] = phase[opposite]") == 0.01
    assert p_value("amplitude[late] = 0") <= 0.05
    assert p_value("slope[early] = slope[late] = 0") > 0.05
    assert p_value(lambda p: p["amplitude[early]"] / p["amplitude[late]"] - 1) > 0.05


@pytest.mark.parametrize("method", ["one-step", "whitened", "blocks"])
def test_ready_made_tests_tell_true_from_false(method):
    def p_values(**truth):
        fit = bc.RandomPeriods().fit(simulate_culture(correlation=0.3, seed=1, **truth).data)
        return fit.all_tests(method=method, resamples=99).set_index("test")["p_value"]

    steady = p_values(sigma=0.0)
    assert min(steady["no_attenuation"], steady["common_period"]) > 0.05
    assert (steady["gene_no_attenuation"] <= 0.05).sum() <= 3
    fading = p_values(genes=hela_markers().assign(period=np.linspace(13, 16, 18)))
    assert max(fading["no_attenuation"], fading["common_period"]) <= 0.03
    assert (fading["gene_no_attenuation"] <= 0.05).sum() >= 9


def test_a_test_that_the_design_cannot_support_has_no_p_value():
    data = simulate_culture(times=range(0, 21, 3)).data
    table = bc.RandomPeriods(period_range=(10, 20)).fit(data).tests.set_index("test")
    assert table["p_value"].isna().tolist() == [False] + [True] * 19


def test_each_environment_has_its_own_culture():
    data = two_cultures([14.42, 15.9])
    fit = bc.RandomPeriods().fit(data)
    alone = bc.RandomPeriods().fit(data.environment("tumour")).summary()
    np.testing.assert_allclose(fit.summary().loc["phase[PLK, tumour]"], alone.loc["phase[PLK]"])
    assert fit.cov_params(["period[tumour]", "period[normal]"]).iloc[0].tolist() == [
        pytest.approx(alone.loc["period", "se"] ** 2),
        0,
    ]
    table = fit.tests.set_index("test")
    assert table.loc["same_period", "effect"] == pytest.approx(1.48, abs=0.4)
    assert table.loc["same_period", "p_value"] == 1 / 2001
    assert table.loc["same_sigma", "p_value"] > 0.05
    assert fit.bootstrap_test("period[normal] = period[tumour]", resamples=99).p_value == 0.01


def test_a_difference_in_sigma_is_seen_even_from_the_boundary():
    fit = bc.RandomPeriods().fit(two_cultures([14.42, 14.42], [0.0, 0.1]))
    assert fit.wald_test("sigma[normal] = sigma[tumour]").p_value < 1e-3
    assert fit.wald_test(lambda p: p["sigma[normal]"] - p["sigma[tumour]"]).p_value < 1e-3
    assert fit.wald_test("period[normal] = period[tumour]").p_value > 0.05


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("phase[erly] = 0", r"such as phase\[early\]"),
        (lambda p: p["T"], "no parameter 'T'"),
        ("period", "is an equation"),
        ("period = sigma", "like with like"),
        (["period = 14", "period = 15"], "follow from the others"),
        (lambda p: 1.0, "must involve the parameters"),
        ("amplitude[late] = 0", "has no phase"),
        ("sigma = -1", "cannot be negative"),
        (3, "an equation, a list"),
    ],
)
def test_bad_hypotheses_are_explained(fit, hypothesis, message):
    with pytest.raises(bc.InputError, match=message):
        fit.wald_test(hypothesis)


@pytest.mark.parametrize(
    ("hypothesis", "options", "message"),
    [
        ("period = 500", {}, "No curves within the range"),
        ("sigma = 0", {"resamples": 0}, "from 19"),
        ("sigma = 0", {"block_length": 47}, "from 1 to 46"),
        ("sigma = 0", {"method": "wild"}, "whitened, blocks"),
    ],
)
def test_bad_bootstraps_are_explained(fit, hypothesis, options, message):
    with pytest.raises(bc.InputError, match=message):
        fit.bootstrap_test(hypothesis, **options)
