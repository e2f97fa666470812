"""The ready-made studies on a user's simulator, and the study of single genes."""

from types import SimpleNamespace

import numpy as np
import pytest

import bayescycle as bc
from bayescycle.studies import cluster_study, culture_study, gene_study, simulate_culture

FEW = {"repeats": 2, "workers": 1}


def slow_culture(rng, period):
    return simulate_culture(bc.studies.hela_markers()[::3], period=period, seed=rng)


def three_shapes(rng, noise=0.2):
    times, environments = np.tile(np.repeat(np.arange(5.0), 3), 2), np.repeat(["a", "b"], 15)
    means = np.array([times, -times * (1 + (environments == "b")), (times - 2) ** 2]) / 2
    labels = rng.integers(3, size=300)
    values = means[labels] + noise * rng.normal(size=(300, 30))
    data = bc.TimeCourse.from_arrays(values, times, environments=environments)
    return SimpleNamespace(data=data, labels=labels, means=means, proportions=[1 / 3] * 3)


def test_a_study_of_cultures_scores_against_the_users_truth():
    study = culture_study({"period": [12, 20]}, "paper", simulator=slow_culture, tests=False, **FEW)
    periods = study.repeats.query("target == 'period'")
    assert periods["truth"].tolist() == periods["period"].tolist()
    assert study.table("rmse")["period"].max() < 1
    with pytest.raises(bc.InputError, match="The settings are period"):
        culture_study(simulator=slow_culture, sigma=0.1, **FEW)


def test_a_study_of_clusters_scores_against_the_users_truth():
    methods = {"three": bc.EnvironmentMixture(3, "per-time", "spherical")}
    study = cluster_study(None, methods, simulator=three_shapes, noise=0.1, **FEW)
    assert study.table("accuracy")["fit"].item() == 1
    assert study.table("rmse")[["curve", "difference"]].max(axis=None) < 0.02
    tests = study.repeats.query("target == 'environment'")
    assert set(tests.loc[~tests["null"].astype(bool), "cluster"]) == {"B"}
    assert study.table("power")["environment"].item() == 1


def test_a_study_of_genes_tells_a_good_test_from_a_reckless_one():
    methods = {"ours": bc.gene_tests, "all": lambda data: bc.gene_tests(data).assign(q_value=0.0)}
    study = gene_study({"environments": [2, 3]}, methods, genes=500, differing=0.2, **FEW)
    fdr, found = (study.table(metric)["environment"].unstack() for metric in ("fdr", "found"))
    np.testing.assert_allclose(fdr["all"], 0.8, atol=0.05)
    assert (fdr["ours"] < 0.15).all()
    assert (found["ours"] > 0.7).all()
