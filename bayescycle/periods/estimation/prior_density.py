"""The log density of the priors at a point of the fit, and its gradient.

The fit moves a wave's coefficients c in their `wave_frame`, but their priors are on the wave at
release, z = K exp(iφ) = c × frame, which also moves with T and σ. A derivative in a complex number
is held as that in its real part, plus i times that in its imaginary part.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from bayescycle.inference.priors import Prior
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import WAVES, FramedWave

# The amplitude and the phase are not the fit's variables, so no box can hold them within the
# supports of their priors. A steep wall does.
_WALL = 1e6


def log_prior_and_gradient(
    problem: Problem, point: Point, waves: list[FramedWave], names: Collection[str]
) -> tuple[float, dict[str, Any]]:
    """Return the log prior of the named variables, and its gradient; that for σ is in σ²."""
    value, gradient = 0.0, defaultdict[str, Any](float)
    for name in (name for name in names if name not in (*WAVES[0], *WAVES[1])):
        prior, x = problem.priors[name], point[name]
        value += prior.log_density(x).sum()
        gradient[name] += prior.log_density_derivative(x) / (2 * x if name == "sigma" else 1)
    for (cosine, sine), wave in zip(WAVES, waves, strict=False):
        if cosine not in names:
            continue
        fitted = point[cosine] + 1j * point[sine]
        released, by_log_released = fitted * wave.frame, np.zeros(len(fitted), complex)
        polar = problem.polar_priors if cosine == "cosine" else {}
        if "amplitude" not in polar:
            prior, sized = problem.priors[cosine], "wave_size" in point
            ratio = released / point["wave_size"] if sized else fitted
            parts = np.array([ratio.real, ratio.imag])
            value += prior.log_density(parts).sum()
            by_ratio = [1, 1j] @ prior.log_density_derivative(parts)
            if sized:
                by_log_released += ratio.conj() * by_ratio
                gradient["wave_size"] -= by_log_released.real.sum() / point["wave_size"]
            else:
                gradient[cosine], gradient[sine] = by_ratio.real, by_ratio.imag
        else:
            density, derivative = _walled(polar["amplitude"], np.abs(released))
            value, by_log_released = value + density, derivative * np.abs(released) + 0j
        if "phase" in polar:
            phase = likeliest_turn(polar["phase"], np.angle(released))
            density, derivative = _walled(polar["phase"], phase)
            value, by_log_released = value + density, by_log_released + 1j * derivative
        by_fitted = by_log_released / fitted.conj()
        gradient[cosine] += by_fitted.real
        gradient[sine] += by_fitted.imag
        by_culture = (by_log_released.conj() * wave.log_frame_derivatives).real
        for name, derivative in problem.culture_gradient(point, *by_culture).items():
            gradient[name] += derivative
    return value, gradient


def likeliest_turn(prior: Prior, phase: np.ndarray) -> np.ndarray:
    """Return φ + 2πk, for the whole k at which the prior is highest."""
    turns = phase % (2 * np.pi) + 2 * np.pi * np.array([0, -1, 1, -2])[:, None]
    inside = _inside(prior, turns)
    heights = prior.log_density(inside) - _WALL * (turns - inside) ** 2
    return np.take_along_axis(turns, heights.argmax(axis=0)[None], 0)[0]


def _inside(prior: Prior, x: np.ndarray) -> np.ndarray:
    return x.clip(prior.support[0] + 1e-9, prior.support[1] - 1e-9)


def _walled(prior: Prior, x: np.ndarray) -> tuple[float, np.ndarray]:
    inside = _inside(prior, x)
    derivative = np.where(x == inside, prior.log_density_derivative(inside), 0)
    value = (prior.log_density(inside) - _WALL * (x - inside) ** 2).sum()
    return value, derivative - 2 * _WALL * (x - inside)
