"""One choice of families, bound to a design, and the parameters that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from bayescycle.arrays import Array
from bayescycle.curves.base import Curve
from bayescycle.curves.fitting import design_basis
from bayescycle.data.design import Design
from bayescycle.noise.base import Covariance, seen
from bayescycle.noise.tails import Tails

_DIFFERENCE = 1e-5


@dataclass(frozen=True, eq=False)
class Parameters:
    """A point in a mixture's parameter space. Every entry is unconstrained.

    Attributes
    ----------
    logits : array, shape (clusters,)
        The log proportions, up to a constant.
    coefficients : array, shape (clusters, coefficients)
        The linear parameters of the curves, environment after environment.
    shapes : array, shape (clusters, environments, shape_size)
        Their nonlinear parameters.
    effects : array, shape (covariates, effects)
        On `Structure.effect_basis`.
    covariance : array
        As the covariance family defines them; the first is the log of the overall SD.
    """

    logits: np.ndarray
    coefficients: np.ndarray
    shapes: np.ndarray
    effects: np.ndarray
    covariance: np.ndarray

    @property
    def clusters(self) -> int:
        """The number of clusters."""
        return len(self.logits)

    @cached_property
    def proportions(self) -> np.ndarray:
        """The share of the genes that each cluster is expected to hold."""
        sizes = np.exp(self.logits - self.logits.max())
        return sizes / sizes.sum()

    @cached_property
    def vector(self) -> np.ndarray:
        """All parameters end to end."""
        return np.concatenate([getattr(self, field.name).ravel() for field in fields(self)])

    def with_vector(self, vector: np.ndarray) -> Self:
        """Invert `vector`. Given ``arange``, this gives the position of every parameter."""
        parts, start = [], 0
        for field in fields(self):
            like = getattr(self, field.name)
            parts.append(vector[start : start + like.size].reshape(like.shape))
            start += like.size
        return type(self)(*parts)

    def by_name(self) -> dict[str, np.ndarray]:
        """Return the parameters as their priors name and scale them, in the order of `vector`."""
        return {
            "proportion": self.proportions,
            "coefficient": self.coefficients,
            "shape": self.shapes,
            "effect": self.effects,
            "noise_scale": np.exp(self.covariance[0]),
            "pattern": self.covariance[1:],
        }

    @classmethod
    def from_names(cls, values: Mapping[str, np.ndarray]) -> Self:
        """Invert `by_name`."""
        covariance = np.append(np.log(values["noise_scale"]), values["pattern"])
        curves = values["coefficient"], values["shape"]
        return cls(np.log(values["proportion"]), *curves, values["effect"], covariance)

    def curve_positions(self, cluster: int) -> np.ndarray:
        """Return where one cluster's coefficients, then its shapes, lie in `vector`."""
        positions = self.with_vector(np.arange(len(self.vector)))
        return np.append(positions.coefficients[cluster], positions.shapes[cluster])

    def take(self, clusters: np.ndarray) -> Self:
        """Keep, or reorder, clusters."""
        own = self.logits[clusters], self.coefficients[clusters], self.shapes[clusters]
        return type(self)(*own, self.effects, self.covariance)


@dataclass(frozen=True, eq=False)
class Structure:
    """The mean, covariance and tails of a mixture, on the samples of one design.

    Attributes
    ----------
    centred : bool
        Whether each gene has a free level. The likelihood is then that of the contrasts between
        its samples, and curves are given about their own mean over the samples.
    """

    design: Design
    mean: Curve
    covariance: Covariance
    tails: Tails
    centred: bool

    @cached_property
    def contrasts(self) -> np.ndarray:
        """Orthonormal rows that span what the likelihood sees: Helmert's, or the identity."""
        return _contrasts(len(self.design), self.centred)

    @cached_property
    def effect_basis(self) -> np.ndarray:
        """What a covariate can do, in rows: shift the gene (Eq. 1) or, if centred, each cell."""
        if not self.centred:
            return np.ones((1, len(self.design)))
        return self._centre(np.eye(len(self.design.cells))[:, self.design.cell], axis=1)

    @cached_property
    def linear_basis(self) -> np.ndarray:
        """The basis of a family with no nonlinear parameters, as (samples, coefficients)."""
        return self._centre(design_basis(np, self.mean, self.design), axis=-2)

    def basis(self, xp: Any, shapes: Array) -> Array:
        """Return the basis at the samples, with a leading axis for clusters if it has shapes."""
        if not self.mean.shape_size:
            return self.linear_basis
        return self._centre(design_basis(xp, self.mean, self.design, shapes), axis=-2)

    def means(self, xp: Any, coefficients: Array, shapes: Array) -> Array:
        """Return each cluster's mean in each sample."""
        if not self.mean.shape_size:
            return coefficients @ self.linear_basis.T
        return (self.basis(xp, shapes) * coefficients[..., None, :]).sum(axis=-1)

    def curves(self, coefficients: np.ndarray, shapes: np.ndarray, points: Design) -> np.ndarray:
        """Return the curves at any times and environments, as (..., clusters, points)."""
        return (self.basis_at(shapes, points) @ coefficients[..., None])[..., 0]

    def jacobian(self, parameters: Parameters, points: Design) -> np.ndarray:
        """Return the Jacobian of `curves` in each cluster's own coefficients, then its shapes."""
        coefficients, shapes = parameters.coefficients, parameters.shapes
        basis = self.basis_at(shapes, points)
        blocks = [np.broadcast_to(basis, (len(shapes), *basis.shape[-2:]))]
        for flat_step in _DIFFERENCE * np.eye(shapes[0].size):
            step = flat_step.reshape(shapes[0].shape)
            above, below = (self.curves(coefficients, shapes + s, points) for s in (step, -step))
            blocks.append((above - below)[..., None] / (2 * _DIFFERENCE))
        return np.concatenate(blocks, axis=-1)

    def whitener(self, xp: Any, matrix: Array) -> tuple[Array, Array]:
        """Return W, for which WᵀW is the precision, and the log determinant that goes with it."""
        root = xp.linalg.cholesky(seen(matrix, self.contrasts))
        return xp.linalg.solve(root, self.contrasts), 2 * xp.log(xp.diagonal(root)).sum()

    def simulate(
        self,
        rng: np.random.Generator,
        proportions: np.ndarray,
        means: np.ndarray,
        matrix: np.ndarray,
        genes: int,
    ) -> np.ndarray:
        """Draw genes from the mixture with these means and this covariance."""
        values = rng.normal(size=(genes, len(matrix))) @ np.linalg.cholesky(matrix).T
        values *= self.tails.draw_scales(rng, genes)[:, None]
        values += means[rng.choice(len(means), genes, p=proportions)]
        return self._centre(values, axis=1)

    def parameter_count(self, clusters: int, covariates: int) -> int:
        """Return the number of parameters that the data can determine, for AIC and BIC."""
        observed = map(self.design.observed, range(len(self.design.names)))
        per_cluster = sum(map(self.mean.count, observed)) - self.centred
        effects = covariates * (len(self.effect_basis) - self.centred)
        noise = _covariance_count(self.covariance, self.design, self.centred)
        return clusters * (per_cluster + 1) - 1 + effects + noise

    def basis_at(self, shapes: np.ndarray, points: Design) -> np.ndarray:
        """Return the basis at any times and environments, as (..., points, coefficients)."""
        # The samples come along, since curves are centred on their mean over them.
        times = np.append(self.design.times, points.times)
        environments = np.append(self.design.environments, points.environments)
        blocks = []
        for k, name in enumerate(self.design.names):
            here, observed = environments == name, self.design.observed(k)
            part = self.mean.basis(np, times[here], observed, shapes[..., k, :])
            blocks.append(np.zeros((*part.shape[:-2], len(times), part.shape[-1])))
            blocks[-1][..., here, :] = part
        samples, rest = np.split(np.concatenate(blocks, axis=-1), [len(self.design)], axis=-2)
        return rest - self.centred * samples.mean(axis=-2, keepdims=True)

    def _centre(self, array: Array, axis: int) -> Array:
        return array - array.mean(axis=axis, keepdims=True) if self.centred else array


def _contrasts(size: int, centred: bool) -> np.ndarray:
    if not centred:
        return np.eye(size)
    rank = np.arange(1, size)[:, None]
    return (np.tri(size - 1, size) - rank * np.eye(size)[1:]) / np.sqrt(rank * (rank + 1))


@lru_cache(maxsize=8)
def _covariance_count(covariance: Covariance, design: Design, centred: bool) -> int:
    """Cached, since a search tries each covariance with many means."""
    return covariance.count(design, _contrasts(len(design), centred))
