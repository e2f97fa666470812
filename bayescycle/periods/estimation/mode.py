"""The posterior mode of one environment: a global least-squares start, then a local ascent."""

from dataclasses import dataclass

import numpy as np

from bayescycle.curves.quadrature import wave
from bayescycle.inference.sandwich import BlockDesign, invert
from bayescycle.linear.moderation import shrink_logs
from bayescycle.periods.estimation.ascent import ascend
from bayescycle.periods.estimation.least_squares import fit_each, fit_shared
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import (
    AMPLITUDES,
    INTERCEPT,
    PERIOD,
    PHASES,
    SIGMA,
    SLOPE,
    WAVES,
    as_curves,
)

_HARMONIC_STEPS = 4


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
    times, terms = problem.observations.times, problem.terms
    if terms.is_papers:
        fits = fit(times, values, problem.bounds)
        return as_curves(fits), fits.sse
    fits = fit(times, values, problem.bounds, np.c_[terms.trend(times), terms.matrix(times)])
    curves, sse = _linear_fit(problem, values, np.stack([fits.period, fits.sigma], axis=-1))
    # The search knows one harmonic. The second moves the period and σ a little from there.
    for _ in range(_HARMONIC_STEPS * (terms.harmonics > 1)):
        moved, new = _linear_fit(problem, values, _gauss_newton_step(problem, values, curves))
        better = _over_sharers(problem, new - sse, axis=-1) < 0
        curves, sse = np.where(better[..., None], moved, curves), np.where(better, new, sse)
    return curves, sse


def _over_sharers(problem: Problem, array: np.ndarray, axis: int) -> np.ndarray:
    """Sum over the genes, if they share a period."""
    return array.sum(axis, keepdims=True) if problem.periods == "shared" else array


def _linear_fit(
    problem: Problem, values: np.ndarray, cultures: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares curves and their sums of squares, given each gene's period and σ."""
    seen, filled = ~np.isnan(values), np.nan_to_num(values)
    harmonics = list(zip(AMPLITUDES, PHASES, strict=True))[: problem.terms.harmonics]
    curves = np.zeros(
        (*values.shape[:-1], problem.named_slots + sum(problem.terms.widths.values()))
    )
    curves[..., :2], curves[..., [amplitude for amplitude, _ in harmonics]] = cultures, 1
    # At amplitude 1 and phase 0, their two derivatives are the columns of K cos φ and K sin φ.
    columns = problem.linearise(curves)[1][..., problem.linear_slots] * seen[..., None]
    coefficients = np.matvec(invert(columns.mT @ columns), np.vecmat(filled, columns))
    curves[..., problem.linear_slots] = coefficients
    for amplitude, phase in harmonics:
        released = curves[..., amplitude] + 1j * curves[..., phase]
        curves[..., amplitude], curves[..., phase] = abs(released), np.angle(released) % (2 * np.pi)
    return curves, ((filled - np.matvec(columns, coefficients)) ** 2).sum(-1)


def _gauss_newton_step(problem: Problem, values: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """The next period and σ of each gene, within their bounds."""
    means, jacobian = problem.linearise(curves)
    (low, high), largest = problem.bounds.period, problem.bounds.sigma
    jacobian[..., :2] *= [low < high, largest > 0]
    jacobian *= ~np.isnan(values)[..., None]
    left = BlockDesign(jacobian, problem.linear_slots, [PERIOD, SIGMA]).eliminated[1]
    scores = _over_sharers(problem, np.vecmat(np.nan_to_num(values) - means, left), axis=-2)
    step = np.matvec(invert(_over_sharers(problem, left.mT @ left, axis=-3)), scores)
    variance = (curves[..., SIGMA] ** 2 + step[..., SIGMA]).clip(0, largest**2)
    period = (curves[..., PERIOD] + step[..., PERIOD]).clip(low, high)
    return np.stack([period, np.sqrt(variance)], axis=-1)


def weighted_least_squares(
    problem: Problem, values: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `least_squares`, with each gene's residuals measured against its own `scale`."""
    curves, sse = least_squares(problem, values / scale[:, None])
    angles = PHASES[: problem.terms.harmonics]
    curves[:, [slot for slot in problem.linear_slots if slot not in angles]] *= scale[:, None]
    return curves, sse * scale**2


def posterior_mode(problem: Problem) -> Mode:
    """Return the mode of the posterior, in the parameters' own units."""
    start = starting_point(problem)
    point, converged = ascend(problem, start.point, start.pivot, with_priors=True)
    return Mode(point, start.pivot, converged)


def linear_coordinates(problem: Problem, curves: np.ndarray, pivot: float) -> dict[str, np.ndarray]:
    """Return the linear variables of the point that stands for some curves."""
    slope, start = curves[..., SLOPE], problem.named_slots
    point = {"level": curves[..., INTERCEPT] + slope * problem.observations.middle, "slope": slope}
    cultures = curves[..., : 1 if problem.periods == "shared" else None, :2]
    for index, (cosine, sine) in enumerate(WAVES[: problem.terms.harmonics]):
        frame = problem.frame(cultures[..., :1] / (index + 1), cultures[..., 1:], pivot)
        fitted = curves[..., AMPLITUDES[index]] * np.exp(1j * curves[..., PHASES[index]]) / frame
        point |= {cosine: fitted.real, sine: fitted.imag}
    for name, width in problem.terms.widths.items():
        point[name], start = curves[..., start : start + width], start + width
    return point


def starting_point(problem: Problem) -> Mode:
    """Return the global least-squares fit, weighted if the genes have variances of their own."""
    observations = problem.observations
    spread = np.nanstd(observations.values, axis=1)
    scale = spread
    for _ in range(2 if problem.periods == "shared" else 1):
        weighing = problem.variances.scales(scale)
        curves, sse = weighted_least_squares(problem, observations.values, weighing)
        variances = sse / observations.counts + (1e-3 * spread) ** 2
        scale = np.sqrt(shrink_logs(variances, problem.linear_df)[0])

    period, sigma = curves[: 1 if problem.periods == "shared" else None, :2].T
    power = np.abs(wave(observations.times, period[:, None], sigma[:, None])) ** 2 + 1e-100
    pivot = float((power * observations.times).sum() / power.sum())
    linear = linear_coordinates(problem, curves, pivot)

    standardised = (
        (observations.filled - problem.means(curves)) * observations.seen / scale[:, None]
    )
    vectors, sizes, _ = np.linalg.svd(standardised, full_matrices=False)
    factor = vectors[:, 0] * np.sqrt(max(sizes[0] ** 2 / len(observations.times) - 1, 0.1))
    factor = np.copysign(1, factor.sum()) * factor.clip(-0.9, 0.9)
    guesses = {
        "period": period,
        "sigma": sigma,
        **linear,
        "noise": np.sqrt(problem.variances.combine(scale**2, np.mean)),
        "wave_size": 1.0,
        "factor": 1.0,
        "loading": factor / np.sqrt(1 - factor**2),
        "correlation": 0.2,
        "replicate_correlation": 0.2,
        "wobble": 1
        / np.sqrt(10 + ((linear["cosine"] ** 2 + linear["sine"] ** 2) / scale**2).sum()),
        "nu": 8.0,
    }
    point = {name: np.reshape(guesses[name], problem.shape(name)) for name in problem.priors}
    return Mode(point, pivot)
