"""The evidence for a wave: in each gene, and in a whole table."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.curves.quadrature import wave
from bayescycle.data.timecourse import TimeCourse
from bayescycle.linear.noise_mixture import NoiseFit, NoiseMixture, regress_under_each
from bayescycle.linear.regression import Regression, SampleCovariance, regress, span
from bayescycle.linear.weights import representative_rows
from bayescycle.parallel import map_chunks
from bayescycle.periods import rules
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.screening.columns import nuisance_for_any_period, repeats, wave_columns
from bayescycle.periods.screening.noise import noise_covariances

_FACTORS_PER_CHUNK = 40_000


@dataclass(frozen=True)
class Evidence:
    """The log Bayes factor that some of the genes cycle, and what it must exceed."""

    log_bayes_factor: float
    threshold: float

    @property
    def convincing(self) -> bool:
        return self.log_bayes_factor > self.threshold


NO_EVIDENCE = Evidence(-np.inf, 0.0)
ASSUMED = Evidence(0.0, -np.inf)
"""A steady rhythm of known period needs no evidence from the table: each gene has its own test."""


@dataclass(frozen=True, eq=False)
class NullModel:
    """What the genes of one environment do without a wave: follow nuisance columns, with noise."""

    nuisance: np.ndarray
    noise: NoiseMixture

    @classmethod
    def plain(cls, part: TimeCourse) -> Self:
        """Return the model of independent samples with no drift."""
        return cls.independent(nuisance_for_any_period(part.sample_table, drift=False))

    @classmethod
    def independent(cls, nuisance: np.ndarray) -> Self:
        """Return the model of independent samples about these columns."""
        return cls(nuisance, NoiseMixture([SampleCovariance(np.eye(len(nuisance)))], np.ones(1)))

    @classmethod
    def learn(cls, part: TimeCourse, values: np.ndarray, beside: np.ndarray | None = None) -> Self:
        """Learn drift, correlation and transients from `values`, or from what a wave leaves."""
        nuisance = nuisance_for_any_period(part.sample_table, drift=True)
        columns = nuisance if beside is None else np.c_[nuisance, wave_columns(beside)]
        return cls(
            nuisance, NoiseMixture.learn(values, columns, noise_covariances(part.sample_table))
        )

    def log_bayes_factors(self, values: np.ndarray, waves: np.ndarray) -> np.ndarray:
        """Return each gene's evidence for each complex wave (waves, samples), as (genes, waves).

        A wave's two coefficients have a normal prior, in proportion to the gene's noise. A gene
        with gaps is given the wave's information over all samples, so that all genes share it.
        That understates its evidence a little.
        """
        waves = waves / np.sqrt(np.mean(np.abs(waves) ** 2, axis=1, keepdims=True))
        pairs, prior = wave_columns(waves).T.copy(), rules.SIGNAL_TO_NOISE**-2
        basis, missing, under = span(self.nuisance), np.isnan(values), []

        def summarise(regression: Regression) -> tuple[NoiseFit, np.ndarray]:
            # At its conditional mean, a gap adds nothing to any projection.
            regression.residuals[missing] = regression.gap_residuals
            return NoiseFit.of(regression), regression.residuals

        found = regress_under_each(summarise, values, basis, self.noise.covariances)
        fits = [fit for fit, _ in found]
        for covariance, (_, residuals) in zip(self.noise.covariances, found, strict=True):
            weighted, pulls = covariance.precision @ pairs, covariance.precision @ basis
            weighted -= pulls @ np.linalg.solve(basis.T @ pulls, basis.T @ weighted)
            information = np.einsum("isw,jsw->wij", pairs, weighted)
            root = np.linalg.cholesky(information + prior * np.eye(2))
            inverse = np.linalg.inv(root).T[:, :, None]
            scorers = inverse[0] * weighted[0] + inverse[1] * weighted[1]
            under.append((residuals, scorers, prior / (root[:, 0, 0] * root[:, 1, 1])))
        chances = self.noise.probabilities(fits)

        def work(rows: slice) -> np.ndarray:
            factors = np.full((len(values[rows]), len(waves)), 1e-300)
            for chance, fit, (residuals, scorers, occam) in zip(chances, fits, under, strict=True):
                explained = ((residuals[rows] @ scorers) ** 2).sum(axis=0)
                df, squares = fit.df[rows, None], (fit.df * fit.variances)[rows, None]
                gain = -df / 2 * np.log((1 - explained / squares.clip(1e-300)).clip(1e-6))
                factors += chance[rows, None] * occam * np.exp(gain.clip(max=600))
            return np.log(factors)

        size = np.clip(_FACTORS_PER_CHUNK // len(waves), 150, 2000)
        return np.concatenate(map_chunks(work, len(values), size))


def searched_rows(values: np.ndarray) -> np.ndarray:
    """Pick the genes that stand for a table. With more samples, each says more, and fewer do."""
    return representative_rows(
        values, min(rules.SEARCHED_GENES, rules.SEARCHED_VALUES // values.shape[1])
    )


def weigh_evidence(
    part: TimeCourse, culture: tuple[float, float], bounds: Bounds, markers: bool = False
) -> Evidence:
    """Test whether any genes follow a period and σ that were chosen, within bounds, to suit them.

    A single cycle is a hump like any smooth response. Where the user has given its period, or named
    the genes as `markers`, such a wave must not teach the model that humps are noise.
    """
    (period, sigma), times = culture, part.times
    if sigma > rules.TRANSIENT_SIGMA or not lasts(times, tested := wave(times, period, sigma)):
        return NO_EVIDENCE
    frequencies = bounds.frequencies(times)
    given = markers or frequencies < 1 or not repeats(times, period)
    values = part.values[searched_rows(part.values)]
    values = _without_shared_noise(part, values, tested)
    null = NullModel.learn(part, values, tested if given else None)
    factors = null.log_bayes_factors(values, tested[None])
    shares = np.geomspace(1 / len(values), 1, 12)
    with np.errstate(divide="ignore"):
        mixed = np.logaddexp(np.log(shares) + factors, np.log1p(-shares))
    total = np.logaddexp.reduce(mixed.sum(axis=0)) - np.log(len(shares))
    # Each frequency that the times tell apart was on offer twice: lasting, and fading.
    threshold = np.log(rules.ODDS * 2 * (1 + frequencies)) + rules.EVIDENCE_PER_GENE * len(values)
    return Evidence(float(total), float(threshold))


def lasts(times: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """Whether waves keep their strength over enough of the sampled times, or over half of all."""
    energy = np.abs(waves[..., np.unique(times, return_index=True)[1]]) ** 2
    effective_times = energy.sum(axis=-1) ** 2 / (energy**2).sum(axis=-1).clip(1e-300)
    return effective_times >= min(rules.LASTING_TIMES, energy.shape[-1] / 2)


def _without_shared_noise(part: TimeCourse, values: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Remove the part of each gene's fitted wave that its residuals predict across the genome.

    An artefact of the samples moves thousands of genes at once, so a chance likeness to a wave
    would count thousands of times. But it is never a pure wave, and the rest of it gives it away.
    """
    columns = wave_columns(tested)
    fit = regress(values, np.c_[columns, nuisance_for_any_period(part.sample_table, drift=True)])
    scales = np.nanstd(values, axis=1, keepdims=True)
    residuals = np.nan_to_num(fit.residuals) / scales
    count = min(len(values) // rules.GENES_PER_FACTOR, int(fit.df.max()))
    scores = residuals @ np.linalg.eigh(residuals.T @ residuals).eigenvectors[:, ::-1][:, :count]
    loadings = np.linalg.lstsq(scores, fit.coefficients[:, :2] / scales, rcond=1e-6)[0]
    return values - scales * (scores @ loadings) @ columns.T
