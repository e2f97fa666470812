"""Curves over all environments at once, and the search for their nonlinear parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayescycle.arrays import Array
from bayescycle.curves.base import Curve
from bayescycle.data.design import Design

_DIFFERENCE = 1e-6
# Beyond this every built-in shape has reached its limit, and the search would only drift.
_BOUND = 6.0
_CANDIDATES = 6
_DAMPINGS = np.array([1e-6, 1e-3, 3e-2, 1.0])


def design_basis(xp: Any, curve: Curve, design: Design, shapes: Array = None) -> Array:
    """Return the basis of every environment side by side, as (..., samples, coefficients).

    `shapes` is (..., environments, shape_size); a linear curve needs none, and gives NumPy.
    """
    if not curve.shape_size:
        xp, shapes = np, np.zeros((len(design.names), 0))
    blocks = [_block(xp, curve, design, k, shapes[..., k, :]) for k in range(len(design.names))]
    return xp.concatenate(blocks, axis=-1)


def _block(xp: Any, curve: Curve, design: Design, environment: int, shape: Array) -> Array:
    """Return one environment's basis over all samples, with zeros for those of the others."""
    observed = design.observed(environment)
    placement = (design.times[:, None] == observed) & (design.environment == environment)[:, None]
    return placement.astype(float) @ curve.basis(xp, observed, observed, shape)


def fit_curves(
    curve: Curve,
    design: Design,
    targets: np.ndarray,
    whitener: np.ndarray,
    shapes: np.ndarray | None = None,
    steps: int = 2,
    search: bool = False,
) -> np.ndarray:
    """Return the shapes that lower |targets_j − whitener @ mean_j|² for each cluster j.

    The linear coefficients are profiled out, and no cluster's fit gets worse.

    Parameters
    ----------
    targets : array, shape (clusters, r)
    whitener : array, shape (r, samples)
    shapes : array, shape (clusters, environments, shape_size), optional
        The current values.
    steps : int
        The most Levenberg–Marquardt steps to take.
    search : bool
        Whether to try the family's whole grid of starts first, as is done when `shapes` is None.
    """
    if shapes is None:
        shapes, search = np.zeros((len(targets), len(design.names), curve.shape_size)), True
    if not curve.shape_size:
        return shapes
    if search:
        shapes = shapes.copy()
        for k in range(len(design.names)):
            shapes[:, k] = _search(curve, design, targets, whitener, shapes, k)

    def residuals(trials: np.ndarray) -> np.ndarray:
        trials = trials.reshape(*trials.shape[:2], len(design.names), -1)
        basis = whitener @ design_basis(np, curve, design, trials)
        return _unexplained(basis, targets[:, None, :, None])[..., 0]

    return descend(residuals, shapes.reshape(len(targets), -1), steps)[0].reshape(shapes.shape)


def descend(
    residuals: Callable[[np.ndarray], np.ndarray], points: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Take Levenberg–Marquardt steps in many problems at once; return the points and misfits.

    `points` is (..., k), and `residuals` takes (..., trials, k) to (..., trials, r).
    """
    identity = np.eye(points.shape[-1])
    points = points[..., None, :]
    for _ in range(max(steps, 1)):
        around = residuals(points + _DIFFERENCE * np.vstack([0 * identity[0], identity]))
        here = around[..., :1, :]
        derivatives, misfit = (around[..., 1:, :] - here) / _DIFFERENCE, (here**2).sum(-1)
        curvature, gradient = derivatives @ derivatives.mT, derivatives @ here.mT
        least = 1e-12 * (derivatives**2).sum(axis=(-2, -1))[..., None] + 1e-300
        damping = (_DAMPINGS * misfit + least)[..., None, None] * identity
        moves = np.linalg.solve(curvature[..., None, :, :] + damping, -gradient[..., None, :, :])
        trials = (points + moves[..., 0].clip(-1, 1)).clip(-_BOUND, _BOUND)
        misfits = np.concatenate([misfit * (1 - 1e-12), (residuals(trials) ** 2).sum(-1)], axis=-1)
        best = np.nanargmin(misfits, axis=-1, keepdims=True)
        if not best.any():
            break
        points = np.take_along_axis(np.concatenate([points, trials], -2), best[..., None], -2)
    return points[..., 0, :], np.nanmin(misfits, axis=-1)


def _search(
    curve: Curve,
    design: Design,
    targets: np.ndarray,
    whitener: np.ndarray,
    shapes: np.ndarray,
    environment: int,
) -> np.ndarray:
    """Return one environment's best shapes, from the current ones and the best few starts."""
    blocks = [_block(np, curve, design, k, shapes[:, k]) for k in range(len(design.names))]
    blocks[environment] = 0 * blocks[environment][..., :1]
    rest = _unexplained(whitener @ np.concatenate(blocks, axis=-1), np.eye(len(whitener)))
    rest_whitener, rest_targets = rest @ whitener, rest @ targets[..., None]

    def residuals(trials: np.ndarray) -> np.ndarray:
        basis = rest_whitener[:, None, None] @ _block(np, curve, design, environment, trials)
        return _unexplained(basis, rest_targets[:, None, None])[..., 0]

    starts = curve.starts(design.observed(environment))
    ranked = (residuals(starts[None, None])[:, 0] ** 2).sum(-1).argsort(axis=1)
    candidates = np.hstack([shapes[:, None, environment], starts[ranked[:, :_CANDIDATES]]])
    candidates, misfits = descend(residuals, candidates, 3)
    return candidates[np.arange(len(targets)), misfits.argmin(axis=1)]


def _unexplained(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the residuals of least squares, for bases that may have redundant columns."""
    gram = basis.mT @ basis
    ridge = 1e-11 * np.trace(gram, axis1=-2, axis2=-1)[..., None, None] + 1e-300
    return values - basis @ np.linalg.solve(
        gram + ridge * np.eye(gram.shape[-1]), basis.mT @ values
    )
