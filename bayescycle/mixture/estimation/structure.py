"""One choice of families, bound to a design, and the parameters that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from bayescycle.arrays import Array
from bayescycle.curves.base import Curve
from bayescycle.curves.fitting import design_basis
from bayescycle.data.design import Design
from bayescycle.mixture.estimation.layout import Layout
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
    spreads : array, shape (clusters,), or empty if the clusters share one spread
        The log of each cluster's SD, up to a constant.
    covariance : array
        As the covariance family defines them; the first is the log of the overall SD.
    """

    logits: np.ndarray
    coefficients: np.ndarray
    shapes: np.ndarray
    effects: np.ndarray
    spreads: np.ndarray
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

    @property
    def log_spreads(self) -> np.ndarray | None:
        """log s for each cluster, which sum to zero, or None if they share one spread."""
        return self.spreads - self.spreads.mean() if self.spreads.size else None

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
            "spread": self.spreads,
            "noise_scale": np.exp(self.covariance[0]),
            "pattern": self.covariance[1:],
        }

    @classmethod
    def from_names(cls, values: Mapping[str, np.ndarray]) -> Self:
        """Invert `by_name`."""
        covariance = np.append(np.log(values["noise_scale"]), values["pattern"])
        curves = values["coefficient"], values["shape"]
        return cls(
            np.log(values["proportion"]), *curves, values["effect"], values["spread"], covariance
        )

    def curve_positions(self, cluster: int) -> np.ndarray:
        """Return where one cluster's coefficients, then its shapes, lie in `vector`."""
        positions = self.with_vector(np.arange(len(self.vector)))
        return np.append(positions.coefficients[cluster], positions.shapes[cluster])

    def take(self, clusters: np.ndarray) -> Self:
        """Keep, or reorder, clusters."""
        own = self.logits[clusters], self.coefficients[clusters], self.shapes[clusters]
        spreads = self.spreads[clusters] if self.spreads.size else self.spreads
        return type(self)(*own, self.effects, spreads, self.covariance)


@dataclass(frozen=True, eq=False)
class Structure:
    """The mean, covariance and tails of a mixture, on the samples of one design.

    Attributes
    ----------
    spread : {"shared", "own"}
        Whether the genes of all clusters scatter alike about their curves.
    """

    layout: Layout
    mean: Curve
    covariance: Covariance
    tails: Tails
    spread: str = "shared"

    @property
    def design(self) -> Design:
        """The samples."""
        return self.layout.design

    @property
    def centred(self) -> bool:
        """Whether each gene has a free level. Curves are then measured from a baseline."""
        return self.layout.centred

    @property
    def contrasts(self) -> np.ndarray:
        """Orthonormal rows that span what the likelihood sees."""
        return self.layout.contrasts

    @property
    def dimensions(self) -> int:
        """The number of those contrasts."""
        return len(self.design) - self.layout.free.shape[1]

    @cached_property
    def effect_basis(self) -> np.ndarray:
        """What a covariate can do, in rows: shift the gene (Eq. 1) or, if centred, each cell."""
        if not self.centred:
            return np.ones((1, len(self.design)))
        return self.layout.relative_basis(self.design.membership).T

    @cached_property
    def linear_basis(self) -> np.ndarray:
        """The basis of a family with no nonlinear parameters, as (samples, coefficients)."""
        return self.layout.relative_basis(self._linear_columns)

    @cached_property
    def _linear_columns(self) -> np.ndarray:
        return design_basis(np, self.mean, self.design)

    def basis(self, xp: Any, shapes: Array) -> Array:
        """Return the basis at the samples, with a leading axis for clusters if it has shapes."""
        if not self.mean.shape_size:
            return self.linear_basis
        return self.layout.relative_basis(design_basis(xp, self.mean, self.design, shapes))

    def matrix(self, xp: Any, covariance: Array) -> Array:
        """Return Σ for these parameters of the covariance, under the samples' weights."""
        return self.covariance.matrix(xp, covariance, self.design, self.layout.weights)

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
        """Return W, for which WᵀW is the precision, and the log determinant that goes with it.

        This is the plain form, for a graph. `Factors` finds the same more quickly.
        """
        root = xp.linalg.cholesky(seen(matrix, self.contrasts))
        return xp.linalg.solve(root, self.contrasts), 2 * xp.log(xp.diagonal(root)).sum()

    def simulate(
        self,
        rng: np.random.Generator,
        proportions: np.ndarray,
        means: np.ndarray,
        matrix: np.ndarray,
        variances: np.ndarray,
        log_spreads: np.ndarray | None = None,
    ) -> np.ndarray:
        """Draw a gene for each of the `variances` g, from the mixture with these parameters."""
        genes = len(variances)
        values = rng.normal(size=(genes, len(matrix))) @ np.linalg.cholesky(matrix).T
        scales = self.tails.draw_scales(rng, genes) * np.sqrt(variances)
        labels = rng.choice(len(means), genes, p=proportions)
        if log_spreads is not None:
            scales *= np.exp(log_spreads)[labels]
        return self.layout.relative(values * scales[:, None] + means[labels])

    def parameter_count(self, clusters: int, covariates: int) -> int:
        """Return the number of parameters that the data can determine, for AIC and BIC."""
        layout, baselines = self.layout, self.layout.baseline.shape[1]
        curves = np.unique(self.design.environment[layout.has_curve(self.design)])
        per_cluster = sum(self.mean.count(self.design.observed(k)) for k in curves)
        per_cluster -= 0 if layout.relative_to == "reference" else baselines
        effects = covariates * (len(self.effect_basis) - baselines)
        noise = _covariance_count(self.covariance, layout)
        spreads = (clusters - 1) * (self.spread == "own")
        return clusters * (per_cluster + 1) - 1 + effects + noise + spreads

    def basis_at(self, shapes: np.ndarray, points: Design) -> np.ndarray:
        """Return the basis at any times and environments, as (..., points, coefficients)."""
        design, mean = self.design, self.mean
        # Curves are measured from a baseline among the samples.
        samples = (
            design_basis(np, mean, design, shapes) if mean.shape_size else self._linear_columns
        )
        basis = np.zeros((*samples.shape[:-2], len(points), samples.shape[-1]))
        for name in set(points.names) & set(design.names):
            k, here = design.names.index(name), points.environments == name
            part = mean.basis(np, points.times[here], design.observed(k), shapes[..., k, :])
            basis[..., here, self._columns[k]] = part
        return self.layout.relative_basis(samples, basis, points)

    @cached_property
    def _columns(self) -> list[slice]:
        """Where each environment's coefficients lie."""
        series = [self.design.observed(k) for k in range(len(self.design.names))]
        shape = np.zeros(self.mean.shape_size)
        widths = [self.mean.basis(np, times, times, shape).shape[-1] for times in series]
        return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]


@lru_cache(maxsize=8)
def _covariance_count(covariance: Covariance, layout: Layout) -> int:
    """Cached, since a search tries each covariance with many means."""
    return covariance.count(layout.design, layout.free)
