"""Finding a cycle, and genes to estimate it from, when no markers are known."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.curves.quadrature import wave
from bayescycle.data.timecourse import TimeCourse
from bayescycle.periods import rules
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.grid import log_frequencies
from bayescycle.periods.estimation.least_squares import fit_shared
from bayescycle.periods.screening.columns import repeats
from bayescycle.periods.screening.evidence import (
    ASSUMED,
    NO_EVIDENCE,
    Evidence,
    NullModel,
    lasts,
    searched_rows,
    weigh_evidence,
)

# Beyond the last, a wave is gone by its third peak, and looks like any other transient.
_SIGMAS = (0.0, 0.06, 0.12, 0.2)
# The grid's nearest node lies within this factor of the best period.
_GRID_STEP = 1.18
_FEW_MARKERS = 10


@dataclass(frozen=True)
class Search:
    """The best wave in one environment, and the rows of the genes that follow it best."""

    period: float
    sigma: float
    rows: np.ndarray
    evidence: Evidence

    @classmethod
    def steady(cls, part: TimeCourse, period: float) -> Self:
        """Pick the genes that best follow a steady rhythm of known period."""
        factors = NullModel.plain(part).log_bayes_factors(
            part.values, wave(part.times, period, 0.0)[None]
        )
        most = max(rules.STEADY_MARKER_VALUES // len(part.times), _FEW_MARKERS)
        return cls(period, 0.0, _best_rows(factors[:, 0])[:most], ASSUMED)

    @classmethod
    def within(cls, part: TimeCourse, bounds: Bounds) -> Self:
        """Search a genome. A wave must be seen to repeat, unless the user has given its period."""
        times, (low, high) = part.times, bounds.period
        given = bounds.frequencies(times) < 1 or not repeats(times, low)
        given &= bounds.period != Bounds.for_times(times, steady=True).period
        # A look past the longest period shows whether the evidence peaks before it.
        searched = (low, high if given else _GRID_STEP * high)
        rows = [log_frequencies(searched, np.ptp(times), sigma) for sigma in _SIGMAS]
        periods = 2 * np.pi / np.exp(np.concatenate(rows))
        sigmas = np.repeat(_SIGMAS, [len(row) for row in rows])
        waves = np.array([wave(times, *node) for node in zip(periods, sigmas, strict=True)])
        sample = part.values[searched_rows(part.values)]
        null = NullModel.learn(part, sample)
        factors = null.log_bayes_factors(sample, waves)
        votes = count_votes(factors)

        plausible = lasts(times, waves)
        if not given:
            # Evidence that keeps rising with the period belongs to a slow response.
            beats_longer = np.r_[False, (votes[1:] > votes[:-1]) & (sigmas[1:] == sigmas[:-1])]
            plausible &= repeats(times, periods) & beats_longer
        best, evidence = int(votes.argmax()), NO_EVIDENCE
        if plausible.any():
            best = int(np.argmax(np.where(plausible, votes, -1)))
            # The winner may be the second harmonic of a close runner-up, which more genes follow.
            doubled = np.abs(np.log(periods / periods[best] / 2)) < np.log(_GRID_STEP)
            rivals = votes * (plausible & doubled & (votes > votes[best] / 2))
            nodes = [best, int(rivals.argmax())] if rivals.any() else [best]
            weighed = {n: weigh_evidence(part, (periods[n], sigmas[n]), bounds) for n in nodes}
            best, evidence = max(weighed.items(), key=lambda item: item[1].log_bayes_factor)

        # Choosing the markers again at their own best fit frees them of the grid's coarseness.
        markers = sample[_best_rows(factors[:, best])]
        near = np.clip(periods[best] * _GRID_STEP ** np.array([-1.0, 1.0]), low, high)
        weighted = markers / np.nanstd(markers, axis=1, keepdims=True)
        fit = fit_shared(
            times, weighted, Bounds((near[0], near[1]), 2 * _SIGMAS[-1]), null.nuisance
        )
        period, sigma = float(fit.period[0]), float(fit.sigma[0])
        factors = _factors_of_all(part, null, wave(times, period, sigma)[None], len(sample))
        return cls(period, sigma, _best_rows(factors), evidence)


def count_votes(factors: np.ndarray) -> np.ndarray:
    """Return the support for each wave, from the log Bayes factors (genes, waves) of its best."""
    best = np.partition(factors, -min(rules.VOTERS, len(factors)), axis=0)[-rules.VOTERS :]
    return np.logaddexp(0, best).sum(axis=0)


def _factors_of_all(part: TimeCourse, null: NullModel, tested: np.ndarray, most: int) -> np.ndarray:
    """Each gene's evidence for one wave. In a large table, only the `most` promising have any."""
    rows, factors = np.arange(len(part.genes)), np.full(len(part.genes), -np.inf)
    if len(rows) > most:
        first_look = NullModel.independent(null.nuisance).log_bayes_factors(part.values, tested)
        rows = np.argsort(-first_look[:, 0])[:most]
    factors[rows] = null.log_bayes_factors(part.values[rows], tested)[:, 0]
    return factors


def _best_rows(factors: np.ndarray) -> np.ndarray:
    """The genes with the most evidence, as far down as e-BH keeps false ones under a half.

    With no such gene, the best few stand in, so that there is a candidate to report on.
    """
    order = np.argsort(-factors)[: rules.SEARCH_MARKERS]
    passed = factors[order] + np.log(np.arange(1, len(order) + 1) / len(factors)) > np.log(2)
    fallback = max(1, min(_FEW_MARKERS, int((factors > 0).sum())))
    return order[: np.flatnonzero(passed)[-1] + 1 if passed.any() else fallback]
