"""Every family against formulas written out here, in its natural parameters."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import interpolate, linalg, special, stats
from statsmodels.tsa.arima_process import arma_acf

import bayescycle as bc
from bayescycle.mixture.bayes.priors import free_values

T = np.array([0, 1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 18, 21, 24.0])
N = len(T)
LAG, GAP = np.abs(np.arange(N)[:, None] - np.arange(N)), np.abs(T[:, None] - T)
NOISE = 0.25
UNCOMPILED = pytensor.Mode("py", None)


def pulse(xp, t, peak):
    return t / xp.exp(peak) * xp.exp(1 - t / xp.exp(peak))


def damped(period, sigma):
    z = np.linspace(-8, 8, 4001)
    wave = np.exp(2j * np.pi * T[:, None] / (period * np.exp(sigma * z))) @ stats.norm.pdf(z) / 250
    return [wave.real, wave.imag, T / 24]


def step(midpoint, rate, t=T):
    return special.expit(rate * (t - midpoint))


def smoother_shapes():
    """A line and the two leading bends of a local linear smoother, built by weighted regression."""
    x = T / 24
    rows = [
        np.polyfit(x - at, np.eye(N), 1, w=np.exp(-(((x - at) / 0.17) ** 2) / 4))[1] for at in x
    ]
    line = np.vander(x, 2)
    bends = np.linalg.svd(rows - line @ np.linalg.lstsq(line, rows)[0]).U
    return [x, 3 * bends[:, 0], 3 * bends[:, 1]]


def sad(phi):
    variance = (1 - phi ** (2 * np.arange(1, N + 1))) / (1 - phi**2)
    return phi**LAG * variance[np.minimum.outer(np.arange(N), np.arange(N))]


def separable(over_time):
    def pattern(ratio, correlation, **parameters):
        between = [[1, ratio * correlation], [ratio * correlation, ratio**2]]
        return np.kron(between, over_time(**parameters))

    return pattern


def cressie_huang(time_decay, environment_decay):
    spread = (time_decay * GAP) ** 2 + 1
    apart = np.exp(-(environment_decay**2) / spread)
    return np.block([[np.ones((N, N)), apart], [apart, np.ones((N, N))]]) / np.sqrt(
        np.tile(spread, (2, 2))
    )


@dataclass(frozen=True, eq=False)
class Case:
    """A curve's `formula` gives its columns but the constant; a covariance's gives its pattern.

    `count` is the parameters of one curve, or those of the covariance.
    """

    family: bc.Curve | bc.Covariance
    count: int
    formula: Callable
    truth: dict = field(default_factory=dict)
    free_form: bool = False

    def __str__(self):
        return f"{self.family}{'' if self.is_curve else ' covariance'}"

    @property
    def is_curve(self):
        return isinstance(self.family, bc.Curve)


BETWEEN = {"ratio": 1.3, "correlation": 0.4}
KNOTS = [0] * 3 + [np.quantile(T, [1 / 3, 2 / 3]).mean()] + [24] * 3
CASES = [
    Case(bc.Legendre(2), 3, lambda: [T / 12, -((T / 17) ** 2)]),
    Case(bc.Legendre(2, "log"), 3, lambda: [np.log1p(T) / 2, -(np.log1p(T) ** 2) / 5]),
    Case(bc.Legendre(1, "rank"), 2, lambda: [np.arange(N) / N]),
    Case(bc.PerTime(), N, lambda: np.eye(N)[1:] * (-1.0) ** np.arange(N)),
    Case(
        bc.BSpline(4, 2), 4, lambda: interpolate.BSpline(KNOTS, np.diag([1, 2, -2, 1]), 2)(T).T[1:]
    ),
    Case(bc.KernelCurve(0.17, "linear"), 4, smoother_shapes),
    Case(
        bc.Fourier(2),
        6,
        lambda period: [f(2 * np.pi * k * T / period) for k in (1, 2) for f in (np.cos, np.sin)],
        {"period": 15},
    ),
    Case(bc.DampedWave(), 6, damped, {"period": 10, "sigma": 0.1}),
    Case(
        bc.Logistic(),
        4,
        lambda midpoint, rate: [step(midpoint, rate)],
        {"midpoint": 10, "rate": 0.7},
    ),
    Case(
        bc.TripleLogistic(),
        10,
        lambda **p: [(-2) ** k * step(p[f"midpoint_{k}"], p[f"rate_{k}"]) / k for k in (1, 2, 3)],
        {
            "midpoint_1": 2.5,
            "midpoint_2": 10,
            "midpoint_3": 18,
            "rate_1": 2,
            "rate_2": 1,
            "rate_3": 1,
        },
    ),
    Case(
        bc.BiExponential(),
        5,
        lambda slow_rate, fast_rate: [3 * np.exp(-slow_rate * T), -3 * np.exp(-fast_rate * T)],
        {"slow_rate": 0.1, "fast_rate": 0.8},
    ),
    Case(
        bc.Emax(),
        4,
        lambda half_time, hill: [T**hill / (half_time**hill + T**hill)],
        {"half_time": 4, "hill": 2.5},
    ),
    Case(bc.Hyperbolic(), 3, lambda half_time: [T / (half_time + T)], {"half_time": 3}),
    Case(bc.Parametric(pulse), 3, lambda peak: [pulse(np, T / 24, peak)], {"peak": -1.5}),
    Case(
        bc.Stages(bc.Logistic(), 12, bc.Legendre(1)),
        5,
        lambda midpoint, rate: [step(midpoint, rate, T.clip(max=12)), -(T - 12).clip(0) / 12],
        {"midpoint": 4, "rate": 1.2},
    ),
    Case(bc.Spherical(), 1, lambda: np.eye(2 * N)),
    Case(
        bc.Unstructured(),
        N * (2 * N + 1),
        lambda: np.eye(2 * N) + 2 * np.outer(*[np.cos(np.arange(2 * N) ** 2)] * 2),
        free_form=True,
    ),
    Case(
        bc.KernelCovariance(0.2),
        3 * len(np.unique(GAP)),
        lambda: np.kron(np.eye(2), np.cos(GAP) * 0.9**GAP),
        free_form=True,
    ),
    Case(
        bc.CompoundSymmetry(),
        4,
        separable(lambda rho: np.where(LAG, rho, 1)),
        {"rho": 0.4} | BETWEEN,
    ),
    Case(bc.AR1(), 4, separable(lambda rho: rho**LAG), {"rho": -0.5} | BETWEEN),
    Case(bc.AR1("time"), 4, separable(lambda rho: rho ** (GAP / 2)), {"rho": 0.6} | BETWEEN),
    Case(
        bc.ARMA(1, 1),
        5,
        separable(lambda ar_1, ma_1: arma_acf([1, -ar_1], [1, ma_1], N)[LAG]),
        {"ar_1": 0.5, "ma_1": 0.4} | BETWEEN,
    ),
    Case(bc.SAD1(), 4, separable(sad), {"phi": 0.8} | BETWEEN),
    Case(
        bc.Separable(bc.AR1(), bc.Spherical()),
        2,
        separable(lambda rho: rho**LAG),
        {"rho": 0.6, "ratio": 1, "correlation": 0},
    ),
    Case(
        bc.PerEnvironment(bc.AR1()),
        4,
        lambda rho_a, rho_b, ratio: linalg.block_diag(rho_a**LAG, ratio**2 * rho_b**LAG),
        {"rho_a": 0.7, "rho_b": 0.2, "ratio": 1.3},
    ),
    Case(bc.Nonseparable(), 3, cressie_huang, {"time_decay": 1.0, "environment_decay": 0.8}),
]
NAMES = {
    "sd_ratio[b]": "ratio",
    "correlation[a, b]": "correlation",
    "rho[a]": "rho_a",
    "rho[b]": "rho_b",
}
SIZES = np.array([[2, 1.5], [-1.5, -2]])


def scaled(pattern, sd):
    return sd**2 * pattern / pattern.diagonal().mean()


@cache
def simulate(case):
    """Return two clusters in two environments, their true means, and their true covariance."""
    formula = case.formula(**case.truth)
    curve = np.sum(formula, axis=0) if case.is_curve else T / 12
    covariance = scaled(np.eye(2 * N) if case.is_curve else formula, NOISE)
    means = np.kron(SIZES, curve)
    values = np.repeat(means, [900, 600], axis=0)
    values += np.random.default_rng(0).multivariate_normal(
        0 * means[0], covariance, 1500, method="cholesky"
    )
    data = bc.TimeCourse.from_arrays(values, np.tile(T, 2), environments=np.repeat(["a", "b"], N))
    return data, means, covariance


def model(case, families=None, level="keep"):
    families = families or case.family
    pair = (families, "spherical") if case.is_curve else ("legendre:1", families)
    return bc.EnvironmentMixture(2, *pair, noise="gaussian", level=level)


def dense_means(case, fit):
    """Return the fit's means as rebuilt from the formula, and each one's natural parameters."""
    rebuilt, named = np.empty((2, 2, N)), []
    for j, k in np.ndindex(2, 2):
        named.append(case.family.describe(fit.parameters.shapes[j, k], T))
        basis = np.column_stack([np.ones(N), *case.formula(**named[-1])])
        rebuilt[j, k] = (
            basis @ np.linalg.lstsq(basis, fit.estimate.e_step.means[j, k * N : (k + 1) * N])[0]
        )
    return rebuilt.reshape(2, -1), named


def assert_backends_agree(function, point):
    symbol = pt.tensor(shape=point.shape)
    graph = function(pt, symbol)
    weights = np.random.default_rng(0).normal(size=function(np, point).shape)
    part = pytensor.grad(
        (pt.as_tensor(graph) * weights).sum(), symbol, disconnected_inputs="ignore"
    )
    evaluate = pytensor.function(
        [symbol],
        [pt.as_tensor(graph), part],
        mode=UNCOMPILED,
        on_unused_input="ignore",
    )
    np.testing.assert_allclose(evaluate(point)[0], function(np, point), atol=1e-10)
    # Zeros are where a sampler may start, and where powers of a correlation misbehave.
    for at in (point, 0 * point):
        nudge = 1e-6 * np.cos(np.arange(at.size)).reshape(at.shape)
        change = ((function(np, at + nudge) - function(np, at - nudge)) * weights).sum() / 2
        assert (evaluate(at)[1] * nudge).sum() == pytest.approx(change, rel=1e-4, abs=1e-13)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_family(case):
    data, true_means, true_covariance = simulate(case)
    fit = model(case).fit(data)
    structure, parameters = fit.structure, fit.parameters
    noise = structure.covariance.describe(parameters.covariance, structure.design)
    sd, means, pattern = noise.pop("noise_sd"), fit.estimate.e_step.means, np.eye(2 * N)
    if case.is_curve:
        means, named = dense_means(case, fit)
    elif case.free_form:
        pattern, named = case.family.matrix(np, parameters.covariance, structure.design), []
    else:
        named = [{NAMES.get(name, name): value for name, value in noise.items()}]
        pattern = case.formula(**named[0])
    covariance = scaled(pattern, sd)

    parts = [stats.multivariate_normal.logpdf(data.values, mean, covariance) for mean in means]
    dense = special.logsumexp(parts, axis=0, b=parameters.proportions[:, None]).sum()
    assert fit.log_likelihood == pytest.approx(dense, abs=1e-2)

    assert fit.converged
    np.testing.assert_allclose(means, true_means, atol=0.05)
    np.testing.assert_allclose(covariance, true_covariance, atol=0.15 * NOISE**2)
    for estimates in named:
        assert estimates == pytest.approx(case.truth, rel=0.08, abs=0.003)

    assert fit.parameter_count == 1 + (4 * case.count + 1 if case.is_curve else 4 * 2 + case.count)

    if case.is_curve:
        assert_backends_agree(lambda xp, shapes: structure.basis(xp, shapes), parameters.shapes)
    else:
        assert_backends_agree(
            lambda xp, p: case.family.matrix(xp, p, structure.design), parameters.covariance
        )


def test_every_built_in_family_has_a_case():
    known = [*bc.Curve.known().values(), *bc.Covariance.known().values()]
    built_in = {family for family in known if family.__module__.startswith("bayescycle.")}
    assert built_in == {type(case.family) for case in CASES}


@pytest.mark.parametrize("case", CASES, ids=str)
def test_bic_prefers_the_family_that_made_the_data(case):
    rivals = [other.family for other in CASES if other.is_curve == case.is_curve]
    selection = model(case, rivals).fit(simulate(case)[0]).selection
    kind = "mean" if case.is_curve else "covariance"
    assert selection[kind].nunique() == len(rivals)
    assert selection.loc[selection["chosen"], kind].item() == str(case.family)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_the_order_of_arma_is_chosen(criterion):
    (case,) = [case for case in CASES if isinstance(case.family, bc.ARMA)]
    specification = bc.EnvironmentMixture(
        2, "legendre:1", bc.ARMA.up_to(2, 2), noise="gaussian", criterion=criterion
    )
    assert specification.fit(simulate(case)[0]).structure.covariance == bc.ARMA(1, 1)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_pymc_model_has_the_likelihood_of_the_fit(case):
    data = simulate(case)[0].take(np.arange(0, 1500, 5))
    specification = model(case, level="remove")
    fit, built = specification.fit(data), specification.build(data)
    variables = [built[name] for name in free_values(fit.structure, fit.parameters)]
    density = pm.logp(built["expression"], built["values"]).sum()
    no_effects = {
        built["sample_score"]: pytensor.shared(
            np.zeros((fit.parameters.clusters, len(built.coords["curve_parameter"])))
        )
    }
    evaluate = pytensor.function(variables, density, givens=no_effects, mode=UNCOMPILED)
    assert evaluate(**free_values(fit.structure, fit.parameters)) == pytest.approx(
        fit.log_likelihood
    )


@pytest.mark.study
@pytest.mark.long_only
@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_family_samples_and_loo_prefers_it_to_a_rival(case):
    data = simulate(case)[0]
    simple = bc.Legendre(1) if case.is_curve else bc.Spherical()
    rival = bc.AR1() if simple == case.family else simple
    posterior = model(case).sample(data)
    np.testing.assert_allclose(
        posterior.curves["estimate"], posterior.fit.curves["estimate"], atol=0.01
    )
    other = model(case, rival).sample(data)
    assert bc.compare({"rival": other, "true": posterior}).index[0] == "true"
