"""The damped wave, tabulated once so that compiled loops can interpolate it.

The quadrature takes 48 terms for each time, which is too slow to repeat at every step of every
gene's fit. The table's axes are `log u + u` for the angle u = 2πt/T, and the *damping*
`log(1 + σ²/v)` with `v = 2/max(u)²`. The wave is about equally smooth everywhere on them, and
interpolation through six nodes on each axis is right to about 1e-6.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import wrightomega

from bayescycle.compiling import compiled
from bayescycle.curves.quadrature import damped_wave, wave_and_derivatives
from bayescycle.parallel import chunks

_ANGLE_STEP = 0.2
_DAMPING_STEP = 0.1
_STENCIL = 6
_ANGLES_PER_CHUNK, _FADED = 150, 1e-8
# Row k holds the polynomial that is 1 at node k and 0 at the others, highest power first.
_LAGRANGE = np.linalg.inv(np.vander(np.arange(_STENCIL) - 2.0)).T.copy()

# Beyond this many waves, interpolating them repays the making of a table.
_DIRECT_WAVES = 40


class WaveTable(NamedTuple):
    """The wave at a design's times, as a function of log(2π/T) and the damping."""

    times: np.ndarray
    log_times: np.ndarray
    values: np.ndarray  # damping × angle × (real, imaginary)
    first_angle: float
    unit_variance: float

    def damping(self, sigma: float) -> float:
        return np.log1p(sigma**2 / self.unit_variance)

    def sigma(self, damping: np.ndarray) -> np.ndarray:
        return np.sqrt(self.unit_variance * np.expm1(damping))


@lru_cache(maxsize=16)
def tabulate(
    moments: tuple[float, ...], periods: tuple[float, float], max_sigma: float
) -> WaveTable:
    """Tabulate the wave for every period in a range and every σ up to `max_sigma`."""
    times = np.array(moments, float)
    distances = np.abs(times[times != 0])
    angles = 2 * np.pi * np.array([distances.min() / periods[1], distances.max() / periods[0]])
    first, last = np.log(angles) + angles + _ANGLE_STEP * np.array([-3, 4])
    log_times = np.log(np.abs(times), out=np.zeros(len(times)), where=times != 0)
    table = WaveTable(times, log_times, np.empty(0), first, 2 / angles[1] ** 2)
    nodes = wrightomega(np.arange(first, last, _ANGLE_STEP))
    rows = max(int(table.damping(max_sigma) / _DAMPING_STEP) + 4, _STENCIL)
    sigmas = table.sigma(_DAMPING_STEP * np.arange(rows))
    values = np.zeros((rows, len(nodes), 2))
    for row, sigma in zip(values, sigmas, strict=True):
        for part in chunks(len(nodes), _ANGLES_PER_CHUNK):
            row[part] = np.stack(damped_wave(np, nodes[part], sigma), axis=-1)
            # The wave only fades as the angle grows, and in a long series most of the table is 0.
            if np.abs(row[part]).max() < _FADED:
                break
    return table._replace(values=values)


def interpolated_waves(
    times: np.ndarray, period: np.ndarray, sigma: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return complex c, ∂c/∂log T and ∂c/∂σ², each (..., times), for columns of T and σ.

    This is `wave_and_derivatives` for thousands of waves at once.
    """
    period, sigma = np.broadcast_arrays(period, sigma)
    if period.size <= _DIRECT_WAVES or period.min() <= 0 or not times.any():
        return wave_and_derivatives(times, period, sigma)
    # Ranges rounded outwards let successive chunks of draws share a table.
    unit = np.abs(times).max()
    low = unit * 2 ** np.floor(np.log2(period.min() / unit))
    high = unit * 2 ** np.ceil(np.log2(period.max() / unit))
    table = tabulate(tuple(times), (low, high), np.ceil(sigma.max() * 4 + 1e-9) / 4)
    variance = sigma.ravel() ** 2
    parts = interpolate_each(
        table, np.log(2 * np.pi / period.ravel()), np.log1p(variance / table.unit_variance)
    )
    value, by_frequency, by_damping = (parts[:, :, 0] + 1j * parts[:, :, 1]).swapaxes(0, 1)
    by_variance = by_damping / (variance + table.unit_variance)[:, None]
    shape = (*period.shape[:-1], len(times))
    return value.reshape(shape), -by_frequency.reshape(shape), by_variance.reshape(shape)


@compiled
def interpolate_each(
    table: WaveTable, log_frequencies: np.ndarray, dampings: np.ndarray
) -> np.ndarray:
    """Return what `interpolate` fills in, for each pair of arguments."""
    out = np.empty((len(dampings), 3, 2, len(table.times)))
    for index in range(len(out)):
        interpolate(table, log_frequencies[index], dampings[index], out[index])
    return out


@compiled
def interpolate(table: WaveTable, log_frequency: float, damping: float, out: np.ndarray) -> None:
    """Fill `out[0]` with the wave, and `out[1]` and `out[2]` with its derivatives in the arguments.

    Each is (real, imaginary) × times.
    """
    weights = np.empty((2, 2, _STENCIL))
    row = _place_stencil(damping / _DAMPING_STEP, weights, 0)
    frequency = np.exp(log_frequency)
    for sample in range(len(table.times)):
        time = table.times[sample]
        if time == 0:
            for part in range(2):
                out[0, part, sample] = 1 - part
                out[1, part, sample] = out[2, part, sample] = 0
            continue
        angle = frequency * abs(time)
        position = log_frequency + table.log_times[sample] + angle - table.first_angle
        column = _place_stencil(position / _ANGLE_STEP, weights, 1)
        for part in range(2):
            value = by_angle = by_damping = 0.0
            for j in range(_STENCIL):
                level = rise = 0.0
                for i in range(_STENCIL):
                    node = table.values[np.uintp(row + i), np.uintp(column + j), part]
                    level += weights[0, 0, i] * node
                    rise += weights[0, 1, i] * node
                value += weights[1, 0, j] * level
                by_angle += weights[1, 1, j] * level
                by_damping += weights[1, 0, j] * rise
            sign = -1.0 if time < 0 and part == 1 else 1.0
            out[0, part, sample] = sign * value
            out[1, part, sample] = sign * by_angle * (1 + angle) / _ANGLE_STEP
            out[2, part, sample] = sign * by_damping / _DAMPING_STEP


@compiled
def _place_stencil(position: float, weights: np.ndarray, axis: int) -> int:
    """Return the first node about `position`; store the weights of the value and derivative."""
    first = max(int(position) - 2, 0)
    offset = position - first - 2
    for node in range(_STENCIL):
        value = derivative = 0.0
        for power in range(_STENCIL):
            derivative = derivative * offset + value
            value = value * offset + _LAGRANGE[node, power]
        weights[axis, 0, node] = value
        weights[axis, 1, node] = derivative
    return first
