"""Covariances of serial processes: AR(1), ARMA(p, q) and first-order antedependence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescycle.arrays import Array, padded_take, power, sigmoid
from bayescycle.curves.scales import typical_gap
from bayescycle.noise.autoregression import correlation
from bayescycle.noise.time import TimeCovariance


@dataclass(frozen=True)
class AR1(TimeCovariance):
    """First-order autoregression: the correlation is ρ to the power of the lag.

    Parameters
    ----------
    gaps : {"position", "time"}
        "position" counts the lag in samples, as Wang et al. (2012) do, and allows a negative ρ.
        "time" uses the true distance, in units of the median gap between sampling times.
    """

    gaps: str = "position"

    def __post_init__(self) -> None:
        self._check_choice("gaps", ("position", "time"))

    def time_size(self, times: np.ndarray) -> int:
        return 1

    def over_time(self, xp: Any, parameters: Array, times: np.ndarray) -> Array:
        if self.gaps == "position":
            return correlation(xp, _correlation(xp, parameters[0]), np.abs(_lags(len(times))))
        distance = np.abs(times[:, None] - times) / typical_gap(times)
        return correlation(xp, sigmoid(xp, parameters[0]), distance)

    def describe_time(self, parameters: np.ndarray, times: np.ndarray) -> dict[str, float]:
        return {"rho": self.over_time(np, parameters, np.arange(2.0))[0, 1]}


@dataclass(frozen=True)
class ARMA(TimeCovariance):
    """The stationary process e_t = Σ φ_k e_{t−k} + ε_t + Σ θ_k ε_{t−k}, with lags in samples.

    Parameters
    ----------
    p, q : int
        The numbers of autoregressive terms φ and of moving-average terms θ.
    """

    p: int = 1
    q: int = 1

    def __post_init__(self) -> None:
        self._check_whole("p", 0)
        self._check_whole("q", 0)

    @classmethod
    def up_to(cls, p: int, q: int) -> tuple["ARMA", ...]:
        """Return every order up to (p, q), as candidates for selection by AIC or BIC."""
        return tuple(cls(a, b) for a in range(p + 1) for b in range(q + 1))

    def time_size(self, times: np.ndarray) -> int:
        return self.p + self.q

    def over_time(self, xp: Any, parameters: Array, times: np.ndarray) -> Array:
        ar, ma = self._polynomials(xp, parameters)
        length = max(len(times) + self.q, self.p)
        lags = _lags(length)
        # The precision of the AR part in closed form (Gohberg–Semencul); the MA part filters it.
        head = padded_take(ar, np.where(lags <= self.p, lags, -1))
        tail = padded_take(ar, np.where((lags >= 0) & (length - lags <= self.p), length - lags, -1))
        window = padded_take(ma, np.where(lags <= self.q, lags, -1)[-len(times) :])
        covariance = window @ xp.linalg.solve(head @ head.T - tail @ tail.T, window.T)
        return covariance / covariance[0, 0]

    def describe_time(self, parameters: np.ndarray, times: np.ndarray) -> dict[str, float]:
        ar, ma = self._polynomials(np, parameters)
        named = {f"ar_{k}": -ar[k] for k in range(1, self.p + 1)}
        return named | {f"ma_{k}": ma[k] for k in range(1, self.q + 1)}

    def _polynomials(self, xp: Any, parameters: Array) -> tuple[Array, Array]:
        """Return (1, −φ) and (1, θ), both with every root outside the unit circle."""
        partial = _correlation(xp, parameters)
        return _stable(xp, -partial[: self.p], self.p), _stable(xp, partial[self.p :], self.q)


@dataclass(frozen=True)
class SAD1(TimeCovariance):
    """First-order structured antedependence: e_t = φ e_{t−1} + ε_t, starting from e_0 = 0.

    The variance at the t-th time is ν² (1 − φ^{2t}) / (1 − φ²), so it changes along the course.
    """

    def time_size(self, times: np.ndarray) -> int:
        return 1

    def over_time(self, xp: Any, parameters: Array, times: np.ndarray) -> Array:
        lags = _lags(len(times))
        root = power(xp, parameters[0], lags.clip(0)) * (lags >= 0)
        return root @ root.T

    def describe_time(self, parameters: np.ndarray, times: np.ndarray) -> dict[str, float]:
        return {"phi": parameters[0]}


def _lags(length: int) -> np.ndarray:
    return np.arange(length)[:, None] - np.arange(length)


def _correlation(xp: Any, parameter: Array) -> Array:
    # Halved, so that a normal prior of SD 1.5 is about flat between −1 and 1.
    return xp.tanh(parameter / 2)


def _stable(xp: Any, reflections: Array, order: int) -> Array:
    """Build a polynomial from reflection coefficients in (−1, 1), by Levinson's recursion."""
    polynomial = xp.ones(1)
    for k in range(order):
        longer = xp.concatenate([polynomial, xp.zeros(1)])
        polynomial = longer + reflections[k] * longer[::-1]
    return polynomial
