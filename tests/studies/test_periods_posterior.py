"""Calibration of the random-periods posterior. `-m study -s` prints the docs' figures."""

import warnings
from dataclasses import replace

import arviz as az
import numpy as np
import pytest
from scipy.special import logsumexp

import bayescycle as bc
from bayescycle.inference.verdict import ConvergenceWarning
from bayescycle.periods.estimation.likelihood import log_likelihood
from bayescycle.studies import Method, culture_study
from bayescycle.studies.cultures import (
    hela_markers,
    random_genes,
    simulate_culture,
)
from bayescycle.studies.engine import run_study
from tests.studies.bounds import figures, pooled, rank_uniformity
from tests.studies.test_periods_confidence import CORRELATED, NOISES

pytestmark = pytest.mark.study


# Too short for a good verdict, but long enough for one interval among hundreds.
ONE_CHAIN = {"draws": 500, "chains": 1}


def one_chain(model, data, rng, draws):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.sample(data, **ONE_CHAIN | {"draws": draws}, seed=rng.integers(2**32))


POSTERIOR = {"posterior": Method(bc.RandomPeriods(), posterior=True, sampling=ONE_CHAIN)}


def test_credible_intervals_cover(length):
    run = length(300, quick=30)
    study = culture_study({"noise": NOISES}, POSTERIOR, tests=False, repeats=run.repeats, workers=1)
    run.assert_between(figures(study, "coverage"), 0.92, 0.98)


def test_equal_cultures_are_not_called_different(length):
    run = length(50, quick=12)
    study = culture_study(
        {"noise": NOISES}, POSTERIOR, period_change=0.0, repeats=run.repeats, workers=1
    )
    figures(study, "size")
    # Each figure rests on too few pairs for so narrow a margin; their mean has enough.
    run.assert_at_most(figures(pooled(study), "size"), 0.075)


def test_a_slower_culture_is_called_different(length):
    run = length(20, quick=5)
    study = culture_study(
        None, POSTERIOR, period_change=0.1, repeats=run.repeats, workers=1, **CORRELATED
    )
    run.assert_at_least(figures(study, "power").query("target == 'same_period'"), 0.9)


# Priors that do not depend on the data, as simulation-based calibration requires.
FIXED = bc.RandomPeriods(
    priors={
        "period": bc.Prior("Uniform", lower=11, upper=19),
        "sigma": bc.Prior("HalfNormal", sigma=0.08),
        "wave_size": bc.Prior("LogNormal", mu=0, sigma=0.3),
        "wave": bc.Prior("Normal", mu=0, sigma=0.5),
        "level": bc.Prior("Normal", mu=0, sigma=0.5),
        "slope": bc.Prior("Normal", mu=0, sigma=0.01),
        "noise": bc.Prior("InverseGamma", alpha=8, beta=1.6),
    }
)
RANKED = (
    "period",
    "sigma",
    "correlation",
    "factor",
    "wobble",
    "wave_size",
    "amplitude",
    "slope",
    "noise",
)


def prior_draws(count):
    template = simulate_culture(hela_markers()[:7], times=range(0, 48, 2), missing=0.05).data
    template = replace(template, genes=np.array(list("abcdefg"), object))
    return template, FIXED.sample_prior(template, draws=count).sel(chain=0)


def test_ranks_of_the_truth_are_uniform(length):
    count = length(120, quick=48).repeats
    template, tree = prior_draws(count)
    unused = iter(range(count))

    def ranks(rng):
        drawn = tree.sel(draw=next(unused))
        values = template.values.copy()
        values[~np.isnan(values)] = drawn.prior_predictive["expression"]
        posterior = one_chain(
            FIXED, replace(template, values=values), rng, draws=396
        ).idata.posterior
        for name in RANKED:
            below = (posterior[name] < drawn.prior[name]).isel(gene=0, missing_dims="ignore")
            yield {"method": "posterior", "target": name, "rank": below[0, ::4].sum().item()}

    p_values = rank_uniformity(run_study(ranks, repeats=count, workers=1), count)
    assert p_values.min() > 0.05 / len(RANKED)


@pytest.mark.parametrize(
    "noise", ["gaussian", pytest.param("student-t", marks=pytest.mark.long_only)]
)
def test_loo_agrees_with_refits(noise):
    tails = 4 if noise == "student-t" else None
    data = simulate_culture(hela_markers()[::3], times=range(30), tails=tails, **CORRELATED).data
    model = bc.RandomPeriods(noise=noise)
    with warnings.catch_warnings(action="ignore"):
        full = model.sample(data, chains=2)
        scores = az.loo(full.idata, pointwise=True).elpd_i.to_numpy()
    where, (problem,) = full.idata.constant_data, full.problems
    chosen, refits = np.argsort(scores)[[2, 20, 50, 90, 130, 170]], []
    for index in chosen:
        cell = (data.genes == where["gene"][index].item())[:, None] & (
            data.times == where["time"][index].item()
        )
        gapped = replace(data, values=np.where(cell, np.nan, data.values))
        rest = one_chain(model, gapped, np.random.default_rng(index), draws=600)
        refits.append(
            predictive_density(rest, problem.observations, cell[problem.observations.rows])
        )
    print("\n", noise, np.c_[scores[chosen], refits].round(3).T)
    np.testing.assert_allclose(scores[chosen], refits, atol=0.1, rtol=0.1)


def predictive_density(posterior, panel, cell):
    """The log density of a left-out value, by normalising the joint density on a grid."""
    run = posterior._cultures[0].run(slice(None))
    residuals, point = panel.values - run.means, run.point
    shifts = np.arange(-80, 81) * 0.04
    joint = [log_likelihood(np, panel.lags, residuals + shift * cell, point) for shift in shifts]
    return logsumexp(joint[80] - logsumexp(joint, axis=0, b=0.04), b=1 / len(residuals))


@pytest.mark.long_only
def test_three_hundred_genes_converge():
    data = simulate_culture(random_genes(300, cycling=1, shocked=0), shared=0.25).data
    posterior = bc.RandomPeriods().sample(data)
    print("\n", posterior)
    assert posterior.verdict.converged
