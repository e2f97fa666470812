"""Every gene's wave in one environment, by the model of single genes.

    y = level (+ drift) + Re(β₁ c(t)) + Re(β₂ c(2t)) + batches, subjects and covariates + noise

β₁ = K exp(iφ) is the wave, and β₂ its second harmonic, which makes it sharp or skewed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.circular import wrap_phase
from bayescycle.linear.model import LinearFit, variance_trend
from bayescycle.linear.noise_mixture import NoiseMixture
from bayescycle.linear.regression import span
from bayescycle.linear.terms import Adjustment
from bayescycle.linear.weights import Weights
from bayescycle.periods import rules
from bayescycle.periods.estimation.baseline import Baseline
from bayescycle.periods.screening.columns import repeats, trend_columns, wave_columns
from bayescycle.periods.screening.culture import Culture
from bayescycle.periods.screening.noise import noise_covariances


@dataclass(frozen=True, eq=False)
class Harmonic:
    """Each gene's (K cos φ, K sin φ) at one frequency, and its test that there is no such wave."""

    coefficients: np.ndarray
    covariance: np.ndarray
    df: np.ndarray
    p_value: np.ndarray

    @cached_property
    def amplitude(self) -> np.ndarray:
        return np.hypot(*self.coefficients.T)

    @cached_property
    def phase(self) -> np.ndarray:
        return wrap_phase(np.arctan2(*self.coefficients.T[::-1]))

    @cached_property
    def axes(self) -> np.ndarray:
        """Unit vectors along each gene's amplitude and along its phase: (genes, 2, 2)."""
        cosine, sine = np.cos(self.phase), np.sin(self.phase)
        return np.array([[cosine, -sine], [sine, cosine]]).T

    @cached_property
    def polar_covariance(self) -> np.ndarray:
        """The covariance along `axes`."""
        return self.axes @ self.covariance @ self.axes.mT

    @cached_property
    def error(self) -> np.ndarray:
        """The standard error for which (amplitude / error)² is the Wald statistic of no wave."""
        (along, both), (_, across) = self.polar_covariance.transpose(1, 2, 0)
        variance = along - both**2 / across.clip(1e-300)
        # Where noise is a mixture, the p-value is exact and the covariance only close. The two must
        # agree that there is a wave, so the variance is at most what the p-value implies.
        wald = self.df * np.expm1((-2 * np.log(self.p_value.clip(1e-300)) / self.df).clip(max=600))
        return np.sqrt(np.minimum(variance, self.amplitude**2 / wald.clip(1e-100)).clip(1e-100))


@dataclass(frozen=True, eq=False)
class Waves:
    """The fit of the usable genes of one environment.

    Attributes
    ----------
    wave : Harmonic
    second : Harmonic or None
        None where the times cannot support a second harmonic.
    tested, nuisance : arrays, shape (samples, columns)
        The harmonics' regressors and then the trend's; and all the others.
    weights : Weights
    noise : NoiseMixture or None
        None where the samples are taken to be independent.
    """

    wave: Harmonic
    second: Harmonic | None
    tested: np.ndarray
    nuisance: np.ndarray
    weights: Weights
    noise: NoiseMixture | None

    @classmethod
    def fit(cls, genes: TimeCourse, culture: Culture) -> Self:
        """Fit every gene, with the period and σ of the culture."""
        times, adjustment = genes.times, Adjustment.of(genes.sample_table)
        # Each animal has noise of its own, and correlated noise would take weak waves for itself.
        # That caution is kept for a long series in which the table as a whole shows no cycle.
        doubtful = not culture.shown and adjustment.subjects is None
        independent = culture.steady and not (doubtful and repeats(times, culture.period))
        subjects = adjustment.subjects if independent else None
        beside = adjustment.beside if independent else adjustment.with_subjects
        first, second = (wave_columns(culture.wave(times, k)) for k in (1, 2))
        trend = trend_columns(times, drift=not culture.steady)
        bend = Baseline.of(times, culture.period, beside_slope=not culture.steady)
        baseline = bend.at(times) if bend else np.zeros((len(times), 0))
        others = np.c_[trend, baseline, adjustment.with_subjects(np.c_[first, trend])]
        harmonics = np.c_[first, second] if _supports(first, second, others) else first
        tested = np.c_[harmonics, trend]
        nuisance = np.c_[baseline, beside(tested)]
        columns = np.c_[tested, nuisance]

        weights = Weights.estimate(genes, columns, subjects)
        each, means = weights.of_genes(), variance_trend(genes.values)
        pairs = np.eye(columns.shape[1])[: harmonics.shape[1]].reshape(-1, 2, columns.shape[1])
        if independent:
            noise = None
            fit = LinearFit.of(genes.values, columns, weights=each, subjects=subjects, trend=means)
            tests = [(fit.estimate(pair), fit.test(pair).p_value) for pair in pairs]
        else:
            covariances = noise_covariances(genes.sample_table)
            noise = NoiseMixture.learn(genes.values, columns, covariances, each)
            mixed = noise.fit(genes.values, columns, each, means)
            tests = [(mixed.estimate(pair), mixed.p_values(pair)) for pair in pairs]
        wave, *rest = (Harmonic(*found, np.nan_to_num(p, nan=1.0)) for found, p in tests)
        return cls(wave, rest[0] if rest else None, tested, nuisance, weights, noise)

    @cached_property
    def fitted(self) -> np.ndarray:
        """Both harmonics together at the samples: (genes, samples)."""
        parts = np.hstack([h.coefficients for h in (self.wave, self.second) if h])
        return parts @ self.tested[:, : parts.shape[1]].T


def _supports(first: np.ndarray, second: np.ndarray, others: np.ndarray) -> bool:
    """Whether a second harmonic can be told from the other columns, and leaves enough residuals."""
    rest = span(np.c_[first, others])
    overlap = np.linalg.svd(rest.T @ span(second), compute_uv=False).max() ** 2
    spare = len(rest) - rest.shape[1] - 2
    told_apart = span(second).shape[1] == 2 and overlap <= rules.HARMONIC_OVERLAP
    return told_apart and spare >= rules.HARMONIC_DF
