"""What the screen needs to know of one environment's cycle."""

from dataclasses import dataclass

import numpy as np

from bayescycle.curves.quadrature import wave, wave_and_derivatives
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.screening.columns import trend_columns, wave_columns


@dataclass(frozen=True)
class Culture:
    """A period and σ, and the covariance of the estimates of T and σ².

    Attributes
    ----------
    cycles : bool
        Whether genes may be called: the table has shown this cycle, or it can be taken as given.
    steady : bool
        Whether it is a steady rhythm on a shared clock, and not a released culture.
    shown : bool
        False where a steady rhythm is tested although this environment's table did not show it.
    """

    period: float
    sigma: float
    covariance: np.ndarray
    bounds: Bounds
    cycles: bool
    steady: bool = False
    shown: bool = True

    def wave(self, times: np.ndarray, harmonic: int = 1) -> np.ndarray:
        """Return the complex wave. Each cell's harmonics keep to that cell's own period."""
        return wave(times, self.period / harmonic, self.sigma)

    def coefficient_derivatives(self, times: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return how each gene's fitted (K cos φ, K sin φ) moves with T and σ²: (genes, 2, 2)."""
        value, by_log_period, by_variance = wave_and_derivatives(times, self.period, self.sigma)
        design = np.c_[wave_columns(value), trend_columns(times, drift=not self.steady)]
        changes = wave_columns(np.array([by_log_period / self.period, by_variance]))
        return -np.einsum("pij,gj->gip", np.linalg.pinv(design)[:2] @ changes, coefficients)
