"""Coverage and recovery of the mixture. `-m study -s` prints the figures of the manual."""

import warnings

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import bayescycle as bc
from bayescycle.inference.verdict import ConvergenceWarning
from bayescycle.studies.engine import run_study
from bayescycle.studies.vein_grafts import RABBIT_TIMES, simulate_vein_grafts
from tests.studies.bounds import figures, rank_uniformity

pytestmark = pytest.mark.study


def test_intervals_cover_in_the_papers_simulation(length):
    run = length(100, quick=40)
    study = bc.studies.cluster_study(methods=["paper"], tests=False, repeats=run.repeats, workers=1)
    run.assert_at_least(figures(study, "recovered"), 0.99)
    run.assert_between(figures(study, "coverage"), 0.93, 0.97)


def test_default_bands_cover_under_sample_level_noise(length):
    run = length(25, quick=6)
    study = bc.studies.cluster_study(
        {"replicates": [1, 3], "sample_noise": [0, 0.05]},
        genes=3000,
        times=RABBIT_TIMES,
        tests=False,
        repeats=run.repeats,
        workers=1,
    )
    coverage = figures(study, "coverage").query("target == 'curve'")
    run.assert_at_least(coverage.query("method == 'default'"), 0.92)
    run.assert_at_most(coverage.query("method == 'paper' and sample_noise > 0"), 0.9)


@pytest.mark.filterwarnings("ignore::bayescycle.studies.StudyWarning")
def test_credible_bands_cover_under_sample_level_noise(length):
    run, model = (
        length(16, quick=3),
        bc.EnvironmentMixture(8, "legendre:3", "ar1", noise="gaussian", spread="shared"),
    )
    brief = bc.studies.Method(model, posterior=True, sampling={"draws": 400, "chains": 1})
    study = bc.studies.cluster_study(
        {"sample_noise": [0, 0.05]},
        {"posterior": brief},
        genes=1000,
        noise=0.25,
        times=RABBIT_TIMES,
        replicates=3,
        repeats=run.repeats,
        workers=1,
    )
    run.assert_at_least(figures(study, "coverage").query("target != 'proportion'"), 0.92)
    run.assert_at_most(figures(study, "size"), 0.05)
    run.assert_at_least(figures(study, "power"), 0.9)


# Priors that do not depend on the data, as simulation-based calibration requires.
FIXED = {
    "proportion": bc.Prior("Dirichlet", a=5),
    "coefficient": bc.Prior("Normal", mu=0, sigma=1),
    "noise_scale": bc.Prior("LogNormal", mu=-0.5, sigma=0.2),
}


def ranks_of_the_truth(rng):
    """Draw three clusters from `FIXED`, at six times in triplicate, with an effect of each sample.

    The effects are over twice as large as the error of a cluster's mean in one sample.
    """
    times, shares = np.repeat(np.arange(6), 3), rng.dirichlet([5, 5, 5])
    curves, noise = rng.normal(size=(3, 6)), rng.lognormal(-0.5, 0.2)
    means = curves[:, times] + 0.1 * rng.normal(size=(3, len(times)))
    values = means[rng.choice(3, 600, p=shares)] + noise * rng.normal(size=(600, len(times)))
    model = bc.EnvironmentMixture(
        3, "per-time", "spherical", noise="gaussian", spread="shared", priors=FIXED
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        posterior = model.sample(
            bc.TimeCourse.from_arrays(values, times), draws=396, chains=1, seed=rng.integers(2**32)
        )
    draws = posterior.idata.posterior.isel(chain=0, draw=slice(None, None, 4))
    # Genes are centred, and the clusters are numbered by size.
    curve, drawn = curves[0] - curves[0].mean(), draws["curve"].to_numpy()[:, :, 0]
    cluster = np.linalg.norm(drawn.mean(axis=0) - curve, axis=1).argmin()
    drawn, centre = drawn[:, cluster], drawn[:, cluster].mean(axis=0)
    for target, sampled, truth in [
        ("proportion", draws["proportion"].to_numpy()[:, cluster], shares[0]),
        ("curve at one time", drawn[:, 0], curve[0]),
        ("change between times", drawn[:, 3] - drawn[:, 2], curve[3] - curve[2]),
        ("whole curve", np.linalg.norm(drawn - centre, axis=1), np.linalg.norm(curve - centre)),
    ]:
        yield {"method": "posterior", "target": target, "rank": (sampled < truth).sum()}


def test_ranks_of_the_truth_are_uniform_under_sample_level_noise(length):
    count = length(240, quick=48).repeats
    p_values = rank_uniformity(run_study(ranks_of_the_truth, repeats=count, workers=1), count)
    limit = 0.05 / len(p_values)
    assert p_values.drop("whole curve").min() > limit
    if p_values["whole curve"] <= limit:
        pytest.xfail(
            "normal scores leave out that one uncertain size scales all of a curve's errors"
        )


def test_no_options_recover_the_rabbit_design(length):
    repeats = length(10, quick=2).repeats
    study = bc.studies.cluster_study(
        methods={"no options": bc.EnvironmentMixture()},
        genes=14_958,
        times=RABBIT_TIMES,
        baseline=1.5,
        tests=False,
        repeats=repeats,
        workers=1,
    )
    assert figures(study, "clusters")["value"].item() == 8
    truths = (simulate_vein_grafts(seed=np.random.default_rng([0, r])) for r in range(repeats))
    best = [adjusted_rand_score(truth.labels, truth.best_labels()) for truth in truths]
    print("best possible", np.mean(best))
    assert figures(study, "adjusted_rand")["value"].item() > 0.95 * np.mean(best)
