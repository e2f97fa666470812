"""The genes as the likelihood sees them: adjusted, centred, scaled and sorted."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.linear.regression import regress
from bayescycle.mixture.estimation.covariates import CovariateCoding
from bayescycle.mixture.estimation.layout import Layout
from bayescycle.mixture.estimation.replicates import GeneNoise, nuisance_fit, within_cells

if TYPE_CHECKING:
    from bayescycle.linear.gaps import Gaps


@dataclass(frozen=True, eq=False)
class Observations:
    """The analysed genes, sorted by their values so that the order of the input cannot matter.

    Attributes
    ----------
    values : array, shape (genes, samples)
        Missing entries hold a guess, which serves the starts and cancels from the likelihood.
    missing : array of bool, shape (genes, samples)
    covariates : array, shape (genes, covariates)
        Centred and scaled.
    rows : array of int, shape (genes,)
        Each gene's row in the `TimeCourse`.
    variances : array, shape (genes,), or None
        Each gene's g, if replicates show its noise.
    subject_levels : array, shape (genes, samples), or None
        What was taken from the values for the subjects. Tests need to know how those vary.
    """

    values: np.ndarray
    missing: np.ndarray
    covariates: np.ndarray
    rows: np.ndarray
    variances: np.ndarray | None = None
    subject_levels: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def gaps(self) -> "Gaps | None":
        """The index of the missing values, if there are any."""
        if not self.missing.any():
            return None
        from bayescycle.linear.gaps import Gaps  # complete data never loads Numba

        return Gaps.of(self.missing)

    @cached_property
    def gap_counts(self) -> np.ndarray:
        """The number of missing values of each gene."""
        return np.count_nonzero(self.missing, axis=1)

    @cached_property
    def moments(self) -> np.ndarray:
        """The sum of the genes' outer products."""
        return self.values.T @ self.values

    @cached_property
    def weighted_moments(self) -> np.ndarray:
        """The same, with each gene over its g."""
        if self.variances is None:
            return self.moments
        return outer_sum(self.values, 1 / self.variances)

    @property
    def rms(self) -> float:
        """The root mean square of the values."""
        return float(np.sqrt(np.trace(self.moments) / self.values.size))

    def distinct_profiles(self) -> int:
        """Return the number of genes that differ by more than rounding. Equal ones are adjacent."""
        steps = np.diff(self.values, axis=0)
        rounding = 1e-16 * self.rms**2 * steps.shape[1]
        return 1 + int(np.count_nonzero(np.einsum("gs,gs->g", steps, steps) > rounding))

    def take(self, genes: np.ndarray | slice) -> "Observations":
        """Keep some of the genes."""
        parts = (getattr(self, field.name) for field in fields(self))
        return Observations(*(None if part is None else part[genes] for part in parts))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Preparation:
    """What is done to every gene before the likelihood, kept so that new genes get the same.

    Attributes
    ----------
    layout : Layout
    coding : CovariateCoding
        How the table of covariates becomes numbers.
    floor : float or None
        To group by shape, a gene is divided by sqrt(its variance + floor). The floor keeps the
        noise of a nearly constant gene from being blown up into a shape.
    noise : GeneNoise or None
    """

    layout: Layout
    coding: CovariateCoding
    floor: float | None = None
    noise: GeneNoise | None = None

    def apply(self, data: TimeCourse, covariates: pd.DataFrame | None) -> Observations:
        """Return the genes that can be analysed."""
        return self.apply_coded(data, self.coding.encode(covariates, data.genes))

    def apply_coded(self, data: TimeCourse, coded: np.ndarray) -> Observations:
        """As `apply`, for covariates that are numbers already, with NaN for a gene without any."""
        layout = self.layout
        rows = np.flatnonzero((data.status == "ok") & np.isfinite(coded).all(axis=1))
        values, levels, subject_levels = responses(data.values[rows], layout)
        missing, scales = np.isnan(values), np.ones(len(values))
        counts = values.shape[1] - np.count_nonzero(missing, axis=1)
        if self.floor is not None:
            scales = np.sqrt(np.nansum(values**2, axis=1) / counts + self.floor)
        noise = self.noise
        variances = noise.variances(within_cells(values, layout), scales) if noise else None
        values[missing] = 0
        values /= scales[:, None]
        if subject_levels is not None:
            subject_levels /= scales[:, None]
        if not layout.centred:
            values += levels
        order = np.argsort(_sort_keys(values, coded[rows], layout.design.cell))
        if missing.any():  # the loops over gaps run faster when genes with as many are adjacent
            order = order[np.argsort(counts[order], kind="stable")]
        genes = Observations(values, missing, coded[rows], rows, variances, subject_levels)
        genes = _guess_gaps(genes.take(order))
        if layout.relative_to in ("start", "reference"):
            genes = replace(genes, values=layout.relative(genes.values))
        return replace(genes, missing=layout.needed_gaps(genes.missing))


def outer_sum(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return Σ_i w_i y_i y_iᵀ, as a matrix times its own transpose, which halves the work."""
    scaled = values * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def responses(
    values: np.ndarray, layout: Layout
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Return genes less their baselines and nuisance terms, their levels, and their subjects'."""
    values, subject_levels = np.ascontiguousarray(values), None
    seen = np.isfinite(values)
    levels = (np.einsum("gs->g", np.where(seen, values, 0)) / seen.sum(axis=1))[:, None]
    values = values - levels
    if layout.nuisance.size:
        removed = nuisance_fit(values, layout)
        values -= removed
        if layout.adjustment.subjects is not None:
            subject_levels = removed - removed @ layout.batches @ layout.batches.T
    if layout.nuisance.size or layout.baseline.shape[1] > 1:
        baseline = layout.baseline if layout.centred else np.ones((values.shape[1], 1))
        values = regress(values, baseline).residuals
    return values, levels, subject_levels


def _sort_keys(values: np.ndarray, covariates: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return a number for each gene that does not depend on how its replicates are ordered."""
    signed, unsigned = np.random.default_rng(0).normal(size=(2, len(cells) + covariates.shape[1]))
    # Unlike BLAS, einsum rounds every row alike, wherever it stands.
    keys = np.einsum("gs,s->g", values, signed[cells])
    keys += np.einsum("gs,s->g", np.abs(values), unsigned[cells])
    return keys + np.einsum("gc,c->g", covariates, signed[len(cells) :])


def _guess_gaps(observations: Observations) -> Observations:
    """Fill each gap with its regression on the gene's other values, across all genes."""
    if observations.gaps is None:
        return observations
    values = observations.values.copy()
    centred = values - values.mean(axis=0)
    scatter = centred.T @ centred / len(values)
    ridge = (0.05 + len(scatter) / len(values)) * (scatter.diagonal().mean() or 1.0)
    precision = np.linalg.inv(scatter + ridge * np.eye(len(scatter)))
    removal = observations.gaps.remove(precision, (centred @ precision)[:, None])
    values[observations.missing] -= removal.shifts[:, 0]
    return replace(observations, values=values)
