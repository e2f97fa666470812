"""Least squares under a null hypothesis."""

from collections.abc import Mapping

import numpy as np

from bayescycle.errors import InputError
from bayescycle.inference.sandwich import BlockDesign, invert
from bayescycle.periods.estimation.mode import least_squares
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import AMPLITUDE, PERIOD, PHASE, SIGMA
from bayescycle.periods.hypotheses.constraints import Constraints, working_values

_MAX_STEPS = 300


def fit_null(
    problems: Mapping[int, Problem], curves: Mapping[int, np.ndarray], constraints: Constraints
) -> dict[int, np.ndarray]:
    """Return each culture's curves under the constraints, starting from its unconstrained ones.

    Each step is Gauss–Newton's, projected onto the linearised constraints.
    """
    if constraints.only_attenuation:
        return {
            culture: least_squares(problem.without_attenuation(), problem.observations.values)[0]
            for culture, problem in problems.items()
        }
    cultures, blocks, slots = constraints.used[["culture", "block", "slot"]].to_numpy().T
    curves = dict(curves)
    for _ in range(_MAX_STEPS):
        inverses, steps = {}, {}
        values, within = np.empty(len(slots)), np.zeros((len(slots), len(slots)))
        free_step = np.empty(len(slots))
        for culture, problem in problems.items():
            observations, mine = problem.observations, cultures == culture
            means, jacobian = problem.linearise(curves[culture])
            design = BlockDesign(jacobian * observations.seen[..., None], *problem.slots)
            inverses[culture] = inverse = design.inverse_information()
            steps[culture] = inverse.dot(np.vecmat(observations.filled - means, design.jacobian))
            values[mine] = working_values(curves[culture][blocks[mine], slots[mine]], slots[mine])
            within[np.ix_(mine, mine)] = inverse.between(blocks[mine], slots[mine])
            free_step[mine] = steps[culture][blocks[mine], slots[mine]]
        errors = np.sqrt(np.diag(within))
        h, derivatives = constraints.evaluate(values, 1e-6 * errors)
        precision = invert(derivatives @ within @ derivatives.T)
        force = derivatives.T @ precision @ (h + derivatives @ free_step)
        for culture, inverse in inverses.items():
            mine, forces = cultures == culture, np.zeros(curves[culture].shape)
            forces[blocks[mine], slots[mine]] = force[mine]
            steps[culture] -= inverse.dot(forces)
        size = max(_turns(problems[c], curves[c], steps[c]) for c in problems)
        moved = {c: _move(problems[c], curves[c], steps[c] / max(1, 2 * size)) for c in problems}
        settled = all(np.allclose(moved[c], curves[c], rtol=1e-7, atol=0) for c in problems)
        curves = moved
        if settled:
            break
    scale = np.mean([np.nanvar(problem.observations.values) for problem in problems.values()])
    if not h @ precision @ h < 1e-4 * scale:
        raise InputError(
            "No curves within the range of periods meet this hypothesis, so it cannot be "
            "bootstrapped. Check its values, or use wald_test."
        )
    return curves


def _turns(problem: Problem, curves: np.ndarray, step: np.ndarray) -> float:
    """How far a step turns any wave, in radians. Linearising holds for well under one."""
    period = curves[:, PERIOD]
    drift = np.pi * np.ptp(problem.observations.times) * step[:, PERIOD] / period**2
    return float(max(np.abs(drift).max(), np.abs(step[:, PHASE]).max()))


def _move(problem: Problem, curves: np.ndarray, step: np.ndarray) -> np.ndarray:
    moved = curves + step
    moved[:, PERIOD] = moved[:, PERIOD].clip(*problem.bounds.period)
    variance = curves[:, SIGMA] ** 2 + step[:, SIGMA]
    moved[:, SIGMA] = np.sqrt(variance.clip(0, problem.bounds.sigma**2))
    moved[:, AMPLITUDE] = np.maximum(moved[:, AMPLITUDE], curves[:, AMPLITUDE] / 4)
    return moved
