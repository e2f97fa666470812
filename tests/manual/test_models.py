"""The scripts in models/ run, and recover what they simulate."""

from pathlib import Path

import numpy as np
import pytest

import bayescycle as bc

pytestmark = pytest.mark.manual

MODELS = Path(__file__).parents[2] / "models"


def test_every_script_has_a_test():
    assert all(f"test_{path.stem}" in globals() for path in MODELS.glob("*.py"))


def test_liu_2004(run_script):
    found = run_script(MODELS / "liu_2004.py")
    summary = found["fit"].summary(0.999)
    assert summary.loc["period", "lower"] < 14.42 < summary.loc["period", "upper"]
    assert summary.loc["sigma", "lower"] < 0.073 < summary.loc["sigma", "upper"]

    called = found["genes"].set_index("gene")["cycling"][found["others"].index]
    cycles = found["others"]["amplitude"] > 0
    assert called[cycles].mean() > 0.7
    assert cycles[called].mean() > 0.95


def test_wang_2012(run_script):
    found, truth = run_script(MODELS / "wang_2012.py"), bc.studies.simulate_paper_study()
    fit = found["fit"]
    assert (len(fit.clusters), fit.structure.mean) == (8, bc.Legendre(3))

    labels = bc.studies.match_clusters(fit.genes, truth.labels)
    differs = truth.differs[labels[found["tests"]["cluster"]]]
    np.testing.assert_array_equal(found["tests"]["p_value"] < 0.001, differs)


def test_tracked_cells(run_script):
    import arviz as az
    import pymc as pm

    found = run_script(MODELS / "tracked_cells.py")
    names = ["period", "sigma", "delay"]
    table = az.summary(found["posterior"].idata, var_names=names, round_to=4)
    assert table["r_hat"].max() < 1.02

    phase = found["culture"].truth["phase"]
    truth = [14.4, 0.08, 14.4 * (phase["PCNA"] - phase["PLK"]) / (2 * np.pi)]
    assert (abs(table["mean"] - truth) < 3 * table["sd"]).all()
    # The added likelihood must reach the model's own σ.
    alone = found["specification"].fit(found["data"]).summary()
    assert table.loc["sigma", "sd"] < 0.6 * alone.loc["sigma", "se"]

    idata = pm.compute_log_likelihood(found["idata"], model=found["model"])
    assert set(idata.log_likelihood.data_vars) == {"expression", "cycle_length"}
