from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import quad

from bayescycle.curves.quadrature import wave, wave_and_derivatives


def oscillatory_integral(angle, sigma):
    """E[exp(i u X)] for lognormal X, by QUADPACK's rule for oscillating weights."""

    def density(x):
        return np.exp(-(np.log(x) ** 2) / (2 * sigma**2)) / (x * sigma * np.sqrt(2 * np.pi))

    edges = np.exp(sigma * np.linspace(-7, 7, 29))
    real, imaginary = (
        sum(
            quad(density, low, high, weight=weight, wvar=angle, epsabs=1e-11)[0]
            for low, high in pairwise(edges)
        )
        for weight in ("cos", "sin")
    )
    return real + 1j * imaginary


@pytest.mark.parametrize("sigma", [0.001, 0.01, 0.073, 0.2, 0.5, 1.0, 1.5])
def test_wave_matches_adaptive_quadrature_for_fifty_cycles(sigma):
    cycles = np.array([0, 0.003, 0.05, 0.3, 1, 2.7, 8.2, 21.4, 50, -0.4, -3.1])
    expected = [oscillatory_integral(2 * np.pi * count, sigma) for count in cycles]
    np.testing.assert_allclose(wave(cycles, 1.0, sigma), expected, rtol=0, atol=1e-7)


def test_without_spread_the_wave_is_a_circle():
    cycles = np.linspace(-50, 50, 777)
    np.testing.assert_allclose(wave(cycles, 1.0, 0.0), np.exp(2j * np.pi * cycles), atol=1e-7)


@pytest.mark.parametrize("sigma", [0.0, 0.07, 0.6])
def test_slopes_match_finite_differences(sigma):
    times, period, step = np.linspace(-5, 46, 30), 14.0, 1e-8
    value, by_log_period, by_variance = wave_and_derivatives(times, period, sigma)
    longer = wave(times, period * np.exp(step), sigma)
    wider = wave(times, period, np.sqrt(sigma**2 + step))
    np.testing.assert_allclose(by_log_period, (longer - value) / step, atol=1e-4)
    np.testing.assert_allclose(by_variance, (wider - value) / step, atol=1e-2)
