"""The log-likelihood's gradient in NumPy, so that a fit needs no compiler.

A name `by_x` holds a derivative with respect to x.
"""

import numpy as np

from bayescycle.periods.estimation import likelihood
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.shared_noise import SharedNoise, loadings, own_precision
from bayescycle.periods.estimation.trajectory import WAVES, FramedWave, baselines


def log_likelihood_and_gradient(
    problem: Problem, point: Point, waves: list[FramedWave]
) -> tuple[float, dict[str, np.ndarray]]:
    """Return the log-likelihood and its gradient; the entry for σ is the derivative in σ².

    `waves` are those of `problem.waves` at the point.
    """
    observations, lags = problem.observations, problem.observations.lags
    offsets, harmonics = (
        observations.times - observations.middle,
        list(zip(WAVES, waves, strict=False)),
    )
    means = baselines(point, offsets, problem.columns)
    for (cosine, sine), wave in harmonics:
        means = (
            means
            + point[cosine][:, None] * wave.value.real
            - point[sine][:, None] * wave.value.imag
        )
    residuals = (observations.filled - means) * lags.seen
    gradient, by_mean = _noise_gradient(problem, residuals, point)

    gradient |= {"level": by_mean.sum(-1), "slope": by_mean @ offsets}
    gradient |= {name: by_mean @ columns for name, columns in problem.columns.items()}
    by_culture = np.zeros((2, len(means)))
    for (cosine, sine), wave in harmonics:
        along = (by_mean * wave.value).sum(-1)
        gradient[cosine] = gradient.get(cosine, 0) + along.real
        gradient[sine] = gradient.get(sine, 0) - along.imag
        coefficients = point[cosine] + 1j * point[sine]
        by_culture += (coefficients * (by_mean * wave.derivatives).sum(-1)).real
    gradient |= problem.culture_gradient(point, *by_culture)
    return float(likelihood.log_likelihood(np, lags, residuals, point)), gradient


def _noise_gradient(
    problem: Problem, residuals: np.ndarray, point: Point
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The log-likelihood's derivatives in the noise parameters, and in the means."""
    lags, seen = problem.observations.lags, problem.observations.lags.seen
    weight, factors = own_precision(np, point), SharedNoise.of(np, point)
    scaled = likelihood.serial_noise(lags, point).whiten(np, residuals)[0] * weight
    shocks = factors.whiten(np, seen, scaled)
    by_shocks = -likelihood.shock_derivatives(shocks, point)[0]
    by_scaled, gradient = factors.gradient(seen, scaled, by_shocks, point)

    by_log_weight = (by_scaled * scaled).sum(-1) + problem.observations.counts
    by_log_weight += gradient.pop("log_precision", 0)
    by_noise = -by_log_weight / point["noise"]
    gradient["noise"] = np.atleast_1d(problem.variances.combine(by_noise, np.sum))
    if "loading" in point:
        loading = loadings(point)
        by_loading = gradient["loading"] + by_log_weight * loading / (1 + loading**2)
        gradient |= {
            "loading": by_loading * point["factor"],
            "factor": by_loading @ point["loading"],
        }

    for name in set(likelihood.CORRELATIONS) & set(point):
        moved = {**point, name: point[name] + 1e-30j}  # a complex step is exact to rounding
        innovations, log_determinant = likelihood.serial_noise(lags, moved).whiten(np, residuals)
        derivative = (by_scaled * weight * innovations.imag).sum() + log_determinant.imag
        gradient[name] = derivative * 1e30
    if "nu" in point:
        either = point["nu"] * np.array([1 - 1e-4, 1 + 1e-4])
        totals = (likelihood.shock_log_density(np, shocks, {"nu": either}) * seen).sum((1, 2))
        gradient["nu"] = (totals[1] - totals[0]) / (either[1] - either[0])
    return gradient, -likelihood.serial_noise(lags, point).whiten_transposed(by_scaled * weight)
