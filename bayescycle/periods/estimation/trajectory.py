"""The mean curve, in the paper's parameters and in the coordinates that are fitted and sampled.

`curves` are arrays (..., genes, slots). The first six slots are the paper's `PARAMETERS`. Those of
any second `HARMONIC` follow, and then a coefficient for each of the `columns` of other terms.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from bayescycle.curves.quadrature import damped_wave
from bayescycle.curves.wave_table import interpolated_waves
from bayescycle.periods.estimation.least_squares import WaveFits
from bayescycle.periods.rules import MAX_SIGMA

PARAMETERS = ("period", "sigma", "amplitude", "phase", "intercept", "slope")
PERIOD, SIGMA, AMPLITUDE, PHASE, INTERCEPT, SLOPE = range(6)
HARMONIC = ("harmonic_amplitude", "harmonic_phase")
SLOT_NAMES = (*PARAMETERS, *HARMONIC)
ANGLES = ("phase", "harmonic_phase")
# The slots of each harmonic's amplitude and phase, and the names of its fitted coefficients.
AMPLITUDES, PHASES = (AMPLITUDE, 6), (PHASE, 7)
WAVES = (("cosine", "sine"), ("harmonic_cosine", "harmonic_sine"))

# Keeps the normalised wave finite when the culture has lost all synchrony before it is sampled.
_LEAST_POWER = 1e-8


def as_curves(fits: WaveFits) -> np.ndarray:
    return np.stack([getattr(fits, name) for name in PARAMETERS], axis=-1)


def trajectories(
    times: np.ndarray, curves: np.ndarray, columns: np.ndarray | None = None
) -> np.ndarray:
    """Return the mean of every gene at the times."""
    (period, sigma), means = _cultures(curves), _baselines(times, curves, columns)
    for order, amplitude, phase in _harmonics(curves, columns):
        value = interpolated_waves(times, period / order, sigma)[0]
        means += (curves[..., amplitude, None] * np.exp(1j * curves[..., phase, None]) * value).real
    return means


def linearise(
    times: np.ndarray, curves: np.ndarray, columns: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and their Jacobian (..., genes, times, slots), with σ² in the place of σ."""
    (period, sigma), means = _cultures(curves), _baselines(times, curves, columns)
    jacobian = np.zeros((*means.shape, curves.shape[-1]))
    jacobian[..., INTERCEPT], jacobian[..., SLOPE] = 1, times
    if columns is not None:
        jacobian[..., curves.shape[-1] - columns.shape[1] :] = columns
    for order, amplitude, phase in _harmonics(curves, columns):
        value, by_log_period, by_variance = interpolated_waves(times, period / order, sigma)
        size, turn = curves[..., amplitude, None], np.exp(1j * curves[..., phase, None])
        turned = turn * value
        means += size * turned.real
        jacobian[..., PERIOD] += (size * turn / period * by_log_period).real
        jacobian[..., SIGMA] += (size * turn * by_variance).real
        jacobian[..., amplitude], jacobian[..., phase] = turned.real, -size * turned.imag
    return means, jacobian


def _harmonics(curves: np.ndarray, columns: np.ndarray | None) -> list[tuple[int, int, int]]:
    """The order of each harmonic, and the slots of its amplitude and phase."""
    named = curves.shape[-1] - (0 if columns is None else columns.shape[1])
    return list(zip((1, 2), AMPLITUDES, PHASES, strict=True))[: 1 + (named > len(PARAMETERS))]


def _cultures(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Periods and σs as columns; one row if the genes share them."""
    pairs = curves[..., :2]
    if (pairs == pairs[..., :1, :]).all():
        pairs = pairs[..., :1, :]
    return pairs[..., PERIOD, None], pairs[..., SIGMA, None]


def _baselines(times: np.ndarray, curves: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
    """The means without their waves."""
    trends = curves[..., INTERCEPT, None] + curves[..., SLOPE, None] * times
    if columns is None or not columns.size:
        return trends
    return trends + curves[..., -columns.shape[1] :] @ columns.T


def wave_frame(xp: Any, power: Any, period: Any, pivot: Any) -> tuple[Any, Any]:
    """Return the parts of the factor that scales a wave to unit power and turns it to the pivot.

    `power` is the mean square of its modulus over the samples.

    Coefficients of the scaled wave keep their meaning as σ changes. Turning the wave so that its
    phase is read at the `pivot`, amid the data, frees the phases from the period.
    """
    size = xp.sqrt(power + _LEAST_POWER)
    angle = 2 * np.pi * pivot / period
    return xp.cos(angle) / size, -xp.sin(angle) / size


class FramedWave(NamedTuple):
    """The complex wave in its `wave_frame`, for columns of T and σ.

    The derivatives have a first axis more, for log T and for σ².
    """

    value: np.ndarray
    derivatives: np.ndarray
    frame: np.ndarray
    log_frame_derivatives: np.ndarray

    @classmethod
    def at(cls, times: np.ndarray, period: np.ndarray, sigma: np.ndarray, pivot: float) -> Self:
        wave, *derivatives = interpolated_waves(times, period, sigma)
        real, imaginary = wave_frame(np, (np.abs(wave) ** 2).mean(-1, keepdims=True), period, pivot)
        frame = real + 1j * imaginary
        of_frame = -(np.abs(frame) ** 2) * (wave.conj() * derivatives).real.mean(-1, keepdims=True)
        of_frame = of_frame + 0j
        of_frame[0] += 2j * np.pi * pivot / period
        whole = frame * (derivatives + wave * of_frame)
        return cls(frame * wave, whole, frame[..., 0], of_frame[..., 0])


def baselines(point: Any, offsets: Any, columns: Mapping[str, Any]) -> Any:
    """Return the means without their waves; `offsets` are the times less their middle."""
    means = point["level"][..., None]
    if "slope" in point:
        means = means + point["slope"][..., None] * offsets
    for name, matrix in columns.items():
        means = means + point[name] @ matrix.T
    return means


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
