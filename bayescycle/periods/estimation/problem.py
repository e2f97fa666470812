"""A specification applied to one environment: its free variables and their priors."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from bayescycle.curves.wave_table import interpolated_waves
from bayescycle.inference.priors import Prior
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.observations import Observations
from bayescycle.periods.estimation.terms import Terms
from bayescycle.periods.estimation.trajectory import (
    PARAMETERS,
    PERIOD,
    SIGMA,
    SLOPE,
    WAVES,
    FramedWave,
    linearise,
    trajectories,
    wave_frame,
)
from bayescycle.periods.estimation.variances import Variances

type Periods = Literal["shared", "per_gene", "pooled"]

OFFSETS, SPREADS = ("period_offset", "sigma_offset"), ("period_spread", "sigma_spread")
_OF_GENES = {
    *WAVES[0],
    *WAVES[1],
    *("level", "slope", "baseline", "adjustment", "loading", *OFFSETS),
}


def determined(
    values: np.ndarray, times: np.ndarray, parameters: int, adjustments: int = 0, spare: int = 2
) -> np.ndarray:
    """Return which genes have the times to fix a curve of so many parameters, and values to spare.

    `adjustments` are further coefficients, such as those of batches: they need values but no times.
    """
    seen, order = ~np.isnan(values), np.argsort(times)
    firsts = np.unique(times[order], return_index=True)[1]
    distinct = np.logical_or.reduceat(seen[:, order], firsts, axis=1).sum(axis=1)
    enough = seen.sum(axis=1) >= parameters + adjustments + spare
    return enough & (distinct >= max(parameters, min(parameters + 1, 5)))


@dataclass(frozen=True, eq=False)
class Problem:
    """What there is to estimate in one environment.

    Attributes
    ----------
    priors
        One for each free variable. A period or a σ without one is fixed at its lower bound.
    variances
        Whether each gene has a noise variance of its own.
    polar_priors
        Any that the user gave for the `amplitude` or the `phase`.
    """

    observations: Observations
    bounds: Bounds
    priors: dict[str, Prior]
    periods: Periods
    variances: Variances
    terms: Terms = field(default_factory=Terms)
    polar_priors: dict[str, Prior] = field(default_factory=dict)

    def is_per_gene(self, name: str) -> bool:
        """Whether each gene has its own value of a variable."""
        if name == "noise":
            return self.variances.per_gene
        return self.periods == "per_gene" if name in ("period", "sigma") else name in _OF_GENES

    def shape(self, name: str) -> tuple[int, ...]:
        """The array shape of a variable. A common noise keeps an axis, to broadcast over genes."""
        if name in self.terms.widths:
            return (len(self.observations.values), self.terms.widths[name])
        if self.is_per_gene(name):
            return (len(self.observations.values),)
        return (1,) if name == "noise" else ()

    @property
    def named_slots(self) -> int:
        """The number of slots of a curve that come before the coefficients of `columns`."""
        return len(PARAMETERS) + 2 * (self.terms.harmonics - 1)

    @property
    def linear_slots(self) -> list[int]:
        """The free slots but for the period and σ."""
        slots = range(2, self.named_slots + sum(self.terms.widths.values()))
        return [slot for slot in slots if slot != SLOPE or self.terms.drifts]

    @property
    def linear_df(self) -> np.ndarray:
        """Each gene's number of values, less that of its linear coefficients."""
        return self.observations.counts - len(self.linear_slots)

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The columns of the baseline and of the adjustment, at the samples."""
        return self.terms.columns(self.observations.times)

    def means(self, curves: np.ndarray, times: np.ndarray | None = None) -> np.ndarray:
        """Return the curves at the samples, or at other times for the average batch."""
        return trajectories(*self._at(curves, times))

    def linearise(
        self, curves: np.ndarray, times: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `means` and their Jacobian, with σ² in the place of σ."""
        return linearise(*self._at(curves, times))

    def _at(
        self, curves: np.ndarray, times: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        at = self.observations.times if times is None else times
        return at, curves, self.terms.matrix(at, sampled=times is None)

    @property
    def slots(self) -> tuple[list[int], list[int]]:
        """The slots of the curves that are each gene's own, and those that the genes share."""
        culture = [slot for slot in (PERIOD, SIGMA) if PARAMETERS[slot] in self.priors]
        linear = self.linear_slots
        return (linear, culture) if self.periods == "shared" else (culture + linear, [])

    def determined(self) -> np.ndarray:
        """Which genes have enough values for their own parameters."""
        observations, adjustments = self.observations, self.terms.widths.get("adjustment", 0)
        alone = len(observations.values) == 1
        parameters = len(self.slots[0]) + alone * len(self.slots[1]) - adjustments
        return determined(observations.values, observations.times, parameters, adjustments)

    def with_own_periods(self) -> Self:
        return replace(self, periods="per_gene")

    def with_shared_period(self) -> Self:
        priors = {n: prior for n, prior in self.priors.items() if n not in (*OFFSETS, *SPREADS)}
        return replace(self, periods="shared", priors=priors)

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

    def cultures(self, point: Point) -> tuple[np.ndarray, np.ndarray]:
        """Return the genes' periods and σs, (..., genes or 1, 1)."""
        fixed = {"period": self.bounds.period[0]}
        columns = []
        for name in ("period", "sigma"):
            if name not in point:
                value = np.array([fixed.get(name, 0.0)])
            elif self.periods == "per_gene":
                value = point[name]
            else:
                value = point[name][..., None]
            if f"{name}_spread" in point:
                value = value * np.exp(point[f"{name}_spread"][..., None] * point[f"{name}_offset"])
            columns.append(value[..., None])
        return columns[0], columns[1]

    def culture_gradient(
        self, point: Point, by_log_period: np.ndarray, by_variance: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Carry derivatives in each gene's log T and σ² to the point; that for σ is in σ²."""
        gradient = {}
        for name, each in [("period", by_log_period), ("sigma", by_variance)]:
            if name not in point:
                continue
            if name == "sigma" and "sigma_spread" in point:
                each = each * np.exp(2 * point["sigma_spread"] * point["sigma_offset"])
            each = each / point["period"] if name == "period" else each
            gradient[name] = each if self.shape(name) else each.sum()
        return gradient

    def waves(self, point: Point, pivot: float) -> list[FramedWave]:
        """Return each harmonic at the samples."""
        (period, sigma), times = self.cultures(point), self.observations.times
        orders = range(1, self.terms.harmonics + 1)
        return [FramedWave.at(times, period / order, sigma, pivot) for order in orders]

    def frame(self, period: np.ndarray, sigma: np.ndarray, pivot: float) -> np.ndarray:
        """Return the complex factor that takes a wave's fitted coefficients to K exp(iφ)."""
        waves = interpolated_waves(self.observations.times, period, sigma)[0]
        real, imaginary = wave_frame(
            np, (np.abs(waves) ** 2).mean(-1, keepdims=True), period, pivot
        )
        return (real + 1j * imaginary)[..., 0]

    def curves(self, point: Point, pivot: float) -> np.ndarray:
        """Return the curves that a point stands for, or a stack of points."""
        period, sigma = self.cultures(point)
        slope, waves = point.get("slope", 0.0), []
        for order, (cosine, sine) in enumerate(WAVES[: self.terms.harmonics], 1):
            released = (point[cosine] + 1j * point[sine]) * self.frame(period / order, sigma, pivot)
            waves += [np.abs(released), np.angle(released) % (2 * np.pi)]
        intercept = point["level"] - slope * self.observations.middle
        named = [period[..., 0], sigma[..., 0], *waves[:2], intercept, slope, *waves[2:]]
        others = [point[name] for name in self.columns]
        return np.concatenate([np.stack(np.broadcast_arrays(*named), axis=-1), *others], axis=-1)
