import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.inference.circular import peak_time
from bayescycle.studies.cultures import hela_markers, random_genes, simulate_culture

MARKERS = list(hela_markers().index)


@pytest.fixture(scope="module")
def genome():
    return simulate_culture(random_genes(10_000, seed=1), tails=4, seed=1)


@pytest.fixture(scope="module")
def analysis(genome):
    return bc.find_cycling(genome.data)


@pytest.fixture(scope="module")
def small():
    genes = pd.concat([hela_markers(), random_genes(600, cycling=0.1)])
    genes = genes.fillna({"correlation": 0, "shock": 0, "shock_time": 1})
    return simulate_culture(genes, missing=0.05).data


def test_calls_hold_their_false_discovery_rate_with_power(genome, analysis):
    truly, called = genome.truth["amplitude"].to_numpy() > 0, analysis.genes["cycling"]
    assert 1 - truly[called].mean() <= 0.075
    assert called[truly].mean() >= 0.8
    assert analysis.fit.summary().loc["period", "estimate"] == pytest.approx(14.42, rel=0.01)


def test_peak_time_intervals_cover_the_truth(genome, analysis):
    truly = genome.truth["amplitude"].to_numpy() > 0
    genes = analysis.genes[truly]
    error = peak_time(genome.truth["phase"].to_numpy()[truly], 14.42) - genes["peak_time"]
    error = (error + 7.21) % 14.42 - 7.21
    assert 0.92 <= (error.abs() <= genes["peak_time_upper"] - genes["peak_time"]).mean() <= 0.985


def test_the_largest_waves_rank_first(genome, analysis):
    ranked = analysis.genes.sort_values("rank")
    assert ranked["rank"].tolist() == list(range(1, 10_001))
    assert (genome.truth.loc[ranked["gene"][:300], "amplitude"] > 0).mean() >= 0.98
    assert (ranked["cycling"] == (ranked["q_value"] <= 0.05)).all()


@pytest.mark.parametrize("shared", [0, 0.25])
def test_nothing_is_found_where_nothing_cycles(shared):
    data = simulate_culture(random_genes(10_000, cycling=0), tails=4, shared=shared).data
    analysis = bc.find_cycling(data)
    assert not analysis.genes["cycling"].any()
    assert "No cycle was found" in analysis.findings[0]
    assert analysis.culture["estimate"].isna().all()
    assert analysis.tests["p_value"].isna().all()


@pytest.mark.parametrize("response", ["pulse", "switch"])
def test_a_delayed_response_is_no_cycle(response):
    data, rng = simulate_culture(random_genes(4000, cycling=0)).data, np.random.default_rng(0)
    shapes = {"pulse": np.exp(-((data.times - 6) ** 2) / 18), "switch": np.tanh(data.times / 6 - 3)}
    sizes = rng.normal(0, 1.3, (4000, 1)) * (rng.random((4000, 1)) < 0.1)
    data = replace(data, values=data.values + sizes * shapes[response])
    for periods in (None, (10, 40)):
        model = bc.RandomPeriods(period_range=periods)
        assert bc.find_cycling(data, model=model).cycles == {"all": False}


def test_noisy_rows_do_not_hide_well_measured_genes():
    genes = random_genes(3000, cycling=0.1)
    genes.loc[genes.index[genes["amplitude"] == 0][:2000], "noise"] = 1.0
    called = bc.find_cycling(simulate_culture(genes).data).genes["cycling"].to_numpy()
    assert called[genes["amplitude"] > 0].mean() > 0.85


def test_the_search_keeps_to_a_prior_on_the_period():
    genes = random_genes(800, cycling=0.3).assign(period=np.repeat([15, 8], [200, 600]))
    model = bc.RandomPeriods(priors={"period": bc.Prior("Uniform", lower=12, upper=18)})
    fit = model.fit(simulate_culture(genes).data)
    assert fit.summary().loc["period", "estimate"] == pytest.approx(15, rel=0.02)
    assert fit.wald_test(lambda p: p["sigma"]) == fit.wald_test("sigma = 0")


def test_a_fit_of_a_genome_remembers_that_it_found_no_cycle(tmp_path):
    data = simulate_culture(random_genes(3000, cycling=0, shocked=0.3), tails=3).data
    bc.RandomPeriods().fit(data).save(tmp_path / "fit.nc")
    fit = bc.load(tmp_path / "fit.nc")
    assert "No cycle was found" in fit.notes[0]
    assert not fit.screen(fit.data)["cycling"].any()


def test_markers_that_do_not_cycle_find_nothing():
    data = simulate_culture(random_genes(2000, cycling=0)).data
    assert bc.find_cycling(data, data.genes[:15]).cycles == {"all": False}


def test_a_table_of_chosen_genes_needs_no_background():
    assert bc.find_cycling(simulate_culture().data).genes["cycling"].sum() >= 16


def test_one_cycle_is_screened_once_its_period_is_vouched_for():
    genes = random_genes(3000, duration=20)
    design = {"period": 24, "sigma": 0, "times": np.arange(0, 24, 4), "replicates": 3}
    data = simulate_culture(genes, **design).data
    model = bc.RandomPeriods(period_range=(24, 24), attenuation=False, rhythm="released")
    called = bc.find_cycling(data, model=model).genes["cycling"].to_numpy()
    truly = genes["amplitude"].to_numpy() > 0
    assert called[truly].mean() > 0.5
    assert truly[called].mean() > 0.9


@pytest.mark.parametrize(
    "model", [bc.RandomPeriods(), bc.RandomPeriods.paper()], ids=["default", "paper"]
)
def test_order_of_rows_and_unit_of_time_do_not_matter(small, model):
    order = np.random.default_rng(0).permutation(len(small.genes))
    other = replace(small.take(order), times=small.times * 60)
    expected = bc.find_cycling(small, model=model).genes.iloc[order].reset_index(drop=True)
    genes = bc.find_cycling(other, model=model).genes
    pd.testing.assert_frame_equal(
        genes[["gene", "cycling", "rank"]], expected[["gene", "cycling", "rank"]]
    )
    np.testing.assert_allclose(genes["q_value"], expected["q_value"], atol=1e-5)
    np.testing.assert_allclose(genes["peak_time"], expected["peak_time"] * 60, rtol=1e-3, atol=0.1)


@pytest.mark.parametrize(
    "model", [bc.RandomPeriods(), bc.RandomPeriods.paper()], ids=["default", "paper"]
)
def test_odd_genes_get_a_reason_and_the_rest_finish(small, model):
    half = np.where(np.arange(47) < 23, np.nan, np.cos(small.times))
    odd = [np.full(47, 2.0), np.full(47, np.nan), half, 0.5 * small.times]
    names = [*small.genes, "flat", "empty", "half", "line"]
    data = bc.TimeCourse.from_arrays(np.r_[small.values, odd], small.times, genes=names)
    genes = bc.find_cycling(data, MARKERS, model=model).genes.set_index("gene")
    assert genes.index.tolist() == names
    assert (genes.loc[["flat", "empty"], "status"] != "ok").all()
    assert genes.loc[["flat", "empty"], ["rank", "amplitude", "q_value"]].isna().all(axis=None)
    assert (genes.loc[["half", "line"], "status"] == "ok").all()
    assert not genes.loc[["flat", "empty", "line"], "cycling"].any()
    assert genes.loc[MARKERS, "cycling"].sum() >= 14


def test_a_larger_smallest_amplitude_keeps_only_larger_waves(small):
    genes = bc.RandomPeriods().fit(small.select(MARKERS)).screen(small, smallest_amplitude=0.8)
    assert genes["cycling"].sum() > 10
    assert genes.loc[genes["cycling"], "amplitude"].min() > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [({"fdr": 5}, "between 0 and 1"), ({"smallest_amplitude": -1}, "0 or more")],
)
def test_bad_options_are_refused(small, options, message):
    with pytest.raises(bc.InputError, match=message):
        bc.find_cycling(small, MARKERS, **options)


def test_an_environment_with_too_few_times_is_named(small):
    labels = ["wt"] * 46 + ["w t"]
    data = bc.TimeCourse.from_arrays(small.values, small.times, environments=labels)
    with pytest.raises(bc.InputError, match="In w t: A cycle needs at least 6"):
        bc.find_cycling(data)


def test_fit_and_screen_do_not_import_pymc():
    script = (
        "import sys, bayescycle as bc; from bayescycle.studies.cultures import simulate_culture;"
        "bc.find_cycling(simulate_culture().data).gene_fits;"
        "print({'pymc', 'pytensor', 'arviz', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
