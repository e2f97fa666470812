import numpy as np
import pymc as pm
import pytest
from scipy import stats

from bayescycle import InputError, Prior
from bayescycle.inference.sampling.sampler import uncompiled_mode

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
        ("Uniform", {"lower": 2, "upper": 1}, "lower < upper"),
    ],
)
def test_bad_priors_are_refused(family, parameters, message):
    with pytest.raises(InputError, match=message):
        Prior(family, **parameters)
