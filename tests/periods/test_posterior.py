"""Real runs of the sampler. All share the default model, so it is compiled once."""

import warnings
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.inference.sampling import compilation
from bayescycle.inference.sampling import sampler as sampling
from bayescycle.inference.verdict import ConvergenceWarning
from bayescycle.studies.cultures import hela_markers, simulate_culture

DESIGN = {"genes": hela_markers()[1::2], "correlation": 0.4, "shared": 0.25, "missing": 0.05}
DATA = simulate_culture(**DESIGN, times=np.linspace(0, 45, 31), seed=1).data
MODEL = bc.RandomPeriods()


def brief(data, **options):
    with pytest.warns(ConvergenceWarning):
        return MODEL.sample(data, **{"draws": 100, "tune": 150, "chains": 1} | options)


@pytest.fixture(scope="module")
def posterior():
    return MODEL.sample(DATA)


def test_the_posterior_lines_up_with_the_fit(posterior):
    sampled, fitted = posterior.summary(), MODEL.fit(DATA).summary()
    assert posterior.verdict.converged
    pd.testing.assert_index_equal(sampled.index, fitted.index)
    pd.testing.assert_index_equal(sampled.columns, fitted.columns)
    assert ((sampled["estimate"] - fitted["estimate"]) / fitted["se"]).abs().max() < 0.75
    assert (sampled["se"] / fitted["se"]).between(0.7, 1.5).all()
    bands = [
        result.curves_at([3, 20], genes=["BUB1", "CDC6"]) for result in (posterior, MODEL.fit(DATA))
    ]
    pd.testing.assert_frame_equal(*bands, atol=0.06)


def test_a_phase_near_zero_is_summarised_around_the_circle():
    genes = DESIGN["genes"].assign(phase=np.linspace(0, 5, 9))
    posterior = brief(simulate_culture(genes, seed=2).data)
    draws = posterior.idata.posterior["phase"].sel(gene="CDC6")
    assert 0 <= draws.min() < 0.1 < 6.2 < draws.max() < 2 * np.pi
    row = posterior.summary().loc["phase[CDC6]"]
    assert np.cos(row["estimate"]) > 0.95
    assert row["upper"] - row["lower"] < 0.7


def test_arviz_works_on_it_unchanged(posterior):
    assert "amplitude[BUB1]" in az.summary(posterior.idata, var_names="amplitude").index
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a large Pareto k or two
        loo = az.loo(posterior.idata)
        table = bc.compare({"a": posterior, "b": posterior})
    assert loo.n_data_points == np.isfinite(DATA.values).sum()
    assert table.loc["a", "elpd"] == pytest.approx(loo.elpd)
    predicted = posterior.predictive()
    errors = predicted.posterior_predictive["expression"] - predicted.observed_data["expression"]
    assert (
        np.mean(np.abs(errors.mean(["chain", "draw"])) < 2 * errors.std(["chain", "draw"])) > 0.93
    )
    assert az.plot_ppc_dist(predicted, backend="none").viz.children
    with pytest.raises(bc.InputError, match="only results of fit, or only of sample"):
        bc.compare({"a": posterior, "b": MODEL.fit(DATA)})


def test_observations_keep_their_gene_and_time(posterior):
    where = posterior.idata.constant_data.to_dataset()[["gene", "time"]].to_dataframe()
    table = pd.DataFrame(DATA.values, DATA.genes, DATA.times).stack()
    found = table.loc[list(zip(where["gene"], where["time"], strict=True))]
    np.testing.assert_array_equal(posterior.idata.observed_data["expression"], found)


def test_predictive_checks_pass_the_truth_and_catch_a_harmonic(posterior):
    assert posterior.predictive_check()["p_value"].between(0.01, 0.99).all()
    harmonic = np.cos(4 * np.pi * DATA.times / 14.42 + np.arange(9)[:, None]) * 0.3
    check = brief(replace(DATA, values=DATA.values + harmonic)).predictive_check()
    assert check.set_index("statistic").loc["second_harmonic", "p_value"] < 0.05


def test_a_saved_posterior_does_all_that_the_original_did(posterior, tmp_path):
    posterior.save(tmp_path / "fit.nc")
    loaded = bc.load(tmp_path / "fit.nc")
    assert loaded.verdict == posterior.verdict
    assert loaded.idata.log_likelihood.equals(posterior.idata.log_likelihood)
    for table in ("summary", "culture_at", "genes_at", "curves_at", "predictive_check"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(posterior, table)())


def test_draws_repeat_for_a_seed_in_any_order_of_genes():
    first, again = brief(DATA).summary(), brief(DATA.take(np.arange(9)[::-1])).summary()
    pd.testing.assert_frame_equal(first, again.loc[first.index])
    assert not first.equals(brief(DATA, seed=1).summary())


def test_environments_are_contrasted_without_compiling_again(posterior, tmp_path):
    other = simulate_culture(**DESIGN, period=16.0, seed=2).data
    both = bc.TimeCourse.from_arrays(
        np.hstack([DATA.values, other.values]),
        np.r_[DATA.times, other.times],
        genes=DATA.genes,
        environments=["a"] * 31 + ["b"] * 47,
    )
    compiled = len(compilation._COMPILED)
    result = brief(both, draws=200)
    assert len(compilation._COMPILED) == compiled
    assert result.idata.posterior["phase"].dims == ("chain", "draw", "gene", "environment")
    pd.testing.assert_index_equal(result.summary().index, MODEL.fit(both).summary().index)
    period, sigma = result.differences().itertuples()
    assert 0 < period.lower < 16 - 14.42 < period.upper
    assert period.probability_greater == 1
    assert sigma.lower < 0 < sigma.upper
    assert result.predictive_check()["p_value"].min() > 0


def test_a_run_that_diverges_is_repeated_with_shorter_steps(monkeypatch):
    monkeypatch.setattr(sampling, "_TARGET_ACCEPTS", (0.1, 0.95))
    assert brief(DATA, target_accept=0.1).verdict.divergences > 0
    repeated, careful = brief(DATA), brief(DATA, target_accept=0.95)
    assert repeated.idata.posterior.equals(careful.idata.posterior)
