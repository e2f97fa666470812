"""A fitted mixture as numbers, with the errors that bands, tests and draws are built on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescycle.mixture.estimation.covariates import CovariateCoding
from bayescycle.mixture.estimation.likelihood import EStep, Likelihood
from bayescycle.mixture.estimation.observations import Observations
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.estimation.sandwich import sandwich
from bayescycle.mixture.estimation.structure import Parameters, Structure


@dataclass(frozen=True, eq=False)
class PointEstimate:
    """The parameters of one structure, and the genes that they were fitted to."""

    structure: Structure
    parameters: Parameters
    observations: Observations
    coding: CovariateCoding

    @cached_property
    def e_step(self) -> EStep:
        """The E-step at the estimate, with the genes in the order of `observations`."""
        return Likelihood(self.structure, self.observations)(self.parameters)

    @cached_property
    def covariance(self) -> np.ndarray:
        """The sandwich covariance of `parameters.vector`, with genes as the units."""
        return sandwich(self.e_step.likelihood, self.parameters)

    @cached_property
    def curve_covariance(self) -> np.ndarray:
        """The part of `covariance` for the curves' parameters, as (clusters, k, clusters, k)."""
        at = np.array([self.parameters.curve_positions(j) for j in range(self.parameters.clusters)])
        return self.covariance[at[:, :, None, None], at]

    @cached_property
    def sample_noise(self) -> SampleNoise:
        """The noise that the genes of each cluster share within a sample."""
        return SampleNoise.of(self.e_step)

    def simulate(self, rng: np.random.Generator, parameters: Parameters) -> Observations:
        """Simulate as many genes, with the same gaps, noise and covariates."""
        structure, like = self.structure, self.observations
        matrix = structure.matrix(np, parameters.covariance)
        means = structure.means(np, parameters.coefficients, parameters.shapes)
        variances = np.ones(len(like)) if like.variances is None else like.variances
        values = structure.simulate(
            rng, parameters.proportions, means, matrix, variances, parameters.log_spreads
        )
        values += like.covariates @ parameters.effects @ structure.effect_basis
        return replace(like, values=values, subject_levels=None)
