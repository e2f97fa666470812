"""The posterior mode of one environment: a global least-squares start, then a local ascent."""

from dataclasses import dataclass

import numpy as np

from bayescycle.curves.quadrature import wave
from bayescycle.linear.moderation import shrink_logs
from bayescycle.periods.estimation.ascent import ascend
from bayescycle.periods.estimation.least_squares import fit_each, fit_shared
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import (
    AMPLITUDE,
    INTERCEPT,
    SLOPE,
    as_curves,
    trajectories,
    wave_frame,
)


@dataclass(frozen=True, eq=False)
class Mode:
    """The free variables at the mode, and whether the search converged.

    `pivot` is the time, amid the data, at which the waves' coefficients read their phase.
    """

    point: dict[str, np.ndarray]
    pivot: float
    converged: bool = True


def least_squares(problem: Problem, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least-squares curves of values (..., genes, samples), with sums of squares."""
    fit = fit_shared if problem.periods == "shared" else fit_each
    fits = fit(problem.observations.times, values, problem.bounds)
    return as_curves(fits), fits.sse


def weighted_least_squares(
    problem: Problem, values: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `least_squares`, with each gene's residuals measured against its own `scale`."""
    curves, sse = least_squares(problem, values / scale[:, None])
    curves[:, [AMPLITUDE, INTERCEPT, SLOPE]] *= scale[:, None]
    return curves, sse * scale**2


def posterior_mode(problem: Problem) -> Mode:
    """Return the mode of the posterior, in the parameters' own units."""
    start = starting_point(problem)
    point, converged = ascend(problem, start.point, start.pivot, with_priors=True)
    return Mode(point, start.pivot, converged)


def starting_point(problem: Problem) -> Mode:
    """Return the global least-squares fit, weighted if the genes have variances of their own."""
    observations = problem.observations
    spread = np.nanstd(observations.values, axis=1)
    scale = spread
    for _ in range(2 if problem.periods == "shared" else 1):
        weighing = problem.variances.scales(scale)
        curves, sse = weighted_least_squares(problem, observations.values, weighing)
        variances = sse / observations.counts + (1e-3 * spread) ** 2
        scale = np.sqrt(shrink_logs(variances, observations.counts - 4)[0])

    period, sigma, amplitude, phase, intercept, slope = curves.T
    cultures = slice(1) if problem.periods == "shared" else slice(None)
    waves = wave(observations.times, period[cultures, None], sigma[cultures, None])
    power = np.abs(waves) ** 2 + 1e-100
    pivot = float((power * observations.times).sum() / power.sum())
    x, y = wave_frame(np, waves.real, waves.imag, period[cultures, None], pivot)
    coefficients = amplitude * np.exp(1j * phase) / (x + 1j * y)[:, 0]

    standardised = (
        (observations.filled - trajectories(observations.times, curves))
        * observations.seen
        / scale[:, None]
    )
    vectors, sizes, _ = np.linalg.svd(standardised, full_matrices=False)
    factor = vectors[:, 0] * np.sqrt(max(sizes[0] ** 2 / len(observations.times) - 1, 0.1))
    factor = np.copysign(1, factor.sum()) * factor.clip(-0.9, 0.9)
    guesses = {
        "period": period[cultures],
        "sigma": sigma[cultures],
        "cosine": coefficients.real,
        "sine": coefficients.imag,
        "level": intercept + slope * observations.middle,
        "slope": slope,
        "noise": np.sqrt(problem.variances.combine(scale**2, np.mean)),
        "wave_size": 1.0,
        "factor": 1.0,
        "loading": factor / np.sqrt(1 - factor**2),
        "correlation": 0.2,
        "replicate_correlation": 0.2,
        "wobble": 1 / np.sqrt(10 + (np.abs(coefficients / scale) ** 2).sum()),
        "nu": 8.0,
    }
    point = {name: np.reshape(guesses[name], problem.shape(name)) for name in problem.priors}
    return Mode(point, pivot)
