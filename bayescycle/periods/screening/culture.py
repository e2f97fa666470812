"""What the screen needs to know of one environment's culture."""

from dataclasses import dataclass

import numpy as np

from bayescycle.curves.quadrature import wave, wave_and_derivatives
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.screening.regression import trend_columns, wave_columns


@dataclass(frozen=True)
class Culture:
    """A period and σ, the covariance of the estimates of T and σ², and whether it cycles at all."""

    period: float
    sigma: float
    covariance: np.ndarray
    bounds: Bounds
    cycles: bool

    def wave(self, times: np.ndarray) -> np.ndarray:
        return wave(times, self.period, self.sigma)

    def coefficient_derivatives(self, times: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return how each gene's fitted (K cos φ, K sin φ) moves with T and σ²: gene × 2 × 2."""
        value, by_log_period, by_variance = wave_and_derivatives(times, self.period, self.sigma)
        columns = wave_columns(np.array([value, by_log_period / self.period, by_variance]))
        design = np.c_[columns[..., 0], trend_columns(times)]
        moves = np.tensordot(np.linalg.pinv(design)[:2], columns[..., 1:], 1)
        return -np.einsum("ijp,gj->gip", moves, coefficients)
