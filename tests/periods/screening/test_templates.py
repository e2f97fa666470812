import numpy as np
import pandas as pd
import pytest
from scipy.stats import iqr

import bayescycle as bc
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.screening.own_fits import own_fits
from bayescycle.studies.cultures import random_genes, simulate_culture
from tests.periods.many_starts import curve

TIMES = np.arange(47.0)


@pytest.fixture(scope="module")
def fit():
    return bc.RandomPeriods.paper().fit(simulate_culture().data)


def test_scores_are_the_best_pearson_correlation_with_24_templates(fit):
    data = simulate_culture(random_genes(30, cycling=0.5), missing=0.15).data
    period, sigma = fit.summary().loc[["period", "sigma"], "estimate"]
    templates = pd.DataFrame(
        {k: curve(TIMES, 1, period, sigma, 2 * np.pi * k / 24, 0, 0) for k in range(24)}
    )
    expected = [templates.corrwith(pd.Series(series)).max() for series in data.values]
    genes = fit.screen(data, templates=bc.Templates(cutoff=0.6))
    np.testing.assert_allclose(genes["score"], expected, atol=1e-9)
    assert (genes["cycling"] == (genes["score"] >= 0.6)).all()


def test_the_permutation_cut_off_holds_under_white_noise(fit):
    genes = random_genes(10_000, correlation=(0, 0), shocked=0).assign(slope=0)
    called = fit.screen(simulate_culture(genes).data, fdr=0.1)["cycling"].to_numpy()
    assert (genes["amplitude"][called] == 0).mean() == pytest.approx(0.1, abs=0.04)


def test_wider_templates_find_another_period(fit):
    data = simulate_culture(period=8, sigma=0).data
    assert not fit.screen(data, templates=bc.Templates(cutoff=0.6))["cycling"].any()
    wider = fit.screen(data, templates=bc.Templates(periods=[6, 8, 10], sigmas=[0], cutoff=0.6))
    assert wider["cycling"].all()
    np.testing.assert_allclose(wider["period"], 8, rtol=0.05)


def test_the_refit_replaces_fits_that_the_first_samples_distort():
    values = simulate_culture().data.values.copy()
    values[2, :2] += [6, 3]
    bounds = Bounds.for_times(TIMES)
    plain, checked = (own_fits(TIMES, values, bounds, rows) for rows in (None, np.ones(18, bool)))
    later = own_fits(TIMES[2:], values[:, 2:], bounds)
    moves = (later - plain.drop(columns="at_bound")).drop(columns=["sse", "at_bound"])
    moves["phase"] = np.angle(np.exp(1j * moves["phase"]))
    distances = np.sqrt((moves**2).sum(axis=1))
    assert (checked["distorted"] == (distances > distances.median() + 3 * iqr(distances))).all()
    assert checked.loc[2, "distorted"]
    assert plain.loc[2, "sigma"] > 0.3
    np.testing.assert_allclose(
        checked["period"], plain["period"].mask(checked["distorted"], later["period"])
    )
