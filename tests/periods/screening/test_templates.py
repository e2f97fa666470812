import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.screening.own_fits import published_fits
from bayescycle.studies.cultures import hela_markers, random_genes, simulate_culture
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


def test_the_refit_repairs_a_planted_shock_and_leaves_most_other_genes_alone():
    genes = hela_markers().assign(period=14.42, sigma=0.073, noise=0.1)
    bounds, mistaken = Bounds.for_times(TIMES), []
    for shocked in range(18):
        values = simulate_culture(genes, seed=shocked).data.values.copy()
        values[shocked, :2] += genes["amplitude"].iloc[shocked] * np.array([10, 5])
        plain = published_fits(TIMES, values, bounds, np.zeros(18, bool))
        checked = published_fits(TIMES, values, bounds, np.ones(18, bool))
        assert checked.loc[shocked, "distorted"]
        assert plain.loc[shocked, "sigma"] > 0.3
        assert checked.loc[shocked, "period"] == pytest.approx(14.42, abs=1)
        assert checked.loc[shocked, "sigma"] == pytest.approx(0.073, abs=0.05)
        kept = ~checked["distorted"]
        pd.testing.assert_frame_equal(checked.loc[kept, plain.columns], plain[kept])
        mistaken.extend(checked["distorted"].drop(shocked))
    # The published rule looks for outliers among the genes, so it flags a few sound ones too.
    assert np.mean(mistaken) <= 0.075
