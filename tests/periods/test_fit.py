from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayescycle as bc
from bayescycle.curves.quadrature import wave
from bayescycle.curves.wave_table import interpolated_waves
from bayescycle.periods.estimation.trajectory import PARAMETERS
from bayescycle.studies.cultures import hela_markers, random_genes, simulate_culture

CULTURE = simulate_culture(correlation=0.4, shared=0.25, missing=0.05, seed=3)
DATA = CULTURE.data


@pytest.fixture(scope="module")
def fit():
    return bc.RandomPeriods().fit(DATA)


def dense_means(summary, theta, data):
    """The paper's Eq. 1 by Gauss–Hermite quadrature, which is exact at so small a σ."""
    named = dict(zip(summary.index, theta, strict=True))
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    rows = []
    for gene in data.genes:
        period, sigma, amplitude, phase, intercept, slope = (
            named.get(f"{name}[{gene}]", named.get(name)) for name in PARAMETERS
        )
        angles = 2 * np.pi * data.times[:, None] / (period * np.exp(sigma * nodes)) + phase
        cycle = np.cos(angles) @ weights / weights.sum()
        rows.append(intercept + slope * data.times + amplitude * cycle)
    return np.array(rows)


@pytest.mark.parametrize("periods", ["shared", "per_gene"])
def test_the_published_sandwich_equals_a_dense_eq_2(periods):
    data = simulate_culture(hela_markers()[6:10], missing=0.1, replicates=2).data
    fit = bc.RandomPeriods.paper(periods).fit(data)
    summary, seen = fit.summary(), ~np.isnan(data.values)
    theta = summary["estimate"].to_numpy()
    steps = 1e-6 * np.eye(len(theta))
    slopes = [
        dense_means(summary, theta + s, data) - dense_means(summary, theta - s, data) for s in steps
    ]
    blocks = [v[rows] for v, rows in zip(np.stack(slopes, -1) / 2e-6, seen, strict=True)]
    sse = np.nansum((data.values - dense_means(summary, theta, data)) ** 2, axis=1)
    bread = np.linalg.inv(sum(v.T @ v for v in blocks))
    meat = sum(
        s / (len(v) - np.trace(v @ bread @ v.T)) * v.T @ v for s, v in zip(sse, blocks, strict=True)
    )
    dense = bread @ meat @ bread
    errors = np.sqrt(np.diag(dense))
    scale = np.outer(errors, errors)
    np.testing.assert_allclose(fit.cov_params() / scale, dense / scale, atol=1e-6)
    np.testing.assert_allclose(summary["se"], errors, rtol=1e-6)

    # The bands are the same covariance, carried to the curves.
    band = fit.curves_at(data.times[seen[0]], genes=data.genes[0])
    spread = np.sqrt(np.diag(blocks[0] @ dense @ blocks[0].T))
    np.testing.assert_allclose(band["upper"] - band["estimate"], 1.959964 * spread, rtol=1e-5)

    variance = sse.sum() / seen.sum()
    residuals = (data.values - dense_means(summary, theta, data))[seen]
    log_likelihood = stats.norm.logpdf(residuals, scale=np.sqrt(variance)).sum()
    assert fit.aic == pytest.approx(2 * (len(theta) + 1) - 2 * log_likelihood)
    assert fit.bic == pytest.approx(np.log(seen.sum()) * (len(theta) + 1) - 2 * log_likelihood)


def test_tabulated_waves_agree_with_the_quadrature():
    rng = np.random.default_rng(0)
    period, sigma = rng.uniform(5, 40, (200, 1)), rng.uniform(0, 1, (200, 1)) ** 3
    times = np.linspace(-3, 46, 30)
    many = interpolated_waves(times, period, sigma)
    for ours, direct in zip(many, interpolated_waves(times, period[:20], sigma[:20]), strict=True):
        np.testing.assert_allclose(ours[:20], direct, atol=1e-4 * np.abs(direct).max())


def test_the_default_recovers_the_truth(fit):
    summary, genes = fit.summary(0.999), fit.genes_at(0.999).set_index("gene")
    assert summary.loc["period", "lower"] < 14.42 < summary.loc["period", "upper"]
    assert summary.loc["sigma", "lower"] < 0.073 < summary.loc["sigma", "upper"]
    for name in ("amplitude", "phase", "intercept", "slope"):
        assert CULTURE.truth[name].between(genes[f"{name}_lower"], genes[f"{name}_upper"]).all()
    assert genes["shared"].mean() == pytest.approx(0.25, abs=0.12)
    assert (genes["noise"] / CULTURE.truth["noise"]).mean() == pytest.approx(1, abs=0.1)
    assert fit.notes == ()


def test_the_half_life_halves_the_wave(fit):
    period, sigma, half_life = fit.culture["estimate"]
    assert abs(wave(np.array(half_life), period, sigma)) == pytest.approx(0.5, abs=1e-3)


def test_criteria_use_the_likelihoods_maximum_whatever_the_priors(fit):
    sharp = bc.RandomPeriods(priors={"sigma": bc.Prior("HalfNormal", sigma=0.005)}).fit(DATA)
    assert sharp.summary().loc["sigma", "estimate"] < 0.06
    assert sharp.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-3)
    assert fit.parameter_count == 2 + 18 * 4 + 18 * 2 + 2


def test_the_serial_likelihood_has_the_maximum_that_scipy_finds():
    data = simulate_culture(hela_markers().loc[["PLK"]], correlation=0.5).data
    fit = bc.RandomPeriods().fit(data)
    summary, lags = fit.summary(), np.abs(data.times - data.times[:, None])

    def loss(x):
        noise = stats.multivariate_normal(cov=np.exp(2 * x[6]) * np.tanh(x[7]) ** lags)
        return -noise.logpdf(data.values[0] - dense_means(summary, x[:6], data)[0])

    best = optimize.minimize(loss, np.r_[summary["estimate"], -1.5, 0.3])
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-4)


def test_bic_prefers_the_model_behind_the_data(fit):
    others = {
        "own periods": bc.RandomPeriods("per_gene"),
        "no attenuation": bc.RandomPeriods(attenuation=False),
        "paper": bc.RandomPeriods.paper(),
    }
    table = bc.compare({"true": fit} | {name: model.fit(DATA) for name, model in others.items()})
    assert table.index[0] == "true"
    assert table["bic_diff"].iloc[1] > 10


@pytest.mark.parametrize(
    "other",
    [DATA.take(np.arange(17)), replace(DATA, values=2 * DATA.values)],
    ids=["fewer", "scaled"],
)
def test_compare_refuses_other_observations(fit, other):
    with pytest.raises(bc.InputError, match="not of the same observations"):
        bc.compare({"a": fit, "b": bc.RandomPeriods().fit(other)})


def test_student_noise_resists_outliers():
    values = DATA.values.copy()
    values[:, 20] += np.where(np.arange(18) % 2, 0, 1) * np.linspace(-4, 4, 18)
    values[np.arange(18), np.arange(18) * 2] += 3
    spoiled = replace(DATA, values=values)
    errors = {}
    for noise in ("gaussian", "student-t"):
        genes = bc.RandomPeriods(noise=noise).fit(spoiled).genes.set_index("gene")
        errors[noise] = (genes["amplitude"] - CULTURE.truth["amplitude"]).abs().mean()
    assert errors["student-t"] < 0.6 * errors["gaussian"]


@pytest.mark.parametrize("model", [bc.RandomPeriods(), bc.RandomPeriods.paper("per_gene")])
def test_order_and_the_unit_of_time_do_not_matter(model):
    data = simulate_culture(
        hela_markers()[::2], times=range(0, 40, 2), replicates=2, missing=0.1
    ).data
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(9), rng.permutation(40)
    shuffled = bc.TimeCourse.from_arrays(
        data.values[np.ix_(rows, columns)], 3600 * data.times[columns], genes=data.genes[rows]
    )
    first, second = model.fit(data), model.fit(shuffled)
    summary = first.summary()
    unit = summary.index.str.split("[").str[0].map({"period": 3600, "slope": 1 / 3600}).fillna(1)
    change = second.summary().loc[summary.index].div(unit.to_numpy(), axis=0) - summary
    assert change.div(summary["se"], axis=0).abs().max(axis=None) < 1e-3
    a, b = (
        f.all_tests(resamples=39).set_index(["test", "gene"]).sort_index() for f in (first, second)
    )
    np.testing.assert_allclose(a["p_value"], b["p_value"], rtol=1e-3)


def test_a_saved_fit_does_all_that_the_original_did(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bc.load(tmp_path / "fit.nc")
    assert loaded.model == fit.model
    assert loaded.bic == fit.bic
    for table in ("culture", "genes", "curves", "tests"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(fit, table))
    tests = [f.bootstrap_test("slope[PLK] = 0", resamples=19) for f in (fit, loaded)]
    assert tests[0] == tests[1]


def test_exact_data_are_fitted_exactly():
    data = simulate_culture(hela_markers().assign(noise=0.0)).data
    for model in (bc.RandomPeriods(), bc.RandomPeriods.paper()):
        fit = model.fit(data)
        np.testing.assert_allclose(fit.culture["estimate"][:2], [14.42, 0.073], rtol=1e-4)
        assert np.isfinite(fit.summary()).all(axis=None)


def test_a_culture_that_keeps_its_synchrony_has_finite_limits():
    fits = [bc.RandomPeriods().fit(simulate_culture(sigma=0, seed=seed).data) for seed in range(6)]
    sigmas = pd.DataFrame([fit.summary().loc["sigma"] for fit in fits])
    assert (sigmas["estimate"] == 0).any()
    assert (sigmas["lower"] == 0).all()
    assert sigmas["upper"].between(0.01, 0.06).all()


def test_a_period_can_be_fixed_or_given_a_prior():
    fixed = bc.RandomPeriods(period_range=(15, 15)).fit(DATA)
    assert "period" not in fixed.summary().index
    assert fixed.culture.loc[0, ["estimate", "lower", "upper"]].tolist() == [15, 15, 15]
    assert np.isfinite(fixed.tests["p_value"]).all()
    model = bc.RandomPeriods(priors={"period": bc.Prior("Normal", mu=24, sigma=0.01)})
    assert "period                ~ Normal(mu=24, sigma=0.01)" in repr(model)
    assert model.fit(DATA).summary().loc["period", "estimate"] == pytest.approx(24, abs=0.05)


@pytest.mark.parametrize(
    ("model", "data", "note"),
    [
        (bc.RandomPeriods(period_range=(15, 20)), DATA, "on a bound of its search range"),
        (bc.RandomPeriods(period_range=(5, 30)), DATA.take_samples(DATA.times < 12), "one cycle"),
        (bc.RandomPeriods(), DATA.take_samples(DATA.times < 11), "one cycle"),
        (
            bc.RandomPeriods(),
            simulate_culture(hela_markers().assign(amplitude=0)).data,
            "not cycle",
        ),
        (
            bc.RandomPeriods(period_range=(0.8, 20)),
            simulate_culture(sigma=0).data,
            "fits nearly as well",
        ),
    ],
)
def test_doubtful_fits_are_flagged(model, data, note):
    assert note in " ".join(model.fit(data).notes)


def test_odd_genes_are_left_out_and_twins_stay_apart():
    values = DATA.values[:6].copy()
    values[0], values[1, 4:] = 1.0, np.nan
    names = ["flat", "empty", "A", "A", "x = y", "007"]
    fit = bc.RandomPeriods().fit(bc.TimeCourse.from_arrays(values, DATA.times, genes=names))
    assert fit.genes["gene"].tolist() == ["A", "A (2)", "x = y", "007"]
    assert "flat, empty" in fit.notes[0]
    assert fit.wald_test("phase[x = y] = phase[A (2)]").df == 1


def test_a_genome_with_a_period_for_each_gene_falls_back_on_least_squares():
    fit = bc.RandomPeriods("per_gene").fit(simulate_culture(random_genes(600, cycling=1)).data)
    assert "by least squares" in fit.notes[0]
    assert fit.genes["period"].median() == pytest.approx(14.42, abs=0.1)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: bc.RandomPeriods("each"), "shared, per_gene, pooled"),
        (lambda: bc.RandomPeriods(period_range=(20, 10)), "low then high"),
        (lambda: bc.RandomPeriods(priors={"T": bc.Prior("HalfNormal", sigma=1)}), "It has period"),
        (lambda: bc.RandomPeriods(priors={"sigma": bc.Prior("Normal", mu=0, sigma=1)}), "beyond"),
        (lambda: bc.RandomPeriods(same="phase"), "or both"),
        (lambda: bc.RandomPeriods("per_gene", same="period"), "only with periods="),
        (lambda: bc.RandomPeriods().fit(DATA.take_samples(DATA.times < 5)), "6 distinct times"),
        (lambda: bc.RandomPeriods().fit(DATA.values), "must be a TimeCourse"),
        (lambda: bc.RandomPeriods().fit(DATA).summary(95), "such as 0.95"),
        (
            lambda: bc.RandomPeriods(priors={"period": bc.Prior("Normal", mu=900, sigma=9)}).fit(
                DATA
            ),
            "unit of the times",
        ),
    ],
)
def test_bad_input_is_explained(work, message):
    with pytest.raises(bc.InputError, match=message):
        work()
