"""The PyMC model against the NumPy fit. Graphs are evaluated without a compiler."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

import bayescycle as bc
from bayescycle.inference.sampling.compilation import uncompiled_mode
from bayescycle.periods.bayes.graph import culture_model
from bayescycle.periods.bayes.wave_op import interpolated_wave
from bayescycle.periods.estimation.ascent import WAVE, rough_errors
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.gradient import log_likelihood_and_gradient
from bayescycle.periods.estimation.mode import starting_point
from bayescycle.studies.cultures import hela_markers, simulate_culture

DATA = simulate_culture(
    hela_markers()[::3],
    times=range(0, 40, 2),
    replicates=2,
    missing=0.1,
    correlation=0.4,
    shared=0.3,
).data


def at_point(model, expression, point):
    """Evaluate a function of the model's value variables, and its gradient, at a point."""
    values = [model.rvs_to_values[model[name]] for name in point]
    outputs = [expression, *pytensor.grad(expression, values)]
    function = pytensor.function(values, outputs, mode=uncompiled_mode())
    value, *slopes = function(*[np.squeeze(x) for x in point.values()])
    return value, dict(zip(point, slopes, strict=True))


def free_values(point):
    sized = WAVE if "wave_size" in point else ()
    return {
        f"{name}_ratio" if name in sized else name: x / point["wave_size"] if name in sized else x
        for name, x in point.items()
    }


def untransformed(model):
    return pm.model.transform.conditioning.remove_value_transforms(model)


@pytest.mark.parametrize(
    "specification",
    [bc.RandomPeriods(), bc.RandomPeriods("per_gene", noise="student-t", shared_noise=False)],
    ids=["default", "per gene, Student"],
)
def test_the_fit_is_the_mode_of_the_pymc_model(specification):
    (culture,) = specification.fit(DATA).cultures
    problem, point = culture.problem, culture.mode.point
    model = untransformed(specification.build(DATA))
    free = free_values(point)
    value, slopes = at_point(model, model.logp(), free)
    pairs = zip(problem.priors.values(), free.values(), strict=True)
    priors = sum(prior.log_density(x).sum() for prior, x in pairs)
    likelihood = log_likelihood_and_gradient(problem, point, culture.mode.pivot)[0]
    assert value == pytest.approx(likelihood + priors, abs=1e-6)
    errors = rough_errors(problem, point)
    errors |= {f"{name}_ratio": errors[name] / point.get("wave_size", 1) for name in WAVE}
    errors["sigma"] = errors["sigma"] / (2 * point["sigma"].clip(0.01))
    for name, slope in slopes.items():
        assert np.abs(slope * errors[name]).max() < 2e-3, name


@pytest.mark.parametrize(
    "specification",
    [
        bc.RandomPeriods(),
        bc.RandomPeriods("per_gene"),
        bc.RandomPeriods("per_gene", attenuation=False),
        bc.RandomPeriods("pooled"),
        bc.RandomPeriods(period_range=(14, 14)),
    ],
    ids=["shared", "per gene", "per gene, lasting", "pooled", "fixed period"],
)
def test_the_samplers_model_is_the_built_one_but_for_a_jacobian(specification):
    data, (start,), _ = specification._for_sampling(DATA)
    point = start.mode.point
    built, quick = (untransformed(culture_model(data, start, for_sampler=s)) for s in (False, True))
    expected, expected_slopes = at_point(built, built.logp(), free_values(point))
    value, slopes = at_point(quick, quick.logp(), point)
    jacobian = 2 * len(DATA.genes) * np.log(point["wave_size"])
    assert value + jacobian == pytest.approx(expected, abs=1e-4)
    for name in slopes.keys() - {*WAVE, "wave_size"}:
        np.testing.assert_allclose(slopes[name], expected_slopes[name], rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("far", [-1e9, 1e-9, 1e9, np.inf, np.nan])
def test_the_tabled_wave_is_never_read_out_of_bounds(far):
    times = np.arange(0.0, 40, 2)
    with pm.Model():
        parts = interpolated_wave(times, Bounds((8, 40)), *[pt.full((1, 1), far)] * 2)
    size = np.hypot(*pytensor.function([], parts, mode=uncompiled_mode())())
    assert (np.isnan(size) if np.isnan(far) else size < 1 + 1e-5).all()


def test_least_squares_maximises_the_published_models_likelihood():
    specification = bc.RandomPeriods.paper()
    fit = specification.fit(DATA)
    (culture,) = fit.cultures
    point = starting_point(culture.problem).point
    point["noise"] = np.sqrt(fit.genes["sse"].sum() / np.isfinite(DATA.values).sum())[None]
    model = untransformed(specification.build(DATA))
    value, slopes = at_point(model, model.datalogp, point)
    assert value == pytest.approx(fit.log_likelihood, abs=1e-6)
    for name, slope in slopes.items():
        assert np.abs(slope * rough_errors(culture.problem, point)[name]).max() < 2e-3, name


def test_the_model_has_the_papers_parameters_and_can_be_extended():
    fit, model = bc.RandomPeriods().fit(DATA), bc.RandomPeriods().build(DATA)
    assert {"wave_real", "wave_imaginary"} <= {variable.name for variable in model.deterministics}
    with model:
        pm.Normal("doubling_time", model["period"], 1.0, observed=15.0)
    point = free_values(fit.cultures[0].mode.point)
    names = ["amplitude", "phase", "intercept"]
    inputs = [model[name] for name in point]
    outputs = [model[name] for name in names]
    function = pytensor.function(inputs, outputs, mode=uncompiled_mode(), on_unused_input="ignore")
    genes = fit.genes.set_index("gene").loc[list(model.coords["gene"])]
    np.testing.assert_allclose(np.transpose(function(*point.values())), genes[names], atol=1e-9)


def test_environments_share_one_model():
    both = bc.TimeCourse.from_arrays(
        DATA.values, DATA.times, environments=np.where(DATA.replicates == "1", "a::b", "c/d")
    )
    model = bc.RandomPeriods("pooled").build(both)
    assert model.named_vars_to_dims["period"] == ("environment",)
    assert [v.name for v in model.observed_RVs] == [f"environment{i}::expression" for i in (0, 1)]


def test_the_prior_predictive_scales_with_the_data():
    minutes = bc.TimeCourse.from_arrays(100 * DATA.values, 60 * DATA.times, genes=DATA.genes)
    first, second = (bc.RandomPeriods().sample_prior(data, draws=20) for data in (DATA, minutes))
    np.testing.assert_allclose(second.prior["period"], 60 * first.prior["period"])
    drawn, observed = first.prior_predictive["expression"], first.observed_data["expression"]
    np.testing.assert_allclose(second.prior_predictive["expression"], 100 * drawn, atol=1e-3)
    assert drawn.shape == (1, 20, observed.size)
    assert 1 < drawn.std() / observed.std() < 10
