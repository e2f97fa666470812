"""Curves made of polynomials: Legendre's, B-splines, and straight lines between the times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander

from bayescycle.arrays import Array, with_constant
from bayescycle.curves.base import Curve
from bayescycle.curves.scales import SCALES


@dataclass(frozen=True)
class Legendre(Curve):
    """Legendre polynomials, μ(t) = Σ u_k P_k(t*) for k = 0..order, with t* in [−1, 1].

    Parameters
    ----------
    order : int
        The highest degree. An environment with too few times gets the highest that they determine.
    scale : {"linear", "log", "rank"}
        The scale of time. "log" and "rank" suit samples that crowd the start of the course.
    """

    order: int = 3
    scale: str = "linear"

    def __post_init__(self) -> None:
        self._check_whole("order", 0)
        self._check_choice("scale", SCALES)

    def basis(self, xp: Any, times: np.ndarray, observed: np.ndarray, shape: Array) -> Array:
        position = SCALES[self.scale](times, observed)
        return legvander(2 * position - 1, min(self.order, len(observed) - 1))


@dataclass(frozen=True)
class PerTime(Curve):
    """One free mean at each sampling time, joined by straight lines."""

    def basis(self, xp: Any, times: np.ndarray, observed: np.ndarray, shape: Array) -> Array:
        heights = np.eye(len(observed))
        heights[0] = 1
        return np.column_stack([np.interp(times, observed, row) for row in heights])


@dataclass(frozen=True)
class BSpline(Curve):
    """A B-spline, with its knots at quantiles of the sampling times.

    Parameters
    ----------
    functions : int
        The number of basis functions, at most one for each sampling time.
    degree : int
        The degree of the pieces, lowered if there are too few functions for it.
    scale : {"linear", "log", "rank"}
        The scale of time.
    """

    functions: int = 5
    degree: int = 3
    scale: str = "linear"

    def __post_init__(self) -> None:
        self._check_whole("functions", 2)
        self._check_whole("degree", 1)
        self._check_choice("scale", SCALES)

    def basis(self, xp: Any, times: np.ndarray, observed: np.ndarray, shape: Array) -> Array:
        from scipy import interpolate

        functions = min(self.functions, len(observed))
        if functions == 1:
            return np.ones((len(times), 1))
        degree = min(self.degree, functions - 1)
        scale = SCALES[self.scale]
        sites = np.quantile(scale(observed, observed), np.linspace(0, 1, functions))
        # Averaging neighbouring sites (de Boor) leaves a sampling time under every function.
        inner = [sites[k : k + degree].mean() for k in range(1, functions - degree)]
        knots = np.concatenate([np.zeros(degree + 1), inner, np.ones(degree + 1)])
        basis = interpolate.BSpline(knots, np.eye(functions), degree)(scale(times, observed))
        basis[:, 0] = 1  # the functions sum to 1, so this spans the same curves
        return basis


def natural_spline(x: Array, knots: np.ndarray, xp: Any = np) -> Array:
    """Return a basis of the cubic splines that are straight beyond their outer knots.

    The first two columns are 1 and a line, and each inner knot adds one.
    """
    knots = np.unique(knots)
    if len(knots) == 1:
        return xp.ones((x.shape[0], 1))
    x, knots = (x - knots[0]) / np.ptp(knots), (knots - knots[0]) / np.ptp(knots)
    cubes = xp.maximum(x[:, None] - knots, 0) ** 3
    differences = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return with_constant(xp, x[:, None], differences[:, :-1] - differences[:, -1:])
