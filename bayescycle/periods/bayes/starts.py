"""Where an environment's chains start, and on what scale they move."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.inference.priors import Prior
from bayescycle.periods.estimation.ascent import LINEAR, rough_errors
from bayescycle.periods.estimation.culture_fit import ModeFit
from bayescycle.periods.estimation.prior_density import likeliest_turn
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.shared_noise import SharedNoise, loadings
from bayescycle.periods.estimation.trajectory import WAVES

type Values = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Start:
    """A typical point near the mode, with rough posterior standard deviations.

    Attributes
    ----------
    point, errors : dict
        In the variables of the fit, whose waves' coefficients are read at the `pivot`.
    released, released_errors : dict
        In those of the PyMC model, whose waves are those at release.
    """

    problem: Problem
    pivot: float
    point: Values
    errors: Values
    released: Values
    released_errors: Values

    @classmethod
    def of(cls, fit: ModeFit) -> Self:
        problem, point = fit.problem, dict(fit.point)
        if "factor" in point:
            # Typical draws have loadings of unit size; only at the mode are they small.
            size = max(np.sqrt(np.mean(loadings(point) ** 2)), 0.1)
            point |= {"factor": np.array(size), "loading": loadings(point) / size}
        errors = rough_errors(problem, point)
        if "sigma" in point:
            errors["sigma"] = np.sqrt(point["sigma"] ** 2 + errors["sigma"]) - point["sigma"]
        released, spreads = dict(point), dict(errors)
        for (cosine, sine), wave in zip(WAVES, problem.waves(point, fit.mode.pivot), strict=False):
            at_release = (point[cosine] + 1j * point[sine]) * wave.frame
            released |= {cosine: at_release.real, sine: at_release.imag}
            spreads |= dict.fromkeys((cosine, sine), errors[cosine] * np.abs(wave.frame))
        waves = released["cosine"] + 1j * released["sine"]
        released |= {"amplitude": np.abs(waves), "phase": np.angle(waves)}
        spreads |= {
            "amplitude": spreads["cosine"],
            "phase": (spreads["cosine"] / abs(waves)).clip(max=1),
        }
        if "phase" in problem.polar_priors:
            released["phase"] = likeliest_turn(problem.polar_priors["phase"], released["phase"])
        if "wave_size" in point:
            ratios = np.abs(waves) / problem.priors["cosine"].parameters["sigma"]
            released["wave_size"] = np.array(np.sqrt(np.mean(ratios**2) / 2))
            spreads["wave_size"] = released["wave_size"] / np.sqrt(4 * ratios.size)
        return cls(problem, fit.mode.pivot, point, errors, released, spreads)

    def placed(self, name: str, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
        """Return a value inside the prior's support, and its spread on the unconstrained scale."""
        value, error = self.released[name], self.released_errors[name]
        if prior.family == "VonMises":
            return value, error
        low, high = prior.support
        error = np.minimum(error, (high - low) / 4)
        value = value.clip(low + error, high - error)
        stretch = 1 / (value - low) + 1 / (high - value)
        return value, error * np.where(stretch > 0, stretch, 1)

    def joint_moves(self) -> list[Values]:
        """Return moves of many variables at once that the data hardly resist, in their spreads.

        Shared noise moves all the genes' curves together, and its own size is known only as well
        as one series can tell it. A diagonal metric would cross those directions slowly.
        """
        point, priors = self.point, self.problem.priors
        genes, samples = self.problem.observations.values.shape
        changes = []
        if "loading" in point:
            share = loadings(point) ** 2 / (1 + loadings(point) ** 2)
            growth, trade = 1 / np.sqrt(2 * samples), 1 / np.sqrt(2 * genes)
            changes.append({"factor": growth, "noise": growth * share})
            changes.append({"factor": trade, "loading": -trade * point["loading"]})
        moves = [{n: x / self.placed(n, priors[n])[1] for n, x in move.items()} for move in changes]
        for column in SharedNoise.of(np, point).additive(genes).T:
            moves += [{name: column} for name in LINEAR if np.ndim(point.get(name, 0)) == 1]
        return moves
