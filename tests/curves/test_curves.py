import numpy as np
import pytest
from scipy.linalg import helmert

import bayescycle as bc
from bayescycle.curves.fitting import design_basis, fit_curves
from bayescycle.data.design import Design

TIMES = np.array([0, 1, 2, 3, 5, 7, 10, 14, 20, 28, 45, 90.0])


def pulse(xp, t, peak):
    return t / xp.exp(peak) * xp.exp(1 - t / xp.exp(peak))


CURVES = [
    bc.Legendre(3),
    bc.Legendre(2, "log"),
    bc.Legendre(4, "rank"),
    bc.PerTime(),
    bc.BSpline(6),
    bc.KernelCurve(),
    bc.Fourier(2),
    bc.DampedWave(),
    bc.Logistic(),
    bc.TripleLogistic(),
    bc.BiExponential(),
    bc.Emax(),
    bc.Hyperbolic(),
    bc.Parametric(pulse),
]


@pytest.mark.parametrize("curve", CURVES, ids=str)
def test_a_basis_starts_with_a_constant_and_ignores_the_unit_of_time(curve):
    shape, grid = np.linspace(-0.5, 1, curve.shape_size), np.linspace(0, 90, 31)
    basis = curve.basis(np, grid, TIMES, shape)
    np.testing.assert_allclose(basis[:, 0], 1)
    np.testing.assert_allclose(curve.basis(np, grid / 60, TIMES / 60, shape), basis, atol=1e-9)


@pytest.mark.parametrize("curve", CURVES, ids=str)
@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_short_series_gets_a_finite_basis_and_no_more_parameters_than_times(curve, length):
    times = TIMES[:length]
    assert np.isfinite(curve.basis(np, times, times, curve.starts(times))).all()
    assert 1 <= curve.count(times) <= length


@pytest.mark.parametrize("curve", [c for c in CURVES if c.shape_size], ids=str)
def test_the_search_finds_exact_curves_behind_a_whitener(curve):
    rng, design = np.random.default_rng(0), Design(np.tile(TIMES, 2), np.repeat(["a", "b"], 12))
    whitener = helmert(24) * rng.uniform(0.5, 2, (23, 1))
    basis = whitener @ design_basis(np, curve, design, rng.normal(size=(5, 2, curve.shape_size)))
    targets = basis @ rng.normal(size=(5, basis.shape[-1], 1))
    shapes = fit_curves(curve, design, targets[..., 0], whitener, steps=60)
    found = whitener @ design_basis(np, curve, design, shapes)
    residuals = targets - found @ np.linalg.pinv(found, rtol=1e-10) @ targets
    assert np.abs(residuals).max() < 0.01 * np.abs(targets).max()


def test_kernel_weights_are_those_of_a_local_line():
    values = np.random.default_rng(0).normal(size=len(TIMES))
    line = np.polyfit(TIMES - 12, values, 1, w=np.exp(-(((TIMES - 12) / 9) ** 2) / 4))
    weights = bc.KernelCurve(0.1, "linear").weights(np.array([12.0]), TIMES)
    assert weights @ values == pytest.approx(line[1])


def test_stages_meet_at_the_join():
    curve = bc.Stages(bc.Logistic(), 12, bc.Stages(bc.Legendre(1), 28, bc.Hyperbolic()))
    for join in (12, 28):
        basis = curve.basis(np, join + np.array([-1e-9, 1e-9]), TIMES, np.ones(3))
        np.testing.assert_allclose(basis[0], basis[1], atol=1e-7)
    assert curve.count(TIMES) == 4 + 1 + 2
    with pytest.raises(bc.InputError, match="between 0 and 10"):
        curve.count(TIMES[:7])
