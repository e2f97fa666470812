"""The default tests, whose unit of replication is the sample.

A hypothesis is rejected only if it fails every check, so its p-value is the largest of theirs:

1. An F test of the fitted curves, against the error from genes and from samples together.
2. The same test, with genes placed by some replicates and compared in the others. A difference that
   clustering made out of the genes' own noise does not survive this.
3. For environments, a permutation of their labels within times, after the genes have been clustered
   again with every label hidden. A cluster that formed around an odd sample does not survive this.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayescycle.arrays import Array
from bayescycle.curves.polynomial import PerTime
from bayescycle.data.design import Design
from bayescycle.linear.terms import Adjustment
from bayescycle.mixture import rules
from bayescycle.mixture.estimation.em import from_means, maximise
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.layout import Layout
from bayescycle.mixture.estimation.likelihood import Likelihood
from bayescycle.mixture.estimation.structure import Parameters, Structure
from bayescycle.mixture.hypotheses.errors import CurveErrors
from bayescycle.mixture.hypotheses.null_hypotheses import NullHypotheses
from bayescycle.mixture.hypotheses.outcome import NO_REPLICATES, Outcome
from bayescycle.mixture.hypotheses.permutation import compare_within_times
from bayescycle.noise.base import Covariance

_FEW_TIMES = "too few of the compared times have replicates"
_FEW_SHARED = "the environments were sampled at too few of the same times"
_REFIT_TOLERANCE_PER_GENE = 1e-4
_REFIT_CYCLES = 30


@dataclass(frozen=True, eq=False)
class SampleTests:
    """The default tests of one fit. They share the refits, which are made when needed."""

    estimate: PointEstimate
    seed: int

    def __call__(self, hypotheses: NullHypotheses) -> Outcome:
        if not self.estimate.sample_noise.replicated:
            return Outcome.untestable(NO_REPLICATES)
        design, cells = hypotheses.design, hypotheses.design.cells
        # Whether each side, at each time, is each cell.
        at = (hypotheses.times[:, None] == cells.times) & (
            np.array(hypotheses.environments)[:, None, None] == cells.environment
        )
        replicated = (at & (design.membership.sum(axis=0) > 1)).any(axis=(0, 2))
        shared = at.any(axis=2).all(axis=0)
        if shared.mean() < rules.LEAST_SHARE_OF_TIMES:
            return Outcome.untestable(_FEW_SHARED)
        usable = shared & replicated
        too_few = _FEW_TIMES if shared.all() or not replicated[shared].all() else _FEW_SHARED
        checked = replace(hypotheses, times=hypotheses.times[usable])
        if usable.mean() < rules.LEAST_SHARE_OF_TIMES or checked.df < 1:
            return Outcome.untestable(too_few)

        errors = CurveErrors.of(
            hypotheses,
            hypotheses.directions,
            self.estimate.curve_covariance,
            self.estimate.sample_noise,
        )
        statistic, p_value = errors.test(hypotheses.values)
        means, sandwich = self.held_out
        means = means[hypotheses.clusters[..., None], at[:, usable].argmax(axis=-1)]
        errors = CurveErrors.of(checked, checked.directions, sandwich, self.estimate.sample_noise)
        p_value = np.maximum(p_value, errors.test(means)[1])
        if hypotheses.test == "environment":
            means = self.unlabelled_means[hypotheses.clusters[:, 0]]
            permuted = compare_within_times(means, design, hypotheses.environments, self.seed)
            if permuted is None:
                return Outcome.untestable(too_few)
            p_value = np.maximum(p_value, permuted)
        return Outcome(statistic / hypotheses.df, p_value)

    @cached_property
    def unlabelled_means(self) -> np.ndarray:
        """Each cluster's mean in each sample, once the genes have been re-sorted without labels.

        Every sample gets a free mean, and the covariance treats all samples at one time alike, so
        this likelihood is the same under any relabelling within times.
        """
        design = self.estimate.structure.design
        same_time = design.time[:, None] == design.time
        pooled = same_time / same_time.sum(axis=1)
        between = design.membership @ np.linalg.pinv(design.membership) - pooled
        variance = np.vdot(between, self._covariance) / np.trace(between)
        matrix = pooled @ self._covariance @ pooled + variance * (np.eye(len(design)) - pooled)
        likelihood, start = self._free_means(np.arange(len(design)), matrix)
        tolerance = _REFIT_TOLERANCE_PER_GENE * len(self.estimate.e_step.values)
        return maximise(likelihood, start, tolerance, _REFIT_CYCLES).e_step.sample_means

    @cached_property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's cross-fitted mean in each cell, and the sandwich that goes with them."""
        e_step, design = self.estimate.e_step, self.estimate.structure.design
        seen = ~e_step.likelihood.observations.missing
        replicates = design.membership.sum(axis=0)
        folds = int(min(design.replicate.max() + 1, rules.MOST_FOLDS))
        # Replicates of one number stay together, since they may be one batch or one culture.
        fold_of = (
            np.where(replicates[design.cell] > 1, design.replicate, design.environment) % folds
        )
        means, members = np.empty(e_step.means.shape), []
        for fold in range(folds):
            out = fold_of == fold
            kept = np.flatnonzero(~out)
            likelihood, parameters = self._free_means(kept, self._covariance[np.ix_(kept, kept)])
            weights = np.zeros(e_step.weights.shape)
            weights[:, likelihood.observations.rows] = likelihood(parameters).weights
            weights += 1e-12
            means[:, out] = weights @ (e_step.values * seen)[:, out] / (weights @ seen[:, out])
            members.append(weights / np.linalg.norm(weights, axis=1, keepdims=True))
        # Where noise decides the memberships, each pair of replicates enters twice, once either way
        # round, which doubles the variance. Where the folds pick the same genes, it does not.
        factor = np.sqrt(2 - np.vecdot(members[0], members[1]))
        sandwich = self.estimate.curve_covariance * np.outer(factor, factor)[:, None, :, None]
        return means @ design.membership / replicates, sandwich

    @cached_property
    def _covariance(self) -> np.ndarray:
        return self.estimate.structure.matrix(np, self.estimate.parameters.covariance)

    def _free_means(self, samples: np.ndarray, matrix: np.ndarray) -> tuple[Likelihood, Parameters]:
        """Restate the fit on some samples, each with a free mean, under a given covariance."""
        e_step, structure = self.estimate.e_step, self.estimate.structure
        design = Design(np.arange(float(len(samples))), np.repeat("all", len(samples)))
        layout = structure.layout
        baseline = Layout(
            design,
            "mean" if layout.centred else None,
            layout.baseline[samples],
            Adjustment(len(samples)),
        )
        free = Structure(baseline, PerTime(), _KnownPattern(matrix), structure.tails)
        missing = e_step.likelihood.observations.missing[:, samples]
        genes = replace(
            e_step.likelihood.observations,
            values=np.ascontiguousarray(e_step.values[:, samples]),
            missing=missing,
            covariates=np.zeros((len(missing), 0)),
            rows=np.arange(len(missing)),
        )
        likelihood = Likelihood(free, genes.take((~missing).sum(axis=1) > structure.centred))
        proportions, effects = e_step.parameters.proportions.clip(1e-300), np.zeros((0, 1))
        means = e_step.means[:, samples]
        return likelihood, from_means(likelihood, means, proportions, np.zeros(1), effects)


@dataclass(frozen=True, eq=False)
class _KnownPattern(Covariance):
    """A multiple of a known matrix."""

    given: np.ndarray

    def pattern_size(self, cells: Design) -> int:
        return 0

    def pattern(self, xp: Any, parameters: Array, cells: Design) -> Array:
        return self.given
