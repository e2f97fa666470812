"""The errors of the compared curves, and the Wald statistics that they give."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc, fdtrc

from bayescycle.data.design import Design
from bayescycle.inference.wald import critical_value, wald_statistic
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.hypotheses.null_hypotheses import NullHypotheses

_ANGLES = 12
_REFINEMENTS = 4


class _Side(NamedTuple):
    """What the curves of all clusters, at some times in one environment, owe to each error."""

    jacobian: np.ndarray  # (clusters, times, k)
    sandwich: np.ndarray  # (clusters, clusters, times, k): J V, with each cluster in turn
    loadings: np.ndarray  # (clusters, times, errors); none without the samples' noise


class ErrorSources:
    """The errors of a fit's curves: the sandwich, and the samples' noise if that is counted.

    They are carried to each environment's curves once, however many hypotheses compare it.
    """

    def __init__(self, estimate: PointEstimate, noise: SampleNoise | None):
        self.estimate, self.noise = estimate, noise
        self._sides: dict[int, tuple[np.ndarray, _Side]] = {}

    def side(self, environment: int, times: np.ndarray) -> _Side:
        """Return the errors of one environment's curves. Those of its last `times` are kept."""
        if (known := self._sides.get(environment)) and np.array_equal(known[0], times):
            return known[1]
        structure = self.estimate.structure
        names = np.full(len(times), structure.design.names[environment], object)
        jacobian = structure.jacobian(self.estimate.parameters, Design(times, names))
        sandwich = jacobian[:, None] @ self.estimate.curve_covariance.swapaxes(1, 2)
        loadings = jacobian @ self.noise.projectors if self.noise else jacobian[..., :0]
        side = _Side(jacobian, sandwich, loadings)
        self._sides[environment] = times, side
        return side


@dataclass(frozen=True, eq=False)
class CurveErrors:
    """The covariance J V Jᵀ of the curves that some hypotheses compare, by the delta method.

    V is the covariance of the curves' parameters, and J the Jacobian of each side of a hypothesis
    along m `directions`. Each covariance is (hypotheses, sides, m, sides, m).

    Attributes
    ----------
    directions : array, shape (hypotheses, times, m)
    covariance : array
        The sandwich, plus the samples' noise if that is counted.
    estimated : array
        The part that rests on the few degrees of freedom of `noise`.
    lasting : array
        The part from errors that last through a replicate, which rests on fewer still.
    """

    hypotheses: NullHypotheses
    directions: np.ndarray
    covariance: np.ndarray
    estimated: np.ndarray
    lasting: np.ndarray
    noise: SampleNoise | None

    @classmethod
    def of(
        cls,
        hypotheses: NullHypotheses,
        directions: np.ndarray,
        sources: ErrorSources,
        inflation: np.ndarray | None = None,
    ) -> Self:
        """Propagate the errors. An `inflation` multiplies each cluster's SDs in the sandwich."""
        clusters, noise, along = hypotheses.clusters, sources.noise, directions.mT
        sides = [sources.side(k, hypotheses.times) for k in hypotheses.environments]
        jacobians = [
            along @ side.jacobian[own] for side, own in zip(sides, clusters.T, strict=True)
        ]
        size = len(sides), directions.shape[-1]
        covariance = np.empty((len(clusters), *size, *size))
        for a, b in product(range(len(sides)), repeat=2):
            block = sides[a].sandwich[clusters[:, a], clusters[:, b]]
            covariance[:, a, :, b] = along @ block @ jacobians[b].mT
        if inflation is not None:
            factors = inflation[clusters]
            covariance *= factors[:, :, None, None, None] * factors[:, None, None, :, None]
        if noise is None:
            return cls(hypotheses, directions, covariance, 0 * covariance, 0 * covariance, noise)
        each = [along @ side.loadings[own] for side, own in zip(sides, clusters.T, strict=True)]
        loadings, lasting_loadings = noise.split(np.stack(each, axis=1))
        same_cluster = (clusters[..., None] == clusters[:, None])[:, :, None, :, None]
        lasting_loadings = lasting_loadings.reshape(len(clusters), -1, lasting_loadings.shape[-1])
        lasting = same_cluster * (lasting_loadings @ lasting_loadings.mT).reshape(covariance.shape)
        loadings = loadings.reshape(len(clusters), -1, loadings.shape[-1])
        leverage = (loadings @ loadings.mT).reshape(covariance.shape)
        root, total = noise.excess(clusters), noise.total[clusters[..., None], clusters[:, None]]
        covariance += (root @ root.mT)[:, :, None, :, None] * leverage + lasting
        return cls(
            hypotheses,
            directions,
            covariance,
            total[:, :, None, :, None] * leverage,
            lasting,
            noise,
        )

    def band(self, level: float) -> np.ndarray:
        """Return the half-width of the first side less the second, along each direction."""
        variance, estimated, lasting = (
            contrast_covariance(part, np.array([[1.0, -1.0]]))
            .diagonal(axis1=-2, axis2=-1)
            .clip(1e-300)
            for part in (self.covariance, self.estimated, self.lasting)
        )
        df = (
            self.noise.effective_df(estimated / variance, lasting / variance)
            if self.noise
            else np.inf
        )
        return critical_value(level, df) * np.sqrt(variance)

    def test(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return W = cᵀ Cov(c)⁻¹ c for the contrasts c of these curves, and its p-value.

        W is referred to χ², or with sample-level noise to F on Satterthwaite's degrees of freedom.
        """
        hypotheses, angle = self.hypotheses, self.hypotheses.angle(values)
        values = values @ self.directions
        if hypotheses.multiple:
            angle = self._closest_angle(values, angle)
        weights = hypotheses.weights(angle)
        statistic = self._statistic(values, weights).ravel()
        size = self.directions.shape[-1] * (len(hypotheses.environments) - 1)
        df = size - hypotheses.multiple
        if self.noise is None:
            return statistic, chdtrc(df, statistic)
        precision = np.linalg.pinv(contrast_covariance(self.covariance, weights), hermitian=True)
        share, lasting = (
            (precision * contrast_covariance(part, weights)).sum(axis=(-2, -1)).ravel() / size
            for part in (self.estimated, self.lasting)
        )
        # The rest is the sandwich's, which in a small cluster rests on few genes. It is never
        # below the model's own variance, so it keeps some df however many constraints there are.
        genes = hypotheses.e_step.counts[hypotheses.clusters].min(axis=1)
        rest = (1 - share - lasting).clip(0) ** 2 / np.maximum(genes - size, genes / 2).clip(1)
        error_df = 1 / (1 / self.noise.effective_df(share, lasting) + rest)
        return statistic, fdtrc(df, error_df, statistic / df)

    def _statistic(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        contrast = weights @ values
        contrast = contrast.reshape(*contrast.shape[:-2], -1)
        return wald_statistic(contrast, contrast_covariance(self.covariance, weights))

    def _closest_angle(self, values: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Minimise the statistic over the line's direction, since both curves have errors."""
        step = np.pi / _ANGLES
        angles = start + step * np.arange(_ANGLES)[:, None]
        statistics = self._statistic(values, self.hypotheses.weights(angles))
        angle = np.take_along_axis(angles, statistics.argmin(axis=0)[None], axis=0)
        for _ in range(_REFINEMENTS):
            around = angle + step * np.array([[-1], [0], [1]])
            below, here, above = self._statistic(values, self.hypotheses.weights(around))
            curvature = (below - 2 * here + above).clip(1e-300)
            angle = angle + step * (
                (below - above).clip(-2 * curvature, 2 * curvature) / (2 * curvature)
            )
            step /= 4
        return angle


def contrast_covariance(covariance: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the covariance of combinations of the sides, with weights (..., count, sides)."""
    count, sides, size = covariance.shape[:3]
    left = weights @ covariance.reshape(count, sides, -1)
    left = left.reshape(*left.shape[:-2], -1, sides, size)
    both = weights[..., None, :, :] @ left
    return both.reshape(*both.shape[:-2], -1)
