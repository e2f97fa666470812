"""Null hypotheses h(θ) = 0 about a fit, from text or from a function.

Inside, θ holds σ² in the place of σ, since the curve is regular in σ² at 0.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.errors import InputError
from bayescycle.inference.circular import wrap_difference
from bayescycle.inference.estimates import unknown_parameter
from bayescycle.inference.wald import numerical_jacobian
from bayescycle.periods.estimation.culture_fit import sigma_derivative
from bayescycle.periods.estimation.trajectory import AMPLITUDE, AMPLITUDES, PHASES, SIGMA

type Hypothesis = str | Sequence[str] | Callable[[pd.Series], Any]

_EQUALS = re.compile(r"=+(?![^\[]*\])")  # outside the brackets of a name


@dataclass(frozen=True, eq=False)
class Constraints:
    """A hypothesis about some of a fit's parameters.

    Attributes
    ----------
    used : DataFrame
        The rows of the parameter index that it involves.
    evaluate : callable
        Takes their values and standard errors, each (..., used); returns h (..., q) and its
        Jacobian (..., q, used).
    zeros : tuple of int
        The slot of each parameter that it sets to zero, or −1 for any other kind of constraint.
    """

    used: pd.DataFrame
    evaluate: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    zeros: tuple[int, ...]

    @property
    def only_attenuation(self) -> bool:
        return set(self.zeros) == {SIGMA}

    @property
    def drops_a_wave(self) -> bool:
        return any(slot in AMPLITUDES for slot in self.zeros)


def read_hypothesis(
    hypothesis: Hypothesis, index: pd.DataFrame, summary: pd.DataFrame
) -> Constraints:
    """Return the constraints of a hypothesis, for the parameters of a fit's index and summary."""
    if callable(hypothesis):
        constraints = _from_function(hypothesis, index, summary)
    else:
        constraints = _from_text([hypothesis] if isinstance(hypothesis, str) else hypothesis, index)
    at = summary.loc[constraints.used.index]
    errors = at["se"].to_numpy()
    values = working_values(at["estimate"].to_numpy(), constraints.used["slot"].to_numpy())
    scaled = constraints.evaluate(values, errors)[1] * errors
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True).clip(1e-300)
    if not scaled.size or np.linalg.matrix_rank(scaled, tol=1e-7) < len(scaled):
        raise InputError(
            "Each constraint of a hypothesis must involve the parameters, and none may follow "
            f"from the others; got {hypothesis!r}."
        )
    return constraints


def working_values(values: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Square the σs among parameters."""
    return np.where(slots == SIGMA, values**2, values)


def _from_text(equations: Sequence[str], index: pd.DataFrame) -> Constraints:
    if not isinstance(equations, Sequence) or not all(isinstance(e, str) for e in equations):
        raise InputError(
            f"A hypothesis is an equation, a list of them, or a function; got {equations!r}."
        )
    pairs = []
    for equation in equations:
        first, *others = (_term(text.strip(), index) for text in _EQUALS.split(equation))
        if not others:
            raise InputError(
                f'A constraint is an equation such as "slope[PCNA] = 0"; got {equation!r}.'
            )
        # A number anchors the chain, so that "a = b = 0" sets each to zero.
        anchor, *rest = sorted([first, *others], key=lambda term: isinstance(term, str))
        pairs += [(term, anchor) for term in rest]
    return _from_pairs(pairs, index)


def equality(rows: pd.DataFrame) -> Constraints:
    """Return the constraint that one row of the index is zero, or that two are equal."""
    return _from_pairs([(rows.index[0], rows.index[1] if len(rows) > 1 else 0.0)], rows)


def _from_pairs(pairs: Sequence[tuple[Any, Any]], index: pd.DataFrame) -> Constraints:
    """Each pair sets a parameter equal to another, or to a number."""
    used = index.loc[list(dict.fromkeys(t for pair in pairs for t in pair if isinstance(t, str)))]
    matrix, targets = np.zeros((len(pairs), len(used))), np.zeros(len(pairs))
    circular, zeros = np.zeros(len(pairs), bool), []
    for row, (term, anchor) in enumerate(pairs):
        slots = {used.loc[name, "slot"] for name in (term, anchor) if isinstance(name, str)}
        if len(slots) != 1:
            raise InputError(
                f"{term} = {anchor} does not compare like with like. For such a constraint, pass "
                "a function of the parameters."
            )
        slot = int(slots.pop())
        matrix[row, used.index.get_loc(term)] += 1
        if isinstance(anchor, str):
            matrix[row, used.index.get_loc(anchor)] -= 1
        elif anchor < 0 and slot <= AMPLITUDE:
            raise InputError(f"{term} cannot be negative; got {anchor:g}.")
        else:
            targets[row] = anchor**2 if slot == SIGMA else anchor
        circular[row] = slot in PHASES
        zeros.append(slot if anchor == 0 else -1)

    def evaluate(values: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        differences = values @ matrix.T - targets
        return np.where(circular, wrap_difference(differences), differences), matrix

    return Constraints(used, evaluate, tuple(zeros))


def _term(text: str, index: pd.DataFrame) -> str | float:
    if text in index.index:
        return text
    if np.isfinite(number := pd.to_numeric(text, errors="coerce")):
        return float(number)
    raise unknown_parameter(text, index.index)


def _from_function(
    function: Callable[[pd.Series], Any], index: pd.DataFrame, summary: pd.DataFrame
) -> Constraints:
    estimates, steps = summary["estimate"].to_numpy(), summary["se"].to_numpy() * 1e-4 + 1e-12

    def call(values: np.ndarray) -> np.ndarray:
        try:
            return np.ravel(function(pd.Series(values, index.index))).astype(float)
        except KeyError as error:
            raise unknown_parameter(error.args[0], index.index) from error

    jacobian = numerical_jacobian(call, estimates, steps)
    if not np.isfinite(jacobian).all():
        raise InputError("The hypothesis is not finite and differentiable at the estimates.")
    places = np.flatnonzero(jacobian.any(axis=0))
    if not len(places):
        raise InputError("A hypothesis must involve the parameters; this function is constant.")
    jacobian, slots = jacobian[:, places], index["slot"].to_numpy()[places]
    # A sum of whole phases, such as a difference, is itself an angle.
    whole = (np.abs(jacobian - jacobian.round()) < 1e-6) & np.isin(slots, PHASES)
    circular = (whole | (jacobian == 0)).all(axis=1)

    def of_used(values: np.ndarray) -> np.ndarray:
        everything = estimates.copy()
        everything[places] = values
        return call(everything)

    if slots.tolist() == [SIGMA] and len(circular) == 1:
        with np.errstate(all="ignore"):
            if not of_used(np.zeros(1)).any():
                # This says σ = 0, a boundary, which needs the test in σ².
                return equality(index.iloc[places])

    def evaluate(values: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        natural = np.where(slots == SIGMA, np.sqrt(np.abs(values)), values)
        points = natural.reshape(-1, len(places))
        shape = (*values.shape[:-1], len(circular))
        h = np.reshape([of_used(point) for point in points], shape)
        derivatives = [numerical_jacobian(of_used, point, steps[places]) for point in points]
        chain = np.where(slots == SIGMA, sigma_derivative(natural, errors), 1)
        by_working = np.reshape(derivatives, (*shape, len(places))) * chain[..., None, :]
        return np.where(circular, wrap_difference(h), h), by_working

    return Constraints(index.iloc[places], evaluate, (-1,) * len(circular))
