import pickle
import re

import numpy as np
import pymc as pm
import pytest
from pymc.initial_point import make_initial_point_fn
from scipy import stats

import bayescycle as bc
from bayescycle import InputError, Prior
from bayescycle.inference.sampling.compilation import uncompiled_mode

CASES = [
    (Prior("Normal", mu=1, sigma=2), stats.norm(1, 2)),
    (Prior("StudentT", nu=3, mu=1, sigma=2), stats.t(3, 1, 2)),
    (Prior("HalfNormal", sigma=2), stats.halfnorm(scale=2)),
    (Prior("LogNormal", mu=1, sigma=2), stats.lognorm(2, scale=np.e)),
    (Prior("Exponential", lam=2), stats.expon(scale=0.5)),
    (Prior("Gamma", alpha=3, beta=2), stats.gamma(3, scale=0.5)),
    (Prior("InverseGamma", alpha=3, beta=2), stats.invgamma(3, scale=2)),
    (Prior("Beta", alpha=3, beta=2), stats.beta(3, 2)),
    (Prior("Uniform", lower=-1, upper=2), stats.uniform(-1, 3)),
    (Prior("Gamma", mu=2, sigma=1), stats.gamma(4, scale=0.5)),
    (Prior("Weibull", alpha=2, beta=3), stats.weibull_min(2, scale=3)),
    (Prior("Laplace", mu=0.3, b=2), stats.laplace(0.3, 2)),
    (Prior("TruncatedNormal", mu=0, sigma=2, lower=-1, upper=4), stats.truncnorm(-0.5, 2, 0, 2)),
    (Prior("Truncated", dist=Prior("Cauchy", alpha=0, beta=2), lower=0), stats.halfcauchy(0, 2)),
]


@pytest.mark.parametrize(("prior", "reference"), CASES, ids=[case[0].family for case in CASES])
def test_numpy_and_pymc_agree_with_scipy(prior, reference):
    x = np.array([0.1, 0.5, 0.9])
    slope = (reference.logpdf(x + 1e-6) - reference.logpdf(x - 1e-6)) / 2e-6
    with pm.Model():
        in_pymc = pm.logp(prior.variable("x"), x).eval(mode=uncompiled_mode())
    np.testing.assert_allclose(prior.log_density(x), reference.logpdf(x))
    np.testing.assert_allclose(in_pymc, reference.logpdf(x))
    np.testing.assert_allclose(prior.log_density_derivative(x), slope, atol=1e-6)
    assert prior.support == reference.support()


@pytest.mark.parametrize(
    ("family", "parameters", "message"),
    [
        ("Gauss", {}, "Choose from Normal"),
        ("Normal", {"mu": 0, "sd": 1}, "takes mu, sigma"),
        ("Normal", {"mu": 0, "sigma": -1}, "positive sigma"),
        ("Normal", {"mu": "0", "sigma": 1}, "finite mu"),
        ("Poisson", {"mu": 2}, "not a density of one real number"),
        ("Weibull", {"alpha": -1, "beta": 1}, "PyMC cannot make a prior of Weibull"),
        ("Weibull", {"alpha": "2", "beta": 1}, "numbers or other priors"),
        ("sample", {}, "is not a prior"),
        ("Uniform", {"lower": 2, "upper": 1}, "lower < upper"),
    ],
)
def test_bad_priors_are_refused(family, parameters, message):
    with pytest.raises(InputError, match=message):
        Prior(family, **parameters)


@pytest.mark.parametrize("prior", [CASES[5][0], CASES[10][0], CASES[-1][0]], ids=str)
def test_a_variable_prints_as_itself_and_starts_where_it_is_told(prior):
    start = np.array([0.2, 7.0])
    with pm.Model(coords={"gene": ["a", "b"]}) as model:
        x = prior.variable("x", start=start, spread=[0.01, 0.02], dims="gene")
        pm.Normal("y", x, prior.variable("scale", start=2.0), observed=[1.0, 2.0])
    assert re.search(rf"x ~ {prior.family}\w*\(", model.str_repr())
    for variant in (model, pm.do(model, {"scale": 1.0})):
        first = make_initial_point_fn(
            model=variant, jitter_rvs={variant["x"]}, return_transformed=False
        )(0)["x"]
        assert 0 < np.abs(np.log(first / start) / [0.01, 0.02]).max() < 1


def test_the_units_of_a_variable_leave_its_density_whole():
    with pm.Model() as model:
        Prior("Gamma", alpha=3, beta=2).variable("x", spread=0.1)
    density = model.compile_logp(mode=uncompiled_mode())
    grid = np.arange(-60.0, 40.0)
    assert sum(np.exp(density({"x_chain__": u})) for u in grid) == pytest.approx(1, abs=1e-4)


def test_any_prior_is_used_by_a_fit_and_saved(tmp_path):
    parts = [Prior("Normal", mu=14, sigma=0.01), Prior("Normal", mu=14, sigma=0.02)]
    priors = {"period": Prior("Mixture", w=[0.9, 0.1], comp_dists=parts), "sigma": CASES[-1][0]}
    fit = bc.RandomPeriods(priors=priors).fit(bc.studies.simulate_culture().data)
    fit.save(tmp_path / "fit.nc")
    assert fit.summary().loc["period", "estimate"] == pytest.approx(14, abs=0.05)
    assert bc.load(tmp_path / "fit.nc").model.priors == priors
    assert pickle.loads(pickle.dumps(priors)) == priors
