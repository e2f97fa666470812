"""The wave of a culture that loses synchrony: c = E[exp(i u exp(σZ))], with Z ~ N(0, 1).

The integrand oscillates too fast for Gauss–Hermite quadrature once σ passes about 0.2. Moving the
contour to Z + iy turns that oscillation into decay, where the trapezoid rule converges quickly.
"""

from typing import Any

import numpy as np

_NODES = np.linspace(-6.5, 6.5, 48)
_WEIGHTS = (_NODES[1] - _NODES[0]) * np.exp(-(_NODES**2) / 2) / np.sqrt(2 * np.pi)
_CONTOUR_HEIGHT = 2.0


def damped_wave(xp: Any, angle: Any, sigma: Any) -> tuple[Any, Any]:
    """Return the real and imaginary parts of c, for the angle u = 2πt/T of a median cell.

    `xp` is NumPy or `pytensor.tensor`; the parts stay real because PyTensor cannot differentiate
    through complex arrays. `angle` and `sigma` broadcast against each other.
    """
    size, turn, _, _ = _terms(xp, angle, sigma)
    return (size * xp.cos(turn)).sum(-1), (size * xp.sin(turn)).sum(-1)


def wave(times: np.ndarray, period: Any, sigma: Any) -> np.ndarray:
    """Return c as a complex array. A gene's cycle is Re(K exp(iφ) c). The arguments broadcast."""
    if not np.any(sigma):
        # All nodes turn together. Their sum at u = 0 keeps c continuous in σ to the last digit.
        return np.exp(2j * np.pi * times / period) * damped_wave(np, 0.0, sigma)[0]
    real, imaginary = damped_wave(np, 2 * np.pi * times / period, sigma)
    return real + 1j * imaginary


def wave_and_derivatives(
    times: np.ndarray, period: Any, sigma: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return complex c, ∂c/∂log T and ∂c/∂σ². The arguments broadcast.

    c is a Gaussian average over log T, so it obeys the heat equation ∂c/∂σ² = ½ ∂²c/∂(log T)².
    Unlike ∂c/∂σ, that derivative does not vanish at σ = 0.
    """
    size, turn, radius, tilt = _terms(np, 2 * np.pi * times / period, sigma)
    terms = size * np.exp(1j * turn)
    exponent = 1j * np.exp(1j * tilt) * radius
    first = terms * exponent
    return terms.sum(-1), -first.sum(-1), (first * (1 + exponent)).sum(-1) / 2


def _terms(xp: Any, angle: Any, sigma: Any) -> tuple[Any, Any, Any, Any]:
    """The modulus and argument of each node's term, then those of its cell's complex angle."""
    angle, sigma = xp.expand_dims(angle, -1), xp.expand_dims(sigma, -1)
    # Times before the release mirror the contour, which conjugates c.
    side = xp.where(angle < 0, -1.0, 1.0)
    height = side * _CONTOUR_HEIGHT / xp.sqrt(1 + (2 * _CONTOUR_HEIGHT * sigma / np.pi) ** 2)
    radius, tilt = angle * xp.exp(sigma * _NODES), sigma * height
    size = _WEIGHTS * xp.exp(height**2 / 2 - radius * xp.sin(tilt))
    return size, radius * xp.cos(tilt) - height * _NODES, radius, tilt
