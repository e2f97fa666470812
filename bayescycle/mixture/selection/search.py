"""Fitting many candidate mixtures to the same genes, each started from those before it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayescycle.curves.base import Curve
from bayescycle.mixture.estimation.em import (
    TOLERANCE,
    Optimum,
    free_curves,
    from_memberships,
    m_step,
    maximise,
)
from bayescycle.mixture.estimation.layout import Layout
from bayescycle.mixture.estimation.likelihood import EStep, Likelihood
from bayescycle.mixture.estimation.observations import Observations
from bayescycle.mixture.estimation.starts import (
    ShortRuns,
    Subsample,
    best_start,
    split_and_merge,
    thorough_start,
)
from bayescycle.mixture.estimation.structure import Parameters, Structure
from bayescycle.mixture.selection.separation import adjusted_rand, explained
from bayescycle.noise.base import Covariance
from bayescycle.noise.tails import Tails

CRITERIA = ("bic", "aic", "icl")
# Candidates are ranked before they have fully converged: a cluster costs tens of units of BIC.
_ROUGH_GAIN_PER_GENE, _ROUGH_CYCLES = 3e-5, 8
# Beyond this, fitting the covariance's pattern dwarfs all else, so a candidate gets one such step.
_MANY_SAMPLES = 150


class Families(NamedTuple):
    """A candidate model, but for its number of clusters."""

    mean: Curve
    covariance: Covariance
    tails: Tails
    spread: str = "shared"


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate, as far as it has been fitted."""

    families: Families
    parameters: Parameters
    purpose: str
    log_likelihood: float
    parameter_count: int
    aic: float
    bic: float
    icl: float
    explained: float

    @property
    def clusters(self) -> int:
        """The number of clusters."""
        return self.parameters.clusters


class Search:
    """The candidates tried so far, and the ways to try more.

    `purpose` labels the candidates that follow; only those with one purpose compete.
    """

    def __init__(
        self,
        observations: Observations,
        layout: Layout,
        criterion: str,
        starts: int,
        seed: int,
    ):
        self.observations, self.layout, self.design = observations, layout, layout.design
        self.criterion, self.starts, self.rng = criterion, starts, np.random.default_rng(seed)
        self.purpose = "groups"
        self.trials: dict[tuple[str, Families, int], Trial] = {}
        self._structures: dict[Families, Structure] = {}
        self._last: EStep | None = None
        self._asked: EStep | None = None
        self._started: tuple[tuple[str, Families, int], Subsample, ShortRuns] | None = None

    def structure(self, families: Families) -> Structure:
        """Bind the families to the design."""
        if families not in self._structures:
            self._structures[families] = Structure(self.layout, *families)
        return self._structures[families]

    def e_step(self, trial: Trial) -> EStep:
        """Return the E-step of a trial."""
        # One trial is often asked for again and again, between the fits of its rivals.
        for known in (self._asked, self._last):
            if known is not None and known.parameters is trial.parameters:
                break
        else:
            known = self._likelihood(trial.families)(trial.parameters)
        self._asked = known
        return known

    def best(self, trials: Iterable[Trial]) -> Trial:
        """Return the trial that the criterion prefers."""
        return min(trials, key=lambda trial: getattr(trial, self.criterion))

    def fit(self, families: Families, clusters: int, near: Trial | None = None) -> Trial:
        """Fit from new starts, and from a trial of the same families if there is one."""
        likelihood = self._likelihood(families)
        # Along a path the neighbour is the best start, and a few others are enough.
        starts = min(self.starts, 4) if near else self.starts
        start, subsample, runs = best_start(
            likelihood, clusters, starts, self.rng, near.parameters if near else None
        )
        if near is None:
            self._started = (self.purpose, families, clusters), subsample, runs
        return self._climb(families, likelihood, start, _ROUGH_CYCLES)

    def fit_thoroughly(self, clusters: int, near: Trial) -> Trial:
        """Fit a trial's families from many starts, so that chance has no say in the result."""
        likelihood = self._likelihood(near.families)
        start = thorough_start(likelihood, clusters, self.rng, near.parameters)
        return self._climb(near.families, likelihood, start, _ROUGH_CYCLES)

    def adapt(self, trial: Trial, families: Families, cycles: int = _ROUGH_CYCLES) -> Trial:
        """Fit other families, starting from a trial's memberships."""
        memberships, likelihood = self.e_step(trial).probabilities, self._likelihood(families)
        near = trial.parameters if families.covariance == trial.families.covariance else None
        start = from_memberships(likelihood, memberships, near)
        return self._climb(families, likelihood, start, cycles)

    def path(
        self,
        families: Families,
        counts: Iterable[int],
        enough: Callable[[list[Trial]], bool] = lambda trials: False,
    ) -> list[Trial]:
        """Fit rising numbers of clusters, until there are `enough`."""
        trials: list[Trial] = []
        for count in counts:
            trials.append(self.fit(families, count, trials[-1] if trials else None))
            if enough(trials):
                break
        return trials

    def rearranged(self, trial: Trial) -> Trial:
        """Split one cluster and merge two others, for as long as that helps."""
        for _ in range(trial.clusters):
            e_step = self.e_step(trial)
            if (start := split_and_merge(e_step)) is None:
                break
            before, trial = (
                trial,
                self._climb(trial.families, e_step.likelihood, start, _ROUGH_CYCLES),
            )
            if trial.log_likelihood < before.log_likelihood + 1:
                break
        return trial

    def settle(self, trials: list[Trial]) -> Trial:
        """Return the best of a path, once the count below has had the chance to start from it."""
        if len(trials) > 1:
            at = trials.index(self.best(trials))
            trials[at] = self.rearranged(trials[at])
        while True:
            best = self.best(trials)
            if not (below := trials.index(best)):
                return best
            trials[below - 1] = self.rearranged(
                self.fit(best.families, trials[below - 1].clusters, best)
            )
            if self.best(trials) is best:
                return best

    def finish(self, trial: Trial, free_spreads: bool) -> tuple[Trial, Optimum, pd.DataFrame]:
        """Give a trial its full number of starts, then any `free_spreads`, and converge.

        Also returns a table of how each start compares with the result.
        """
        self.purpose, families = trial.purpose, trial.families
        likelihood = self._likelihood(families)
        if self._started and self._started[0] == (self.purpose, families, trial.clusters):
            _, subsample, runs = self._started
        else:
            start, subsample, runs = best_start(
                likelihood, trial.clusters, self.starts, self.rng, trial.parameters
            )
            trial = self._climb(families, likelihood, start, _ROUGH_CYCLES)
        trial = self.rearranged(trial)
        if free_spreads and trial.clusters > 1:
            families = families._replace(spread="own")
            trial, likelihood = self.adapt(trial, families), self._likelihood(families)
        tolerance = max(TOLERANCE, 1e-8 * len(self.observations))
        optimum = maximise(likelihood, self.e_step(trial), tolerance)
        if families.mean.shape_size:
            searched = m_step(optimum.e_step, curves=partial(free_curves, search=True))
            again = maximise(likelihood, searched, tolerance)
            optimum = replace(again, history=np.append(optimum.history, again.history))
        labels = optimum.e_step.labels[subsample.rows]
        agreement = [
            adjusted_rand(labels, run.argmax(axis=0), subsample.weights) for run in runs.memberships
        ]
        starts = pd.DataFrame({"start": 1 + np.arange(len(agreement)), "agreement": agreement})
        return self._record(families, optimum.e_step), optimum, starts

    def table(self, chosen: Trial) -> pd.DataFrame:
        """Return a row for each model tried."""
        spreads_differ = any(trial.families.spread == "own" for trial in self.trials.values())
        rows = [
            {
                "clusters": trial.clusters,
                "mean": str(trial.families.mean),
                "covariance": str(trial.families.covariance),
                "noise": str(trial.families.tails),
                **({"spread": trial.families.spread} if spreads_differ else {}),
                "log_likelihood": trial.log_likelihood,
                "parameters": trial.parameter_count,
                **{name: getattr(trial, name) for name in (*CRITERIA, "explained", "purpose")},
                "chosen": trial is chosen,
            }
            for trial in self.trials.values()
        ]
        return pd.DataFrame(rows)

    def _likelihood(self, families: Families) -> Likelihood:
        structure = self.structure(families)
        if self._last is not None and self._last.likelihood.structure is structure:
            return self._last.likelihood
        like = self._last.likelihood if self._last else None
        return Likelihood(structure, self.observations, like)

    def _climb(
        self, families: Families, likelihood: Likelihood, start: Parameters, cycles: int
    ) -> Trial:
        tolerance = max(0.05, _ROUGH_GAIN_PER_GENE * len(self.observations))
        long = len(self.design) > _MANY_SAMPLES
        e_step = maximise(likelihood, start, tolerance, cycles, hold_pattern=long).e_step
        return self._record(families, likelihood(m_step(e_step)) if long and cycles else e_step)

    def _record(self, families: Families, e_step: EStep) -> Trial:
        """Keep the better of this fit and any earlier one of the same model."""
        key = (self.purpose, families, e_step.parameters.clusters)
        if key in self.trials and self.trials[key].log_likelihood > e_step.log_likelihood:
            return self.trials[key]
        self._last, (genes, covariates) = e_step, self.observations.covariates.shape
        count = self.structure(families).parameter_count(key[2], covariates)
        deviance = -2 * e_step.log_likelihood
        bic = deviance + count * np.log(genes)
        self.trials[key] = Trial(
            families,
            e_step.parameters,
            self.purpose,
            e_step.log_likelihood,
            count,
            aic=deviance + 2 * count,
            bic=bic,
            icl=bic - 2 * np.log(e_step.probabilities.max(axis=0)).sum(),
            explained=explained(e_step),
        )
        return self.trials[key]
