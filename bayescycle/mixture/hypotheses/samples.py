"""The default tests, whose unit of replication is the sample.

A hypothesis is rejected only if it fails every check, so its p-value is the largest of theirs:

1. An F test of the fitted curves, against the error from genes and from samples together.
2. The same test, with genes placed by some replicates and compared in the others. A difference that
   clustering made out of the genes' own noise does not survive this.
3. For environments, a permutation of their labels within times, after the genes have been clustered
   again with every label hidden. A cluster that formed around an odd sample does not survive this.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayescycle.arrays import Array
from bayescycle.curves.polynomial import PerTime
from bayescycle.data.design import Design
from bayescycle.mixture.em import from_means, maximise
from bayescycle.mixture.hypotheses.errors import Errors
from bayescycle.mixture.hypotheses.nulls import Nulls
from bayescycle.mixture.hypotheses.outcome import NO_REPLICATES, Outcome
from bayescycle.mixture.hypotheses.permutation import compare_within_times
from bayescycle.mixture.likelihood import Expectation, Likelihood
from bayescycle.mixture.sample_noise import SampleNoise
from bayescycle.mixture.structure import Parameters, Structure
from bayescycle.noise.base import Covariance

_FEW_TIMES = "too few of the compared times have replicates"
_FEW_SHARED = "the environments were sampled at too few of the same times"
_MOST_FOLDS = 4
_BLIND_TOLERANCE_PER_GENE = 1e-4
_BLIND_CYCLES = 30


@dataclass(frozen=True, eq=False)
class SampleTests:
    """The default tests of one fit. They share the refits and the sandwich, made when needed."""

    state: Expectation
    sandwich: Callable[[], np.ndarray]
    noise: SampleNoise
    seed: int

    def __call__(self, nulls: Nulls) -> Outcome:
        if not self.noise.replicated:
            return Outcome.thin(NO_REPLICATES)
        design, cells = nulls.design, nulls.design.cells
        # Whether each side, at each time, is each cell.
        at = (nulls.times[:, None] == cells.times) & (
            np.array(nulls.environments)[:, None, None] == cells.environment
        )
        replicated = (at & (design.membership.sum(axis=0) > 1)).any(axis=(0, 2))
        shared = at.any(axis=2).all(axis=0)
        # Between its own times a curve is interpolated, and replicates cannot measure that error.
        if shared.mean() < 0.5:
            return Outcome.thin(_FEW_SHARED)
        usable = shared & replicated
        too_few = _FEW_TIMES if shared.all() or not replicated[shared].all() else _FEW_SHARED
        checked = replace(nulls, times=nulls.times[usable])
        if usable.mean() < 0.5 or checked.df < 1:
            return Outcome.thin(too_few)

        errors = Errors.of(nulls, nulls.directions, self.sandwich(), self.noise)
        statistic, p_value = errors.test(nulls.values)
        means, sandwich = self.held_out
        means = means[nulls.clusters[..., None], at[:, usable].argmax(axis=-1)]
        errors = Errors.of(checked, checked.directions, sandwich, self.noise)
        p_value = np.maximum(p_value, errors.test(means)[1])
        if nulls.test == "environment":
            means = self.blind_means[nulls.clusters[:, 0]]
            blind = compare_within_times(means, design, nulls.environments, self.seed)
            if blind is None:
                return Outcome.thin(too_few)
            p_value = np.maximum(p_value, blind)
        return Outcome(statistic / nulls.df, p_value)

    @cached_property
    def blind_means(self) -> np.ndarray:
        """Each cluster's mean in each sample, once the genes have been re-sorted without labels.

        Every sample gets a free mean, and the covariance treats all samples at one time alike, so
        this likelihood is the same under any relabelling within times.
        """
        design = self.state.likelihood.structure.design
        same_time = design.time[:, None] == design.time
        pooled = same_time / same_time.sum(axis=1)
        between = design.membership @ np.linalg.pinv(design.membership) - pooled
        variance = np.vdot(between, self._covariance) / np.trace(between)
        matrix = pooled @ self._covariance @ pooled + variance * (np.eye(len(design)) - pooled)
        likelihood, start = self._free_means(np.arange(len(design)), matrix)
        tolerance = _BLIND_TOLERANCE_PER_GENE * len(self.state.values)
        return maximise(likelihood, start, tolerance, _BLIND_CYCLES).state.sample_means

    @cached_property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's cross-fitted mean in each cell, and the sandwich that goes with them."""
        state, design = self.state, self.state.likelihood.structure.design
        seen = ~state.likelihood.observations.missing
        replicates = design.membership.sum(axis=0)
        folds = int(min(design.replicate.max() + 1, _MOST_FOLDS))
        # Replicates of one number stay together, since they may be one batch or one culture.
        turn = np.where(replicates[design.cell] > 1, design.replicate, design.environment) % folds
        means, members = np.empty(state.means.shape), []
        for fold in range(folds):
            out = turn == fold
            kept = np.flatnonzero(~out)
            likelihood, parameters = self._free_means(kept, self._covariance[np.ix_(kept, kept)])
            weights = np.zeros(state.weights.shape)
            weights[:, likelihood.observations.rows] = likelihood(parameters).weights
            weights += 1e-12
            means[:, out] = weights @ (state.values * seen)[:, out] / (weights @ seen[:, out])
            members.append(weights / np.linalg.norm(weights, axis=1, keepdims=True))
        # Where noise decides the memberships, each pair of replicates enters twice, once either way
        # round, which doubles the variance. Where the folds pick the same genes, it does not.
        factor = np.sqrt(2 - np.vecdot(members[0], members[1]))
        sandwich = self.sandwich() * np.outer(factor, factor)[:, None, :, None]
        return means @ design.membership / replicates, sandwich

    @cached_property
    def _covariance(self) -> np.ndarray:
        structure = self.state.likelihood.structure
        return structure.covariance.matrix(np, self.state.parameters.covariance, structure.design)

    def _free_means(self, samples: np.ndarray, matrix: np.ndarray) -> tuple[Likelihood, Parameters]:
        """Restate the fit on some samples, each with a free mean, under a given covariance."""
        state, structure = self.state, self.state.likelihood.structure
        design = Design(np.arange(float(len(samples))), np.repeat("all", len(samples)))
        free = Structure(design, PerTime(), _Given(matrix), structure.tails, structure.centred)
        missing = state.likelihood.observations.missing[:, samples]
        genes = replace(
            state.likelihood.observations,
            values=np.ascontiguousarray(state.values[:, samples]),
            missing=missing,
            covariates=np.zeros((len(missing), 0)),
            rows=np.arange(len(missing)),
        )
        likelihood = Likelihood(free, genes.take((~missing).sum(axis=1) > structure.centred))
        proportions, effects = state.parameters.proportions.clip(1e-300), np.zeros((0, 1))
        means = state.means[:, samples]
        return likelihood, from_means(likelihood, means, proportions, np.zeros(1), effects)


@dataclass(frozen=True, eq=False)
class _Given(Covariance):
    """A multiple of a known matrix."""

    given: np.ndarray

    def pattern_size(self, cells: Design) -> int:
        return 0

    def pattern(self, xp: Any, parameters: Array, cells: Design) -> Array:
        return self.given
