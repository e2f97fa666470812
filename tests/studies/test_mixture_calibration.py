"""Coverage and recovery of the mixture. `-m study -s` prints the figures of the manual."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import bayescycle as bc
from bayescycle.studies.vein_grafts import RABBIT_TIMES, simulate_vein_grafts
from tests.studies.bounds import figures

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
