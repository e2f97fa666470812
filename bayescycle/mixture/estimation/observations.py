"""The genes as the likelihood sees them: centred, scaled and sorted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.mixture.estimation.covariates import CovariateCoding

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
    """

    values: np.ndarray
    missing: np.ndarray
    covariates: np.ndarray
    rows: np.ndarray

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
        return Observations(
            self.values[genes], self.missing[genes], self.covariates[genes], self.rows[genes]
        )


@dataclass(frozen=True)
class Preparation:
    """What is done to every gene before the likelihood, kept so that new genes get the same.

    Attributes
    ----------
    centre : bool
        Whether each gene's level is removed.
    floor : float or None
        To group by shape, a gene is divided by sqrt(its variance + floor). The floor, which is the
        median variance, keeps the noise of flat genes from being blown up into a shape.
    coding : Coding
        How the table of covariates becomes numbers.
    """

    centre: bool
    floor: float | None
    coding: CovariateCoding

    @classmethod
    def learn(
        cls, data: TimeCourse, covariates: pd.DataFrame | None, centre: bool, by_shape: bool
    ) -> Self:
        """Set the preparation from the data to be fitted."""
        usable = data.status == "ok"
        if usable.sum() < 2:
            raise InputError(
                f"Only {usable.sum()} of the {len(usable)} genes can be analysed, and clustering "
                "needs at least 2. The `status` of the data says why each was left out."
            )
        floor = float(np.median(np.nanvar(data.values[usable], axis=1))) if by_shape else None
        return cls(centre, floor, CovariateCoding.learn(covariates, data.genes[usable]))

    def apply(self, data: TimeCourse, covariates: pd.DataFrame | None) -> Observations:
        """Return the genes that can be analysed."""
        return self.apply_coded(data, self.coding.encode(covariates, data.genes))

    def apply_coded(self, data: TimeCourse, coded: np.ndarray) -> Observations:
        """As `apply`, for covariates that are numbers already, with NaN for a gene without any."""
        rows = np.flatnonzero((data.status == "ok") & np.isfinite(coded).all(axis=1))
        values = np.ascontiguousarray(data.values[rows])
        missing = np.isnan(values)
        values[missing] = 0
        counts = values.shape[1] - np.count_nonzero(missing, axis=1, keepdims=True)
        levels = np.einsum("gs->g", values)[:, None] / counts
        values -= levels
        values[missing] = 0
        if self.floor is not None:
            values /= np.sqrt((values**2).sum(axis=1, keepdims=True) / counts + self.floor)
        if not self.centre:
            values += levels
        order = np.argsort(_sort_keys(values, coded[rows], data.sample_table.cell))
        if missing.any():  # the loops over gaps run faster when genes with as many are adjacent
            order = order[np.argsort(counts[order, 0], kind="stable")]
        return _guess_gaps(Observations(values, missing, coded[rows], rows).take(order))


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
    values[observations.missing] -= observations.gaps.under(precision).shifts(centred @ precision)
    return replace(observations, values=values)
