"""The null hypotheses. Each says that a combination of some fitted curves is zero."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from bayescycle.data.design import Design
from bayescycle.errors import InputError
from bayescycle.mixture.estimation.likelihood import EStep
from bayescycle.mixture.estimation.structure import Parameters

type Pairs = Sequence[Sequence[str]] | str

RELATIONS = {"linear": (True, True), "shift": (True, False), "multiple": (False, True)}
"""The readings of test (11): whether each allows a shift, and whether it allows a multiple."""


@dataclass(frozen=True, eq=False)
class NullHypotheses:
    """Hypotheses of one kind, which differ only in the clusters that they are about.

    Each says Σ_s w_s μ_s(t) = 0 at all `times` t, or is constant if a `shift` is allowed. A *side*
    μ_s is the curve of one cluster in one environment, and `weights` gives w. Arrays of values are
    (..., hypotheses, sides, times).

    Attributes
    ----------
    clusters : array of int, shape (hypotheses, sides)
    environments : tuple of int, one for each side
    shift, multiple : bool
        Whether the curves may differ by a constant, and by a factor, under the null hypothesis.
    """

    e_step: EStep
    test: str
    clusters: np.ndarray
    environments: tuple[int, ...]
    times: np.ndarray
    shift: bool = False
    multiple: bool = False

    def take(self, hypothesis: int) -> Self:
        """Keep one hypothesis."""
        return replace(self, clusters=self.clusters[[hypothesis]])

    @property
    def design(self) -> Design:
        """The design of the samples."""
        return self.e_step.likelihood.structure.design

    @property
    def compares_environments(self) -> bool:
        """Whether the sides are one cluster's curves, and not two clusters'."""
        return len(set(self.environments)) > 1

    @cached_property
    def points(self) -> Design:
        """The times of each side in turn."""
        names = np.array(self.design.names, object)[list(self.environments)]
        return Design(np.tile(self.times, len(names)), np.repeat(names, len(self.times)))

    def select(self, curves: np.ndarray) -> np.ndarray:
        """Take every cluster's curves, as (..., clusters, points), to the values of the sides."""
        curves = curves.reshape(*curves.shape[:-1], len(self.environments), len(self.times))
        return curves[..., self.clusters, np.arange(len(self.environments)), :]

    def values_at(self, parameters: Parameters) -> np.ndarray:
        """Return the values of the sides under these parameters."""
        structure = self.e_step.likelihood.structure
        return self.select(
            structure.curves(parameters.coefficients, parameters.shapes, self.points)
        )

    @cached_property
    def values(self) -> np.ndarray:
        """The fitted values of the sides."""
        return self.values_at(self.e_step.parameters)

    @cached_property
    def jacobian(self) -> np.ndarray:
        """The Jacobian of `values` in the curve parameters of each side's cluster."""
        jacobian = self.e_step.likelihood.structure.jacobian(self.e_step.parameters, self.points)
        return np.moveaxis(self.select(np.moveaxis(jacobian, -1, 0)), 0, -1)

    @cached_property
    def centring(self) -> np.ndarray:
        """The matrix that removes from a curve what the null hypothesis leaves free."""
        return np.eye(len(self.times)) - self.shift / max(len(self.times), 1)

    @cached_property
    def directions(self) -> np.ndarray:
        """Orthonormal ways in which the curves can differ, as (hypotheses, times, directions)."""
        structure = self.e_step.likelihood.structure
        fitted = structure.layout.has_curve(self.points)
        if not fitted.any() or not len(self.clusters):
            return np.zeros((len(self.clusters), len(self.times), 0))
        # Curves that are linear in their parameters have the same directions in every cluster.
        distinct = slice(None if structure.mean.shape_size else 1)
        sides = self.jacobian[distinct, fitted[:: len(self.times)]]
        # Where the curves are centred, their Jacobian may lack the level that a difference has.
        level = np.ones((*sides.shape[:-1], 1))
        jacobian = self.centring @ np.concatenate([sides, level], axis=-1)
        axes, sizes, _ = np.linalg.svd(jacobian, full_matrices=False)
        spanned = sizes > 1e-8 * sizes[..., :1]
        mean = structure.mean
        counts = [mean.count(self.design.observed(k)) - self.shift for k in self.environments]
        size = min(spanned.sum(axis=-1).max(axis=0).min(), *counts)
        shared = (axes * spanned[..., None, :] @ axes.mT).sum(axis=1)
        directions = np.linalg.eigh(shared)[1][..., len(self.times) - size :]
        return np.broadcast_to(directions, (len(self.clusters), *directions.shape[1:]))

    @property
    def df(self) -> int:
        """The number of constraints in each hypothesis."""
        return self.directions.shape[-1] * (len(self.environments) - 1) - self.multiple

    @property
    def why_untestable(self) -> str:
        """Why the hypotheses constrain nothing, if `df` is not positive."""
        if not len(self.times):
            return "the environments' times do not overlap"
        if self.compares_environments and len(self.times) == 1:
            return f"the environments share only time {self.times[0]:g}"
        if not self.e_step.likelihood.structure.layout.has_curve(self.points).any():
            return "relative to the reference, every curve is zero there"
        return "any two curves with so few times or parameters satisfy the hypothesis"

    def angle(self, values: np.ndarray) -> np.ndarray:
        """Return the direction of the line that best relates two sides, by total least squares."""
        first, second = np.moveaxis(values[..., :2, :] @ self.centring, -2, 0)
        return np.arctan2(2 * np.vecdot(first, second), (first**2 - second**2).sum(axis=-1)) / 2

    def weights(self, angle: np.ndarray) -> np.ndarray:
        """Return the orthonormal combinations of sides that are zero, as (..., count, sides)."""
        if self.multiple:
            return np.stack([np.sin(angle), -np.cos(angle)], axis=-1)[..., None, :]
        count = len(self.environments)
        return np.linalg.qr(np.ones((count, 1)), "complete")[0][:, 1:].T

    def effect(self, values: np.ndarray) -> np.ndarray:
        """Return the root mean square difference between two sides, less what the null allows."""
        if not len(self.times):
            return np.full(values.shape[:-2], np.nan)
        angle = self.angle(values) if self.multiple else np.zeros(())
        return np.sqrt(
            2 * ((self.weights(angle) @ values @ self.centring) ** 2).mean(axis=(-2, -1))
        )


def environment_hypotheses(
    e_step: EStep, pairs: Pairs | None, clusters: Sequence[int] | None, shift: bool = False
) -> list[NullHypotheses]:
    """State test (10): over all environments, for every pair ("all"), or for the named pairs.

    With `shift`, the curves may differ by a constant, so that only their responses are compared.
    A control that merely starts the other environments is not among them.
    """
    layout = e_step.likelihood.structure.layout
    design = layout.design
    everywhere = tuple(map(design.names.index, layout.arms.names))
    if pairs is None:
        groups = [everywhere] if len(everywhere) > 1 else []
    elif isinstance(pairs, str) and pairs == "all":
        groups = list(combinations(everywhere, 2))
    else:
        groups = [tuple(_environment(design, name) for name in pair) for pair in _pairs(pairs)]
    chosen = _clusters(e_step, clusters)[:, None]
    # Curves from their own starts have lost their constants. Those from one control have none.
    free = shift or layout.relative_to == "start"
    return [
        NullHypotheses(
            e_step,
            "interaction" if shift else "environment",
            chosen.repeat(len(group), 1),
            group,
            _common_times(design, group),
            free and len(set(layout.starts[list(group)])) > 1,
        )
        for group in groups
    ]


def cluster_hypotheses(
    e_step: EStep,
    relation: str | None,
    environment: str | None,
    clusters: Sequence[int] | None,
) -> list[NullHypotheses]:
    """State test (9), or with a `relation` test (11), for every pair of the clusters."""
    structure = e_step.likelihood.structure
    design = structure.design
    if relation is not None and relation not in RELATIONS:
        raise InputError(f"Got relation={relation!r}; give one of {', '.join(RELATIONS)}.")
    shift, multiple = RELATIONS[relation] if relation else (structure.centred, False)
    if structure.centred and not shift:
        raise InputError(
            "relation='multiple' needs each gene's level, which this model removes. Use "
            "relation='linear', or fit with level='keep'."
        )
    test = "related_curve" if relation else "same_curve"
    pairs = np.array(list(combinations(_clusters(e_step, clusters), 2)), int).reshape(-1, 2)
    names = design.names if environment is None else [environment]
    return [
        NullHypotheses(e_step, test, pairs, (k, k), design.observed(k), shift, multiple)
        for k in (_environment(design, name) for name in names)
    ]


def all_hypotheses(
    e_step: EStep, relation: str, interactions: bool = False
) -> list[list[NullHypotheses]]:
    """State every hypothesis, in families within which false discoveries are controlled."""
    several = len(e_step.likelihood.structure.layout.arms.names) > 2
    environments = [
        environment_hypotheses(e_step, pairs, None, shift)
        for shift in (False, True)[: 1 + interactions]
        for pairs in (None, "all")[: 1 + several]
    ]
    return environments + [
        cluster_hypotheses(e_step, kind, None, None) for kind in (None, relation)
    ]


def _common_times(design: Design, environments: tuple[int, ...]) -> np.ndarray:
    """Return the times of the sparsest environment, within the range that all of them cover."""
    series = [design.observed(k) for k in environments]
    start, end = max(times[0] for times in series), min(times[-1] for times in series)
    inside = [times[(start <= times) & (times <= end)] for times in series]
    return min(inside, key=lambda times: (len(times) or np.inf, *times))


def _pairs(pairs: Pairs) -> Sequence[Sequence[str]]:
    if any(isinstance(pair, str) or len(set(pair)) != 2 or len(pair) != 2 for pair in pairs):
        raise InputError(
            f"Got pairs={pairs!r}; give 'all', or a list of pairs of different environments, such "
            "as [('control', 'drug')]."
        )
    return pairs


def _environment(design: Design, name: str) -> int:
    if str(name) not in design.names:
        raise InputError(
            f"There is no environment {name!r}. Choose from: {', '.join(design.names)}."
        )
    return design.names.index(str(name))


def _clusters(e_step: EStep, numbers: Sequence[int] | None) -> np.ndarray:
    """Take the clusters' numbers, which start at 1, to their positions."""
    every = np.arange(e_step.parameters.clusters)
    if numbers is None:
        return every
    if not np.isin(numbers, every + 1).all():
        raise InputError(f"Got clusters={numbers!r}; give numbers from 1 to {len(every)}.")
    return np.unique(numbers).astype(int) - 1
