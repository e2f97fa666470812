"""What integrating out each gene's own parameters adds to the density of the noise's correlation.

Fitted curves absorb slow noise, so a joint mode understates ρ however many genes there are. The
remedy is that of restricted likelihood: add −½ log det(XᵀR⁻¹X) for each gene, where X is its
Jacobian and R the correlation between samples. The gene of median period stands for all. The
common factor's series is one more column, since each gene has a loading on it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.linear.regression import span
from bayescycle.noise.autoregression import Lags
from bayescycle.periods.estimation.likelihood import CORRELATIONS, Point, serial_noise
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import PERIOD


@dataclass(frozen=True, eq=False)
class Restriction:
    """The number of genes, an orthonormal X as (columns, 1, samples), and the samples' lags."""

    genes: int
    columns: np.ndarray
    lags: Lags

    @classmethod
    def about(cls, problem: Problem, point: Point, pivot: float) -> Self:
        curves, times = problem.curves(point, pivot), problem.observations.times
        typical = curves[np.argsort(curves[:, PERIOD], kind="stable")[len(curves) // 2]]
        own = problem.slots[0] if problem.periods == "per_gene" else problem.linear_slots
        columns = problem.linearise(typical[None])[1][0][:, own]
        if "loading" in point:
            residuals = (
                problem.observations.filled - problem.means(curves)
            ) * problem.observations.seen
            columns = np.c_[columns, (point["loading"] / point["noise"]) @ residuals]
        columns = span(columns / np.linalg.norm(columns, axis=0).clip(1e-100))
        return cls(len(curves), columns.T[:, None], Lags.of(times, np.ones((1, len(times)), bool)))

    def value_and_gradient(self, point: Point) -> tuple[float, dict[str, float]]:
        value, gradient = 0.0, {}
        for name in (name for name in CORRELATIONS if name in point):
            moved = {**point, name: point[name] + 1e-30j}  # a complex step is exact to rounding
            whitened = serial_noise(self.lags, moved).whiten(np, self.columns)[0][:, 0]
            information = whitened @ whitened.T
            value = -self.genes / 2 * np.linalg.slogdet(information.real).logabsdet
            change = np.linalg.solve(information.real, information.imag * 1e30)
            gradient[name] = -self.genes / 2 * np.trace(change)
        return value, gradient
