"""The published screen: correlation with templates, and a cut-off from permutations."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescycle.curves.quadrature import wave
from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.circular import TURN, peak_time
from bayescycle.inference.resampling import resample
from bayescycle.parallel import map_chunks
from bayescycle.periods.estimation.trajectory import PARAMETERS
from bayescycle.periods.rules import MAX_SIGMA
from bayescycle.periods.screening.culture import Culture
from bayescycle.periods.screening.own_fits import published_fits
from bayescycle.periods.screening.usable import usable

_NULL_SCORES = 100_000
_MIN_PERMUTATIONS = 10
_SCORES_PER_CHUNK = 100_000
_MAX_TEMPLATES = 20_000


@dataclass(frozen=True)
class Templates:
    """The templates of Liu et al. (2004): waves of evenly spaced phases, starting at 0.

    Parameters
    ----------
    periods, sigmas : sequence of float
        Values to try besides the culture's own. Every combination gets every phase.
    phases : int
    cutoff : float, optional
        The least correlation that selects a gene, such as the paper's 0.6. By default, the lowest
        at which permuted data keep the expected share of false positives under `fdr`.
    """

    periods: Sequence[float] = ()
    sigmas: Sequence[float] = ()
    phases: int = 24
    cutoff: float | None = None

    def __post_init__(self) -> None:
        sound = all(0 < period < np.inf for period in self.periods)
        if not sound or not all(0 <= sigma <= MAX_SIGMA for sigma in self.sigmas):
            raise InputError(
                f"Templates need positive periods, and sigmas from 0 to {MAX_SIGMA:g}; got periods "
                f"{list(self.periods)} and sigmas {list(self.sigmas)}."
            )
        count = (len(self.periods) + 1) * (len(self.sigmas) + 1) * self.phases
        if not 1 <= count <= _MAX_TEMPLATES:
            raise InputError(
                f"There must be from 1 to {_MAX_TEMPLATES:,} templates; got {count:,}."
            )
        if self.cutoff is not None and not 0 <= self.cutoff <= 1:
            raise InputError(f"The cut-off is a correlation from 0 to 1; got {self.cutoff}.")

    def table(self, part: TimeCourse, culture: Culture, fdr: float, seed: int) -> pd.DataFrame:
        """Return the columns of genes.csv for one environment, indexed by the genes' rows."""
        rows = np.flatnonzero(usable(part))
        values = part.values[rows]
        cultures = itertools.product([culture.period, *self.periods], [culture.sigma, *self.sigmas])
        phases = TURN * np.arange(self.phases) / self.phases
        nodes = np.array([(*pair, phase) for pair in cultures for phase in phases])
        waves = np.array([wave(part.times, *node[:2]) for node in nodes[:: self.phases]])
        templates = (waves[:, None] * np.exp(1j * phases)[:, None]).real.reshape(len(nodes), -1)

        score, best, amplitude = _match(values, templates)
        q_value = _q_values(score, *_permuted_scores(values, templates, seed))
        selected = q_value < fdr if self.cutoff is None else score >= self.cutoff
        period, sigma, phase = nodes[best].T
        columns = {"cycling": selected, "q_value": q_value, "score": score, "amplitude": amplitude}
        table = pd.DataFrame({**columns, "phase": phase, "period": period, "sigma": sigma}, rows)
        fitted = rows[selected & usable(part, more=2)[rows]]
        every = np.ones(len(fitted), bool)
        own = published_fits(part.times, part.values[fitted], culture.bounds, every)
        table[["intercept", "slope"]] = np.nan
        table.loc[fitted, list(PARAMETERS)] = own[list(PARAMETERS)].to_numpy()
        return table.assign(peak_time=peak_time(table["phase"], table["period"]))


def _match(values: np.ndarray, templates: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each gene's greatest Pearson correlation, that template, and the slope on it."""

    def work(chunk: slice) -> tuple[np.ndarray, ...]:
        centred = np.nan_to_num(values[chunk] - np.nanmean(values[chunk], axis=1, keepdims=True))
        seen = np.isfinite(values[chunk]).astype(float)
        spread = seen @ templates.T**2 - (seen @ templates.T) ** 2 / seen.sum(axis=1)[:, None]
        norms = np.sqrt(spread.clip(1e-12))
        covariances = centred @ templates.T / norms
        best = covariances.argmax(axis=1)
        places = np.arange(len(best)), best
        top = covariances[places]
        return top / np.linalg.norm(centred, axis=1), best, top / norms[places]

    parts = map_chunks(work, len(values), _SCORES_PER_CHUNK // len(templates))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _permuted_scores(
    values: np.ndarray, templates: np.ndarray, seed: int
) -> tuple[np.ndarray, int]:
    """Score the genes again with each one's times permuted; its gaps stay where they are."""
    permutations = max(_MIN_PERMUTATIONS, -(-_NULL_SCORES // len(values)))
    # Sorting the genes makes the draws the same for any order of the rows.
    values = values[np.lexsort(values.T)]
    copies = -(-10_000 // len(values))
    values, rng = np.tile(values, (copies, 1)), np.random.default_rng(seed)
    gaps, rounds = np.isnan(values), -(-permutations // copies)

    def permuted(_: int) -> np.ndarray:
        shuffled = rng.permuted(values, axis=1)
        placed = values.copy()
        placed[~gaps] = shuffled[~np.isnan(shuffled)]
        return _match(placed, templates)[0]

    return np.sort(resample(permuted, rounds, chunk=1)), rounds * copies


def _q_values(scores: np.ndarray, null: np.ndarray, permutations: int) -> np.ndarray:
    """The least expected share of false positives at any cut-off that selects each gene."""
    ordered = np.sort(scores)
    expected = (len(null) - np.searchsorted(null, ordered)) / permutations
    selected = len(ordered) - np.searchsorted(ordered, ordered)
    return np.minimum.accumulate(expected / selected).clip(max=1)[np.searchsorted(ordered, scores)]
