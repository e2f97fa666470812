"""Where an environment's chains start, and on what scale they move."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayescycle.inference.sampling.coordinates import Stretch
from bayescycle.periods.estimation.ascent import LINEAR, WAVE, rough_errors
from bayescycle.periods.estimation.culture_fit import ModeFit
from bayescycle.periods.estimation.mode import Mode, posterior_mode
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.shared_noise import SharedNoise, loadings

_POOLING = {"period_spread": 0.02, "sigma_spread": 0.1, "period_offset": 0.0, "sigma_offset": 0.0}


@dataclass(frozen=True, eq=False)
class Start:
    """A point just inside the priors' supports at the mode, with rough posterior deviations.

    The `spread` is on the unconstrained scale of PyMC's default transforms.
    """

    problem: Problem
    fit: ModeFit
    mode: Mode
    spread: dict[str, np.ndarray]

    @classmethod
    def of(cls, problem: Problem) -> Self:
        simple = problem
        if problem.periods == "pooled":
            priors = {name: p for name, p in problem.priors.items() if name not in _POOLING}
            simple = replace(problem, periods="shared", priors=priors)
        mode = posterior_mode(simple)
        fit = ModeFit(simple, simple.curves(mode.point, mode.pivot), mode)
        if "factor" in mode.point:
            # Typical draws have loadings of unit size; only at the mode are they small.
            size = max(np.sqrt(np.mean(loadings(mode.point) ** 2)), 0.1)
            typical = {"factor": np.array(size), "loading": loadings(mode.point) / size}
            mode = replace(mode, point=mode.point | typical)
        errors, point, spread = rough_errors(simple, mode.point), {}, {}
        if "wave_size" in mode.point:
            ratios = np.array([mode.point[name] for name in WAVE])
            ratios = ratios / problem.priors["cosine"].parameters["sigma"]
            size = np.array(np.sqrt(np.mean(ratios**2)))
            mode = replace(mode, point=mode.point | {"wave_size": size})
            errors["wave_size"] = size / np.sqrt(2 * ratios.size)
        for name, prior in problem.priors.items():
            if name in _POOLING:
                value = np.full(problem.shape(name), _POOLING[name])
                error = np.where(value > 0, value / 2, 1.0)
            else:
                value, error = mode.point[name], errors[name]
            if name == "sigma":
                error = np.sqrt(value**2 + error) - value
            low, high = prior.support
            error = np.minimum(error, (high - low) / 4)
            point[name] = value = value.clip(low + error, high - error)
            stretch = 1 / (value - low) + 1 / (high - value)
            spread[name] = error * np.where(stretch > 0, stretch, 1)
        return cls(problem, fit, replace(mode, point=point), spread)

    def shared_directions(self) -> Stretch:
        """Return the directions in which the scaled variables are wider than in the rest.

        Shared noise moves all the genes' curves together, and its own size is known only as well
        as one series can tell it. A diagonal metric would cross those directions slowly.
        """
        point = self.mode.point
        size = sum(value.size for value in point.values())
        genes, samples = self.problem.observations.values.shape
        changes = []
        if "loading" in point:
            share = loadings(point) ** 2 / (1 + loadings(point) ** 2)
            growth, trade = 1 / np.sqrt(2 * samples), 1 / np.sqrt(2 * genes)
            changes.append({"factor": growth, "noise": growth * share})
            changes.append({"factor": trade, "loading": -trade * point["loading"]})
        moves = [{name: x / self.spread[name] for name, x in move.items()} for move in changes]
        for column in SharedNoise.of(np, point).additive(genes).T:
            moves += [{n: column} for n in LINEAR if n in point and point[n].ndim == 1]
        stacked = [
            np.concatenate([move.get(name, 0 * x) for name, x in point.items()], axis=None)
            for move in moves
        ]
        _, lengths, directions = np.linalg.svd(
            np.reshape(stacked, (len(moves), size)), full_matrices=False
        )
        return Stretch(directions, np.sqrt(1 + lengths**2))
