"""Least squares over blocks of observations, each with its own parameters and some shared ones.

The normal matrix is block diagonal but for the shared rows and columns. Eliminating each block's
own parameters keeps time and memory linear in the number of blocks. Leading axes of arrays hold
separate problems.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


def invert(matrix: np.ndarray) -> np.ndarray:
    """Invert normal matrices in any units; an undetermined parameter gets a vast variance."""
    size = np.sqrt(np.diagonal(matrix, axis1=-2, axis2=-1).clip(1e-100))
    sizes = size[..., :, None] * size[..., None, :]
    return np.linalg.inv(matrix / sizes + 1e-13 * np.eye(matrix.shape[-1])) / sizes


@dataclass(frozen=True)
class BlockCovariance:
    """A covariance in which each block's errors are its own part plus `coupling` × a shared part.

    Attributes
    ----------
    own : array, shape (..., blocks, k, k)
    coupling : array, shape (..., blocks, k, m)
    shared : array, shape (..., m, m)
    """

    own: np.ndarray
    coupling: np.ndarray
    shared: np.ndarray

    def within(self, slots: int | None = None) -> np.ndarray:
        """Return the covariance within each block, (..., blocks, k, k), or of its first `slots`."""
        own, coupling = self.own[..., :slots, :slots], self.coupling[..., :slots, :]
        # One product for all blocks reads a large shared part once, and not once for each.
        *outer, blocks, rows, size = coupling.shape
        moved = coupling.reshape(*outer, blocks * rows, size) @ self.shared
        return own + moved.reshape(*moved.shape[:-2], blocks, rows, size) @ coupling.mT

    def between(self, blocks: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Return the dense covariance of some parameters, each given by its block and its slot."""
        coupling = self.coupling[..., blocks, slots, :]
        own = self.own[..., blocks[:, None], slots[:, None], slots] * (blocks[:, None] == blocks)
        return own + coupling @ self.shared @ coupling.mT

    def with_each(self, blocks: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Return the covariance of every parameter with each of some, (blocks, k, some)."""
        columns = self.coupling @ (self.shared @ self.coupling[blocks, slots].T)
        columns[blocks, :, np.arange(len(slots))] += self.own[blocks, :, slots]
        return columns

    def dot(self, vector: np.ndarray) -> np.ndarray:
        """Multiply a vector (blocks, k) by the covariance; its entries for a shared slot add up."""
        shared = self.shared @ np.einsum("gkm,gk->m", self.coupling, vector)
        return np.einsum("gkl,gl->gk", self.own, vector) + self.coupling @ shared


@dataclass(frozen=True)
class BlockDesign:
    """A Jacobian (..., blocks, observations, k), with rows of zeros for missing observations.

    The slots in `own` are parameters of each block, those in `shared` are common to all blocks,
    and any others are fixed.
    """

    jacobian: np.ndarray
    own: list[int]
    shared: list[int]

    @cached_property
    def own_columns(self) -> np.ndarray:
        return self.jacobian[..., self.own]

    @cached_property
    def own_inverse(self) -> np.ndarray:
        return invert(self.own_columns.mT @ self.own_columns)

    def regress(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Regress columns on each block's own; return the coefficients and what is left."""
        coefficients = self.own_inverse @ (self.own_columns.mT @ columns)
        return coefficients, columns - self.own_columns @ coefficients

    @cached_property
    def eliminated(self) -> tuple[np.ndarray, np.ndarray]:
        """The shared columns, regressed on each block's own."""
        return self.regress(self.jacobian[..., self.shared])

    @cached_property
    def shared_information(self) -> np.ndarray:
        """What each block says about the shared parameters once its own are fitted."""
        return self.eliminated[1].mT @ self.eliminated[1]

    def assemble(self, own: np.ndarray, pull: np.ndarray, shared: np.ndarray) -> BlockCovariance:
        """Lay out a covariance over all slots; own parameters fall by `pull` × shared errors."""
        *blocks, _, size = self.jacobian.shape
        own_slots = np.array(self.own)
        full = np.zeros((*blocks, size, size))
        full[..., own_slots[:, None], own_slots] = own
        coupling = np.zeros((*blocks, size, shared.shape[-1]))
        coupling[..., own_slots, :] = -pull
        coupling[..., self.shared, range(len(self.shared))] = 1
        return BlockCovariance(full, coupling, shared)

    def inverse_information(self) -> BlockCovariance:
        """Return (VᵀV)⁻¹."""
        shared = invert(self.shared_information.sum(-3))
        return self.assemble(self.own_inverse, self.eliminated[0], shared)


def sandwich(design: BlockDesign, sse: np.ndarray, counts: np.ndarray) -> BlockCovariance:
    """Return Eq. 2 of Liu et al. (2004), from each block's sum of squares and its size.

    Σ = (VᵀV)⁻¹ [Σ_g sse_g / (n_g − δ_g) V_gᵀV_g] (VᵀV)⁻¹, where δ_g = tr(V_g (VᵀV)⁻¹ V_gᵀ).
    """
    information = design.shared_information
    bread = invert(information.sum(-3))
    leverage = len(design.own) + (information * bread[..., None, :, :]).sum((-2, -1))
    variances = (sse / (counts - leverage))[..., None, None]
    shared = bread @ (variances * information).sum(-3) @ bread
    return design.assemble(variances * design.own_inverse, design.eliminated[0], shared)
