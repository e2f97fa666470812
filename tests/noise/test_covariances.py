import numpy as np
import pytest
from scipy.linalg import helmert, toeplitz
from scipy.optimize import minimize
from statsmodels.tsa.arima_process import ArmaProcess, arma_acf

import bayescycle as bc
from bayescycle.data.design import Design
from bayescycle.noise.base import seen

# Unequal grids, and one to three replicates.
RAGGED = Design(
    np.array([0, 0, 1, 3, 3, 3, 7, 14, 0, 2, 2, 7, 14, 30.0]), np.repeat(["a", "b"], [8, 6])
)
SCORED = [
    bc.Spherical(),
    bc.CompoundSymmetry(),
    bc.AR1(),
    bc.AR1("time"),
    bc.ARMA(2, 1),
    bc.SAD1(),
    bc.Separable(bc.SAD1(), bc.CompoundSymmetry()),
    bc.PerEnvironment(bc.AR1()),
    bc.Nonseparable(),
]
EVERY = [*SCORED, bc.Unstructured(), bc.KernelCovariance()]


def misfit(family, parameters, scatter, contrasts):
    matrix = seen(family.matrix(np, parameters, RAGGED), contrasts)
    return np.linalg.slogdet(matrix)[1] + np.trace(np.linalg.solve(matrix, scatter))


def ragged_scatter():
    family, contrasts = bc.AR1("time"), helmert(len(RAGGED))
    truth = seen(family.matrix(np, family.start(RAGGED) + 0.4, RAGGED), contrasts)
    draws = np.random.default_rng(1).multivariate_normal(np.zeros(len(truth)), truth, 400)
    return draws.T @ draws / len(draws), contrasts


@pytest.mark.parametrize(("p", "q"), [(1, 0), (0, 1), (1, 1), (3, 0), (0, 3), (2, 2), (5, 1)])
@pytest.mark.parametrize("length", [3, 12])
def test_arma_agrees_with_statsmodels(p, q, length):
    family, times = bc.ARMA(p, q), np.arange(float(length))
    parameters = np.random.default_rng(p + q).normal(0, 1.5, p + q)
    named = family.describe_time(parameters, times)
    ar = [1] + [-named[f"ar_{k + 1}"] for k in range(p)]
    ma = [1] + [named[f"ma_{k + 1}"] for k in range(q)]
    assert ArmaProcess(ar, ma).isstationary
    assert ArmaProcess(ar, ma).isinvertible
    expected = toeplitz(arma_acf(ar, ma, length))
    np.testing.assert_allclose(family.over_time(np, parameters, times), expected, atol=1e-10)


@pytest.mark.parametrize("family", EVERY, ids=str)
def test_updates_never_worsen_the_fit(family):
    scatter, contrasts = ragged_scatter()
    path = [family.start(RAGGED)]
    for _ in range(15):
        path.append(family.update(path[-1], RAGGED, scatter, contrasts))
    misfits = [misfit(family, parameters, scatter, contrasts) for parameters in path]
    assert np.diff(misfits).max() < 1e-8
    assert misfits[-1] < misfits[0] - 1


@pytest.mark.parametrize("family", SCORED, ids=str)
def test_the_simplex_cannot_improve_on_scoring(family):
    scatter, contrasts = ragged_scatter()
    found = family.update(family.start(RAGGED), RAGGED, scatter, contrasts, steps=200)
    polished = minimize(
        lambda trial: misfit(family, trial, scatter, contrasts), found, method="Nelder-Mead"
    )
    assert polished.fun > misfit(family, found, scatter, contrasts) - 1e-4


@pytest.mark.parametrize("family", EVERY, ids=str)
def test_neither_the_unit_of_time_nor_the_order_of_samples_matters(family):
    scatter, contrasts = ragged_scatter()
    order = np.r_[7:-1:-1, 13:7:-1]
    other = Design(RAGGED.times[order] / 60, RAGGED.environments[order])
    first = family.update(family.start(RAGGED), RAGGED, scatter, contrasts, steps=3)
    second = family.update(family.start(other), other, scatter, contrasts[:, order], steps=3)
    expected = family.matrix(np, first, RAGGED)[np.ix_(order, order)]
    np.testing.assert_allclose(family.matrix(np, second, other), expected, atol=1e-4)


def test_removing_the_level_hides_parameters():
    design, contrasts = Design(np.arange(6.0), np.repeat("a", 6)), helmert(6)
    # A common correlation is the same thing as a random level.
    assert bc.CompoundSymmetry().count(design) == 2
    assert bc.CompoundSymmetry().count(design, contrasts) == 1
    assert bc.Unstructured().count(design, contrasts) == 15


def test_the_kernel_estimate_is_equation_6():
    times = np.array([0, 1, 2, 4, 5, 8.0])
    design, family = Design(times, np.repeat("a", 6)), bc.KernelCovariance(1.5)
    lags = np.abs(times[:, None] - times)
    residuals = np.random.default_rng(0).multivariate_normal(np.zeros(6), 0.6**lags, 500)
    scatter = residuals.T @ residuals / 500
    expected = np.full((6, 6), scatter.diagonal().mean())
    for s, t in np.argwhere(lags > 0):
        weights = np.exp(-(((lags - lags[s, t]) / 1.5) ** 2) / 2) * (lags > 0)
        expected[s, t] = np.average(scatter, weights=weights)
    found = family.matrix(np, family.estimate(design, scatter), design)
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_the_kernel_estimate_undoes_the_removal_of_the_level():
    design, contrasts = Design(np.arange(8.0), np.repeat("a", 8)), helmert(8)
    scatter, family = seen(toeplitz(0.7 ** np.arange(8)), contrasts), bc.KernelCovariance(0.1)
    found = family.matrix(np, family.estimate(design, scatter, contrasts), design)
    np.testing.assert_allclose(seen(found, contrasts), scatter, atol=5e-3)


def test_positions_must_match_the_environments():
    with pytest.raises(bc.InputError, match="one position for each of a, b"):
        bc.Nonseparable((0, 1, 2)).matrix(np, np.zeros(4), RAGGED)
    with pytest.raises(bc.InputError, match="distinct"):
        bc.Nonseparable((1, 1))
