"""The mixture's likelihood, and the E-step: memberships and sufficient statistics.

`density` has the formula. Missing values are integrated out exactly, by `bayescycle.linear.gaps`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescycle.mixture.estimation.density import (
    log_density,
    squared_distances,
    standardise,
)
from bayescycle.mixture.estimation.observations import Observations, outer_sum
from bayescycle.mixture.estimation.structure import Parameters, Structure
from bayescycle.mixture.estimation.whitening import Whitening, Whitenings
from bayescycle.noise.tails import Gaussian

# Smaller probabilities change no sum, and would slow the arithmetic down as denormal numbers.
_LEAST_LOG = -60.0


def normalise(log_joint: np.ndarray) -> np.ndarray:
    """Turn (..., clusters, genes) into probabilities in place, and return the log of their sum."""
    top = log_joint.max(axis=-2, keepdims=True)
    log_joint -= top
    np.exp(np.maximum(log_joint, _LEAST_LOG, out=log_joint), out=log_joint)
    total = log_joint.sum(axis=-2, keepdims=True)
    log_joint *= 1 / total
    return (top + np.log(total))[..., 0, :]


class Likelihood:
    """A structure and the genes that it is to explain. Call it with parameters for an E-step.

    `like` is a likelihood of the same genes and layout. They share the work that they can.
    """

    def __init__(
        self, structure: Structure, observations: Observations, like: "Likelihood | None" = None
    ):
        self.structure, self.observations = structure, observations
        gaps = observations.gap_counts if observations.gaps else 0
        self.dimensions = structure.dimensions - gaps
        self._whitenings: Whitenings = (
            like._whitenings if like else Whitenings(structure.layout, observations)
        )
        self.constant = structure.tails.log_constant(self.dimensions)
        self.constant = self.constant + self._whitenings.gap_jacobian
        if observations.variances is not None:
            self.constant = self.constant - self.dimensions * np.log(observations.variances) / 2

    @property
    def expects_strays(self) -> bool:
        """Whether a few genes may lie far from every cluster, as plain normal noise denies."""
        normal = isinstance(self.structure.tails, Gaussian)
        return not normal or self.observations.variances is not None

    @cached_property
    def least_log_sd(self) -> float:
        """The floor under the noise, above rounding error. A perfect fit would have no maximum."""
        return float(np.log(1e-5 * self.observations.rms))

    def whitening(self, covariance: np.ndarray) -> Whitening:
        """Return the whitening for these covariance parameters."""
        return self._whitenings.of(self.structure, covariance)

    def adjusted(self, effects: np.ndarray) -> np.ndarray:
        """Return the values less the effects of the covariates."""
        values, covariates = self.observations.values, self.observations.covariates
        return (
            values - covariates @ (effects @ self.structure.effect_basis)
            if len(effects)
            else values
        )

    def __call__(self, parameters: Parameters, given: np.ndarray | None = None) -> "EStep":
        """Return the E-step. With memberships `given`, as (clusters, genes), hold those fixed."""
        structure, whitening = self.structure, self.whitening(parameters.covariance)
        values = self.adjusted(parameters.effects)
        genes = whitening.quadratic_form(values) if len(parameters.effects) else whitening.of_genes
        means = structure.means(np, parameters.coefficients, parameters.shapes)
        clusters = whitening.quadratic_form(means)
        distances, shifts = squared_distances(genes, clusters), None
        if whitening.gaps:
            shifts = whitening.gaps.solve(genes.weighted, clusters.weighted, distances)
        log_sd = parameters.covariance[0]
        distances *= np.exp(-2 * log_sd)
        distances = standardise(np, distances, self.observations.variances, parameters.log_spreads)

        def sum_over_clusters(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if given is not None:
                return np.einsum("kg,kg->g", joint, given), given
            return normalise(joint), joint

        pointwise, probabilities = log_density(
            np,
            structure.tails,
            parameters.proportions,
            parameters.log_spreads,
            distances,
            self.dimensions,
            self.constant - whitening.log_determinant / 2 - self.dimensions * log_sd,
            sum_over_clusters,
        )
        return EStep(
            self, parameters, whitening, values, means, distances, shifts, probabilities, pointwise
        )


@dataclass(frozen=True, eq=False)
class EStep:
    """The E-step at one point. Matrices over clusters and genes are (clusters, genes).

    A residual is a gene less its cluster's mean, with each gap at its conditional expectation.
    The *regressors* of a gene are the indicators of the clusters, followed by its covariates.

    Attributes
    ----------
    values : array, shape (genes, samples)
        Less the effects of the covariates.
    means : array, shape (clusters, samples)
    distances : array
        The squared Mahalanobis distances δ, over each gene's observed samples.
    shifts : array of shape (missing values, clusters), or None
        Each gap's entry in `values`, less its conditional expectation.
    probabilities : array
    pointwise : array, shape (genes,)
        Each gene's log-likelihood.
    """

    likelihood: Likelihood
    parameters: Parameters
    whitening: Whitening
    values: np.ndarray
    means: np.ndarray
    distances: np.ndarray
    shifts: np.ndarray | None
    probabilities: np.ndarray
    pointwise: np.ndarray

    @cached_property
    def log_likelihood(self) -> float:
        """The sum of `pointwise`."""
        return float(self.pointwise.sum())

    @cached_property
    def precision(self) -> np.ndarray:
        """The inverse covariance, with each gene's level projected out if it is free."""
        return self.whitening.precision * np.exp(-2 * self.parameters.covariance[0])

    @cached_property
    def labels(self) -> np.ndarray:
        """Each gene's most probable cluster, from 0."""
        return self.probabilities.argmax(axis=0)

    @cached_property
    def counts(self) -> np.ndarray:
        """The expected number of genes in each cluster."""
        return self.probabilities.sum(axis=1)

    @cached_property
    def tail_weights(self) -> np.ndarray:
        """The probabilities, times (ν + d) / (ν + δ) for Student-t noise, to discount far genes."""
        tails = self.likelihood.structure.tails
        return tails.weigh(self.probabilities, self.distances, self.likelihood.dimensions)

    @cached_property
    def weights(self) -> np.ndarray:
        """How much each gene counts towards each curve: its `tail_weights`, over g s²."""
        scales = self.likelihood.observations.variances, self.parameters.log_spreads
        if all(scale is None for scale in scales):
            return self.tail_weights
        return standardise(np, self.tail_weights.copy(), *scales)

    @cached_property
    def total_weights(self) -> np.ndarray:
        """The sum of each cluster's weights."""
        return self.counts if self.weights is self.probabilities else self.weights.sum(axis=1)

    @cached_property
    def gram(self) -> np.ndarray:
        """The weighted sum of products of the regressors."""
        covariates = self.likelihood.observations.covariates
        if not covariates.shape[1]:
            return np.diag(self.total_weights)
        cross, own = self.weights @ covariates, covariates.T * self._gene_weights @ covariates
        return np.block([[np.diag(self.total_weights), cross], [cross.T, own]])

    @cached_property
    def totals(self) -> np.ndarray:
        """The weighted sum of the residuals times each regressor, as (regressors, samples)."""
        covariates = self.likelihood.observations.covariates
        totals = self._value_totals
        if covariates.shape[1]:
            totals = np.vstack([totals, covariates.T * self._gene_weights @ self.values])
        totals = totals - self.gram[:, : len(self.means)] @ self.means
        if self.shifts is not None:
            by_gene, by_cluster = self._shift_sums
            totals -= np.vstack([by_cluster, covariates.T @ by_gene])
        return totals

    @cached_property
    def sample_means(self) -> np.ndarray:
        """Each cluster's weighted mean in each sample, free of the curve's form."""
        return self.means + self.totals[: len(self.means)] / self.total_weights[:, None].clip(
            1e-300
        )

    @cached_property
    def scatter(self) -> np.ndarray:
        """The weighted sum of the residuals' expected outer products."""
        values, means = self.values, self.means
        observations = self.likelihood.observations
        constant = self.tail_weights is self.probabilities and not self.parameters.spreads.size
        if constant and values is observations.values:
            own = observations.weighted_moments
        else:
            own = outer_sum(values, self._gene_weights)
        scatter, cross = own + means.T * self.total_weights @ means, means.T @ self._value_totals
        if (gaps := self.whitening.gaps) and self.shifts is not None:
            by_gene, by_cluster = self._shift_sums
            cross += values.T @ by_gene - means.T @ by_cluster
            variance = np.full(len(values), np.exp(2 * self.parameters.covariance[0]))
            scatter += gaps.sum_products(self.shifts, self.weights, variance)
        return scatter - cross - cross.T

    def residuals(self, cluster: int, genes: np.ndarray | None = None) -> np.ndarray:
        """Return the residuals about one cluster, for all genes or those of a mask."""
        genes = np.ones(len(self.values), bool) if genes is None else genes
        residuals = self.values.compress(genes, axis=0) - self.means[cluster]
        if self.shifts is not None:
            observations = self.likelihood.observations
            shifts = self.shifts[:, cluster].compress(genes.repeat(observations.gap_counts))
            residuals[observations.missing.compress(genes, axis=0)] -= shifts
        return residuals

    @cached_property
    def _gene_weights(self) -> np.ndarray:
        return self.weights.sum(axis=0)

    @cached_property
    def _value_totals(self) -> np.ndarray:
        return self.weights @ self.values

    @cached_property
    def _shift_sums(self) -> tuple[np.ndarray, np.ndarray]:
        gaps, shifts = self.whitening.gaps, self.shifts
        assert gaps is not None
        assert shifts is not None
        return gaps.sum_shifts(shifts, self.weights)
