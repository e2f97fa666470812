import numpy as np
import pytest
from scipy.linalg import helmert, toeplitz
from scipy.optimize import approx_fprime, minimize
from statsmodels.tsa.arima_process import ArmaProcess, arma_acf

import bayescycle as bc
from bayescycle.data.design import Design
from bayescycle.noise.base import seen
from bayescycle.noise.factors import Contrasts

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
LEVEL = np.full((len(RAGGED), 1), len(RAGGED) ** -0.5)
EVERY = [*SCORED, bc.Unstructured(), bc.KernelCovariance()]


def misfit(family, parameters, scatter):
    contrasts = helmert(len(RAGGED))
    matrix = seen(family.matrix(np, parameters, RAGGED), contrasts)
    return np.linalg.slogdet(matrix)[1] + np.trace(
        np.linalg.solve(matrix, seen(scatter, contrasts))
    )


def ragged_scatter():
    family, contrasts = bc.AR1("time"), helmert(len(RAGGED))
    truth = seen(family.matrix(np, family.start(RAGGED) + 0.4, RAGGED), contrasts)
    draws = np.random.default_rng(1).multivariate_normal(np.zeros(len(truth)), truth, 400)
    # Each gene's level must have no bearing on the fit.
    draws = draws @ contrasts + np.random.default_rng(2).normal(size=(400, 1))
    return draws.T @ draws / len(draws)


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
    scatter = ragged_scatter()
    path = [family.start(RAGGED)]
    for _ in range(15):
        path.append(family.update(path[-1], RAGGED, scatter, LEVEL))
    misfits = [misfit(family, parameters, scatter) for parameters in path]
    assert np.diff(misfits).max() < 1e-8
    assert misfits[-1] < misfits[0] - 1


@pytest.mark.parametrize("family", SCORED, ids=str)
def test_the_simplex_cannot_improve_on_scoring(family):
    scatter = ragged_scatter()
    found = family.update(family.start(RAGGED), RAGGED, scatter, LEVEL, steps=200)
    polished = minimize(lambda trial: misfit(family, trial, scatter), found, method="Nelder-Mead")
    assert polished.fun > misfit(family, found, scatter) - 1e-4


@pytest.mark.parametrize("family", EVERY, ids=str)
def test_neither_the_unit_of_time_nor_the_order_of_samples_matters(family):
    scatter = ragged_scatter()
    order = np.r_[7:-1:-1, 13:7:-1]
    other = Design(RAGGED.times[order] / 60, RAGGED.environments[order])
    first = family.update(family.start(RAGGED), RAGGED, scatter, LEVEL, steps=3)
    second = family.update(
        family.start(other), other, scatter[np.ix_(order, order)], LEVEL, steps=3
    )
    expected = family.matrix(np, first, RAGGED)[np.ix_(order, order)]
    np.testing.assert_allclose(family.matrix(np, second, other), expected, atol=1e-4)


@pytest.mark.parametrize("family", EVERY, ids=str)
def test_gradients_are_those_of_the_matrix(family):
    rng, scatter = np.random.default_rng(0), ragged_scatter()
    point, weights = rng.normal(0, 0.3, family.size(RAGGED)), rng.uniform(0.5, 2, len(RAGGED))
    expected = approx_fprime(
        point, lambda trial: np.vdot(scatter, family.matrix(np, trial, RAGGED, weights))
    )
    by_cell, matrix = seen(scatter, RAGGED.membership.T), family.matrix(np, point, RAGGED, weights)
    found = family.gradient(point, RAGGED, by_cell, np.vdot(scatter, matrix))
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("family", SCORED[1:], ids=str)
def test_information_and_counts_are_those_of_dense_derivatives(family):
    design = Design(np.r_[RAGGED.times, 1, 2, 30], np.r_[RAGGED.environments, [*"ccc"]])
    rng, cells = np.random.default_rng(0), design.cells
    point = rng.normal(0, 0.5, family.size(design))
    precision = np.cov(rng.normal(size=(len(cells), 30)))
    slopes = approx_fprime(point[2:], lambda trial: family.pattern(np, trial, cells).ravel())
    products = precision @ slopes.T.reshape(-1, *precision.shape)
    found = family.pattern_tangents(point[2:], cells).information(precision)
    np.testing.assert_allclose(found, np.einsum("aij,bji->ab", products, products), atol=1e-4)

    contrasts, level = helmert(len(design)), np.full((len(design), 1), len(design) ** -0.5)
    slopes = approx_fprime(point, lambda p: seen(family.matrix(np, p, design), contrasts).ravel())
    assert family.count(design, level) == np.linalg.matrix_rank(slopes, rtol=1e-6)


@pytest.mark.parametrize("replicates", [1, 3])
@pytest.mark.parametrize("columns", [0, 3])
def test_factors_are_those_of_the_contrasts(columns, replicates):
    rng, family = np.random.default_rng(0), bc.AR1()
    design = Design(rng.permutation(150) // replicates * 1.0, np.repeat("a", 150))
    point, weights = np.append(0, rng.normal(size=family.size(design) - 1)), rng.uniform(1, 3, 150)
    free, rows = np.split(np.linalg.qr(rng.normal(size=(150, 150))).Q, [columns], axis=1)
    contrasts = Contrasts(design, free, weights)
    factors = family.factorise(contrasts, point)
    visible = seen(family.matrix(np, point, design, weights), rows.T)
    expected = seen(np.linalg.inv(visible), rows)
    np.testing.assert_allclose(factors.precision, expected, atol=1e-10)
    np.testing.assert_allclose(factors.whitener.T @ factors.whitener, expected, atol=1e-10)
    assert factors.log_determinant == pytest.approx(np.linalg.slogdet(visible)[1])
    if replicates > 1:
        values = rng.normal(size=(5, 150))
        squares = contrasts.squares(factors, *contrasts.parts(values))
        np.testing.assert_allclose(squares, np.vecdot(values @ expected, values))


def test_removing_the_level_hides_parameters():
    design, level = Design(np.arange(6.0), np.repeat("a", 6)), np.full((6, 1), 6**-0.5)
    # A common correlation is the same thing as a random level.
    assert bc.CompoundSymmetry().count(design) == 2
    assert bc.CompoundSymmetry().count(design, level) == 1
    assert bc.Unstructured().count(design, level) == 15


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
    level = np.full((8, 1), 8**-0.5)
    scatter, family = seen(toeplitz(0.7 ** np.arange(8)), contrasts), bc.KernelCovariance(0.1)
    found = family.matrix(np, family.estimate(design, seen(scatter, contrasts.T), level), design)
    np.testing.assert_allclose(seen(found, contrasts), scatter, atol=5e-3)


def test_positions_must_match_the_environments():
    with pytest.raises(bc.InputError, match="one position for each of a, b"):
        bc.Nonseparable((0, 1, 2)).matrix(np, np.zeros(4), RAGGED)
    with pytest.raises(bc.InputError, match="distinct"):
        bc.Nonseparable((1, 1))
