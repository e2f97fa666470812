"""Fisher scoring for any covariance V(θ) whose first parameter is the log of its overall scale."""

from collections.abc import Callable

import numpy as np

type Model = Callable[[np.ndarray], np.ndarray]

_DIFFERENCE = 1e-7
_LONGEST_STEP = 1.5
# Correlations and shares are within 1e-5 of their limits here, and V is still well conditioned.
_BOUND = 12.0


def score_steps(
    model: Model, parameters: np.ndarray, scatter: np.ndarray, steps: int
) -> np.ndarray:
    """Lower log det V + tr(V⁻¹ scatter) by up to `steps` steps, none of which can raise it."""
    matrix = model(parameters)
    misfit, whitener, scale = profile(matrix, scatter)
    for _ in range(steps if len(parameters) > 1 else 0):
        direction, promise = _direction(model, parameters, matrix, whitener, scatter / scale)
        if promise < 1e-13:
            break
        for length in 0.25 ** np.arange(8):
            trial = parameters + length * direction
            trial[1:] = trial[1:].clip(-_BOUND, _BOUND)
            trial_matrix = model(trial)
            outcome = profile(trial_matrix, scatter)
            if outcome[0] < misfit:
                parameters, matrix, (misfit, whitener, scale) = trial, trial_matrix, outcome
                break
        else:
            break
    return np.concatenate([[parameters[0] + np.log(scale) / 2], parameters[1:]])


def profile(matrix: np.ndarray, scatter: np.ndarray) -> tuple[float, np.ndarray, float]:
    """Return the misfit at the best multiple of `matrix`, its whitener, and that multiple."""
    try:
        root = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return np.inf, np.eye(len(matrix)), 1.0
    whitener = np.linalg.inv(root)
    scale = max(np.vdot(whitener @ scatter, whitener) / len(matrix), np.finfo(float).tiny)
    return 2 * np.log(root.diagonal()).sum() + len(matrix) * np.log(scale), whitener, scale


def _direction(
    model: Model,
    parameters: np.ndarray,
    matrix: np.ndarray,
    whitener: np.ndarray,
    scatter: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Return the scoring step with the scale profiled out, and the gain that it promises."""
    size = len(matrix)
    nudged = parameters + _DIFFERENCE * np.eye(len(parameters))[1:]
    derivatives = (np.array([model(row) for row in nudged]) - matrix) / _DIFFERENCE
    derivatives = (whitener @ derivatives @ whitener.T).reshape(len(nudged), -1)
    derivatives[:, :: size + 1] -= derivatives[:, :: size + 1].mean(axis=1, keepdims=True)
    score = derivatives @ (whitener @ scatter @ whitener.T).ravel()
    # A parameter that presses on its bound must not hold the others back.
    free = (np.abs(parameters[1:]) < _BOUND) | (score * parameters[1:] < 0)
    derivatives, score = derivatives * free[:, None], score * free
    # Damping by the score shortens the step along flat directions only.
    damping = np.abs(score) / _LONGEST_STEP + 1e-9
    step = np.linalg.solve(derivatives @ derivatives.T + np.diag(damping), score)
    step *= _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)
    return np.concatenate([[0], step]), step @ score


def identifiable(model: Model, size: int) -> int:
    """Return the rank of the map from parameters to V, at a point with nothing special about it."""
    point = np.random.default_rng(0).uniform(0.2, 0.6, size) * (-1) ** np.arange(size)
    point /= max(1, np.sqrt(size) / 4)
    upper = np.triu_indices(len(model(point)))
    derivatives = [
        (model(point + nudge) - model(point - nudge))[upper] for nudge in 1e-5 * np.eye(size)
    ]
    return int(np.linalg.matrix_rank(np.array(derivatives), rtol=1e-8))
