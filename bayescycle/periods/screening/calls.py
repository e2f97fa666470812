"""The default screen of one environment: which genes cycle, and the table that describes them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import fdtri

from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.circular import TURN, peak_time
from bayescycle.inference.fdr import bayesian_q_values
from bayescycle.inference.wald import critical_value
from bayescycle.linear.discoveries import adaptive_q_values, local_fdr
from bayescycle.linear.regression import regress, span
from bayescycle.periods import rules
from bayescycle.periods.screening.amplitudes import Amplitudes
from bayescycle.periods.screening.culture import Culture
from bayescycle.periods.screening.usable import usable
from bayescycle.periods.screening.waves import Harmonic, Waves


@dataclass(frozen=True, eq=False)
class Calls:
    """The waves of the usable `genes` of one environment, which are at `rows` of the data.

    A gene cycles if it has a wave, by its p-value, and that wave exceeds the smallest amplitude.
    """

    genes: TimeCourse
    rows: np.ndarray
    culture: Culture
    waves: Waves
    fdr: float
    asked_amplitude: float | None

    @classmethod
    def of(cls, part: TimeCourse, culture: Culture, fdr: float, smallest: float | None) -> Self:
        rows = np.flatnonzero(usable(part, steady=culture.steady))
        genes = part.take(rows)
        return cls(genes, rows, culture, Waves.fit(genes, culture), fdr, smallest)

    @property
    def wave(self) -> Harmonic:
        return self.waves.wave

    @cached_property
    def amplitudes(self) -> Amplitudes:
        return Amplitudes.shrink(self.wave.amplitude, self.wave.error)

    @cached_property
    def smallest_amplitude(self) -> float:
        """What a cycle must exceed. After a release nearly every gene moves a little."""
        if self.asked_amplitude is not None:
            return self.asked_amplitude
        if self.culture.steady:
            return 0.0
        sizes, errors = self.wave.amplitude, self.wave.error
        if np.median(self.wave.p_value) > rules.FDR:
            # The median gene has no wave, so it shows what noise that all genes share can make.
            measured = errors <= rules.NOISY_ROW * np.quantile(errors, 0.2)
            return float(rules.TIMES_THE_MEDIAN * np.median(sizes[measured]))
        median, strongest = np.quantile(sizes, [0.5, 0.99])
        return float(min(rules.TIMES_THE_MEDIAN * median, rules.SHARE_OF_STRONGEST * strongest))

    @cached_property
    def _large_enough(self) -> np.ndarray:
        return self.amplitudes.exceed(self.smallest_amplitude)

    @cached_property
    def own_probability(self) -> np.ndarray:
        """The probability that the gene cycles, were the culture known to."""
        return np.minimum(1 - local_fdr(self.wave.p_value), self._large_enough)

    @property
    def probability(self) -> np.ndarray:
        return self.own_probability * self.culture.cycles

    @cached_property
    def q_value(self) -> np.ndarray:
        """The larger of the rates for any wave and for a large enough one."""
        rate = np.maximum(
            adaptive_q_values(self.wave.p_value), bayesian_q_values(1 - self._large_enough)
        )
        # Sure genes leave room in a list for likely false ones. Those are never called.
        doubt = 1 - self.probability
        return np.where(doubt >= 0.5, np.maximum(rate, doubt), rate)

    @property
    def cycling(self) -> np.ndarray:
        return self.q_value <= self.fdr

    @property
    def merit(self) -> np.ndarray:
        """What ranks the genes: the evidence for a steady rhythm, and the size of a released one.

        In a culture, the noise of a strong wave is mostly its own misfit, and should not count
        against it. The size is the geometric mean of the modelled and the plain amplitude, since
        the first can lose a peak to a transient, and the second can take a transient for a peak.
        """
        if self.culture.steady:
            return np.where(self.cycling, 0, -1) - self.wave.p_value
        tested = self.waves.tested[:, :2]
        level = np.c_[tested, np.ones(len(tested))]
        plain = regress(self.genes.values, np.c_[level, self.waves.nuisance]).coefficients[:, :2]
        return np.sqrt(self.wave.amplitude * np.hypot(*plain.T))

    @cached_property
    def culture_derivatives(self) -> np.ndarray:
        """How the estimates move along the wave's `axes` with the culture's T and σ²."""
        moves = self.culture.coefficient_derivatives(self.genes.times, self.wave.coefficients)
        return self.wave.axes @ moves

    @cached_property
    def least_squares(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The plain fit's residuals; each sample's weight in the wave; one less its leverage."""
        columns = np.c_[self.waves.tested, self.waves.nuisance]
        residuals = np.nan_to_num(regress(self.genes.values, columns).residuals)
        return residuals, np.linalg.pinv(columns)[:2], 1 - (span(columns) ** 2).sum(axis=1)

    def culture_variance(self, derivatives: np.ndarray) -> np.ndarray:
        """The variance that the culture's uncertainty gives to something with these derivatives."""
        return np.vecdot(derivatives @ self.culture.covariance, derivatives)

    def table(self, level: float) -> pd.DataFrame:
        """Return the columns of genes.csv, indexed by the genes' rows."""
        wave, period, second = self.wave, self.culture.period, self.waves.second
        peak, (lower, upper, half) = peak_time(wave.phase, period), self._limits(level)
        times = self.genes.times
        left = self.genes.values - self.waves.fitted
        trend = regress(left, np.vander(times - times.mean(), 2 - self.culture.steady, True))
        mean, slope = np.pad(trend.coefficients, [(0, 0), (0, int(self.culture.steady))]).T
        columns = {
            "cycling": self.cycling,
            "probability": self.probability,
            "q_value": self.q_value,
            "amplitude": wave.amplitude,
            "phase": wave.phase,
            "peak_time": peak,
            "peak_time_lower": peak - period * half / TURN,
            "peak_time_upper": peak + period * half / TURN,
            "amplitude_lower": lower,
            "amplitude_upper": upper,
            "smallest_amplitude": self.smallest_amplitude,
            "period": period,
            "sigma": self.culture.sigma,
            "intercept": mean - slope * times.mean(),
            "slope": slope,
            "p_value": wave.p_value,
            "level": mean,
            "harmonic_amplitude": second.amplitude if second else np.nan,
            "harmonic_phase": second.phase if second else np.nan,
            "harmonic_p_value": second.p_value if second else np.nan,
            "harmonic_q_value": adaptive_q_values(second.p_value) if second else np.nan,
        }
        return pd.DataFrame(columns, self.rows)

    def _limits(self, level: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The amplitude's limits, and half the width of the phase's.

        Just where the p-value allows no wave, the first reach 0 and the second span the cycle.
        """
        wave, period = self.wave, self.culture.period
        size, reach = wave.amplitude.clip(1e-100), critical_value(level, wave.df)
        derivatives = self.culture_derivatives.copy()
        # A longer period also stretches the time to the peak.
        derivatives[:, 1, 0] -= size * TURN * peak_time(wave.phase, period) / period**2
        stretch, turn = np.sqrt(self.culture_variance(derivatives)).T * reach / size
        own = wave.error * reach / size
        # An error in the culture scales the amplitude, and so cannot take it to 0.
        factor = np.exp((np.hypot(own, stretch) - own).clip(max=50))
        # Noise in two dimensions lengthens a short wave. This takes that out of the lower limit.
        excess = (2 * fdtri(2, wave.df, level) - reach**2) * (wave.error / size) ** 2
        lower = size * (np.sqrt((1 - excess).clip(0)) - own).clip(0) / factor
        across = reach * np.sqrt(wave.polar_covariance[:, 1, 1]) / size
        half = np.hypot(np.arcsin(across.clip(max=1)), turn).clip(max=np.pi)
        present = wave.p_value < 1 - level
        return lower * present, size * (1 + own) * factor, np.where(present, half, np.pi)
