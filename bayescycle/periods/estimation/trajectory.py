"""The mean curve, in the paper's parameters and in the coordinates that are fitted and sampled.

`curves` are arrays (..., genes, 6) of the paper's parameters, in the order of `PARAMETERS`.
"""

from functools import cache
from typing import Any

import numpy as np

from bayescycle.curves.quadrature import damped_wave
from bayescycle.curves.wave_table import interpolated_waves
from bayescycle.periods.estimation.least_squares import WaveFits
from bayescycle.periods.rules import MAX_SIGMA

PARAMETERS = ("period", "sigma", "amplitude", "phase", "intercept", "slope")
PERIOD, SIGMA, AMPLITUDE, PHASE, INTERCEPT, SLOPE = range(6)

# Keeps the normalised wave finite when the culture has lost all synchrony before it is sampled.
_LEAST_POWER = 1e-8


def as_curves(fits: WaveFits) -> np.ndarray:
    return np.stack([getattr(fits, name) for name in PARAMETERS], axis=-1)


def trajectories(times: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Return the mean of every gene at the times."""
    return _combine(times, curves, interpolated_waves(times, *_cultures(curves))[0])


def linearise(times: np.ndarray, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and their Jacobian (..., genes, times, 6), with σ² in the place of σ."""
    period, sigma = _cultures(curves)
    value, by_log_period, by_variance = interpolated_waves(times, period, sigma)
    amplitude, turn = curves[..., AMPLITUDE, None], np.exp(1j * curves[..., PHASE, None])
    turned = turn * value
    jacobian = np.empty((*turned.shape, 6))
    jacobian[..., PERIOD] = (amplitude * turn / period * by_log_period).real
    jacobian[..., SIGMA] = (amplitude * turn * by_variance).real
    jacobian[..., AMPLITUDE], jacobian[..., PHASE] = turned.real, -amplitude * turned.imag
    jacobian[..., INTERCEPT], jacobian[..., SLOPE] = 1, times
    return _combine(times, curves, value), jacobian


def _cultures(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Periods and σs as columns; one row if the genes share them."""
    pairs = curves[..., :2]
    if (pairs == pairs[..., :1, :]).all():
        pairs = pairs[..., :1, :]
    return pairs[..., PERIOD, None], pairs[..., SIGMA, None]


def _combine(times: np.ndarray, curves: np.ndarray, waves: np.ndarray) -> np.ndarray:
    _, _, amplitude, phase, intercept, slope = np.moveaxis(curves, -1, 0)[..., None]
    return intercept + slope * times + (amplitude * np.exp(1j * phase) * waves).real


def wave_frame(xp: Any, real: Any, imaginary: Any, period: Any, pivot: Any) -> tuple[Any, Any]:
    """Return the parts of the factor that scales a wave to unit power and turns it to the pivot.

    Coefficients of the scaled wave keep their meaning as σ changes. Were the prior on the amplitude
    at release instead, its volume would bias σ by as much as a standard error. Turning the wave so
    that its phase is read at the `pivot`, amid the data, frees the phases from the period.
    """
    size = xp.sqrt((real**2 + imaginary**2).mean(-1, keepdims=True) + _LEAST_POWER)
    angle = 2 * np.pi * pivot / period
    return xp.cos(angle) / size, -xp.sin(angle) / size


def frame_derivative(waves: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
    """Return the derivative of the log of the frame's modulus, given that of the wave."""
    power = (np.abs(waves) ** 2).mean(-1, keepdims=True) + _LEAST_POWER
    return -(waves.conj() * derivatives).real.mean(-1, keepdims=True) / power


def mean_curves(
    xp: Any, point: Any, offsets: Any, parts: tuple[Any, Any], frame: tuple[Any, Any]
) -> Any:
    """Return the means in fitted coordinates; `offsets` are the times less their middle."""
    real = parts[0] * frame[0] - parts[1] * frame[1]
    imaginary = parts[0] * frame[1] + parts[1] * frame[0]
    trend = point["level"][..., None] + point["slope"][..., None] * offsets
    return trend + point["cosine"][..., None] * real - point["sine"][..., None] * imaginary


def paper_parameters(xp: Any, point: Any, middle: Any, frame: tuple[Any, Any]) -> dict[str, Any]:
    """Return the amplitude, the phase and the intercept that fitted coordinates stand for."""
    x, y = frame[0][..., 0], frame[1][..., 0]
    real, imaginary = (
        point["cosine"] * x - point["sine"] * y,
        point["cosine"] * y + point["sine"] * x,
    )
    return {
        "amplitude": xp.sqrt(real**2 + imaginary**2),
        "phase": xp.arctan2(imaginary, real) % (2 * np.pi),
        "intercept": point["level"] - point["slope"] * middle,
    }


def half_life(period: Any, sigma: Any) -> np.ndarray:
    """Return the time from release until the amplitude has halved; infinite if σ is 0."""
    with np.errstate(divide="ignore"):
        return period * np.interp(sigma, *_halving_table()) / (2 * np.pi * np.asarray(sigma))


@cache
def _halving_table() -> tuple[np.ndarray, np.ndarray]:
    """σ, and σ × the angle at which |c| is a half, which varies slowly."""
    sigmas = np.linspace(1e-3, MAX_SIGMA, 60)
    low, high = np.zeros(len(sigmas)), np.full(len(sigmas), 6.0)
    for _ in range(24):
        middle = (low + high) / 2
        above = np.hypot(*damped_wave(np, middle / sigmas, sigmas)) > 0.5
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    return sigmas, low
