"""The size and power of the mixture's tests. `-m study -s` prints the figures of the manual."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.studies import match_clusters
from bayescycle.studies.engine import run_study
from bayescycle.studies.vein_grafts import PAPER_TIMES, simulate_paper_study, simulate_vein_grafts
from tests.studies.bounds import figures

pytestmark = pytest.mark.study

# For tests at 5% in 100 repeats, each of which averages over several hypotheses.
LARGEST_SIZE = 0.085


def paper_trial(rng, effect):
    truth = simulate_paper_study(rng, effect)
    fit = bc.EnvironmentMixture.paper(8).fit(truth.data)
    clusters = match_clusters(fit.genes, truth.labels).to_numpy()
    for method in ("likelihood-ratio", "wald"):
        for j, p_value in zip(
            clusters, fit.test_environment(method=method)["p_value"], strict=True
        ):
            target = "ABCDEFGH"[j] if truth.differs[j] else "B, C, E"
            yield {
                "method": method,
                "target": target,
                "p_value": p_value,
                "null": ~truth.differs[j],
            }


def test_the_papers_power_study(length):
    run = length(100, quick=30)
    study = run_study(paper_trial, {"effect": [1.0, 0.25]}, repeats=run.repeats, workers=1)
    run.assert_between(figures(study, "size"), 0.02, LARGEST_SIZE)
    run.assert_at_least(figures(study, "power").query("effect == 1"), 0.85)


def sample_noise_trial(rng, replicates, noise):
    truth = simulate_vein_grafts(
        3000,
        times=PAPER_TIMES,
        replicates=replicates,
        sample_noise=0.0 if noise == "genes only" else 0.05,
        seed=rng,
    )
    data = truth.data
    if noise == "lasting":
        series = pd.factorize(data.environments + data.replicates)[0]
        offsets = 0.05 * rng.normal(size=(8, series.max() + 1))
        data = replace(data, values=data.values + offsets[truth.labels][:, series])
    fit = bc.EnvironmentMixture(8, "legendre:3", "ar1", noise="gaussian").fit(data)
    clusters = match_clusters(fit.genes, truth.labels).to_numpy()
    for method in ("samples", "wald"):
        for j, p_value in zip(
            clusters, fit.test_environment(method=method)["p_value"], strict=True
        ):
            yield {"method": method, "target": "10", "p_value": p_value, "null": ~truth.differs[j]}
    high, low = np.split(truth.means[clusters, ::replicates], 2, axis=1)
    bands = fit.differences().assign(truth=(low - high).ravel(), method="samples", target="band")
    yield from bands[["method", "target", "truth", "estimate", "lower", "upper"]].to_dict("records")


def test_the_default_holds_its_level_when_genes_share_a_samples_noise(length):
    run = length(100, quick=25)
    grid = {"replicates": [2, 3], "noise": ["genes only", "samples", "lasting"]}
    study = run_study(sample_noise_trial, grid, repeats=run.repeats, workers=1)
    size, power, coverage = (figures(study, metric) for metric in ("size", "power", "coverage"))
    run.assert_at_most(size.query("method == 'samples'"), LARGEST_SIZE)
    run.assert_at_least(power.query("method == 'samples'"), 0.6)
    run.assert_at_least(coverage, 0.91)
    run.assert_at_least(size.query("method == 'wald' and noise != 'genes only'"), 0.5)


def one_population_trial(rng, clusters, noise):
    """Genes that differ by nothing but noise, forced into clusters."""
    environment, replicate, time = np.indices((2, 2, 5)).reshape(3, -1)
    series = 2 * environment + replicate
    serial = (0.6 if noise == "serial" else 0.0) ** np.abs(time[:, None] - time)
    root = np.linalg.cholesky(serial * (series[:, None] == series))
    values = np.sin(time) + 0.4 * rng.normal(size=(2000, len(time))) @ root.T
    if noise == "heavy tails":
        values = np.sin(time) + (values - np.sin(time)) * rng.lognormal(0, 0.5, (2000, 1))
    data = bc.TimeCourse.from_arrays(values, time, environments=environment, replicates=replicate)
    fit = bc.EnvironmentMixture(clusters, "per-time", "spherical", noise="gaussian").fit(data)
    for method in ("samples", "wald"):
        for test in (fit.test_same_curve, fit.test_environment, fit.test_related_curve):
            for row in test(method=method).itertuples():
                yield {"method": method, "target": row.test, "p_value": row.p_value, "null": True}


def test_pulling_one_population_apart_is_not_evidence(length):
    run = length(100, quick=25)
    grid = {"clusters": [2, 6], "noise": ["white", "serial", "heavy tails"]}
    size = figures(run_study(one_population_trial, grid, repeats=run.repeats, workers=1), "size")
    run.assert_at_most(size.query("method == 'samples'"), LARGEST_SIZE)
    assert size.query("method == 'wald' and target == 'same_curve'")["value"].max() > 0.5


def shared_curve_trial(rng, sample_noise):
    """In "a", clusters 0 and 1 share a curve, and that of cluster 2 is a multiple of it."""
    environment, time, _ = np.indices((2, 5, 2)).reshape(3, -1)
    pulse, ramp = np.array([0, 1, 0.6, 0.2, 0]), np.linspace(0, 1, 5)
    curves = np.array([[pulse, pulse], [pulse, -pulse], [-0.7 * pulse, ramp], [ramp, ramp]])
    means = curves[:, environment, time] + sample_noise * rng.normal(size=(4, len(time)))
    labels = rng.integers(4, size=2000)
    own = rng.normal(size=(2000, 2, 5))[:, environment, time]
    values = means[labels] + 0.3 * (own + rng.normal(size=own.shape))
    data = bc.TimeCourse.from_arrays(values, time, environments=np.array(["a", "b"])[environment])
    fit = bc.EnvironmentMixture(4, "per-time", "spherical", noise="gaussian").fit(data)
    clusters = match_clusters(fit.genes, labels).to_numpy()
    for method in ("samples", "wald", "likelihood-ratio"):
        for test, alike in ((fit.test_same_curve, 1), (fit.test_related_curve, 2)):
            for row in test("a", method=method).itertuples():
                null = clusters[[row.cluster - 1, row.other_cluster - 1]].max() <= alike
                yield {"method": method, "target": row.test, "p_value": row.p_value, "null": null}


def test_real_clusters_that_share_a_curve_in_one_environment(length):
    run = length(100, quick=50)
    grid = {"sample_noise": [0.0, 0.05]}
    study = run_study(shared_curve_trial, grid, repeats=run.repeats, workers=1)
    size = figures(study, "size").query("method == 'samples' or sample_noise == 0")
    run.assert_at_most(size, LARGEST_SIZE)
    run.assert_at_least(figures(study, "power"), 0.95)
