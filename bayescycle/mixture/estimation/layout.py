"""The samples as the likelihood sees them: what is projected out of each gene, and their weights.

Every gene has free coefficients on the `baseline` columns, such as its level, and on the `nuisance`
columns, such as batches and subjects. The likelihood is that of the contrasts which neither moves.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescycle.arrays import Array
from bayescycle.data.arms import Arms
from bayescycle.data.design import Design
from bayescycle.errors import InputError
from bayescycle.linear.regression import indicators, span
from bayescycle.linear.terms import Adjustment

RELATIVE_TO = ("mean", "start", "reference")


@dataclass(frozen=True, eq=False)
class Layout:
    """The design of a mixture, with what it allows for.

    Attributes
    ----------
    relative_to : {"mean", "start", "reference"} or None
        What the values and curves are measured from. None keeps each gene's level.
    nuisance : array, shape (samples, columns)
        Batches, covariates and subjects, as far as they can be told from the cells' means.
    adjustment : Adjustment
        Where those columns came from.
    weights : array, shape (samples,), or None
        The precision of each sample's own noise, as its replicates show it.
    """

    design: Design
    relative_to: str | None
    nuisance: np.ndarray
    adjustment: Adjustment
    weights: np.ndarray | None = None

    @classmethod
    def of(cls, design: Design, relative_to: str | None, adjustment: Adjustment) -> Self:
        """Return the layout with equal weights, having checked that it leaves a curve to fit."""
        if len(design.cells) < 2:
            raise InputError("All samples are of one time and environment; a curve needs two.")
        layout = cls(design, relative_to, adjustment.with_subjects(design.membership), adjustment)
        if layout.baseline.shape[1] == len(design.cells):
            lacking = "environment" if relative_to == "reference" else "time in any environment"
            raise InputError(
                f"Nothing is left to cluster relative to the {relative_to}, as the data have no "
                f"second {lacking}. Cluster relative to the mean."
            )
        return layout

    @property
    def centred(self) -> bool:
        """Whether each gene has a free level."""
        return self.relative_to is not None

    @property
    def adjusted_for(self) -> list[str]:
        """The columns of the sample sheet that are allowed for."""
        return self.adjustment.headers

    @cached_property
    def batches(self) -> np.ndarray:
        """The `nuisance` without the subjects, as orthonormal columns."""
        return self.adjustment.beside(self.design.membership)

    @property
    def root_weights(self) -> np.ndarray:
        """What makes the samples' own noise alike."""
        return np.ones(len(self.design)) if self.weights is None else np.sqrt(self.weights)

    @cached_property
    def arms(self) -> Arms:
        """The environments that run through time, each with any control that starts it."""
        return Arms.of(self.design)

    @cached_property
    def starts(self) -> np.ndarray:
        """For each environment, the one whose first time is its start: itself, or its control."""
        names = self.design.names
        return np.array([names.index(self.arms.starts.get(name, name)) for name in names])

    @cached_property
    def baseline(self) -> np.ndarray:
        """Columns for a gene's level, for its level in each environment, or for its reference.

        The reference's curve is a straight line between its times, and level beyond them.
        """
        design = self.design
        if self.relative_to == "start":
            return indicators(self.starts[design.environment])
        if self.relative_to == "reference":
            knots = np.unique(design.times[self.arms.members[0]])
            return np.transpose([np.interp(design.times, knots, hat) for hat in np.eye(len(knots))])
        return np.ones((len(design), int(self.centred)))

    @cached_property
    def anchor(self) -> np.ndarray:
        """The averages of samples that give a gene's `baseline`, as (columns, samples)."""
        design, chosen = self.design, self.baseline
        if self.relative_to == "start":
            firsts = np.searchsorted(design.cells.environment, np.unique(self.starts))
            chosen = design.membership[:, firsts]
        elif self.relative_to == "reference":
            reference = self.arms.members[0]
            chosen = (design.times[:, None] == np.unique(design.times[reference])) & reference[
                :, None
            ]
        return (chosen / chosen.sum(axis=0)).T

    @cached_property
    def free(self) -> np.ndarray:
        """An orthonormal basis of all that is projected out, as (samples, columns)."""
        return span(np.c_[self.baseline, self.nuisance])

    @cached_property
    def contrasts(self) -> np.ndarray:
        """Orthonormal rows that span what the likelihood sees. For a level, they are Helmert's."""
        size, free = self.free.shape
        if not free:
            return np.eye(size)
        if free > 1 or not self.centred:
            return np.linalg.qr(self.free, "complete").Q[:, free:].T
        rank = np.arange(1, size)[:, None]
        return (np.tri(size - 1, size) - rank * np.eye(size)[1:]) / np.sqrt(rank * (rank + 1))

    def relative(self, values: np.ndarray) -> np.ndarray:
        """Return profiles, as (..., samples), less their baselines."""
        return values - values @ self.anchor.T @ self.baseline.T

    def has_curve(self, points: Design) -> np.ndarray:
        """Return whether clusters have a curve at each point. Against itself, a reference is 0."""
        if self.relative_to != "reference":
            return np.ones(len(points), bool)
        return ~np.isin(points.environments, self.design.environments[self.arms.members[0]])

    def relative_basis(
        self, basis: Array, at: Array | None = None, points: Design | None = None
    ) -> Array:
        """Measure a basis (..., samples, columns), or its values `at` points, from its baseline."""
        at, points = (basis, self.design) if points is None else (at, points)
        if self.relative_to == "mean":
            return at - basis.mean(axis=-2, keepdims=True)
        if self.relative_to == "start":
            starts = self.starts[[self.design.names.index(name) for name in points.environments]]
            return at - self.anchor[np.searchsorted(np.unique(self.starts), starts)] @ basis
        return at * self.has_curve(points)[:, None] if self.centred else at

    def needed_gaps(self, missing: np.ndarray) -> np.ndarray:
        """Return `missing`, less one gap for each free coefficient that a gene's gaps leave open.

        A gene may lack a whole batch. Any number can then stand in for one of those values, since
        the batch's coefficient absorbs it, and the other gaps can be integrated out as usual.
        """
        size = self.free.shape[1]
        if size < 2 or not missing.any():
            return missing
        missing = missing.copy()
        for row in np.flatnonzero(missing.any(axis=1)):
            seen = self.free[~missing[row]]
            sizes, axes = np.linalg.eigh(seen.T @ seen)
            unseen = self.free @ axes[:, sizes < 1e-9]
            for _ in range(unseen.shape[1]):
                sample = np.vecdot(unseen, unseen).argmax()
                missing[row, sample], pivot = False, unseen[sample]
                unseen = unseen - np.outer(unseen @ pivot, pivot) / (pivot @ pivot)
        return missing
