"""The point fit of pooled periods, in which each gene's T and σ scatter about the culture's.

It alternates two steps, after Lindstrom and Bates (1990). Given the offsets of the genes,
it climbs to the mode. In the model linearised there, the genes' own estimates of θ = (T, σ²) are
those of a meta-analysis,

    θ̂ ~ N(Z μ, S + D),

with the culture's values μ, the estimates' covariance S, and a diagonal D that the spreads set.
The logs of the spreads then move to their mode there, with μ and the offsets integrated out,
and the offsets to their means. A joint mode would instead inflate the waves, to make offsets cheap.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from bayescycle.inference.mode import find_mode
from bayescycle.inference.sandwich import BlockCovariance, invert
from bayescycle.periods.estimation.ascent import ascend
from bayescycle.periods.estimation.culture_fit import ModeFit
from bayescycle.periods.estimation.gradient import log_likelihood_and_gradient
from bayescycle.periods.estimation.mode import Mode, posterior_mode
from bayescycle.periods.estimation.problem import SPREADS, Problem
from bayescycle.periods.estimation.trajectory import PARAMETERS, PERIOD, SIGMA

_FIRST_SPREADS = {"period_spread": 0.02, "sigma_spread": 0.1}
_MAX_ROUNDS, _SETTLED = 20, 0.05


@dataclass(frozen=True, eq=False)
class PooledFit(ModeFit):
    """The genes' curves are shrunk to the culture's. A last block holds the culture's T and σ."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        mode = posterior_mode(problem.with_shared_period())
        point = {
            name: mode.point.get(name, np.full(problem.shape(name), _FIRST_SPREADS.get(name, 0.0)))
            for name in problem.priors
        }
        for _ in range(_MAX_ROUNDS):
            point, converged = ascend(problem, point, mode.pivot, with_priors=True)
            fit = cls.at(problem, Mode(dict(point), mode.pivot, converged))
            moved = fit._next_pooling()
            changes = [
                np.abs(new - point[n]) / (new if n in SPREADS else 1) for n, new in moved.items()
            ]
            if all(change.max() < _SETTLED for change in changes):
                return fit
            point |= moved
        return replace(fit, mode=replace(fit.mode, converged=False))

    @property
    def _pooled(self) -> list[str]:
        return [name for name in PARAMETERS[:2] if name in self.point]

    @property
    def _slots(self) -> list[int]:
        return [PARAMETERS.index(name) for name in self._pooled]

    @property
    def blocks(self) -> np.ndarray:
        culture = np.zeros(self.curves.shape[1])
        culture[PERIOD] = self.point.get("period", self.problem.bounds.period[0])
        culture[SIGMA] = self.point["sigma"] if self.curves[:, SIGMA].any() else 0.0
        return np.vstack([self.curves, culture])

    @cached_property
    def _own(self) -> tuple[BlockCovariance, np.ndarray]:
        """The covariance of the curves without pooling, and that of every slot with θ̂."""
        covariance, genes = self.linearised.covariance(), len(self.curves)
        blocks, slots = np.tile(np.arange(genes), len(self._slots)), np.repeat(self._slots, genes)
        return covariance, covariance.with_each(blocks, slots)

    @cached_property
    def _meta_analysis(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """θ̂ less Zμ at the mode; Z; S; and the derivative of each θ in its log offset."""
        shifts = self._per_entry("spread") * self._per_entry("offset")
        is_sigma = np.repeat(self._slots, len(self.curves)) == SIGMA
        values = self.curves[:, self._slots].T.ravel()
        by_shift = np.where(is_sigma, 2 * values**2, values)
        design = np.eye(len(self._slots)).repeat(len(self.curves), axis=0)
        design *= np.exp(shifts * (1 + is_sigma))[:, None]
        steps = self.linearised.steps()[:, self._slots].T.ravel()
        covariance = self._own[1][:, self._slots].swapaxes(0, 1).reshape(len(steps), len(steps))
        return steps + by_shift * shifts, design, covariance, by_shift

    def _per_entry(self, kind: str) -> np.ndarray:
        parts = [self.point[f"{name}_{kind}"] + np.zeros(len(self.curves)) for name in self._pooled]
        return np.ravel(parts)

    def _total(self, spreads: np.ndarray) -> np.ndarray:
        """S + D, for a spread at each entry."""
        _, _, covariance, by_shift = self._meta_analysis
        return covariance + np.diag((spreads * by_shift) ** 2)

    def _log_density_of_spreads(self, log_moves: np.ndarray) -> float:
        residuals, design = self._meta_analysis[:2]
        spreads = np.array([self.point[f"{n}_spread"] for n in self._pooled]) * np.exp(log_moves)
        root = cho_factor(self._total(spreads.repeat(len(self.curves))))
        solved = cho_solve(root, np.c_[design, residuals])
        products = np.c_[design, residuals].T @ solved
        information, pull = products[:-1, :-1], products[:-1, -1]
        squares = products[-1, -1] - pull @ invert(information) @ pull
        volume = 2 * np.log(root[0].diagonal()).sum() + np.linalg.slogdet(information).logabsdet
        priors = [self.problem.priors[f"{name}_spread"] for name in self._pooled]
        prior = sum(p.log_density(s) + np.log(s) for p, s in zip(priors, spreads, strict=True))
        return float(prior - (squares + volume) / 2)

    def _log_moves_of_spreads(self) -> np.ndarray:
        supports = np.array([self.problem.priors[f"{n}_spread"].support for n in self._pooled])
        now = np.array([[self.point[f"{name}_spread"]] for name in self._pooled])
        bounds = np.log(supports.clip(1e-5, 10) / now)
        return find_mode(
            self._log_density_of_spreads,
            len(now),
            bounds=bounds,
            with_gradient=False,
            tolerance=0.01,
        )[0]

    def _weights(self, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With W = (S + D)⁻¹: W less what μ takes up; the map from θ̂ to μ; the covariance of μ."""
        weights, design = invert(self._total(spreads)), self._meta_analysis[1]
        of_culture = invert(design.T @ weights @ design)
        mixed = weights @ design @ of_culture
        return weights - mixed @ design.T @ weights, mixed, of_culture

    def _next_pooling(self) -> dict[str, np.ndarray]:
        """The spreads at their mode in the meta-analysis, and the offsets at their means."""
        if not self._pooled:
            return {}
        residuals, _, _, by_shift = self._meta_analysis
        spreads = self._per_entry("spread") * np.exp(self._log_moves_of_spreads()).repeat(
            len(self.curves)
        )
        offsets = spreads * by_shift * (self._weights(spreads)[0] @ residuals)
        moved: dict[str, np.ndarray] = {}
        for index, name in enumerate(self._pooled):
            own = slice(index * len(self.curves), (index + 1) * len(self.curves))
            moved |= {f"{name}_spread": np.asarray(spreads[own][0]), f"{name}_offset": offsets[own]}
        return moved

    def spreads(self) -> dict[str, tuple[float, float]]:
        density, found = self._log_density_of_spreads, {}
        for name, step in zip(self._pooled, 0.2 * np.eye(len(self._pooled)), strict=True):
            curvature = (2 * density(0 * step) - density(step) - density(-step)) / 0.2**2
            found[f"{name}_spread"] = (
                float(self.point[f"{name}_spread"]),
                max(curvature, 0.1) ** -0.5,
            )
        return found

    @cached_property
    def covariance(self) -> BlockCovariance:
        """The linearised posterior covariance, given the spreads."""
        own, with_theta = self._own
        learnt, mixed, of_culture = self._weights(self._per_entry("spread"))
        shared = block_diag(own.shared, np.block([[-learnt, mixed], [mixed.T, of_culture]]))
        count = len(self._slots)
        coupling = np.pad(np.dstack([own.coupling, with_theta]), [(0, 1), (0, 0), (0, count)])
        coupling[-1, self._slots, len(shared) - count + np.arange(count)] = 1
        return BlockCovariance(np.pad(own.own, [(0, 1), (0, 0), (0, 0)]), coupling, shared)

    @cached_property
    def log_likelihood(self) -> float:
        """Laplace's approximation, with the offsets integrated out."""
        problem, pivot = self.problem, self.mode.pivot
        best, _ = ascend(problem, self.point, pivot, with_priors=False)
        value = log_likelihood_and_gradient(problem, best, problem.waves(best, pivot))[0]
        offsets = np.array([best[f"{name}_offset"] for name in self._pooled])
        spreads = self._per_entry("spread")
        widened, own = (np.linalg.slogdet(self._total(s)).logabsdet for s in (spreads, 0 * spreads))
        return float(value - ((offsets**2).sum() + widened - own) / 2)
