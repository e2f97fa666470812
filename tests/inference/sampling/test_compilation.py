"""What the sampler assumes of PyTensor and Numba. A new release that breaks it must fail here."""

import io

import numpy as np
import pymc as pm
import pytest
from pytensor.compile import get_mode
from scipy import stats

from bayescycle import Prior
from bayescycle.inference.sampling import compilation
from bayescycle.inference.sampling.shortcuts import with_shortcut
from bayescycle.inference.sampling.variables import reusable


def regression(values, width=2.0, factor=3.0, fast=None, spread=None):
    with pm.Model(coords={"row": range(len(values))}) as model:
        x = Prior("Normal", mu=0, sigma=width).variable("x", dims="row", spread=spread)
        mean = with_shortcut(lambda x: factor * x, fast or (lambda x: x * factor), x)
        pm.Normal("y", mean, 1.0, observed=pm.Data("values", values, dims="row"))
    return model


def expected(x, values, width=2.0, factor=3.0):
    logp = stats.norm.logpdf(x, 0, width).sum() + stats.norm.logpdf(values, factor * x).sum()
    return [logp, -x / width**2 + factor * (values - factor * x)]


def assert_same(outputs, wanted):
    for found, value in zip(outputs, wanted, strict=True):
        np.testing.assert_allclose(found, value)


@pytest.mark.parametrize("name", compilation.UNCHECKED + compilation.HARMFUL)
def test_each_named_rewrite_exists(name):
    def rewrites(mode):
        mode.optimizer.print_summary(text := io.StringIO(), depth=-1)
        return len(text.getvalue().splitlines())

    mode = get_mode("NUMBA")
    assert rewrites(mode.including(name)) > rewrites(mode.excluding(name))


def test_other_data_and_priors_reuse_a_compilation_and_another_formula_does_not(monkeypatch):
    monkeypatch.setattr(compilation, "_COMPILED", [])
    for size, options, compilations in [
        (3, {}, 1),
        (5, {"width": 0.5}, 1),
        (5, {"factor": 4.0}, 2),
    ]:
        x, values = np.random.default_rng(size).normal(size=(2, size))
        density = compilation.log_density(
            reusable(regression(values, spread=np.ones(size), **options))[0]
        )
        assert_same(density(x), expected(x, values, **options))
        assert len(compilation._COMPILED) == compilations


def test_a_reusable_model_keeps_the_transform_under_the_units():
    with pm.Model() as model:
        Prior("HalfNormal", sigma=1).variable("x", start=2.0, spread=0.1)
    plain, units = reusable(model)
    assert (plain.initial_point(), units) == ({"x_log__": pytest.approx(np.log(2))}, {"x": 0.1})


def test_a_fixed_length_is_never_reused_for_another(monkeypatch):
    monkeypatch.setattr(compilation, "_COMPILED", [])
    for size in (3, 5):
        with pm.Model() as model:
            pm.Potential("total", pm.Flat("x", shape=size).mean())
        assert_same(compilation.log_density(model)(np.ones(size)), [1, np.ones(size) / size])


def test_the_compiled_density_is_kept_on_disk_and_lets_other_threads_run(monkeypatch):
    monkeypatch.setattr(compilation, "_COMPILED", [])
    compilation.log_density(regression(np.ones(3)))(np.ones(3))
    ((_, function),) = compilation._COMPILED
    assert function.stats.cache_path
    assert function.targetoptions["nogil"]


def test_only_numba_takes_a_shortcut():
    x, values = np.array([0.5, 1.0]), np.array([1.0, 2.0])
    model = regression(values, fast=lambda x: x * 4.0)
    assert_same(compilation.log_density(model)(x), expected(x, values, factor=4.0))
    assert_same(compilation.log_density(model, "jax")(x), expected(x, values))
