"""A fit restated on some of its samples, to see which genes those alone would put together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayescycle.arrays import Array
from bayescycle.curves.polynomial import PerTime
from bayescycle.data.design import Design
from bayescycle.linear.regression import indicators, span
from bayescycle.linear.terms import Adjustment
from bayescycle.mixture.estimation.em import from_means, maximise
from bayescycle.mixture.estimation.layout import Layout
from bayescycle.mixture.estimation.likelihood import EStep, Likelihood
from bayescycle.mixture.estimation.observations import Observations
from bayescycle.mixture.estimation.structure import Structure
from bayescycle.noise.base import Covariance

_TOLERANCE_PER_GENE = 1e-4
_CYCLES = 30


def restate(
    fitted: EStep, samples: np.ndarray, matrix: np.ndarray, variances: np.ndarray | None
) -> EStep:
    """Return the E-step on some samples, each with a free mean, under a known covariance.

    `matrix` is over all the samples, and `variances` are the genes' g. Genes with too few values
    are left out: the `rows` of the new observations are the others' positions in the fit's.
    """
    structure, old = fitted.likelihood.structure, fitted.likelihood.observations
    design = Design(np.arange(float(len(samples))), np.repeat("all", len(samples)))
    relative_to = "mean" if structure.centred else None
    layout = Layout(
        design, relative_to, structure.layout.baseline[samples], Adjustment(len(samples))
    )
    pattern = _KnownPattern(matrix[np.ix_(samples, samples)])
    free = Structure(layout, PerTime(), pattern, structure.tails, structure.spread)

    values, missing = (
        fitted.values.take(samples, axis=1),
        layout.needed_gaps(old.missing[:, samples]),
    )
    if old.subject_levels is not None:
        # Each environment is measured by the subjects of these samples, and by no others.
        environments = span(indicators(structure.design.environment[samples]))
        values += old.subject_levels[:, samples] @ environments @ environments.T
    genes = Observations(values, missing, np.zeros((len(old), 0)), np.arange(len(old)), variances)
    likelihood = Likelihood(free, genes.take((~missing).sum(axis=1) > layout.free.shape[1]))
    proportions, effects = fitted.parameters.proportions.clip(1e-300), np.zeros((0, 1))
    start = from_means(likelihood, fitted.means[:, samples], proportions, np.zeros(1), effects)
    return likelihood(replace(start, spreads=fitted.parameters.spreads))


def refit(restated: EStep) -> EStep:
    """Let the restated clusters move to where their samples would have them."""
    tolerance = _TOLERANCE_PER_GENE * len(restated.values)
    return maximise(restated.likelihood, restated.parameters, tolerance, _CYCLES).e_step


@dataclass(frozen=True, eq=False)
class _KnownPattern(Covariance):
    """A multiple of a known matrix."""

    given: np.ndarray

    def pattern_size(self, cells: Design) -> int:
        return 0

    def pattern(self, xp: Any, parameters: Array, cells: Design) -> Array:
        return self.given
