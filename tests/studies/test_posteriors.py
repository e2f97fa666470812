"""Studies that sample, and fits beside their posteriors."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import bayescycle as bc
from bayescycle.inference.sampling import compilation
from bayescycle.inference.verdict import ConvergenceWarning
from bayescycle.studies import (
    Method,
    cluster_study,
    culture_study,
    hela_markers,
    side_by_side,
    simulate_culture,
    simulate_vein_grafts,
)
from bayescycle.studies.comparison import _renumbered
from bayescycle.studies.vein_grafts import PAPER_TIMES

PERIODS, MIXTURE = bc.RandomPeriods.paper(), bc.EnvironmentMixture.paper(8)
FEW = hela_markers().iloc[::3].assign(noise=0.25)
TOO_SHORT = {"draws": 100, "tune": 100, "chains": 1}


@pytest.fixture
def compiled(monkeypatch):
    """The models that are compiled during a test, which starts with none."""
    monkeypatch.setattr(compilation, "_COMPILED", [])
    return compilation._COMPILED


def assert_compiled_once(compiled):
    [(_, function)] = compiled
    assert len(function.signatures) == 1


def test_one_compilation_serves_a_study_of_cultures(compiled):
    methods = {"bayes": Method(PERIODS, posterior=True, sampling=TOO_SHORT)}
    methods["fit"] = Method(PERIODS, testing={"resamples": 19})
    grid = {"duration": [30, 46], "genes": {"six": FEW, "three": FEW[:3]}}
    study = culture_study(grid, methods, period_change=0.2, repeats=2, workers=1)
    assert_compiled_once(compiled)

    summary = study.summary()
    assert summary.groupby("method")["interval"].first().to_dict() == {
        "bayes": "credible",
        "fit": "confidence",
    }
    assert summary.groupby("method")["unconverged"].min().to_dict() == {"bayes": 2, "fit": 0}
    assert "bayes: 8 unconverged" in repr(study)
    assert study.table("rmse")["period"].max() < 0.8
    assert (study.table("power")["same_period"] == 1).all()
    assert set(study.summary(converged_only=True).query("method == 'bayes'")["metric"]) == {
        "converged"
    }


def test_one_compilation_serves_a_study_of_clusters(compiled):
    methods = {"fit": MIXTURE, "bayes": Method(MIXTURE, posterior=True, sampling=TOO_SHORT)}
    study = cluster_study({"genes": [1200, 1500]}, methods, noise=0.25, repeats=2, workers=1)
    assert_compiled_once(compiled)
    widths = study.table("width")[["proportion", "curve", "difference"]]
    ratios = widths.xs("bayes", level="method") / widths.xs("fit", level="method")
    assert ratios.to_numpy() == pytest.approx(1, abs=0.2)
    assert study.table("power")["environment"].min() > 0.8


@pytest.fixture(scope="module")
def periods():
    fit = PERIODS.fit(simulate_culture(FEW).data)
    return fit, side_by_side(fit)


def test_with_weak_priors_the_two_answers_agree(periods):
    fit, beside = periods
    table, posterior = beside.table, beside.posterior.summary()
    assert table.index.equals(fit.summary().index)
    assert table.loc["period", "confidence_upper"] == fit.summary().loc["period", "upper"]
    assert table.loc["period", "credible_upper"] == posterior.loc["period", "upper"]
    assert table["shift"].abs().max() < 0.5
    assert table["width_ratio"].between(0.7, 1.3).all()


def test_phases_are_put_on_the_same_turn(periods):
    fit, beside = periods
    draws = beside.posterior.idata.copy(deep=True)
    draws["posterior"]["phase"] = (draws.posterior["phase"] - 1) % (2 * np.pi)
    table = side_by_side(fit, replace(beside.posterior, idata=draws)).table.filter(
        like="phase", axis=0
    )
    assert table["estimate"].min() < 1
    assert (table["estimate"] - table["posterior_mean"]).to_numpy() == pytest.approx(1, abs=0.1)
    assert table["posterior_mean"].between(table["credible_lower"], table["credible_upper"]).all()


def test_a_second_harmonics_phases_are_put_on_the_same_turn():
    # These waves have no second harmonic, so its phases are drawn all round the circle.
    fit = bc.RandomPeriods(harmonics=2, serial=False, shared_noise=False).fit(
        simulate_culture(FEW).data
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        posterior = fit.model.sample(fit.data, **TOO_SHORT)
    draws = posterior.idata.copy(deep=True)
    opposite = np.where(fit.genes["harmonic_phase"] < np.pi, 2 * np.pi - 1e-3, 1e-3)
    draws["posterior"]["harmonic_phase"] = 0 * draws.posterior["harmonic_phase"] + opposite
    table = side_by_side(fit, replace(posterior, idata=draws)).table.filter(like="c_phase", axis=0)
    assert len(table) == len(FEW)
    assert (table["estimate"] - table["posterior_mean"]).abs().max() < np.pi


def test_the_plot_names_both_kinds_of_interval(periods):
    ax = Figure().subplots()
    assert periods[1].plot(["period", "phase"], ax) is ax
    assert len(ax.get_yticks()) == 1 + len(FEW)
    fit, posterior = (text.get_text() for text in ax.get_legend().get_texts())
    assert "95% confidence" in fit
    assert "95% credible" in posterior
    assert len(periods[1].plot(ax=Figure().subplots()).get_yticks()) == 24
    shifts = periods[1].table["shift"].filter(regex="^(period|phase)")
    assert ax.lines[1].get_xdata() == pytest.approx(shifts.to_numpy())


def test_results_that_do_not_belong_together_are_refused(periods):
    fit, posterior = periods[0], periods[1].posterior
    minutes = replace(fit.data, times=60 * fit.data.times)
    for pair, message in [
        ((PERIODS.fit(simulate_culture(FEW, seed=1).data), posterior), "different data"),
        ((PERIODS.fit(minutes), posterior), "units of time"),
        ((posterior, fit), "give a fit, then"),
        ((fit, fit), "RandomPeriods.sample"),
    ]:
        with pytest.raises(bc.InputError, match=message):
            side_by_side(*pair)


def test_the_posteriors_clusters_take_the_fits_numbers():
    fit = MIXTURE.fit(simulate_vein_grafts(1200, times=PAPER_TIMES, baseline=0, noise=0.25).data)
    posterior = fit.sample()
    rolled = replace(fit, parameters=fit.parameters.take(np.roll(np.arange(8), 1)))
    for numbered in (fit, rolled):
        table = side_by_side(numbered, posterior).table
        assert table.index.str.startswith("curve[").sum() == 8 * 2 * 4
        assert table.index.str.startswith("proportion[").sum() == 8
        assert table["shift"].abs().max() < 1


def test_a_clusters_own_spread_is_renumbered_with_it():
    data = simulate_vein_grafts(300, times=PAPER_TIMES).data
    fit = bc.EnvironmentMixture(2, "legendre:2", "spherical", spread="own").fit(data)
    names = fit.summary().index
    renumbered = dict(zip(names, _renumbered(names, fit, np.array([2, 1])), strict=True))
    assert renumbered["proportion[1]"] == "proportion[2]"
    assert renumbered["spread[1]"] == "spread[2]"


@pytest.mark.study
@pytest.mark.long_only
def test_posteriors_do_not_depend_on_the_workers():
    methods = {"bayes": Method(PERIODS, posterior=True, sampling=TOO_SHORT | {"chains": 2})}
    two, one = (culture_study(None, methods, genes=FEW, repeats=4, workers=n) for n in (2, 1))
    assert two.repeats.equals(one.repeats)
