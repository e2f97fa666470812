"""The log-likelihood's gradient in NumPy, so that a fit needs no compiler.

A name `by_x` holds a derivative with respect to x.
"""

import numpy as np

from bayescycle.curves.wave_table import interpolated_waves
from bayescycle.periods.estimation import likelihood
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.shared_noise import SharedNoise, loadings, own_precision
from bayescycle.periods.estimation.trajectory import WAVES, baselines, frame_derivative, wave_frame


def log_likelihood_and_gradient(
    problem: Problem, point: Point, pivot: float
) -> tuple[float, dict[str, np.ndarray]]:
    """Return the log-likelihood and its gradient; the entry for σ is the derivative in σ²."""
    observations, lags = problem.observations, problem.observations.lags
    period, sigma = problem.cultures(np, point)
    offsets = observations.times - observations.middle
    means, harmonics = baselines(point, offsets, problem.columns), []
    for order, (cosine, sine) in enumerate(WAVES[: problem.terms.harmonics], 1):
        framed = _framed_wave(observations.times, period / order, sigma, pivot)
        coefficients = point[cosine] + 1j * point[sine]
        means = means + (coefficients[:, None] * framed[0]).real
        harmonics.append((cosine, sine, coefficients, framed))
    residuals = (observations.filled - means) * lags.seen
    gradient, by_mean = _noise_gradient(problem, residuals, point)

    gradient |= {"level": by_mean.sum(-1), "slope": by_mean @ offsets}
    gradient |= {name: by_mean @ columns for name, columns in problem.columns.items()}
    by_culture = np.zeros((2, len(means)))
    for cosine, sine, coefficients, framed in harmonics:
        along, *by_wave = ((by_mean * part).sum(-1) for part in framed)
        gradient[cosine] = gradient.get(cosine, 0) + along.real
        gradient[sine] = gradient.get(sine, 0) - along.imag
        by_culture += (coefficients * by_wave).real
    for name, each in [("period", by_culture[0] / period[:, 0]), ("sigma", by_culture[1])]:
        gradient[name] = each if problem.shape(name) else each.sum()
    return float(likelihood.log_likelihood(np, lags, residuals, point)), gradient


def _framed_wave(
    times: np.ndarray, period: np.ndarray, sigma: np.ndarray, pivot: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The complex wave in its `wave_frame`, and its derivatives in log T and in σ²."""
    waves, by_log_period, by_variance = interpolated_waves(times, period, sigma)
    real, imaginary = wave_frame(np, waves.real, waves.imag, period, pivot)
    turn = 2j * np.pi * pivot / period
    by_log_period = by_log_period + waves * (frame_derivative(waves, by_log_period) + turn)
    by_variance = by_variance + waves * frame_derivative(waves, by_variance)
    frame = real + 1j * imaginary
    return frame * waves, frame * by_log_period, frame * by_variance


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

    for name in {"correlation", "replicate_correlation"} & set(point):
        moved = {**point, name: point[name] + 1e-30j}  # a complex step is exact to rounding
        innovations, log_determinant = likelihood.serial_noise(lags, moved).whiten(np, residuals)
        derivative = (by_scaled * weight * innovations.imag).sum() + log_determinant.imag
        gradient[name] = derivative * 1e30
    if "nu" in point:
        either = point["nu"] * np.array([1 - 1e-4, 1 + 1e-4])
        totals = (likelihood.shock_log_density(np, shocks, {"nu": either}) * seen).sum((1, 2))
        gradient["nu"] = (totals[1] - totals[0]) / (either[1] - either[0])
    return gradient, -likelihood.serial_noise(lags, point).whiten_transposed(by_scaled * weight)
