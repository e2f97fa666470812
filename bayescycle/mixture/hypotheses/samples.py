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

import numpy as np

from bayescycle.mixture import rules
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.restating import refit, restate
from bayescycle.mixture.hypotheses.errors import CurveErrors, ErrorSources
from bayescycle.mixture.hypotheses.null_hypotheses import NullHypotheses
from bayescycle.mixture.hypotheses.outcome import NO_REPLICATES, Outcome
from bayescycle.mixture.hypotheses.permutation import compare_within_times

_FEW_TIMES = "too few of the compared times have replicates"
_FEW_SHARED = "the environments were sampled at too few of the same times"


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
        if hypotheses.compares_environments and len(hypotheses.times) == 1:
            too_few = hypotheses.why_untestable
        checked = (
            hypotheses if usable.all() else replace(hypotheses, times=hypotheses.times[usable])
        )
        if usable.mean() < rules.LEAST_SHARE_OF_TIMES or checked.df < 1:
            return Outcome.untestable(too_few)

        errors = CurveErrors.of(hypotheses, hypotheses.directions, self._sources)
        statistic, p_value = errors.test(hypotheses.values)
        means, inflation = self.held_out
        means = means[hypotheses.clusters[..., None], at[:, usable].argmax(axis=-1)]
        errors = CurveErrors.of(checked, checked.directions, self._sources, inflation)
        p_value = np.maximum(p_value, errors.test(means)[1])
        if hypotheses.compares_environments:
            means = self.unlabelled_means[hypotheses.clusters[:, 0]]
            permuted = compare_within_times(
                means, design, hypotheses.environments, hypotheses.shift, self.seed
            )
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
        means = refit(
            restate(self.estimate.e_step, np.arange(len(design)), matrix, None)
        ).sample_means
        # Taking out batches and subjects took some of the scatter between replicates with them.
        df, layout = len(design) - len(design.cells), self.estimate.structure.layout
        cells = means @ (between + pooled)
        return cells + (means - cells) * np.sqrt(df / max(df - layout.nuisance.shape[1], 1))

    @cached_property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's cross-fitted mean in each cell, and what inflates its sandwich SDs."""
        e_step, design = self.estimate.e_step, self.estimate.structure.design
        genes = e_step.likelihood.observations
        seen = ~genes.missing
        replicates = design.membership.sum(axis=0)
        folds = int(min(design.replicate.max() + 1, rules.MOST_FOLDS))
        # Replicates of one number stay together, since they may be one batch or one culture.
        fold_of = (
            np.where(replicates[design.cell] > 1, design.replicate, design.environment) % folds
        )
        means, members = np.empty(e_step.means.shape), []
        for fold in range(folds):
            out = fold_of == fold
            placed = restate(e_step, np.flatnonzero(~out), self._covariance, genes.variances)
            weights = np.zeros(e_step.weights.shape)
            weights[:, placed.likelihood.observations.rows] = placed.weights
            weights += 1e-12
            means[:, out] = weights @ (e_step.values * seen)[:, out] / (weights @ seen[:, out])
            members.append(weights / np.linalg.norm(weights, axis=1, keepdims=True))
        # Where noise decides the memberships, each pair of replicates enters twice, once either way
        # round, which doubles the variance. Where the folds pick the same genes, it does not.
        inflation = np.sqrt(2 - np.vecdot(members[0], members[1]))
        return means @ design.membership / replicates, inflation

    @cached_property
    def _sources(self) -> ErrorSources:
        return ErrorSources(self.estimate, self.estimate.sample_noise)

    @cached_property
    def _covariance(self) -> np.ndarray:
        return self.estimate.structure.matrix(np, self.estimate.parameters.covariance)
