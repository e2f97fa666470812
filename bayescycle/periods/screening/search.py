"""Finding a culture, and genes to estimate it from, when no markers are known."""

from dataclasses import dataclass

import numpy as np

from bayescycle.curves.quadrature import wave
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.grid import log_frequencies
from bayescycle.periods.estimation.least_squares import fit_shared
from bayescycle.periods.screening.evidence import (
    NO_EVIDENCE,
    WEIGHED_GENES,
    Evidence,
    lasts,
    log_bayes_factors,
    repeats,
    weigh_evidence,
)
from bayescycle.periods.screening.noise_prior import training_rows

# Beyond σ = 0.2 a wave is gone by its third peak, and looks like any other transient.
_SIGMAS = (0.0, 0.06, 0.12, 0.2)
# Summing over all genes would let the slow drifts of the majority outvote the few that cycle.
_VOTERS = 200
_MARKERS = 100
_LEAST_TIMES = 10


@dataclass(frozen=True)
class Search:
    """The best culture in one environment, and the rows of the genes that follow it best."""

    period: float
    sigma: float
    rows: np.ndarray
    evidence: Evidence


def search_culture(
    times: np.ndarray,
    replicates: np.ndarray,
    values: np.ndarray,
    bounds: Bounds,
) -> Search:
    """Search a genome. A wave must be seen to repeat, unless the user gave its period."""
    low, high = bounds.period
    chosen = bounds.period != Bounds.for_times(times).period
    given = chosen and (bounds.frequencies(times) < 1 or not repeats(times, np.array(low)))
    # A look past the longest period shows whether the evidence peaks before it.
    searched = (low, high if given else 1.2 * high)
    sample = values[training_rows(values, WEIGHED_GENES)]
    rows = [log_frequencies(searched, np.ptp(times), sigma) for sigma in _SIGMAS]
    periods = 2 * np.pi / np.exp(np.concatenate(rows))
    sigmas = np.repeat(_SIGMAS, [len(row) for row in rows])
    waves = np.array([wave(times, *node) for node in zip(periods, sigmas, strict=True)])
    factors = log_bayes_factors(times, replicates, sample, waves)
    votes = np.logaddexp(0, np.sort(factors, axis=0)[-_VOTERS:]).sum(axis=0)

    plausible = lasts(times, waves, _LEAST_TIMES)
    if not given:
        plausible &= periods < 1.08 * high
        plausible &= repeats(times, periods) & _beats_longer_period(votes, sigmas)
    best = np.argmax(np.where(plausible, votes, votes - votes.max() - 1))
    evidence = weigh_evidence(times, replicates, sample, (periods[best], sigmas[best]), bounds)
    if not plausible[best]:
        evidence = NO_EVIDENCE

    # Choosing the markers again at their own best fit frees them of the grid's coarseness.
    markers = sample[_best_rows(factors[:, best])]
    near = np.clip(periods[best] * np.array([0.85, 1.18]), *bounds.period)
    weighted = markers / np.nanstd(markers, axis=1, keepdims=True)
    fit = fit_shared(times, weighted, Bounds((near[0], near[1]), 2 * _SIGMAS[-1]))
    culture = float(fit.period[0]), float(fit.sigma[0])
    factors = log_bayes_factors(times, replicates, values, wave(times, *culture)[None])
    return Search(*culture, _best_rows(factors[:, 0]), evidence)


def _best_rows(factors: np.ndarray) -> np.ndarray:
    """The genes with the most evidence, as far down as e-BH keeps false ones under a half.

    With no such gene, the best few stand in, so that there is a candidate to report on.
    """
    order = np.argsort(-factors)[:_MARKERS]
    passed = factors[order] + np.log(np.arange(1, len(order) + 1) / len(factors)) > np.log(2)
    fallback = max(1, min(10, int((factors > 0).sum())))
    return order[: np.flatnonzero(passed)[-1] + 1 if passed.any() else fallback]


def _beats_longer_period(votes: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """Evidence that keeps rising with the period belongs to a slow response."""
    return np.r_[False, (votes[1:] > votes[:-1]) & (sigmas[1:] == sigmas[:-1])]
