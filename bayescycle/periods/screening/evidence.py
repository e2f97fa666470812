"""Whether a set of genes cycles at all, and at which period and σ."""

from dataclasses import dataclass

import numpy as np

from bayescycle.curves.quadrature import wave
from bayescycle.parallel import map_chunks
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.screening.noise_prior import learn_noise_prior, training_rows
from bayescycle.periods.screening.regression import (
    Regressor,
    Residuals,
    centre,
    regress_on_wave,
    regressors_for,
    trend_columns,
    wave_columns,
)

# The prior standard deviation of a wave's coefficients, in units of the gene's noise.
_SIGNAL_TO_NOISE = 1.5
_RARE_SHAPE = 0.005
_FACTORS_PER_CHUNK = 40_000
_GENES_PER_FACTOR = 20
_MIN_CYCLES = 1.5
# With a larger σ the wave has no second peak.
_TRANSIENT_SIGMA = 0.5
# A cycle that this many genes of a larger table do not show is too rare to search for.
WEIGHED_GENES = 10_000


@dataclass(frozen=True)
class Evidence:
    """The log Bayes factor that some of the genes cycle, and what it must exceed."""

    log_bayes_factor: float
    threshold: float

    @property
    def convincing(self) -> bool:
        return self.log_bayes_factor > self.threshold


NO_EVIDENCE = Evidence(-np.inf, 0.0)


def weigh_evidence(
    times: np.ndarray,
    replicates: np.ndarray,
    values: np.ndarray,
    culture: tuple[float, float],
    bounds: Bounds,
    markers: bool = False,
) -> Evidence:
    """Test whether any genes follow a period and σ that were chosen, within bounds, to suit them.

    The threshold is 20 to 1 for each distinct wave that was on offer. It grows with the genes,
    because the slightest fault in the model of noise adds up over them.

    A single cycle is a hump like any smooth response, so it is tested only where a user has given
    its period, or for the genes as `markers`. Such a wave must not teach the model
    that such humps are noise.
    """
    period, sigma = culture
    values, tested = values[training_rows(values, WEIGHED_GENES)], wave(times, period, sigma)
    if sigma > _TRANSIENT_SIGMA or not lasts(times, tested, 5):
        return NO_EVIDENCE
    frequencies = bounds.frequencies(times)
    given = markers or frequencies < 1 or not repeats(times, np.array(period))
    cleaned = _without_shared_noise(times, values, tested)
    factors = log_bayes_factors(times, replicates, cleaned, tested[None], given)
    shares = np.geomspace(1 / len(values), 1, 12)
    with np.errstate(divide="ignore"):
        mixed = np.logaddexp(np.log(shares) + factors, np.log1p(-shares))
    total = np.logaddexp.reduce(mixed.sum(axis=0)) - np.log(len(shares))
    # Each frequency that the times tell apart is on offer lasting or fading.
    threshold = np.log(20 * 2 * (1 + frequencies)) + 0.004 * len(values)
    return Evidence(float(total), float(threshold))


def lasts(times: np.ndarray, waves: np.ndarray, least: int) -> np.ndarray:
    """Whether waves span `least` times, or half of all. Briefer ones only fit outliers."""
    energy = np.abs(waves[..., np.unique(times, return_index=True)[1]]) ** 2
    effective_times = energy.sum(axis=-1) ** 2 / (energy**2).sum(axis=-1).clip(1e-300)
    return effective_times >= min(least, energy.shape[-1] / 2)


def repeats(times: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Whether one and a half cycles are sampled closely, at three times a cycle or more."""
    gaps = np.diff(np.unique(times))
    covered = (gaps * (3 * gaps <= periods[..., None] * (1 + 1e-9))).sum(axis=-1)
    return covered + np.median(gaps) >= _MIN_CYCLES * periods


def log_bayes_factors(
    times: np.ndarray,
    replicates: np.ndarray,
    values: np.ndarray,
    waves: np.ndarray,
    beside_wave: bool = False,
) -> np.ndarray:
    """Return gene × wave evidence for a wave against drift, correlated noise and a transient.

    What noise can do is learnt from the genes as they are, or `beside_wave`, from what the first
    wave leaves of them.
    """
    waves = waves / np.sqrt(np.mean(np.abs(waves) ** 2, axis=1, keepdims=True))
    training = values[training_rows(values)]
    if beside_wave:
        _, residuals = regress_on_wave(regressors_for(times, replicates, waves), training)
    else:
        residuals = _residuals(regressors_for(times, replicates, waves[:0]), *centre(training))
    prior = learn_noise_prior(residuals)
    common = prior.weights[:, 0] > _RARE_SHAPE
    prior = prior._replace(weights=prior.weights[common], rates=prior.rates[common])
    plain, regressors = (regressors_for(times, replicates, w, common) for w in (waves[:0], waves))

    def work(chunk: slice) -> np.ndarray:
        filled, gaps = centre(values[chunk])
        shares, strength, rates = prior.update(_residuals(plain, filled, gaps))
        factors = np.full((len(filled), len(waves)), 1e-300)
        for regressor, share, rate in zip(regressors, shares, rates, strict=True):
            result = regressor(filled, gaps)
            u, v = result.projections.swapaxes(0, 1)
            uu, uv, vv = result.gram.swapaxes(0, 1)
            uu, vv = uu + _SIGNAL_TO_NOISE**-2, vv + _SIGNAL_TO_NOISE**-2
            determinant = uu * vv - uv * uv
            explained = (vv * u * u - 2 * uv * u * v + uu * v * v) / determinant
            gain = -strength[:, None] * np.log(1 - explained / (2 * rate[:, None]))
            factors += share[:, None] * np.exp(gain.clip(max=600)) / np.sqrt(determinant)
        return np.log(factors / _SIGNAL_TO_NOISE**2)

    size = np.clip(_FACTORS_PER_CHUNK // len(waves), 150, 2000)
    return np.concatenate(map_chunks(work, len(values), size))


def _residuals(regressors: list[Regressor], filled: np.ndarray, gaps: np.ndarray) -> Residuals:
    results = [regressor(filled, gaps) for regressor in regressors]
    squares = np.array([result.squares for result in results])
    return Residuals(
        np.maximum(squares, 1e-12 * (filled**2).sum(axis=1)),
        np.array([result.log_determinant for result in results]),
        (~gaps).sum(axis=1) - 2.0,
    )


def _without_shared_noise(times: np.ndarray, values: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Remove the part of each gene's fitted wave that its residuals predict across the genome.

    An artefact of the samples moves thousands of genes at once, so a chance likeness to a wave
    would count thousands of times. But it is never a pure wave, and the rest of it gives it away.
    """
    columns = wave_columns(tested[None])[..., 0]
    design = np.c_[columns, trend_columns(times)]
    filled, _ = centre(values)
    coefficients = filled @ np.linalg.pinv(design).T
    scales = np.linalg.norm(filled, axis=1, keepdims=True)
    residuals = (filled - coefficients @ design.T) / scales
    count = min(len(values) // _GENES_PER_FACTOR, len(times) - 4)
    scores = residuals @ np.linalg.eigh(residuals.T @ residuals).eigenvectors[:, ::-1][:, :count]
    loadings = np.linalg.lstsq(scores, coefficients[:, :2] / scales, rcond=1e-6)[0]
    return values - scales * (scores @ loadings) @ columns.T
