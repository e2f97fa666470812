"""The ready-made studies and the design advice, against the truth that they simulate."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bayescycle as bc
from bayescycle.studies import (
    Method,
    StudyWarning,
    cluster_study,
    culture_study,
    design_advice,
    hela_markers,
    match_clusters,
    screen_study,
)

FEW = hela_markers().iloc[::3]
QUICK = {"workers": 1, "repeats": 3}


def test_the_papers_intervals_fail_where_noise_is_correlated():
    grid = {"noise": {"white": {}, "correlated": {"correlation": 0.6, "shared": 0.25}}}
    study = culture_study(grid, genes=FEW, tests=False, repeats=25, workers=1)
    coverage = study.table("coverage")[["amplitude", "phase"]]
    assert coverage.drop(("correlated", "paper")).min(axis=None) > 0.87
    assert coverage.loc["correlated", "paper"].max() < 0.85
    assert study.table("bias")["period"].abs().max() < 0.1
    assert study.table("rmse", by="gene").columns.str.startswith("phase[").sum() == len(FEW)


def test_phases_on_either_side_of_zero_are_close():
    study = culture_study(None, "paper", genes=FEW.assign(phase=0.0), tests=False, **QUICK)
    assert np.ptp(study.repeats.query("target == 'phase'")["estimate"]) > 6
    assert study.table("rmse")["phase"].item() < 0.3
    assert study.table("coverage")["phase"].item() > 0.7


@pytest.mark.parametrize(
    ("settings", "nulls"),
    [
        ({"sigma": 0}, {"no_attenuation", "gene_no_attenuation", "common_period"}),
        ({"genes": FEW.assign(period=np.linspace(13, 16, len(FEW)))}, set()),
        ({"period_change": 0}, {"common_period", "same_period", "same_sigma"}),
        ({"period_change": 0.1}, {"common_period", "same_sigma"}),
        ({"sigma_change": 1}, {"common_period", "same_period"}),
    ],
)
def test_a_test_has_a_size_only_where_its_null_is_true(settings, nulls):
    summary = culture_study(None, "default", **{"genes": FEW} | settings, **QUICK).summary()
    assert set(summary.query("metric == 'size'")["target"]) == nulls
    assert (
        summary.query("metric == 'power' and target != 'gene_no_attenuation'")["value"] > 0.6
    ).all()


def test_each_gene_is_scored_against_its_own_period():
    genes = FEW.assign(period=np.linspace(10, 20, len(FEW)), noise=0.02)
    methods = {"own": bc.RandomPeriods.paper("per_gene")}
    study = culture_study(None, methods, genes=genes, tests=False, duration=60, spacing=2, **QUICK)
    assert study.table("rmse")["period"].item() < 0.1


def test_a_failing_method_leaves_the_others_as_they_were():
    alone = culture_study(None, "default", genes=FEW, **QUICK).summary()
    methods = {"absurd": bc.RandomPeriods(period_range=(1e-3, 1e-2)), "default": "default"}
    with pytest.warns(StudyWarning, match="cycles between time 0"):
        study = culture_study(None, methods, genes=FEW, **QUICK)
    summary = study.summary()
    assert summary.iloc[0][["method", "metric", "value", "failed"]].tolist() == [
        "absurd",
        "failed",
        1,
        3,
    ]
    pd.testing.assert_frame_equal(summary.iloc[1:].reset_index(drop=True), alone)
    ax = Figure().subplots()
    study.plot(targets="period", axes=ax)
    assert "absurd: 3 failed" in [text.get_text().strip() for text in ax.get_legend().get_texts()]


def test_the_screen_is_scored_on_its_calls_and_peaks():
    study = screen_study({"cycling": [0, 0.1]}, "default", genes=600, **QUICK)
    assert study.table("called")["calls"].tolist() == [0, pytest.approx(60, abs=8)]
    assert study.table("fdr")["calls"].max() < 0.12
    assert study.table("rmse")["peak_time"].max() < 0.7
    assert study.table("coverage")["peak_time"].max() > 0.85


def test_clusters_are_matched_one_to_one():
    genes = pd.DataFrame({"cluster": pd.array([1, 1, 1, 1, 1, 2, 2, 3, None], "Int64")})
    assert match_clusters(genes, list("aaabbaaab")).to_dict() == {1: "b", 2: "a"}


@dataclass(frozen=True, repr=False)
class Reversed(bc.EnvironmentMixture):
    def fit(self, data, **options):
        fit = super().fit(data, **options)
        return replace(fit, parameters=fit.parameters.take(np.arange(8)[::-1]))


def test_clusters_are_scored_whatever_their_numbers_and_baselines():
    given = (8, "legendre:3", "ar1")
    methods = {"usual": bc.EnvironmentMixture(*given), "reversed": Reversed(*given)}
    methods["too few"] = bc.EnvironmentMixture(4, *given[1:])
    study = cluster_study(None, methods, genes=1500, baseline=1.5, replicates=2, **QUICK)
    rmse = study.table("rmse")
    assert rmse.loc["reversed"].tolist() == pytest.approx(rmse.loc["usual"].tolist())
    assert (rmse.loc["usual", ["proportion", "curve", "difference"]] < [0.02, 0.08, 0.1]).all()
    assert study.table("coverage").loc["usual"].min() > 0.85
    assert study.table("power").loc["usual", "environment"] > 0.8
    assert study.table("recovered").loc["usual", "fit"] == 1
    assert study.table("recovered").loc["too few", "fit"] <= 0.5
    sizes = study.summary(by="cluster").query("method == 'usual' and metric == 'size'")
    assert set(sizes["cluster"]) == set("BCE")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: culture_study({"corelation": [0]}), "did you mean 'correlation'"),
        (lambda: culture_study({"sigma": [0]}, sigma=0.1), "given twice"),
        (lambda: culture_study(None, ["bayes"]), "'posterior'"),
        (lambda: culture_study(None, [bc.RandomPeriods()]), "needs a name"),
        (lambda: culture_study(None, []), "no methods"),
        (lambda: culture_study(times=[1, 2], spacing=1, **QUICK), "one or the other"),
        (lambda: culture_study(genes=18, **QUICK), "give a table"),
        (lambda: culture_study(correlation=40, **QUICK), "correlation=40"),
        (lambda: screen_study(cycling=5, **QUICK), "cycling=5"),
        (lambda: cluster_study(replicates=0, **QUICK), "replicates=0"),
        (lambda: cluster_study(None, {"m": bc.RandomPeriods()}), "this study takes"),
        (lambda: screen_study(None, "posterior"), "starts from a fit"),
        (lambda: Method(bc.RandomPeriods(), sampling={"draws": 9}), "posterior=True"),
        (lambda: design_advice(-15, 0.07, 1, 0.2), "period=-15"),
        (lambda: design_advice(15, 7, 1, 0.2), "sigma=7"),
        (lambda: design_advice(15, 0.07, 1, 0.2, replicates=[1.5]), "replicates=1.5"),
        (lambda: design_advice(15, 0.07, 1, 0.2, duration=30, spacing=60), "spacing=60"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(bc.InputError, match=message):
        call()


SMALL = {"markers": 6, "genes": 200, "cycling": 0.1, "workers": 1}


def test_the_advised_error_of_the_period_is_the_information_bound():
    """For a sinusoid in white noise, var ω = 24 s² / (K² N D²) (Rife and Boorstyn 1974)."""
    white = {"memory": 0, "shared": 0, "model": bc.RandomPeriods(attenuation=False)}
    design = {"duration": 90, "spacing": 2, "replicates": 1}
    advice = design_advice(15, 0, 1, 0.2, **design, **white, **SMALL, repeats=30)
    # The genes' noise levels are lognormal, which raises their mean precision.
    precision = 6 * np.exp(2 * 0.35**2) / 0.2**2
    bound = 15**2 / (2 * np.pi) * np.sqrt(24 / (precision * 46 * 92**2))
    assert advice.table["period_error"].item() == pytest.approx(bound, rel=0.35)


def test_more_samples_buy_more_in_any_unit_of_time():
    def advise(unit):
        design = {"duration": [24 * unit, 48 * unit], "spacing": 2 * unit, "replicates": [1, 3]}
        return design_advice(15 * unit, 0.07, 0.4, 0.25, **design, **SMALL, repeats=3)

    hours, minutes = advise(1), advise(60)
    table = hours.table
    assert table["samples"].tolist() == [13, 25, 39, 75]
    least, most = table.iloc[0], table.iloc[-1]
    assert (most.filter(like="_error") < least.filter(like="_error")).all()
    assert most["gene_power"] > least["gene_power"] + 0.3
    assert most[["fading_power", "change_power"]].tolist() == [1, 1]
    for column, unit in {"period_error": 60, "peak_time_error": 60, "gene_power": 1}.items():
        assert minutes.table[column].to_numpy() == pytest.approx(unit * table[column], rel=0.02)
    axes = hours.plot(Figure().subplots(2, 3))
    drawn = np.concatenate([bars[0].get_ydata() for bars in axes[3].containers])
    assert sorted(drawn) == sorted(table["gene_power"])


def test_a_design_that_cannot_be_analysed_keeps_its_row():
    with pytest.warns(StudyWarning, match="at least 6 distinct times"):
        advice = design_advice(
            15, 0.07, 1, 0.2, duration=[8, 40], spacing=2, replicates=1, repeats=2, **SMALL
        )
    assert advice.table["failed"].tolist() == [2, 0]
    assert advice.table["period_error"].isna().tolist() == [True, False]


@pytest.mark.study
def test_the_advice_of_the_manual(length):
    run = length(60, quick=16)
    designs = {"duration": [24, 48], "spacing": [1, 2], "replicates": [1, 2]}
    advice = design_advice(15, 0.07, 0.4, 0.25, **designs, repeats=run.repeats, workers=1)
    print(advice, advice.errors.round(3).to_string(), sep="\n")
    longer = advice.table.groupby("duration")["fading_power"].agg(["min", "max"])
    assert longer.loc[48, "min"] > longer.loc[24, "max"]
    run.assert_at_most(advice.study.summary().query("metric == 'fdr'"), 0.075)
