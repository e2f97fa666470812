"""Climbing from a good start to the mode of the posterior, or to the likelihood's maximum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescycle.curves.wave_table import interpolated_waves
from bayescycle.inference.mode import find_mode
from bayescycle.periods.estimation.gradient import log_likelihood_and_gradient
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.shared_noise import SharedNoise, own_precision
from bayescycle.periods.estimation.trajectory import WAVES

WAVE = WAVES[0]
LINEAR = (*WAVE, *WAVES[1], "level", "slope", "baseline", "adjustment")

# Ranges within which the likelihood stays finite without a prior's help.
_LIMITS = {
    "correlation": (1e-6, 0.99),
    "replicate_correlation": (1e-6, 0.999),
    "wave_size": (1e-6, np.inf),
    "factor": (1e-6, 10.0),
    "wobble": (1e-6, 100.0),
    "nu": (1.0, 1000.0),
}
_LEAST_NOISE = 1e-6  # of the gene's standard deviation
LEAST_SIGMA = 1e-7


def rough_errors(problem: Problem, point: Point) -> dict[str, np.ndarray]:
    """Return rough standard errors, to put the variables on one scale; that of σ is for σ²."""
    observations = problem.observations
    correlation = point.get("correlation", 0.0)
    error = np.sqrt((1 + correlation) / (1 - correlation / 2) / observations.counts)
    error = error / own_precision(np, point)[:, 0]
    period, sigma = problem.cultures(np, point)
    waves, by_log_period, by_variance = interpolated_waves(observations.times, period, sigma)
    power = (np.abs(waves) ** 2).sum(-1) + 1e-100
    signal = (point["cosine"] ** 2 + point["sine"] ** 2) / (2 * error**2)
    wobble, strength = point.get("wobble", 0.0), signal.sum()
    if problem.periods == "shared":
        signal = signal / (1 + wobble**2 * strength / len(observations.times))

    def culture_error(derivatives: np.ndarray, largest: float) -> np.ndarray:
        left = (np.abs(derivatives) ** 2).sum(-1) - np.abs(
            np.vecdot(waves, derivatives)
        ) ** 2 / power
        information = signal * left.clip(0) / power
        return 1 / np.sqrt(largest**-2 + information.sum(0 if problem.periods == "shared" else ()))

    total, size = observations.counts.sum(), point.get("factor", 1.0)
    loading = size * point.get("loading", np.zeros(len(error)))
    errors = {
        "period": culture_error(by_log_period, 0.2) * point.get("period", 1.0),
        "sigma": culture_error(by_variance, 0.1),
        "cosine": error * np.sqrt(2),
        "sine": error * np.sqrt(2),
        "harmonic_cosine": error * np.sqrt(2),
        "harmonic_sine": error * np.sqrt(2),
        **{name: np.repeat(error, width) for name, width in problem.terms.widths.items()},
        "wave_size": point.get("wave_size", 1.0) / 2,
        "level": error,
        "slope": error / observations.times.std(),
        "noise": point["noise"]
        / np.sqrt(2 * problem.variances.combine(observations.counts, np.sum)),
        "factor": size / np.sqrt(4 + (loading**2 / (1 + loading**2)) @ observations.counts),
        "loading": 1 / np.sqrt(1 + size**2 * observations.counts / (1 + loading**2)),
        "correlation": 1 / np.sqrt(total),
        "replicate_correlation": 1 / np.sqrt(total),
        "wobble": np.sqrt(wobble**2 / (2 * len(observations.times)) + 0.1 / (1 + strength)),
        "nu": 100 / np.sqrt(total),
    }
    return {name: np.reshape(errors[name], problem.shape(name)) for name in point}


def ascend(
    problem: Problem, start: Point, pivot: float, *, with_priors: bool
) -> tuple[dict[str, np.ndarray], bool]:
    """Return the nearest maximum, and whether the search reached it."""
    point, converged = dict(start), False
    # The noise moves first, or a wobble could take over the signal and lead to another period.
    # Each later round starts with coordinates that suit the noise better.
    for steps, held in [(8, ("period", "sigma", *LINEAR)), (20, ()), (500, ())]:
        coordinates = _Coordinates(problem, point, pivot, with_priors, held)
        position, converged = find_mode(
            coordinates.log_density, len(coordinates.box), bounds=coordinates.box, iterations=steps
        )
        point = coordinates.point(position)
    return point, converged


@dataclass(frozen=True, eq=False)
class _Coordinates:
    """Steps of about a standard error from a start, along nearly independent directions.

    σ moves as σ², in which the derivative does not vanish at 0. The loadings move as their products
    with the factor's size, which are all that the likelihood sees.
    """

    problem: Problem
    start: Point
    pivot: float
    with_priors: bool
    held: tuple[str, ...]

    @cached_property
    def _places(self) -> dict[str, slice]:
        ends = np.cumsum([np.size(value) for value in self.start.values()])
        return {
            name: slice(end - np.size(value), end)
            for (name, value), end in zip(self.start.items(), ends, strict=True)
        }

    def _flatten(self, values: Point) -> np.ndarray:
        shapes = self.problem.shape
        return np.concatenate(
            [np.broadcast_to(values[n], shapes(n)) for n in self.start], axis=None
        )

    @cached_property
    def _frame(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The origin, the unit step, and the least and the greatest values."""
        origin, unit = dict(self.start), rough_errors(self.problem, self.start)
        ranges = {name: _range(self.problem, name, self.with_priors) for name in origin}
        if "sigma" in origin:
            origin["sigma"] = origin["sigma"] ** 2
            ranges["sigma"] = ranges["sigma"][0] ** 2, ranges["sigma"][1] ** 2
        if "factor" in origin:
            size = origin["factor"]
            origin["loading"], unit["loading"] = size * origin["loading"], size * unit["loading"]
            unit["factor"] = size / np.sqrt(2 + 3 * (self.start["loading"] ** 2).sum())
        low, high = (
            self._flatten({n: ends[side] for n, ends in ranges.items()}) for side in (0, 1)
        )
        return self._flatten(origin).clip(low, high), self._flatten(unit), low, high

    @cached_property
    def box(self) -> np.ndarray:
        origin, unit, low, high = self._frame
        held = self._flatten({name: name in self.held for name in self.start})
        return np.where(held[:, None], 0.0, np.c_[(low - origin) / unit, (high - origin) / unit])

    @cached_property
    def _stretch(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Shared noise lets the genes' linear coefficients move far, if they move together."""
        genes = len(self.problem.observations.values)
        factors = SharedNoise.of(np, self.start).additive(genes)
        vectors, strengths, _ = np.linalg.svd(factors, full_matrices=False)
        places = [place for name, place in self._places.items() if name in LINEAR]
        free = [np.r_[at].reshape(genes, -1).T for at in places if np.isinf(self.box[at]).all()]
        entries = np.vstack([np.zeros((0, genes), int), *free])
        return entries, vectors, vectors.T * (np.sqrt(1 + strengths**2) - 1)[:, None]

    def _mix(self, steps: np.ndarray) -> np.ndarray:
        entries, vectors, stretched = self._stretch
        mixed = steps.copy()
        mixed[entries] += steps[entries] @ vectors @ stretched
        return mixed

    def point(self, steps: np.ndarray) -> dict[str, np.ndarray]:
        origin, unit, low, high = self._frame
        flat = (origin + unit * self._mix(steps)).clip(low, high)
        point = {
            name: flat[at].reshape(self.problem.shape(name)) for name, at in self._places.items()
        }
        if "sigma" in point:
            point["sigma"] = np.asarray(np.sqrt(point["sigma"]))
        if "factor" in point:
            point["loading"] = point["loading"] / point["factor"]
        return point

    def log_density(self, steps: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log density at some steps from the start, and its gradient in them."""
        point = self.point(steps)
        value, gradient = log_likelihood_and_gradient(self.problem, point, self.pivot)
        gradient["wave_size"] = np.zeros(())
        for name, prior in self.problem.priors.items() if self.with_priors else ():
            # The prior of a wave coefficient is on its ratio to the waves' common size.
            size = point.get("wave_size", 1.0) if name in WAVE else 1.0
            value += prior.log_density(point[name] / size).sum()
            derivative = prior.log_density_derivative(point[name] / size) / size
            gradient[name] = gradient[name] + derivative / (
                2 * point[name] if name == "sigma" else 1
            )
            if name in WAVE:
                gradient["wave_size"] = gradient["wave_size"] - derivative @ point[name] / size
        if "factor" in point:
            gradient["loading"] = gradient["loading"] / point["factor"]
            gradient["factor"] = gradient["factor"] - gradient["loading"] @ point["loading"]
        return value, self._mix(self._frame[1] * self._flatten(gradient))


def _range(problem: Problem, name: str, with_priors: bool) -> tuple[np.ndarray, np.ndarray]:
    limits = {
        **_LIMITS,
        "period": problem.bounds.period,
        "sigma": (LEAST_SIGMA, problem.bounds.sigma),
    }
    low, high = limits.get(name, (-np.inf, np.inf))
    if name == "noise":
        spread = np.nanstd(problem.observations.values, axis=1)
        low = _LEAST_NOISE * problem.variances.combine(spread, np.min)
    if with_priors:
        least, most = problem.priors[name].support
        low, high = np.maximum(low, least), np.minimum(high, most)
    return np.asarray(low), np.asarray(high)
