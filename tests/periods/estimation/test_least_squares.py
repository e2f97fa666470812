from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares

from bayescycle import InputError
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.least_squares import fit_each, fit_shared
from bayescycle.studies.cultures import liu_table, random_genes, simulate_culture
from tests.periods.many_starts import curve, least_sse

TIMES = np.arange(47.0)
PARAMETERS = ["amplitude", "period", "sigma", "phase", "intercept", "slope"]


@pytest.mark.parametrize(
    "times",
    [TIMES, TIMES + 18, TIMES - 6, np.repeat(TIMES[::2], 2), np.geomspace(0.5, 46, 40)],
    ids=["even", "late", "before release", "replicates", "uneven"],
)
def test_recovers_table_1_from_its_own_curves(times):
    truth = liu_table()[PARAMETERS]
    values = np.array([curve(times, *row) for row in truth.to_numpy()])
    values[::2, 5::7] = np.nan
    fits = fit_each(times, values, Bounds.for_times(times))
    for name in PARAMETERS:
        np.testing.assert_allclose(getattr(fits, name), truth[name], atol=1e-4)


def test_no_worse_than_many_starts_on_noise_with_gaps():
    data = simulate_culture(random_genes(6, cycling=0.3, shocked=0.3), tails=4, missing=0.1).data
    bounds, rng = Bounds.for_times(TIMES), np.random.default_rng(0)
    fits = fit_each(TIMES, data.values, bounds)
    for gene, series in enumerate(data.values):
        fitted = curve(TIMES, *(getattr(fits, name)[gene] for name in PARAMETERS))
        assert fits.sse[gene] == pytest.approx(np.nansum((series - fitted) ** 2), rel=1e-5)
        assert fits.sse[gene] <= least_sse(TIMES, series, bounds, rng, starts=15) * (1 + 1e-6)


def test_shared_fit_matches_scipy():
    values = simulate_culture(missing=0.1).data.values[:4]
    seen = ~np.isnan(values)

    def residuals(p):
        curves = [curve(TIMES, own[0], p[0], p[1], *own[1:]) for own in p[2:].reshape(4, 4)]
        return (curves - values)[seen]

    own = liu_table()[["amplitude", "phase", "intercept", "slope"]].to_numpy()[:4]
    expected = least_squares(residuals, np.r_[14.4, 0.07, own.ravel()], xtol=1e-12, ftol=1e-12)
    fits = fit_shared(TIMES, values, Bounds.for_times(TIMES))
    np.testing.assert_allclose([fits.period[0], fits.sigma[0]], expected.x[:2], rtol=1e-4)
    assert fits.sse.sum() == pytest.approx(2 * expected.cost, rel=1e-7)


def test_a_fixed_period_without_fading_is_a_cosinor():
    values = simulate_culture().data.values
    fits = fit_each(TIMES, values, replace(Bounds.for_times(TIMES, (15, 15)), sigma=0.0))
    angle = 2 * np.pi * TIMES / 15
    design = np.c_[np.cos(angle), np.sin(angle), np.ones(47), TIMES]
    coefficients, sse, *_ = np.linalg.lstsq(design, values.T)
    np.testing.assert_allclose(fits.sse, sse, rtol=1e-5)
    np.testing.assert_allclose(fits.amplitude, np.hypot(*coefficients[:2]), rtol=1e-5)


def test_any_nuisance_columns_are_fitted_beside_the_wave():
    nuisance = np.c_[np.ones(47), np.exp(-TIMES / 9), TIMES > 20]
    truth = np.array([0.5, 3.0, -1.0])
    values = np.array([curve(TIMES, 1.0, 15.0, 0.08, 2.0, 0, 0) + nuisance @ truth] * 2)
    values[1, 3::5] = np.nan
    fits = fit_each(TIMES, values, Bounds.for_times(TIMES), nuisance)
    np.testing.assert_allclose(fits.baseline, [truth] * 2, atol=1e-4)
    np.testing.assert_allclose([fits.period, fits.sigma], [[15] * 2, [0.08] * 2], atol=1e-4)


def test_chunks_give_each_gene_its_own_answer():
    values = simulate_culture(random_genes(3000)).data.values
    bounds = Bounds.for_times(TIMES)
    np.testing.assert_allclose(
        fit_each(TIMES, values, bounds).sse[-5:], fit_each(TIMES, values[-5:], bounds).sse
    )


@pytest.mark.parametrize(
    ("times", "period", "message"),
    [
        (np.repeat(np.arange(5.0), 3), None, "at least 6 distinct times"),
        (TIMES, (20, 10), "low then high"),
        (TIMES + 1e9, None, "from the release"),
    ],
)
def test_unusable_bounds_name_the_cause(times, period, message):
    with pytest.raises(InputError, match=message):
        Bounds.for_times(times, period)
