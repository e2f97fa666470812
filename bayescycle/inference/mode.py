"""The search for the mode of a log density."""

from collections.abc import Callable
from typing import Any

import numpy as np

# The search has arrived once a further gradient step would be this short, in standard errors.
_ARRIVED = 0.05


def find_mode(
    log_density: Callable[[np.ndarray], Any],
    size: int,
    *,
    bounds: np.ndarray | None = None,
    with_gradient: bool = True,
    tolerance: float = 1e-4,
    iterations: int = 500,
) -> tuple[np.ndarray, bool]:
    """Climb from the origin by L-BFGS-B. Return the position, and whether it is a maximum.

    Parameters
    ----------
    log_density : callable
        Takes a position, in units of about a standard error from the start, so that the search is
        the same in any units of the data. Returns the value and, `with_gradient`, its gradient.
    size : int
        The number of coordinates.
    bounds : array, shape (size, 2), optional
    with_gradient : bool
        False takes the gradient by finite differences.
    tolerance : float
        The largest component of the gradient at which to stop.
    iterations : int
    """
    from scipy.optimize import minimize

    origin = np.zeros(size)
    at_start = log_density(origin)[0] if with_gradient else log_density(origin)

    def loss(position: np.ndarray) -> Any:
        # Measured from the start, so that the rule for stopping ignores the density's constant.
        if not with_gradient:
            return at_start - log_density(position)
        value, gradient = log_density(position)
        return at_start - value, -gradient

    options = {"maxiter": iterations, "ftol": 1e-13, "gtol": tolerance, "maxcor": 15, "eps": 1e-5}
    found = minimize(
        loss, origin, jac=with_gradient or None, method="L-BFGS-B", bounds=bounds, options=options
    )
    further = found.x - found.jac
    further = further if bounds is None else further.clip(*bounds.T)
    return found.x, bool(np.abs(further - found.x).max() < _ARRIVED)
