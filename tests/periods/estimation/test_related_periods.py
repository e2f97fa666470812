"""Fits of pooled periods, of environments with a period in common, and under priors on the wave."""

import numpy as np
import pytest

import bayescycle as bc
from bayescycle.studies.cultures import (
    hela_markers,
    random_genes,
    simulate_culture,
    simulate_cultures,
)


@pytest.fixture(scope="module")
def scattered():
    periods = 14.42 * np.exp(0.04 * np.random.default_rng(0).normal(size=18))
    return simulate_culture(hela_markers().assign(period=periods), correlation=0.3)


def test_pooled_periods_are_nearer_the_truth_than_own_ones(scattered, tmp_path):
    fits = {p: bc.RandomPeriods(p).fit(scattered.data) for p in ("shared", "per_gene", "pooled")}
    truth, pooled = scattered.truth["period"].to_numpy(), fits["pooled"]
    misses = {p: np.std(fits[p].genes["period"] - truth) for p in ("per_gene", "pooled")}
    assert misses["pooled"] < misses["per_gene"]
    culture = pooled.culture.set_index("parameter")
    assert culture.loc["period_spread", "lower"] < 0.04 < culture.loc["period_spread", "upper"]
    # The culture's period is known no better than the mean of 18 of its genes'.
    assert 0.8 < culture.loc["period", "se"] / (truth.std() / np.sqrt(18)) < 1.6
    assert pooled.parameter_count == fits["shared"].parameter_count + 2
    assert bc.compare(fits).index[0] == "pooled"
    assert pooled.wald_test("period = 15.5").p_value < 0.001
    pooled.save(tmp_path / "fit.nc")
    assert bc.load(tmp_path / "fit.nc").summary().equals(pooled.summary())


def test_one_period_needs_no_pooling():
    data = simulate_culture(correlation=0.3).data
    shared, pooled = (bc.RandomPeriods(p).fit(data) for p in ("shared", "pooled"))
    assert shared.bic < pooled.bic
    assert pooled.log_likelihood == pytest.approx(shared.log_likelihood, abs=3)


@pytest.mark.parametrize(("period", "best"), [(14.42, "same"), (15.2, "own")])
def test_bic_asks_whether_environments_have_the_same_period(period, best):
    data = simulate_cultures({"a": {}, "b": {"period": period}}, correlation=0.3)
    own, same = bc.RandomPeriods().fit(data), bc.RandomPeriods(same="period").fit(data)
    assert bc.compare({"own": own, "same": same}).index[0] == best
    assert same.parameter_count == own.parameter_count - 1
    assert same.log_likelihood <= own.log_likelihood + 1e-3


def test_a_common_period_is_the_weighted_mean_with_its_covariance(tmp_path):
    data = simulate_cultures({"a": {}, "b": {"times": range(30)}}, correlation=0.3)
    names = ["period[a]", "period[b]", "phase[PCNA, a]", "phase[PCNA, b]"]
    own, same = bc.RandomPeriods().fit(data), bc.RandomPeriods(same="period").fit(data)
    covariance, contrast = own.cov_params(names).to_numpy(), np.array([1, -1, 0, 0])
    gain = covariance @ contrast / (contrast @ covariance @ contrast)
    estimates = own.summary().loc[names, "estimate"].to_numpy()
    found = same.summary().loc[names, "estimate"]
    # The mode weighs the environments by their likelihoods, and the sandwich a little otherwise.
    misses = found - (estimates - gain * (contrast @ estimates))
    assert (misses.abs() < same.summary().loc[names, "se"]).all()
    assert found.iloc[0] == found.iloc[1]
    expected = covariance - np.outer(gain, contrast @ covariance)
    np.testing.assert_allclose(same.cov_params(names), expected, rtol=0.1)
    same.save(tmp_path / "fit.nc")
    assert bc.load(tmp_path / "fit.nc").curves.equals(same.curves)
    with pytest.raises(bc.InputError, match="fit without `same`"):
        same.all_tests()


def test_aicc_is_that_of_hurvich_and_tsai_for_one_gene():
    data = simulate_culture(hela_markers()[:1], times=range(0, 40, 2)).data
    fit = bc.RandomPeriods.paper().fit(data)
    assert fit.aicc == pytest.approx(-2 * fit.log_likelihood + 2 * 7 * 20 / (20 - 7 - 1))


def test_the_serial_correlation_is_not_absorbed_by_the_curves():
    data = simulate_culture(random_genes(100, cycling=1, shocked=0, correlation=(0.3, 0.3))).data
    (culture,) = bc.RandomPeriods().fit(data).cultures
    assert culture.point["correlation"] == pytest.approx(0.3, abs=0.04)


def test_priors_on_amplitude_and_phase_move_the_fit():
    data = simulate_culture(hela_markers()[:1].assign(amplitude=1.0, phase=6.2)).data
    priors = {
        "amplitude": bc.Prior("Uniform", lower=0, upper=0.7),
        "phase": bc.Prior("Normal", mu=0.2, sigma=0.001),
    }
    gene = bc.RandomPeriods(priors=priors).fit(data).genes.iloc[0]
    assert [gene["amplitude"], gene["phase"]] == pytest.approx([0.7, 0.2], abs=0.002)
