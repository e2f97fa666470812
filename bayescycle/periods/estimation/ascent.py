"""Climbing from a good start to the mode of the posterior, or to the likelihood's maximum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayescycle.curves.wave_table import interpolated_waves
from bayescycle.inference.mode import find_mode
from bayescycle.periods.estimation.gradient import log_likelihood_and_gradient
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.prior_density import log_prior_and_gradient
from bayescycle.periods.estimation.problem import OFFSETS, SPREADS, Problem
from bayescycle.periods.estimation.restriction import Restriction
from bayescycle.periods.estimation.shared_noise import SharedNoise, own_precision
from bayescycle.periods.estimation.trajectory import WAVES

WAVE = WAVES[0]
LINEAR = (*WAVE, *WAVES[1], "level", "slope", "baseline", "adjustment")

# Ranges within which the likelihood stays finite without a prior's help.
_LIMITS = {
    **dict.fromkeys(SPREADS, (1e-6, np.inf)),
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
    period, sigma = problem.cultures(point)

    def error_at(frequency: np.ndarray | float) -> np.ndarray:
        """That of a mean, from the spectrum of AR(1) noise. The span limits its slowest part."""
        angle = 2 * np.pi * observations.spacing * np.maximum(frequency, 0.5 / observations.span)
        spectrum = (1 - correlation**2) / np.abs(1 - correlation * np.exp(1j * angle)) ** 2
        return np.sqrt(spectrum / observations.counts) / own_precision(np, point)[:, 0]

    error, slow_error = error_at(1 / period[:, 0]), error_at(0.0)
    waves, by_log_period, by_variance = interpolated_waves(observations.times, period, sigma)
    power = (np.abs(waves) ** 2).sum(-1) + 1e-100
    signal = (point["cosine"] ** 2 + point["sine"] ** 2) / (2 * error**2)
    wobble, strength = point.get("wobble", 0.0), signal.sum()
    if problem.periods == "shared":
        signal = signal / (1 + wobble**2 * strength / len(observations.times))

    def information(derivatives: np.ndarray) -> np.ndarray:
        left = (np.abs(derivatives) ** 2).sum(-1) - np.abs(
            np.vecdot(waves, derivatives)
        ) ** 2 / power
        return signal * left.clip(0) / power

    def culture_error(derivatives: np.ndarray, largest: float) -> np.ndarray:
        over = () if problem.periods == "per_gene" else 0
        return 1 / np.sqrt(largest**-2 + information(derivatives).sum(over))

    def offset_error(derivatives: np.ndarray, spread: str) -> np.ndarray:
        return 1 / np.sqrt(1 + point.get(spread, 0.0) ** 2 * information(derivatives))

    total, size = observations.counts.sum(), point.get("factor", 1.0)
    loading = size * point.get("loading", np.zeros(len(error)))
    errors = {
        "period": culture_error(by_log_period, 0.2) * point.get("period", 1.0),
        "sigma": culture_error(by_variance, 0.1),
        "period_offset": offset_error(by_log_period, "period_spread"),
        "sigma_offset": offset_error(2 * sigma**2 * by_variance, "sigma_spread"),
        **{name: point.get(name, 0.0) / 2 for name in SPREADS},
        "cosine": error * np.sqrt(2),
        "sine": error * np.sqrt(2),
        "harmonic_cosine": error * np.sqrt(2),
        "harmonic_sine": error * np.sqrt(2),
        **{name: np.repeat(slow_error, width) for name, width in problem.terms.widths.items()},
        "wave_size": point.get("wave_size", 1.0) / 2,
        "level": slow_error,
        "slope": slow_error / observations.times.std(),
        "noise": point["noise"]
        / np.sqrt(2 * problem.variances.combine(observations.counts, np.sum)),
        "factor": size / np.sqrt(4 + (loading**2 / (1 + loading**2)) @ observations.counts),
        "loading": 1 / np.sqrt(1 + size**2 * observations.counts / (1 + loading**2)),
        "correlation": np.sqrt((1 - correlation**2) / total),
        "replicate_correlation": 1 / np.sqrt(total),
        "wobble": np.sqrt(wobble**2 / (2 * len(observations.times)) + 0.1 / (1 + strength)),
        "nu": 100 / np.sqrt(total),
    }
    return {name: np.reshape(errors[name], problem.shape(name)) for name in point}


def ascend(
    problem: Problem, start: Point, pivot: float, *, with_priors: bool
) -> tuple[dict[str, np.ndarray], bool]:
    """Return the nearest maximum, and whether it was reached. Any pooling of periods is held."""
    found = ascend_together([problem], [start], [pivot], with_priors=with_priors)
    return found.points[0], found.converged


class Summit(NamedTuple):
    """Each environment's point, their log density together, and whether it is a maximum."""

    points: list[dict[str, np.ndarray]]
    height: float
    converged: bool


def ascend_together(
    problems: Sequence[Problem],
    starts: Sequence[Point],
    pivots: Sequence[float],
    *,
    with_priors: bool,
    same: tuple[str, ...] = (),
) -> Summit:
    """Climb in several environments, which share the variables in `same` and start equal there."""
    points, converged = [dict(start) for start in starts], False
    names = [list(start) if with_priors else [] for start in starts]
    names[1:] = [[name for name in later if name not in same] for later in names[1:]]
    restrictions = [
        Restriction.about(*about) if with_priors and "correlation" in about[1] else None
        for about in zip(problems, starts, pivots, strict=True)
    ]
    # The noise moves first, or a wobble could take over the signal and lead to another period.
    # Each later round starts with coordinates that suit the noise better.
    for steps, resting in [(8, ("period", "sigma", *LINEAR)), (20, ()), (500, ())]:
        errors = [rough_errors(*pair) for pair in zip(problems, points, strict=True)]
        common = {name: sum(own[name] ** -2 for own in errors) ** -0.5 for name in same}
        parts = [
            _Coordinates(problem, point, pivot, own | common, priors, restricted, resting)
            for problem, point, pivot, own, priors, restricted in zip(
                problems, points, pivots, errors, names, restrictions, strict=True
            )
        ]
        joint = _Joint(parts, same)
        position, converged = find_mode(
            joint.log_density, len(joint.box), bounds=joint.box, iterations=steps
        )
        points = [part.point(position[at]) for part, at in zip(parts, joint.places, strict=True)]
    return Summit(points, joint.log_density(position)[0], converged)


class _Joint:
    """The coordinates of several environments end to end, with each shared one only once."""

    def __init__(self, parts: Sequence["_Coordinates"], same: tuple[str, ...]) -> None:
        ends = np.cumsum([len(part.box) for part in parts])
        places = np.split(np.arange(ends[-1]), ends[:-1])
        for part, own in zip(parts, places, strict=True):
            for name in same:
                own[part.places[name]] = places[0][parts[0].places[name]]
        kept, renumbered = np.unique(np.concatenate(places), return_inverse=True)
        self.parts, self.places = parts, np.split(renumbered, ends[:-1])
        self.box = np.vstack([part.box for part in parts])[kept]

    def log_density(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = 0.0, np.zeros(len(position))
        for part, at in zip(self.parts, self.places, strict=True):
            value, derivative = part.log_density(position[at])
            total += value
            gradient[at] += derivative
        return total, gradient


@dataclass(frozen=True, eq=False)
class _Coordinates:
    """Steps of about a standard error from a start, along nearly independent directions.

    σ moves as σ², in which the derivative does not vanish at 0. The loadings move as their products
    with the factor's size, which are all that the likelihood sees.
    """

    problem: Problem
    start: Point
    pivot: float
    errors: Point
    with_priors: list[str]
    restriction: Restriction | None
    held: tuple[str, ...]

    @cached_property
    def places(self) -> dict[str, slice]:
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
        origin, unit = dict(self.start), dict(self.errors)
        ranges = {name: _range(self.problem, name, name in self.with_priors) for name in origin}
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
        held = self._flatten(
            {name: name in (*self.held, *OFFSETS, *SPREADS) for name in self.start}
        )
        return np.where(held[:, None], 0.0, np.c_[(low - origin) / unit, (high - origin) / unit])

    @cached_property
    def _stretch(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Shared noise lets the genes' linear coefficients move far, if they move together."""
        genes = len(self.problem.observations.values)
        factors = SharedNoise.of(np, self.start).additive(genes)
        vectors, strengths, _ = np.linalg.svd(factors, full_matrices=False)
        places = [place for name, place in self.places.items() if name in LINEAR]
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
            name: flat[at].reshape(self.problem.shape(name)) for name, at in self.places.items()
        }
        if "sigma" in point:
            point["sigma"] = np.asarray(np.sqrt(point["sigma"]))
        if "factor" in point:
            point["loading"] = point["loading"] / point["factor"]
        return point

    def log_density(self, steps: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log density at some steps from the start, and its gradient in them."""
        point = self.point(steps)
        waves = self.problem.waves(point, self.pivot)
        value, gradient = log_likelihood_and_gradient(self.problem, point, waves)
        prior, by_prior = log_prior_and_gradient(self.problem, point, waves, self.with_priors)
        value, gradient = value + prior, {n: gradient.get(n, 0) + by_prior[n] for n in point}
        if self.restriction:
            volume, by_volume = self.restriction.value_and_gradient(point)
            value += volume
            gradient |= {name: gradient[name] + part for name, part in by_volume.items()}
        if "factor" in point:
            gradient["loading"] = gradient["loading"] / point["factor"]
            gradient["factor"] = gradient["factor"] - gradient["loading"] @ point["loading"]
        return value, self._mix(self._frame[1] * self._flatten(gradient))


def _range(problem: Problem, name: str, with_priors: bool) -> tuple[np.ndarray, np.ndarray]:
    limits = {
        **_LIMITS,
        "correlation": (1e-6, max(0.99, problem.observations.highest_correlation)),
        "period": problem.bounds.period,
        "sigma": (LEAST_SIGMA, problem.bounds.sigma),
    }
    low, high = limits.get(name, (-np.inf, np.inf))
    if name == "noise":
        spread = np.nanstd(problem.observations.values, axis=1)
        low = _LEAST_NOISE * problem.variances.combine(spread, np.min)
    if with_priors and name not in (*WAVE, *WAVES[1]):
        least, most = problem.priors[name].support
        low, high = np.maximum(low, least), np.minimum(high, most)
    return np.asarray(low), np.asarray(high)
