"""Noise that a cluster's genes share because they were measured in the same samples.

The likelihood takes genes as independent, so its errors vanish as clusters grow. But whatever went
differently in one flask moves a whole cluster, and only more samples average that out.

The mean of cluster j in sample s, which belongs to the replicate series r, is taken to be

    μ_js + a_jr + g_jr (μ_js − μ_j at the first time) + e_js

The error e is the sample's own, and is correlated between clusters. The offset a and the gain g are
*lasting* errors: a series, such as one culture or subject, keeps them at all its times. Where
samples have weights, the variance of e is that of a sample of weight 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from bayescycle.curves.base import SHAPE_SD
from bayescycle.data.design import Design
from bayescycle.linear.regression import indicators
from bayescycle.mixture import rules
from bayescycle.mixture.estimation.layout import Layout
from bayescycle.mixture.estimation.likelihood import EStep


@dataclass(frozen=True, eq=False)
class SampleNoise:
    """How the clusters' means vary from sample to sample.

    Attributes
    ----------
    total : array, shape (clusters, clusters)
        The covariance of the clusters' means in one sample.
    of_genes : array, shape (clusters, clusters)
        The part of `total` that independent genes explain, and the likelihood already counts.
    df : int
        The degrees of freedom of `total`.
    replicated : bool
        Whether it comes from replicates. Otherwise it comes from how roughly the means run from
        one time to the next, which serves for a band but not for a test.
    persistence : array, shape (clusters,)
        The variance of an offset that a replicate keeps at all its times, as a multiple of `total`.
    gain : array, shape (clusters,)
        The variance of the factor by which a replicate responds more or less than the others.
    lasting_df : int
        The degrees of freedom of those two. Other clusters add none: they share the cultures.
    """

    e_step: EStep
    total: np.ndarray
    of_genes: np.ndarray
    df: int
    replicated: bool
    persistence: np.ndarray
    gain: np.ndarray
    lasting_df: int

    @classmethod
    def of(cls, e_step: EStep) -> Self:
        """Estimate the noise of a fit."""
        structure = e_step.likelihood.structure
        design, means = structure.design, e_step.sample_means
        layout, samples = structure.layout, len(design)
        df = samples - len(design.cells) - layout.batches.shape[1]
        if df >= rules.FEWEST_NOISE_DF:
            return cls._from_replicates(e_step)
        observed = [design.observed(k) for k in range(len(design.names))]
        spare = samples - sum(map(structure.mean.count, observed))
        if spare >= samples * rules.LEAST_RESIDUAL_SHARE:
            jacobian = structure.jacobian(e_step.parameters, design)[e_step.counts.argmax()]
            columns = np.c_[jacobian, layout.free]
            residual = np.eye(samples) - columns @ np.linalg.pinv(columns, rtol=1e-10)
            means, df = means - e_step.means, min(spare, int(_rank(residual)))
        else:
            residual = _high_order_contrasts(design)
            df = residual.shape[1]
        total, of_genes = _scatter(e_step, e_step.values, means, residual) / max(df, 1)
        none = np.zeros(len(means))
        return cls(e_step, total, of_genes, df, False, none, none, 0)

    @classmethod
    def _from_replicates(cls, e_step: EStep) -> Self:
        """Split the variation within cells into the replicates' offsets, their gains and the rest.

        A replicate is often one culture, sampled again and again. With so few cultures, a cluster
        is given the larger of its own variance and the one pooled over the clusters.
        """
        layout, means = e_step.likelihood.structure.layout, e_step.sample_means
        total_weights, values = e_step.total_weights, e_step.values
        if (levels := e_step.likelihood.observations.subject_levels) is not None:
            values = values + levels
            means = means + e_step.weights @ levels / total_weights[:, None].clip(1e-300)
        roots = layout.root_weights[:, None]

        def scatter(projector: np.ndarray) -> np.ndarray:
            return _scatter(e_step, values, means, roots * projector)

        own = np.eye(len(roots)) - _projector(
            roots * np.c_[layout.design.membership, layout.batches]
        )
        own = np.broadcast_to(own, (len(means), *own.shape))
        parts = []
        for patterns in _lasting_patterns(e_step):
            patterns = own @ (roots * patterns)
            part = _projector(patterns)
            # Too few times cannot tell a lasting error from the samples' own.
            part *= _rank(own - part).min() >= rules.FEWEST_NOISE_DF
            parts.append((part, (patterns**2).sum(axis=(1, 2)).clip(1e-12)))
            own = own - part
        total, of_genes = scatter(own / np.sqrt(_rank(own))[:, None, None])
        variance, excess = total.diagonal().clip(1e-300), (total - of_genes).diagonal().clip(0)
        sizes = []
        for (part, leverage), unit in zip(parts, (variance, 1), strict=True):
            squares, by_genes = scatter(part).diagonal(axis1=1, axis2=2)
            beyond, scale = squares - by_genes - excess * _rank(part), leverage * unit
            sizes.append(
                np.maximum(beyond / scale, total_weights @ beyond / (total_weights @ scale)).clip(0)
            )
        lasting_df = sum(int(_rank(part).max()) for part, _ in parts)
        persistence, gain = sizes
        df = int(_rank(own).min())
        return cls(e_step, total, of_genes, df, True, persistence, gain, lasting_df)

    def excess(self, clusters: np.ndarray) -> np.ndarray:
        """Return a square root of the covariance that genes do not explain, for sets of clusters.

        `clusters` is (..., n), and the result (..., n, n).
        """
        part = (self.total - self.of_genes)[clusters[..., :, None], clusters[..., None, :]]
        variances, axes = np.linalg.eigh(part)
        return axes * np.sqrt(variances.clip(0))[..., None, :]

    def loadings(self, points: Design) -> np.ndarray:
        """Return the derivative of each curve in each error, as (clusters, points, errors)."""
        structure = self.e_step.likelihood.structure
        return structure.jacobian(self.e_step.parameters, points) @ self.projectors

    @cached_property
    def projectors(self) -> np.ndarray:
        """The derivative of each cluster's curve parameters in each error; see `split`."""
        e_step, structure = self.e_step, self.e_step.likelihood.structure
        whitener = e_step.whitening.whitener
        jacobian = whitener @ structure.jacobian(e_step.parameters, structure.design)
        shapes = np.eye(jacobian.shape[-1])[e_step.parameters.coefficients.shape[1] :]
        prior_rows = np.sqrt(self.total.diagonal())[:, None, None] / SHAPE_SD * shapes
        inverse = np.linalg.pinv(np.concatenate([jacobian, prior_rows], axis=1), rtol=1e-10)
        derivatives = inverse[..., : len(whitener)] @ whitener
        variances = self.persistence * self.total.diagonal(), self.gain
        lasting = [
            np.sqrt(variance)[:, None, None] * derivatives @ patterns
            for variance, patterns in zip(variances, _lasting_patterns(e_step), strict=True)
        ]
        return np.concatenate([derivatives / structure.layout.root_weights, *lasting], axis=-1)

    def split(self, loadings: np.ndarray) -> list[np.ndarray]:
        """Split loadings in two: on each sample's own error, and on the errors of whole series.

        `excess` scales the first. The second, a replicate's offset and gain, have unit variance.
        """
        return np.split(loadings, [len(self.e_step.likelihood.structure.design)], axis=-1)

    def widen(self, variance: np.ndarray, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add this noise to variances of shape (clusters, points); return their t's df as well."""
        leverage, lasting = ((part**2).sum(axis=-1) for part in self.split(loadings))
        total, of_genes = self.total.diagonal()[:, None], self.of_genes.diagonal()[:, None]
        variance = variance + (total - of_genes).clip(0) * leverage + lasting
        whole = variance.clip(1e-300)
        return variance, self.effective_df(total * leverage / whole, lasting / whole)

    def effective_df(self, share: np.ndarray, lasting: np.ndarray) -> np.ndarray:
        """Return Satterthwaite's df, given a variance's shares from `total` and lasting errors."""
        own = share.clip(1e-3, 1) ** 2 / max(self.df, 1)
        return 1 / (own + lasting**2 / max(self.lasting_df, 1))

    def draws(self, loadings: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the error of each cluster's curve, as (size, clusters, points), to add to draws."""
        clusters = np.arange(len(loadings))
        loadings, lasting = self.split(loadings)
        # Jointly, since one sample moves many clusters; but each with the variance of its band.
        root = self.excess(clusters)
        root *= self.excess(clusters[:, None])[:, 0] / np.linalg.norm(
            root, axis=1, keepdims=True
        ).clip(1e-300)
        errors = np.tensordot(root, rng.normal(size=(len(root), size, loadings.shape[-1])), 1)
        errors = errors @ loadings.mT * _draw_sd_ratios(self.df, size, rng)
        kept = rng.normal(size=(len(root), size, lasting.shape[-1])) @ lasting.mT
        return (errors + kept * _draw_sd_ratios(self.lasting_df, size, rng)).swapaxes(0, 1)


def _draw_sd_ratios(df: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the factor by which a true SD differs from its estimate, as (size, 1)."""
    return np.sqrt(max(df, 1) / rng.chisquare(max(df, 1), (size, 1)))


def _series(layout: Layout) -> np.ndarray:
    """Return the (samples, series) indicators of the subjects, or else of the replicate labels."""
    design, subjects = layout.design, layout.adjustment.subjects
    return indicators(
        design.environment * len(design) + design.replicate if subjects is None else subjects
    )


def _lasting_patterns(e_step: EStep) -> tuple[np.ndarray, np.ndarray]:
    """Return how a series' offset, and its gain, move the samples: ([clusters,] samples, series).

    A gain scales the cluster's response, which is its change since the environment's start.
    """
    layout = e_step.likelihood.structure.layout
    design = layout.design
    first = np.searchsorted(design.cells.environment, layout.starts[design.environment])
    response = e_step.means - e_step.means[:, design.membership.argmax(axis=0)[first]]
    series = _series(layout)
    return series, response[..., None] * series


def _scatter(
    e_step: EStep, values: np.ndarray, means: np.ndarray, residual: np.ndarray
) -> np.ndarray:
    """Return the products of the clusters' residuals, and what independent genes add to them.

    `residual` is (samples, m), or one such matrix for each cluster.
    """
    residual = np.broadcast_to(residual, (len(means), *residual.shape[-2:]))
    genes = np.empty(len(e_step.values))
    for k, matrix in enumerate(residual):
        here = e_step.labels == k
        genes[here] = (((values[here] - e_step.means[k]) @ matrix) ** 2).sum(axis=1)
    shares = e_step.weights / e_step.total_weights[:, None].clip(1e-300)
    means = (means[:, None] @ residual)[:, 0]
    return np.array([means @ means.T, shares * genes @ shares.T])


def _projector(columns: np.ndarray) -> np.ndarray:
    """Return the projector onto some columns, which may be nothing but rounding error."""
    axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return axes * (sizes > 1e-8)[..., None, :] @ axes.mT


def _rank(projector: np.ndarray) -> np.ndarray:
    return np.linalg.trace(projector).round()


def _high_order_contrasts(design: Design) -> np.ndarray:
    """Return orthonormal columns: the highest third of the polynomials in each series."""
    columns = []
    for k in range(len(design.names)):
        here = np.flatnonzero(design.environment == k)
        powers = chebvander(np.linspace(-1, 1, len(here)), len(here) - 1)
        columns.append(np.zeros((len(design), len(here) // 3)))
        columns[-1][here] = np.linalg.qr(powers)[0][:, len(here) - len(here) // 3 :]
    return np.hstack(columns)
