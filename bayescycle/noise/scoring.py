"""Fisher scoring for any covariance Σ(θ) whose first parameter is the log of its overall scale."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayescycle.data.design import Design
from bayescycle.noise.factors import Factors
from bayescycle.noise.tangents import Tangents, block_sums, row_sums

_LONGEST_STEP = 1.5
# Correlations and shares are within 1e-5 of their limits here, and Σ is still well conditioned.
_BOUND = 12.0

type Factorise = Callable[[np.ndarray], Factors]
"""Takes θ to the factors of Σ at an overall scale of 1."""

type Slopes = Callable[[np.ndarray], tuple[float, Tangents]]
"""Takes θ to a factor and to tangents over the cells. Their products are the derivatives of that
Σ in all but the first parameter, up to multiples of itself."""


class Profile(NamedTuple):
    """The misfit at the best multiple of a matrix, the matrix's factors, and that multiple."""

    misfit: float
    factors: Factors | None
    scale: float


def profile(factorise: Factorise, parameters: np.ndarray, scatter: np.ndarray) -> Profile:
    """Fit the overall scale. A matrix that is not positive definite has an infinite misfit."""
    try:
        factors = factorise(parameters)
    except np.linalg.LinAlgError:
        return Profile(np.inf, None, 1.0)
    scale = max(np.vdot(factors.precision, scatter) / factors.dimensions, np.finfo(float).tiny)
    return Profile(factors.log_determinant + factors.dimensions * np.log(scale), factors, scale)


def score_steps(
    factorise: Factorise,
    slopes: Slopes,
    parameters: np.ndarray,
    design: Design,
    scatter: np.ndarray,
    steps: int,
) -> np.ndarray:
    """Lower log det Σ + tr(Q scatter) by up to `steps` steps, none of which can raise it."""
    best = profile(factorise, parameters, scatter)
    for _ in range(steps if len(parameters) > 1 else 0):
        if best.factors is None:
            break
        factor, tangents = slopes(parameters)
        by_cell = factor * row_sums(best.factors.precision, design.cell)
        precision, dimensions = row_sums(by_cell.T, design.cell), best.factors.dimensions
        score = tangents.along(by_cell @ scatter @ by_cell.T / (factor * best.scale) - precision)
        direction = _direction(parameters[1:], score, _information(tangents, precision, dimensions))
        if direction @ score < 1e-13:
            break
        for length in 0.25 ** np.arange(8):
            trial = parameters.copy()
            trial[1:] = (trial[1:] + length * direction).clip(-_BOUND, _BOUND)
            outcome = profile(factorise, trial, scatter)
            if outcome.misfit < best.misfit:
                parameters, best = trial, outcome
                break
        else:
            break
    return np.append(np.log(best.scale) / 2, parameters[1:])


def identifiable(
    factorise: Factorise,
    slopes: Slopes,
    size: int,
    design: Design,
) -> int:
    """Return the rank of the information, at a point with nothing special about it."""
    if size == 1:
        return 1
    point = np.random.default_rng(0).uniform(0.2, 0.6, size) * (-1) ** np.arange(size)
    point /= max(1, np.sqrt(size) / 4)
    factors, (factor, tangents) = factorise(point), slopes(point)
    precision = factor * block_sums(factors.precision, design.cell)
    sizes = np.linalg.eigvalsh(_information(tangents, precision, factors.dimensions))
    return 1 + int(np.count_nonzero(sizes > 1e-13 * max(sizes[-1], factors.dimensions)))


def _information(tangents: Tangents, precision: np.ndarray, dimensions: int) -> np.ndarray:
    """Twice the Fisher information, with the scale profiled out."""
    traces = tangents.along(precision)
    return tangents.information(precision) - np.outer(traces, traces) / dimensions


def _direction(parameters: np.ndarray, score: np.ndarray, information: np.ndarray) -> np.ndarray:
    # A parameter that presses on its bound must not hold the others back.
    free = (np.abs(parameters) < _BOUND) | (score * parameters < 0)
    information, score = information * np.outer(free, free), score * free
    # Damping by the score shortens the step along flat directions only.
    damping = np.abs(score) / _LONGEST_STEP + 1e-9
    step = np.linalg.solve(information + np.diag(damping), score)
    return step * _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)
