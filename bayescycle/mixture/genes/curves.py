"""The curves that each gene is given: a mean at each time, or else a smooth curve."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescycle.curves import scales
from bayescycle.curves.polynomial import natural_spline
from bayescycle.data.arms import Arms
from bayescycle.data.design import Design
from bayescycle.linear.regression import indicators, span
from bayescycle.linear.terms import Adjustment
from bayescycle.mixture.genes import rules


@dataclass(frozen=True, eq=False)
class GeneCurves:
    """A curve for each arm, described by its values at the *points*: each time of each arm.

    All arms share one basis in time, so "the same curve" is a special case of their separate ones.

    Attributes
    ----------
    coefficients : int or None
        The size of the natural spline, or None for a free mean at each time.
    """

    design: Design
    arms: Arms
    coefficients: int | None = None

    @classmethod
    def of(cls, design: Design) -> Self:
        """Take a mean at each time, unless the design needs a smooth curve and can support one."""
        free = cls(design, Arms.of(design))
        times = int(np.median(np.bincount(free.arm)))
        nuisance = Adjustment.of(design).with_subjects(design.membership).shape[1]
        spare = len(design) - len(design.cells) - nuisance
        if spare < rules.LEAST_REPLICATION * len(design.cells):
            size = (times + 1) // 2 if times >= rules.FEWEST_SMOOTH_TIMES else 0
        elif times > rules.MOST_FREE_TIMES or free._shared_share < rules.LEAST_SHARED_TIMES:
            # Replicates measure the noise, so the curve may follow every time.
            size = times if times >= 3 else 0
        else:
            size = 0
        return cls(design, free.arms, min(size, rules.MOST_COEFFICIENTS)) if size else free

    @cached_property
    def _points(self) -> np.ndarray:
        return np.argwhere(self.arms.members @ self.design.membership)

    @property
    def arm(self) -> np.ndarray:
        """Each point's position in `arms.names`."""
        return self._points[:, 0]

    @property
    def cell(self) -> np.ndarray:
        """Each point's cell of the design. A control is one cell, and a point of several arms."""
        return self._points[:, 1]

    @cached_property
    def time(self) -> np.ndarray:
        """Each point's time."""
        return self.design.cells.times[self.cell]

    @cached_property
    def basis(self) -> np.ndarray:
        """The functions of time, as (points, functions)."""
        if self.coefficients is None:
            return indicators(self.time)
        position = self._position(self.time)
        control = np.isin(self.design.cells.environments[self.cell], [*self.arms.starts.values()])
        knots = np.quantile(position[~control], np.linspace(0, 1, self.coefficients))
        spline = span(natural_spline(position, knots) * ~control[:, None])
        return np.c_[spline, control] if control.any() else spline

    @cached_property
    def columns(self) -> np.ndarray:
        """The columns of all arms' curves, as (cells, coefficients)."""
        cells = self.design.cells
        if self.coefficients is None:
            return np.eye(len(cells))
        basis, blocks = self.basis[np.unique(self.cell, return_index=True)[1]], []
        for own in indicators(cells.environment).T > 0:
            axes = span(basis[own])
            blocks.append(np.zeros((len(cells), axes.shape[1])))
            blocks[-1][own] = axes
        return np.hstack(blocks)

    def times_of(self, arms: np.ndarray) -> np.ndarray:
        """Return the times at which all of these arms' curves are known, thinned if very many."""
        own = [self.time[self.arm == arm] for arm in arms]
        times, counts = np.unique(np.hstack(own), return_counts=True)
        if self.coefficients is None:
            return times[counts == len(own)]
        times = times[(times >= max(map(min, own))) & (times <= min(map(max, own)))]
        kept = min(len(times), rules.MOST_FREE_TIMES)
        return times[np.linspace(0, len(times) - 1, kept).round().astype(int)]

    def at(self, arm: int, times: np.ndarray) -> np.ndarray:
        """Return the rows that give an arm's curve at `times` from the coefficients."""
        own = np.flatnonzero(self.arm == arm)
        own = own[np.argsort(self.time[own])]
        wanted, known = self._position(times), self._position(self.time[own])
        shares = np.array([np.interp(wanted, known, unit) for unit in np.eye(len(own))])
        return shares.T @ self.columns[self.cell[own]]

    def _position(self, times: np.ndarray) -> np.ndarray:
        """Times on the scale, linear or logarithmic, on which the samples lie more evenly."""
        sampled = self.design.all_times
        if len(sampled) < 3:
            return times
        even = scales.rank(sampled, sampled)
        scale = min(scales.linear, scales.log, key=lambda s: np.std(s(sampled, sampled) - even))
        return scale(times, sampled)

    @property
    def _shared_share(self) -> float:
        """Of the later times at which an arm overlaps the first, the share that both sampled."""
        first, shared, total = self.time[self.arm == 0], 0, 0
        for arm in range(1, len(self.arms.names)):
            own = self.time[self.arm == arm]
            own = own[(own > first.min()) & (own <= first.max())]
            shared, total = shared + int(np.isin(own, first).sum()), total + len(own)
        return shared / total if total else 1.0
