"""A flexible baseline for a long series, such as a luminescence trace."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayescycle.arrays import Array
from bayescycle.curves.polynomial import natural_spline
from bayescycle.periods import rules
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.least_squares import fit_each, fit_shared


@dataclass(frozen=True, eq=False)
class Baseline:
    """A natural cubic spline with a knot about every cycle: too stiff to follow the wave.

    `mixing` combines the spline's basis into columns that have unit mean square over the samples,
    and are orthogonal there to one another and to the trend, which so keeps its meaning.
    """

    knots: np.ndarray
    mixing: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, period: float, *, beside_slope: bool = True) -> Self | None:
        """Return the baseline for samples at these times, or None if the series is short."""
        distinct, cycles = np.unique(times), np.ptp(times) / period
        if len(distinct) <= rules.LONG_SERIES_TIMES or cycles < rules.LONG_SERIES_CYCLES:
            return None
        pieces = min(round(cycles), rules.MAX_BASELINE_PIECES)
        knots = np.quantile(distinct, np.linspace(0, 1, pieces + 1))
        triangle = np.linalg.qr(natural_spline(times, knots), mode="r")
        return cls(knots, np.sqrt(len(times)) * np.linalg.inv(triangle)[:, 1 + beside_slope :])

    def at(self, times: Array, xp: Any = np) -> Array:
        """Return the columns at any times. They are straight beyond the samples."""
        return natural_spline(times, self.knots, xp) @ self.mixing

    def narrow(self, bounds: Bounds) -> Bounds:
        """Leave out of the search the periods that the spline itself can follow."""
        low, high = bounds.period
        longest = 2 * np.ptp(self.knots) / (len(self.knots) - 1)
        return Bounds((low, float(np.clip(longest, low, high))), bounds.sigma)


def flexible_baseline(times: np.ndarray, period: float) -> np.ndarray:
    """Return the columns to fit beside a level and a slope; a short series gets none."""
    baseline = Baseline.of(times, period)
    return np.zeros((len(times), 0)) if baseline is None else baseline.at(times)


def rough_period(times: np.ndarray, values: np.ndarray, bounds: Bounds, *, shared: bool) -> float:
    """Return the period that spaces the knots: with one for each gene, nearly the longest.

    Beside a straight trend, a curved baseline can pass for a slow wave. So a wave that is too slow
    for a flexible baseline gives way if a faster one, beside the stiffest spline, fits far better.
    """
    (low, high), slowest = bounds.period, np.ptp(times) / rules.LONG_SERIES_CYCLES
    stiffest = flexible_baseline(times, slowest * (1 - 1e-9))
    if low == high or low >= slowest or not stiffest.size:
        return high
    fit, values = fit_shared if shared else fit_each, values / np.nanstd(values, axis=1)[:, None]
    straight = fit(times, values, bounds)
    faster = Bounds((low, min(high, slowest)), bounds.sigma)
    curved = fit(times, values, faster, np.c_[np.vander(times, 2), stiffest])
    share = curved.sse.sum() / straight.sse.sum() if shared else curved.sse / straight.sse
    mistaken = (straight.period > slowest) & (share < rules.CURVED_BASELINE_SHARE)
    periods = np.where(mistaken, curved.period, straight.period)
    fast = periods < slowest
    return float(np.quantile(periods[fast], 0.9)) if fast.mean() > 0.5 else high
