"""The default screen of one environment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.circular import TURN, peak_time, wrap_phase
from bayescycle.inference.fdr import bayesian_q_values
from bayescycle.inference.wald import critical_value
from bayescycle.periods.screening.amplitudes import Amplitudes, estimate_amplitudes
from bayescycle.periods.screening.culture import Culture
from bayescycle.periods.screening.usable import usable


@dataclass(frozen=True)
class Calls:
    """The waves of the usable genes of one environment, which are at `rows` of the data."""

    part: TimeCourse
    rows: np.ndarray
    culture: Culture
    waves: Amplitudes
    fdr: float

    @classmethod
    def of(cls, part: TimeCourse, culture: Culture, fdr: float, smallest: float | None) -> Self:
        rows = np.flatnonzero(usable(part))
        wave = culture.wave(part.times)
        waves = estimate_amplitudes(part.times, part.replicates, part.values[rows], wave, smallest)
        return cls(part, rows, culture, waves, fdr)

    @property
    def probability(self) -> np.ndarray:
        return self.waves.probability * self.culture.cycles

    @cached_property
    def q_value(self) -> np.ndarray:
        return bayesian_q_values(1 - self.probability)

    @property
    def cycling(self) -> np.ndarray:
        return self.q_value <= self.fdr

    @cached_property
    def amplitude(self) -> np.ndarray:
        return np.hypot(*self.waves.coefficients.T)

    @cached_property
    def phase(self) -> np.ndarray:
        return wrap_phase(np.arctan2(*self.waves.coefficients.T[::-1]))

    @cached_property
    def axes(self) -> np.ndarray:
        """Unit vectors along each gene's amplitude and along its phase: gene × 2 × 2."""
        cosine, sine = np.cos(self.phase), np.sin(self.phase)
        return np.array([[cosine, -sine], [sine, cosine]]).T

    @cached_property
    def own_covariance(self) -> np.ndarray:
        """What the gene's noise contributes to the covariance along `axes`."""
        return self.axes @ self.waves.covariance @ self.axes.mT

    @cached_property
    def culture_derivatives(self) -> np.ndarray:
        """How the estimates move along `axes` with the culture's T and σ²."""
        return self.axes @ self.culture.coefficient_derivatives(
            self.part.times, self.waves.coefficients
        )

    def culture_variance(self, derivatives: np.ndarray) -> np.ndarray:
        """The variance that the culture's uncertainty gives to something with these derivatives."""
        return np.vecdot(derivatives @ self.culture.covariance, derivatives)

    def table(self, level: float) -> pd.DataFrame:
        """Return the columns of genes.csv, indexed by the genes' rows."""
        period, amplitude = self.culture.period, self.amplitude
        peak = peak_time(self.phase, period)
        derivatives = self.culture_derivatives.copy()
        # A longer period also stretches the time to the peak.
        derivatives[:, 1, 0] -= amplitude * TURN * peak / period**2
        errors = np.sqrt(self.own_covariance.diagonal(0, 1, 2) + self.culture_variance(derivatives))
        radial, tangential = critical_value(level, self.waves.freedom) * errors.T
        half = period * angle_reach(tangential, amplitude) / TURN
        columns = {
            "cycling": self.cycling,
            "probability": self.probability,
            "q_value": self.q_value,
            "amplitude": amplitude,
            "phase": self.phase,
            "peak_time": peak,
            "peak_time_lower": peak - half,
            "peak_time_upper": peak + half,
            "amplitude_lower": (amplitude - radial).clip(0),
            "amplitude_upper": amplitude + radial,
            "smallest_amplitude": self.waves.smallest,
            "period": period,
            "sigma": self.culture.sigma,
        }
        return pd.DataFrame(columns, self.rows)


def angle_reach(reach: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
    """Half of Fieller's interval for a phase: the whole circle once the wave could be absent."""
    ratio = reach / amplitude.clip(1e-300)
    return np.where(ratio < 1, np.arcsin(ratio.clip(max=1)), np.pi)
