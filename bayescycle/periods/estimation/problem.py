"""A specification applied to one environment: its free variables and their priors."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from bayescycle.curves.wave_table import interpolated_waves
from bayescycle.inference.priors import Prior
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.observations import Observations
from bayescycle.periods.estimation.trajectory import (
    PARAMETERS,
    PERIOD,
    SIGMA,
    mean_curves,
    paper_parameters,
    wave_frame,
)
from bayescycle.periods.estimation.variances import Variances

type Periods = Literal["shared", "per_gene", "pooled"]

_OF_GENES = {"cosine", "sine", "level", "slope", "loading", "period_offset", "sigma_offset"}


def determined(values: np.ndarray, times: np.ndarray, parameters: int) -> np.ndarray:
    """Return which genes have the times to fix so many parameters, and two values to spare."""
    seen, order = ~np.isnan(values), np.argsort(times)
    firsts = np.unique(times[order], return_index=True)[1]
    distinct = np.logical_or.reduceat(seen[:, order], firsts, axis=1).sum(axis=1)
    return (distinct >= max(parameters, 5)) & (seen.sum(axis=1) >= parameters + 2)


@dataclass(frozen=True, eq=False)
class Problem:
    """What there is to estimate in one environment.

    Attributes
    ----------
    priors
        One for each free variable. A period or a σ without one is fixed at its lower bound.
    variances
        Whether each gene has a noise variance of its own.
    """

    observations: Observations
    bounds: Bounds
    priors: dict[str, Prior]
    periods: Periods
    variances: Variances

    def is_per_gene(self, name: str) -> bool:
        """Whether each gene has its own value of a variable."""
        if name == "noise":
            return self.variances.per_gene
        return self.periods == "per_gene" if name in ("period", "sigma") else name in _OF_GENES

    def shape(self, name: str) -> tuple[int, ...]:
        """The array shape of a variable. A common noise keeps an axis, to broadcast over genes."""
        if self.is_per_gene(name):
            return (len(self.observations.values),)
        return (1,) if name == "noise" else ()

    @property
    def slots(self) -> tuple[list[int], list[int]]:
        """The positions in `PARAMETERS` of each gene's own, and of those that the genes share."""
        culture = [slot for slot in (PERIOD, SIGMA) if PARAMETERS[slot] in self.priors]
        linear = list(range(2, len(PARAMETERS)))
        return (linear, culture) if self.periods == "shared" else (culture + linear, [])

    def determined(self) -> np.ndarray:
        """Which genes have enough values for their own parameters."""
        return determined(self.observations.values, self.observations.times, len(self.slots[0]))

    def with_own_periods(self) -> Self:
        return replace(self, periods="per_gene")

    def with_shared_period(self) -> Self:
        return replace(self, periods="shared")

    def without_attenuation(self) -> Self:
        priors = {name: prior for name, prior in self.priors.items() if name != "sigma"}
        return replace(self, bounds=replace(self.bounds, sigma=0.0), priors=priors)

    def take(self, genes: np.ndarray) -> Self:
        """Keep some genes, for least squares: the priors are not narrowed to them."""
        observations = self.observations
        return replace(
            self,
            observations=replace(
                observations, values=observations.values[genes], rows=observations.rows[genes]
            ),
        )

    def cultures(self, xp: Any, point: Point, fixed_period: Any = None) -> tuple[Any, Any]:
        """Return the genes' periods and σs, (..., genes or 1, 1)."""
        fixed = {"period": self.bounds.period[0] if fixed_period is None else fixed_period}
        columns = []
        for name in ("period", "sigma"):
            if name not in point:
                value = xp.ones((1,)) * fixed.get(name, 0.0)
            elif self.periods == "per_gene":
                value = point[name]
            else:
                value = point[name][..., None]
            if f"{name}_spread" in point:
                value = value * xp.exp(point[f"{name}_spread"][..., None] * point[f"{name}_offset"])
            columns.append(value[..., None])
        return columns[0], columns[1]

    def evaluate(self, point: Point, pivot: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the means at the samples, and the curves, for a point or a stack of them."""
        times, middle = self.observations.times, self.observations.middle
        period, sigma = self.cultures(np, point)
        waves = interpolated_waves(times, period, sigma)[0]
        parts = waves.real, waves.imag
        frame = wave_frame(np, *parts, period, pivot)
        named = paper_parameters(np, point, middle, frame)
        named |= {"period": period[..., 0], "sigma": sigma[..., 0], "slope": point["slope"]}
        curves = np.stack(np.broadcast_arrays(*[named[name] for name in PARAMETERS]), axis=-1)
        return mean_curves(np, point, times - middle, parts, frame), curves
