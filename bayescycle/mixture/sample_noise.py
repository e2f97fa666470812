"""Noise that a cluster's genes share because they were measured in the same samples.

The likelihood takes genes as independent, so its errors vanish as clusters grow. But whatever went
differently in one flask moves a whole cluster, and only more samples average that out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from bayescycle.curves.base import SHAPE_SD
from bayescycle.data.design import Design
from bayescycle.mixture.likelihood import Expectation

_FEWEST_DF = 2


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

    state: Expectation
    total: np.ndarray
    of_genes: np.ndarray
    df: int
    replicated: bool
    persistence: np.ndarray
    gain: np.ndarray
    lasting_df: int

    @classmethod
    def of(cls, state: Expectation) -> Self:
        """Estimate the noise of a fit."""
        structure = state.likelihood.structure
        design, means = structure.design, state.sample_means
        samples, df = len(design), len(design) - len(design.cells)
        if df >= _FEWEST_DF:
            return cls._from_replicates(state)
        observed = [design.observed(k) for k in range(len(design.names))]
        spare = samples - sum(map(structure.mean.count, observed))
        if spare >= samples / 4:
            slopes = structure.slopes(state.parameters, design)[state.counts.argmax()]
            residual = np.eye(samples) - slopes @ np.linalg.pinv(slopes, rtol=1e-10)
            residual -= structure.centred / samples
            means, df = means - state.means, spare
        else:
            residual = _roughest(design)
            df = residual.shape[1]
        total, of_genes = _scatter(state, means, residual) / max(df, 1)
        none = np.zeros(len(means))
        return cls(state, total, of_genes, df, False, none, none, 0)

    @classmethod
    def _from_replicates(cls, state: Expectation) -> Self:
        """Split the variation within cells into the replicates' offsets, their gains and the rest.

        A replicate is often one culture, sampled again and again. With so few cultures, a cluster
        is given the larger of its own variance and the one pooled over the clusters.
        """
        design, means, masses = state.likelihood.structure.design, state.sample_means, state.masses
        own = np.eye(len(design)) - _projector(design.membership)
        own = np.broadcast_to(own, (len(means), *own.shape))
        parts = []
        for patterns in _lasting_patterns(state):
            patterns = own @ patterns
            part = _projector(patterns)
            # Too few times cannot tell a lasting error from the samples' own.
            part *= _rank(own - part).min() >= _FEWEST_DF
            parts.append((part, (patterns**2).sum(axis=(1, 2)).clip(1e-12)))
            own = own - part
        total, of_genes = _scatter(state, means, own / np.sqrt(_rank(own))[:, None, None])
        variance, excess = total.diagonal().clip(1e-300), (total - of_genes).diagonal().clip(0)
        sizes = []
        for (part, reach), unit in zip(parts, (variance, 1), strict=True):
            squares, by_genes = _scatter(state, means, part).diagonal(axis1=1, axis2=2)
            beyond, scale = squares - by_genes - excess * _rank(part), reach * unit
            sizes.append(np.maximum(beyond / scale, masses @ beyond / (masses @ scale)).clip(0))
        lasting_df = sum(int(_rank(part).max()) for part, _ in parts)
        persistence, gain = sizes
        df = int(_rank(own).min())
        return cls(state, total, of_genes, df, True, persistence, gain, lasting_df)

    def excess(self, clusters: np.ndarray) -> np.ndarray:
        """Return a square root of the covariance that genes do not explain, for sets of clusters.

        `clusters` is (..., n), and the result (..., n, n).
        """
        part = (self.total - self.of_genes)[clusters[..., :, None], clusters[..., None, :]]
        variances, axes = np.linalg.eigh(part)
        return axes * np.sqrt(variances.clip(0))[..., None, :]

    def loadings(self, points: Design) -> np.ndarray:
        """Return how far each curve moves with each error, as (clusters, points, errors)."""
        structure = self.state.likelihood.structure
        return structure.slopes(self.state.parameters, points) @ self.projectors

    @cached_property
    def projectors(self) -> np.ndarray:
        """How far each cluster's curve parameters move with each error; see `split`."""
        state, structure = self.state, self.state.likelihood.structure
        whitener = state.metric.whitener
        slopes = whitener @ structure.slopes(state.parameters, structure.design)
        shapes = np.eye(slopes.shape[-1])[state.parameters.coefficients.shape[1] :]
        caps = np.sqrt(self.total.diagonal())[:, None, None] / SHAPE_SD * shapes
        inverse = np.linalg.pinv(np.concatenate([slopes, caps], axis=1), rtol=1e-10)
        moves = inverse[..., : len(whitener)] @ whitener
        variances = self.persistence * self.total.diagonal(), self.gain
        lasting = [
            np.sqrt(variance)[:, None, None] * moves @ patterns
            for variance, patterns in zip(variances, _lasting_patterns(state), strict=True)
        ]
        return np.concatenate([moves, *lasting], axis=-1)

    def split(self, loadings: np.ndarray) -> list[np.ndarray]:
        """Part the samples' errors, which `excess` scales, from lasting ones of unit variance."""
        return np.split(loadings, [len(self.state.likelihood.structure.design)], axis=-1)

    def widen(self, variance: np.ndarray, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add this noise to variances of shape (clusters, points); return their t's df as well."""
        reach, lasting = ((part**2).sum(axis=-1) for part in self.split(loadings))
        total, of_genes = self.total.diagonal()[:, None], self.of_genes.diagonal()[:, None]
        variance = variance + (total - of_genes).clip(0) * reach + lasting
        whole = variance.clip(1e-300)
        return variance, self.effective_df(total * reach / whole, lasting / whole)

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
        errors = errors @ loadings.mT * _spread(self.df, size, rng)
        kept = rng.normal(size=(len(root), size, lasting.shape[-1])) @ lasting.mT
        return (errors + kept * _spread(self.lasting_df, size, rng)).swapaxes(0, 1)


def _spread(df: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the factor by which a true SD differs from its estimate, as (size, 1)."""
    return np.sqrt(max(df, 1) / rng.chisquare(max(df, 1), (size, 1)))


def _series(design: Design) -> np.ndarray:
    """Return the (samples, series) indicators of each environment's first replicates, and so on."""
    series = design.environment * len(design) + design.replicate
    return (series[:, None] == np.unique(series)).astype(float)


def _lasting_patterns(state: Expectation) -> tuple[np.ndarray, np.ndarray]:
    """Return how a series' offset, and its gain, move the samples: ([clusters,] samples, series).

    A gain scales the cluster's response, which is its change since the environment's first time.
    """
    design = state.likelihood.structure.design
    first = np.searchsorted(design.cells.environment, design.environment)
    response = state.means - state.means[:, design.membership.argmax(axis=0)[first]]
    series = _series(design)
    return series, response[..., None] * series


def _scatter(state: Expectation, means: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Return the products of the clusters' residuals, and what independent genes add to them.

    `residual` is (samples, m), or one such matrix for each cluster.
    """
    residual = np.broadcast_to(residual, (len(means), *residual.shape[-2:]))
    genes = np.empty(len(state.values))
    for k, matrix in enumerate(residual):
        here = state.labels == k
        genes[here] = (((state.values[here] - state.means[k]) @ matrix) ** 2).sum(axis=1)
    shares = state.weights / state.masses[:, None].clip(1e-300)
    means = (means[:, None] @ residual)[:, 0]
    return np.array([means @ means.T, shares * genes @ shares.T])


def _projector(columns: np.ndarray) -> np.ndarray:
    """Return the projector onto some columns, which may be nothing but rounding error."""
    axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return axes * (sizes > 1e-8)[..., None, :] @ axes.mT


def _rank(projector: np.ndarray) -> np.ndarray:
    return np.linalg.trace(projector).round()


def _roughest(design: Design) -> np.ndarray:
    """Return orthonormal columns: the highest third of the polynomials in each series."""
    columns = []
    for k in range(len(design.names)):
        here = np.flatnonzero(design.environment == k)
        powers = chebvander(np.linspace(-1, 1, len(here)), len(here) - 1)
        columns.append(np.zeros((len(design), len(here) // 3)))
        columns[-1][here] = np.linalg.qr(powers)[0][:, len(here) - len(here) // 3 :]
    return np.hstack(columns)
