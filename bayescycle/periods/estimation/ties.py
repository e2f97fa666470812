"""Environments that have the same period, or the same σ, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from bayescycle.inference.sandwich import BlockCovariance, invert
from bayescycle.periods.estimation.ascent import ascend_together
from bayescycle.periods.estimation.culture_fit import ModeFit
from bayescycle.periods.estimation.mode import Mode, posterior_mode, starting_point
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import PARAMETERS


@dataclass(frozen=True, eq=False)
class Tie:
    """The environments' fits at their joint mode, and the names of what is the same in all.

    Their covariance is that of separate fits, given that those estimates are equal:
    Σ − C P Cᵀ, where C is the covariance of every parameter with the tied ones.
    """

    fits: Sequence[ModeFit]
    same: tuple[str, ...]

    @classmethod
    def of(cls, problems: Sequence[Problem], same: tuple[str, ...]) -> Self:
        """Climb from each environment's own values in turn, and keep the highest mode."""
        modes, best = [posterior_mode(problem) for problem in problems], None
        for source in modes:
            values = {name: source.point[name] for name in same}
            starts = [_start_at(problem, values) for problem in problems]
            points, pivots = [s.point for s in starts], [s.pivot for s in starts]
            summit = ascend_together(problems, points, pivots, with_priors=True, same=same)
            if best is None or summit.height > best[0].height:
                best = summit, pivots
        assert best is not None
        summit, pivots = best
        found = zip(problems, summit.points, pivots, strict=True)
        return cls([ModeFit.at(p, Mode(x, t, summit.converged)) for p, x, t in found], same)

    @cached_property
    def log_likelihood(self) -> float:
        problems, points = [fit.problem for fit in self.fits], [fit.point for fit in self.fits]
        pivots = [fit.mode.pivot for fit in self.fits]
        summit = ascend_together(problems, points, pivots, with_priors=False, same=self.same)
        return summit.height

    @property
    def spared_parameters(self) -> int:
        """How many fewer parameters there are than in separate fits."""
        return len(self.same) * (len(self.fits) - 1)

    @cached_property
    def _terms(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Each environment's C, and P as (environment, environment, tied, tied)."""
        slots, count = np.array([PARAMETERS.index(name) for name in self.same]), len(self.fits)
        with_tied = [fit.covariance.with_each(0 * slots, slots) for fit in self.fits]
        weights = np.array([invert(columns[0, slots]) for columns in with_tied])
        learnt = -weights[:, None] @ invert(weights.sum(axis=0)) @ weights
        learnt[range(count), range(count)] += weights
        return with_tied, learnt

    def covariance(self, culture: int) -> BlockCovariance:
        """Return the covariance within one environment."""
        (with_tied, learnt), own = self._terms, self.fits[culture].covariance
        shared = block_diag(own.shared, -learnt[culture, culture])
        return BlockCovariance(own.own, np.dstack([own.coupling, with_tied[culture]]), shared)

    def across(self, cultures: np.ndarray, blocks: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Return the covariance of some parameters between environments, and 0 within each."""
        with_tied, learnt = self._terms
        places = zip(cultures, blocks, slots, strict=True)
        rows = np.array([with_tied[culture][block, slot] for culture, block, slot in places])
        pulled = np.einsum("ia,ieab->ieb", rows, learnt[cultures])[:, cultures]
        return -np.vecdot(pulled, rows) * (cultures[:, None] != cultures)


def tied(problems: Sequence[Problem], same: Sequence[str]) -> tuple[str, ...]:
    """Return those of `same` that are free variables of several environments."""
    return tuple(name for name in same if len(problems) > 1 and name in problems[0].priors)


def _start_at(problem: Problem, values: dict[str, np.ndarray]) -> Mode:
    """A least-squares start with the tied variables at some values."""
    if "period" in values:
        period = float(values["period"])
        problem = replace(problem, bounds=replace(problem.bounds, period=(period, period)))
    start = starting_point(problem)
    return replace(start, point=start.point | values)
