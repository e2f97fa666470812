"""The PyMC model against the NumPy fit, and its speed-ups against it. Nothing is compiled."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.graph import ancestors, rewrite_graph

import bayescycle as bc
from bayescycle.inference.sampling.compilation import HARMFUL, uncompiled_mode
from bayescycle.inference.sampling.draws import labelled
from bayescycle.inference.sampling.kernel_op import KernelOp
from bayescycle.inference.sampling.shortcuts import take_shortcuts
from bayescycle.periods.bayes.graph import build_model
from bayescycle.periods.bayes.pivoting import pivoted, unpivoted
from bayescycle.periods.bayes.wave_op import interpolated_wave
from bayescycle.periods.estimation.gradient import log_likelihood_and_gradient
from tests.periods.bayes.kinds import ALIKE, KINDS, ONE, POLAR, REPLICATED


def evaluate(model, outputs, point):
    """Evaluate functions of an untransformed model's values."""
    inputs = [model.rvs_to_values[model[name]] for name in point]
    function = pytensor.function(inputs, outputs, mode=uncompiled_mode(), on_unused_input="ignore")
    return function(*point.values())


def layout_of(kind):
    specification, data = KINDS[kind]
    return specification._for_sampling(data)[1]


def start_of(model, layout, rng=None):
    """The start of each free variable, or a point near it."""
    point = {}
    for name in (variable.name for variable in model.free_RVs):
        values = [start.released.get(name.removesuffix("_at_pivot")) for start in layout.starts]
        point[name] = layout.gather(name.removesuffix("_at_pivot"), values)
        if rng:
            point[name] = point[name] * (name != "period_at_pivot")
            size = 0.5 if name.endswith("_at_pivot") else 0.02 * point[name]
            point[name] = np.asarray(point[name] + size * rng.normal(size=point[name].shape))
    return point


@pytest.mark.parametrize("kind", KINDS)
def test_the_pymc_model_has_the_likelihood_of_the_fit(kind):
    layout = layout_of(kind)
    model = remove_value_transforms(build_model(layout))
    expected = sum(
        log_likelihood_and_gradient(s.problem, s.point, s.problem.waves(s.point, s.pivot))[0]
        for s in layout.starts
    )
    (found,) = evaluate(model, [model.datalogp], start_of(model, layout))
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["default", "per gene, Student", "amplitude and phase"])
def test_the_fit_is_the_models_mode_in_the_curves(kind):
    """The fit's waves are ratios to `wave_size`, so take that at the fit's value."""
    layout = layout_of(kind)
    (start,), model = layout.starts, remove_value_transforms(build_model(layout))
    point = start_of(model, layout)
    point |= {name: start.point[name] for name in {"wave_size"} & set(point)}
    names = {"period", "cosine", "sine", "amplitude", "phase", "level", "slope"} & set(point)
    values = [model.rvs_to_values[model[name]] for name in names]
    for name, slope in zip(
        names, evaluate(model, pytensor.grad(model.logp(), values), point), strict=True
    ):
        assert np.abs(slope * layout.gather(name, [start.released_errors[name]])).max() < 0.01, name


@pytest.mark.parametrize("kind", list(KINDS)[:-2])
def test_the_sampled_model_is_the_built_one_in_other_variables(kind):
    """Its density is the built one's times the Jacobian, here taken by finite differences."""
    layout, rng = layout_of(kind), np.random.default_rng(0)
    built = build_model(layout)
    quick, built = map(remove_value_transforms, (pivoted(built, layout), built))

    def original(point, names):
        draws = labelled(quick, {name: x[None, None] for name, x in point.items()})
        return {name: x[0, 0] for name, x in unpivoted(draws, layout).items() if name in names}

    misses = []
    for point in (start_of(quick, layout, rng) for _ in range(2)):
        moving = [name.removesuffix("_at_pivot") for name in point if name.endswith("_at_pivot")]
        there, columns = original(point, built.named_vars), []
        for name in (f"{name}_at_pivot" for name in moving):
            for step in 1e-6 * np.eye(point[name].size):
                moved = original(
                    point | {name: point[name] + step.reshape(point[name].shape)}, moving
                )
                columns.append(np.concatenate([moved[n] - there[n] for n in moving], axis=None))
        log_jacobian = np.linalg.slogdet(np.array(columns) / 1e-6).logabsdet
        (fast,) = evaluate(quick, take_shortcuts([quick.logp()]), point)
        misses.append(fast - evaluate(built, [built.logp()], there)[0] - log_jacobian)
    assert misses[0] == pytest.approx(misses[1], abs=2e-3)


def test_a_prior_on_the_phase_leaves_only_the_second_harmonic_to_pivot():
    specification = bc.RandomPeriods(harmonics=2, priors={"phase": POLAR["phase"]})
    layout = specification._for_sampling(ONE)[1]
    names = {variable.name for variable in pivoted(build_model(layout), layout).free_RVs}
    assert {"amplitude", "phase", "wave_size"} < names
    assert sum(name.endswith("_at_pivot") for name in names) == 2


@pytest.mark.parametrize("kind", ["default", "per gene, Student"])
def test_the_sampler_reads_the_table_once(kind):
    layout = layout_of(kind)
    (logp,) = take_shortcuts([pivoted(build_model(layout), layout).logp()])
    merged = rewrite_graph(logp, ["canonicalize"], exclude=HARMFUL)
    assert len({x.owner for x in ancestors([merged]) if isinstance(x.owner_op, KernelOp)}) == 1


def test_the_table_gives_the_gradient_of_the_quadrature():
    layout = layout_of("per gene, Student")
    model = remove_value_transforms(build_model(layout))
    point = start_of(model, layout, np.random.default_rng(0))
    values = [model.rvs_to_values[model[name]] for name in ("period", "sigma")]
    exact, fast = (
        evaluate(model, pytensor.grad(logp, values), point)
        for logp in (model.logp(), *take_shortcuts([model.logp()]))
    )
    np.testing.assert_allclose(fast, exact, rtol=1e-3, atol=1e-2)


def test_independent_environments_multiply_to_the_whole_model():
    whole = bc.RandomPeriods()._for_sampling(ALIKE)[1]
    densities = []
    for layout in (whole, *whole.in_fixed_order().independent_parts()):
        model = remove_value_transforms(build_model(layout))
        densities += evaluate(model, [model.logp()], start_of(model, layout))
    assert len(densities) == 3
    assert densities[0] == pytest.approx(densities[1] + densities[2])


@pytest.mark.parametrize("far", [-1e9, 1e-9, 1e9, np.inf, np.nan])
def test_the_tabled_wave_is_never_read_out_of_bounds(far):
    parts = interpolated_wave(np.arange(0.0, 40, 2), (8, 40), *[pt.full((1, 1), far)] * 2)
    size = np.hypot(*pytensor.function([], parts, mode=uncompiled_mode())())
    assert (np.isnan(size) if np.isnan(far) else size < 1 + 1e-5).all()


def test_the_published_model_has_a_normal_density_for_each_value():
    model = bc.RandomPeriods.paper().build(ONE)
    assert model.named_vars_to_dims["noise"] == ("gene",)
    prior = bc.RandomPeriods.paper().sample_prior(ONE, draws=2)
    trace = xr.DataTree.from_dict({"posterior": prior.prior.to_dataset()})
    options = {"compile_kwargs": {"mode": uncompiled_mode()}, "progressbar": False}
    found = pm.compute_log_likelihood(trace, model=model, **options).log_likelihood["expression"]
    where = {name: prior.constant_data[name].variable for name in ("gene", "time")}
    mean, noise = prior.prior["mean"].sel(where), prior.prior["noise"].sel(gene=where["gene"])
    scores = (prior.observed_data["expression"] - mean) / noise
    expected = -(scores**2) / 2 - np.log(noise * np.sqrt(2 * np.pi))
    np.testing.assert_allclose(found, expected.transpose(*found.dims))


def test_priors_print_as_their_own_distributions():
    text = bc.RandomPeriods().build(REPLICATED).str_repr()
    lines = {" ".join(line.split()).partition("(")[0] for line in text.splitlines()}
    assert {
        "period ~ Uniform",
        "sigma ~ HalfNormal",
        "cosine ~ Normal",
        "correlation ~ Beta",
    } <= lines


def test_environments_can_share_a_variable():
    model = bc.RandomPeriods(same="period").build(ALIKE)
    assert model["period"].ndim == 0
    assert model.named_vars_to_dims["sigma"] == ("environment",)


def test_the_prior_predictive_scales_with_the_data():
    data = REPLICATED
    minutes = bc.TimeCourse.from_arrays(100 * data.values, 60 * data.times, genes=data.genes)
    first, second = (bc.RandomPeriods().sample_prior(x, draws=20) for x in (data, minutes))
    np.testing.assert_allclose(second.prior["period"], 60 * first.prior["period"])
    drawn, observed = first.prior_predictive["expression"], first.observed_data["expression"]
    np.testing.assert_allclose(second.prior_predictive["expression"], 100 * drawn, atol=1e-3)
    assert drawn.shape == (1, 20, observed.size)
    assert 1 < drawn.std() / observed.std() < 10
