"""Coverage, size and power of the random-periods fit. `-m study -s` prints the docs' figures."""

import numpy as np
import pytest

import bayescycle as bc
from bayescycle.studies import Method, culture_study, hela_markers, simulate_culture
from tests.studies.bounds import figures

pytestmark = pytest.mark.study

CORRELATED = {"correlation": 0.4, "shared": 0.25}
NOISES = {"white": {"correlation": 0.0}, "correlated": CORRELATED}
AWKWARD = {
    "gaps and tails": {"missing": 0.1, "tails": 4},
    "18 times": {"times": np.linspace(0, 34, 18)},
    "12 times, 3 replicates": {"times": np.linspace(0, 33, 12), "replicates": 3},
    "one gene": {"genes": hela_markers().loc[["PLK"]]},
}
REFITTING = {
    name: Method(bc.RandomPeriods(), testing={"method": name, "resamples": 39})
    for name in ("whitened", "blocks")
}


def test_default_intervals_cover(length):
    run = length(400, quick=200)
    study = culture_study({"noise": NOISES}, tests=False, repeats=run.repeats, workers=1)
    coverage = figures(study, "coverage")
    run.assert_between(coverage.query("method == 'default'"), 0.92, 0.98)
    published = coverage.query("method == 'paper' and noise == 'correlated' and target == 'period'")
    run.assert_at_most(published, 0.85)


def test_default_intervals_nearly_cover_in_awkward_designs(length):
    run = length(150, quick=60)
    study = culture_study(
        {"design": AWKWARD}, tests=False, repeats=run.repeats, workers=1, **CORRELATED
    )
    run.assert_at_least(figures(study, "coverage").query("method == 'default'"), 0.88)


def test_default_tests_hold_their_level(length):
    run = length(200, quick=100)
    study = culture_study({"noise": NOISES}, "default", sigma=0.0, repeats=run.repeats, workers=1)
    run.assert_at_most(figures(study, "size"), 0.075)


def test_refitting_bootstraps_level(length):
    run = length(100, quick=30)
    study = culture_study({"noise": NOISES}, REFITTING, sigma=0.0, repeats=run.repeats, workers=1)
    run.assert_at_most(figures(study, "size").query("method == 'whitened'"), 0.085)


def spread_periods(spread):
    """The HeLa markers, with log periods evenly spaced over ± `spread`."""
    offsets = np.random.default_rng(0).permutation(np.linspace(-spread, spread, 18))
    return hela_markers().assign(period=14.42 * np.exp(offsets))


def test_power_against_slow_fading_and_unequal_periods(length):
    run = length(40, quick=10)
    grid = {"genes": {"±3%": spread_periods(0.03), "±6%": spread_periods(0.06)}}
    methods = {"one-step": "default", **REFITTING}
    study = culture_study(grid, methods, sigma=0.04, repeats=run.repeats, workers=1, **CORRELATED)
    power = figures(study, "power").query("method == 'one-step'")
    run.assert_at_least(power.query("target == 'no_attenuation'"), 0.9)
    run.assert_at_least(power.query("target == 'common_period' and genes == '±3%'"), 0.3)
    run.assert_at_least(power.query("target == 'common_period' and genes == '±6%'"), 0.7)


def test_equal_cultures_are_not_called_different(length):
    run = length(150, quick=60)
    study = culture_study(
        {"noise": NOISES}, "default", period_change=0.0, repeats=run.repeats, workers=1
    )
    run.assert_at_most(figures(study, "size"), 0.075)


def test_a_slower_culture_is_called_different(length):
    run = length(30, quick=15)
    study = culture_study(
        None, "default", period_change=0.1, repeats=run.repeats, workers=1, **CORRELATED
    )
    run.assert_at_least(figures(study, "power").query("target == 'same_period'"), 0.9)


def test_aicc_does_not_choose_own_periods_for_one_culture(length):
    count = length(24, quick=12).repeats
    chosen = np.zeros(2)
    for seed in range(count):
        data = simulate_culture(times=np.linspace(0, 34, 18), **CORRELATED, seed=seed).data
        shared, own = (bc.RandomPeriods(periods).fit(data) for periods in ("shared", "per_gene"))
        chosen += [own.aic < shared.aic, own.aicc < shared.aicc]
    print(f"\nOwn periods are chosen by AIC and by AICc in {chosen} of {count}")
    assert chosen[1] <= 1


def test_pooled_intervals_cover(length):
    count, covered = length(100, quick=30).repeats, []
    for rng in map(np.random.default_rng, range(count)):
        periods = 14.42 * np.exp(0.03 * rng.normal(size=18))
        data = simulate_culture(hela_markers().assign(period=periods), **CORRELATED, seed=rng).data
        fit = bc.RandomPeriods("pooled").fit(data)
        culture, genes = fit.summary().loc["period"], fit.genes
        own = genes["period_lower"].lt(periods) & genes["period_upper"].gt(periods)
        covered.append([culture["lower"] < 14.42 < culture["upper"], own.mean()])
    print("\nCoverage of the culture's period and of the genes':", np.mean(covered, axis=0))
    assert (np.mean(covered, axis=0) > 0.95 - 3 * np.sqrt(0.05 * 0.95 / count)).all()
