"""The distribution of a gene's values in the PyMC model: `estimation/density.py` as a graph.

`pm.Mixture` over `pm.MvNormal` factorises and solves for each gene and cluster. Here the shared
covariance makes all the distances one matrix product. The model holds `_exact`, in plain PyTensor.
Our sampler swaps in `_fast`, which gives the same sum over the genes.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from scipy import linalg

from bayescycle.inference.sampling.log_sum_exp import LogSumExp
from bayescycle.inference.sampling.shortcuts import with_shortcut
from bayescycle.linear.regression import indicators
from bayescycle.mixture.bayes.anchors import Anchors
from bayescycle.mixture.bayes.gap_op import GapTerms, SolvedGapTerms
from bayescycle.mixture.estimation.density import (
    QuadraticForm,
    log_density,
    squared_distances,
    standardise,
)
from bayescycle.mixture.estimation.likelihood import Likelihood
from bayescycle.mixture.estimation.structure import Parameters
from bayescycle.noise.base import seen
from bayescycle.noise.tails import Gaussian


class GeneDistribution:
    """The density and the simulator of these genes, with their own noise, gaps and `anchors`."""

    def __init__(self, likelihood: Likelihood, fitted: Parameters, anchors: Anchors):
        self.likelihood, self.fitted, self.anchors = likelihood, fitted, anchors
        self.structure, self.genes = likelihood.structure, likelihood.observations

    def log_density(
        self, values: Any, proportions: Any, means: Any, matrix: Any, spreads: Any, *offsets: Any
    ) -> Any:
        """Return each gene's log density. `spreads` are logs."""
        # PyMC gives the shared parameters a leading axis of length 1, for the genes.
        proportions, spreads = (pt.atleast_Nd(part, n=2)[0] for part in (proportions, spreads))
        means, matrix = (pt.atleast_Nd(part, n=3)[0] for part in (means, matrix))
        values = values - offsets[0] if offsets else values
        return with_shortcut(self._exact, self._fast, values, means, matrix, proportions, spreads)

    def simulate(self, *parameters: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
        """Draw the genes again, each with a new cluster and without gaps."""
        proportions, means, matrix, log_spreads, *offsets = parameters
        means, matrix = (part.reshape(part.shape[-2:]) for part in (means, matrix))
        known = self.genes.variances
        variances = np.resize(1.0 if known is None else known, int(np.prod(size)))
        drawn = self.structure.simulate(
            rng, proportions.ravel(), means, matrix, variances, log_spreads.ravel()
        )
        return drawn + sum(offsets)

    def _exact(self, values: Any, means: Any, matrix: Any, *mixing: Any) -> Any:
        precision, log_determinant = self._precision(matrix)
        genes, clusters = (_form(rows, rows @ precision) for rows in (values, means))
        distances = squared_distances(genes, clusters)
        log_determinant += pt.zeros(len(self.genes))
        # Genes with about as many gaps are padded to one size, and solved together.
        counts = self.genes.gap_counts
        sizes = np.where(counts, np.ceil(np.log(counts.clip(1)) / np.log(4)).clip(1), 0)
        for size in np.unique(sizes[sizes > 0]):
            rows = np.flatnonzero(sizes == size)
            gaps = np.argsort(~self.genes.missing[rows], axis=1)[:, : counts[rows].max()]
            real = np.take_along_axis(self.genes.missing[rows], gaps, axis=1)[..., None]
            blocks = precision[gaps[:, :, None], gaps[:, None, :]]
            root = pt.linalg.cholesky(pt.where(real & real.mT, blocks, np.eye(gaps.shape[1])))
            scores = genes.weighted[rows[:, None], gaps][..., None] - clusters.weighted.T[gaps]
            white = pt.linalg.solve_triangular(root, scores * real, lower=True, b_ndim=2)
            distances = distances[:, rows].inc(-(white**2).sum(axis=1).T)
            diagonal = pt.diagonal(root, axis1=1, axis2=2)
            log_determinant = log_determinant[rows].inc(2 * pt.log(diagonal).sum(axis=1))
        pointwise = self._mixed(distances, log_determinant, mixing, pt.constant, _log_sum)
        # The constants fix the number of genes, which must not reach the graph that is reused.
        return pt.zeros(values.shape[0])[:].set(pointwise)

    def _fast(self, values: Any, means: Any, matrix: Any, *mixing: Any) -> Any:
        if self._axes is not None:
            terms = self._along_axes(means, matrix, *self._axes)
        elif len(self.fitted.covariance) == 1 and not self.genes.covariates.size:
            terms = self._up_to_scale(means, matrix)
        else:
            terms = self._in_general(values, means, matrix)
        return self._mixed(*terms, mixing, _data, _compiled_log_sum)

    def _in_general(self, values: Any, means: Any, matrix: Any) -> tuple[Any, Any]:
        """Return the squared distances and log det Σ, over the samples that each gene has."""
        precision, log_determinant = self._precision(matrix)
        genes, clusters = (_form(rows, rows @ precision) for rows in (values, means))
        if self._linear_in_squares:
            moments = _data(self.genes.moments / len(self.genes))
            genes = genes._replace(squares=(precision * moments).sum())
        distances = squared_distances(genes, clusters)
        if self.genes.gaps:
            index = map(pytensor.shared, self.genes.gaps.index)
            terms: Any = GapTerms()(precision, genes.weighted, clusters.weighted, *index)
            distances, log_determinant = distances + terms[0], log_determinant + terms[1]
        return distances, log_determinant

    def _up_to_scale(self, means: Any, matrix: Any) -> tuple[Any, Any]:
        """Return the same for Σ = s² Σ₀, where all that concerns the genes alone is known."""
        unit = self.structure.matrix(np, self.fitted.covariance)
        whitener, log_determinant = self.structure.whitener(np, unit)
        precision, variance = whitener.T @ whitener, matrix[0, 0] / _data(unit[0, 0])
        genes = QuadraticForm(*map(_data, _form(self.genes.values, self.genes.values @ precision)))
        clusters = _form(means, means @ _data(precision))
        distances = squared_distances(genes, clusters)
        if self.genes.gaps:
            solver, index = self.genes.gaps.under(precision), self.genes.gaps.index
            known = genes.weighted, _data(solver.inverses), *map(pytensor.shared, index)
            terms: Any = SolvedGapTerms()(clusters.weighted, *known)
            distances, log_determinant = (
                distances + terms[0],
                log_determinant + solver.log_determinants,
            )
        dimensions = _data(self.likelihood.dimensions)
        return distances / variance, _data(log_determinant) + dimensions * pt.log(variance)

    def _precision(self, matrix: Any) -> tuple[Any, Any]:
        whitener, log_determinant = self.structure.whitener(pt, matrix)
        return whitener.T @ whitener, log_determinant

    def _mixed(
        self,
        distances: Any,
        log_determinant: Any,
        mixing: tuple[Any, ...],
        known: Callable[[Any], Any],
        log_sum: Callable[[Any], Any],
    ) -> Any:
        """Return the log density, given the distances. `known` puts an array into the graph."""
        proportions, spreads = mixing[0], mixing[1] if self.structure.spread == "own" else None
        variances = None if self.genes.variances is None else known(self.genes.variances)
        distances = standardise(pt, distances, variances, spreads)
        dimensions = known(np.asarray(self.likelihood.dimensions, float))
        normaliser = known(np.asarray(self.likelihood.constant)) - log_determinant / 2

        def over_clusters(joint: Any) -> Any:
            if self.anchors.genes.size:
                joint += known(self.anchors.log_allowed(self.fitted.clusters, len(self.genes)))
            return log_sum(joint)

        tails = self.structure.tails
        return log_density(
            pt, tails, proportions, spreads, distances, dimensions, normaliser, over_clusters
        )[0]

    @property
    def _linear_in_squares(self) -> bool:
        """Whether the total is linear in yᵀQ y, so that its mean over the genes can stand in."""
        alike = self.genes.variances is None and self.structure.spread == "shared"
        normal = isinstance(self.structure.tails, Gaussian)
        return alike and normal and not self.genes.covariates.size

    @cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray, float] | None:
        """Rows T for which T Σ Tᵀ is diagonal whatever the parameters, if there are any.

        With them come a number for each, which those of one variance share, and log det Σ less
        log det T Σ Tᵀ. Spherical noise has such axes, with or without replicates, and the genes can
        then be rotated once and for all.
        """
        if self.genes.gaps or self.genes.covariates.size:
            return None
        fitted, contrasts = self.fitted.covariance, self.structure.contrasts
        trials = fitted + np.random.default_rng(0).normal(size=(4, len(fitted)))
        first, second, *others = (seen(self.structure.matrix(np, x), contrasts) for x in trials)
        try:
            ratios, columns = linalg.eigh(second, first)
        except np.linalg.LinAlgError:
            return None
        axes, kinds = columns.T, np.append(0, np.diff(np.log(ratios)) > 1e-9).cumsum()
        leaders = np.unique(kinds, return_index=True)[1][kinds]
        for rotated in (axes @ other @ axes.T for other in others):
            sd = np.sqrt(rotated.diagonal()[leaders])
            if not np.allclose(rotated / sd / sd[:, None], np.eye(len(sd)), rtol=0, atol=1e-9):
                return None
        return axes @ contrasts, kinds, np.linalg.slogdet(first).logabsdet

    def _along_axes(
        self, means: Any, matrix: Any, axes: np.ndarray, kinds: np.ndarray, constant: float
    ) -> tuple[Any, Any]:
        """Return the squared distances and log det Σ, given `_axes`."""
        values, first = self.genes.values @ axes.T, np.unique(kinds, return_index=True)[1]
        rotation = _data(axes[first])
        variances = (rotation @ matrix * rotation).sum(axis=1)
        squares = values**2 @ indicators(kinds)
        squares = squares.mean(axis=0) if self._linear_in_squares else squares
        # No curve has a part along the axes that compare replicates.
        cells = self.structure.layout.relative_basis(self.structure.design.membership)
        curved = np.abs(axes @ cells).max(axis=1) > 1e-9 * np.abs(axes).max()
        means = means @ _data(axes[curved].T)
        genes = QuadraticForm(_data(values[:, curved]), None, _data(squares) @ (1 / variances))
        weighted = means / variances[pytensor.shared(kinds[curved])]
        distances = squared_distances(genes, _form(means, weighted))
        return distances, _data(np.bincount(kinds)) @ pt.log(variances) + _data(constant)


def _form(rows: Any, weighted: Any) -> QuadraticForm:
    return QuadraticForm(rows, weighted, (rows * weighted).sum(axis=1))


def _data(array: Any) -> Any:
    return pytensor.shared(np.array(array, float, order="C"))


def _log_sum(joint: Any) -> tuple[Any, None]:
    top = pytensor.gradient.disconnected_grad(joint.max(axis=0))
    return top + pt.log(pt.exp(joint - top).sum(axis=0)), None


def _compiled_log_sum(joint: Any) -> tuple[Any, None]:
    outputs: Any = LogSumExp()(joint)
    return outputs[0], None
