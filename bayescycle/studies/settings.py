"""The values that the settings of simulations may take."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any

from bayescycle.errors import InputError
from bayescycle.periods.rules import MAX_SIGMA

_RULES: list[tuple[str, str, Callable[[Any], bool]]] = [
    ("period amplitude noise duration spacing", "a positive number", lambda x: 0 < x < inf),
    ("memory baseline sample_noise", "a number from 0 up", lambda x: 0 <= x < inf),
    ("sigma", f"a number from 0 to {MAX_SIGMA}", lambda x: 0 <= x <= MAX_SIGMA),
    ("correlation flow_correlation", "a number between -1 and 1", lambda x: -1 < x < 1),
    ("shared missing cycling shocked", "a share from 0 to 1", lambda x: 0 <= x <= 1),
    ("period_change sigma_change", "a fraction from -1 to 5, such as 0.1", lambda x: -1 <= x <= 5),
    ("tails", "degrees of freedom above 2, or None", lambda x: 2 < x < inf),
    (
        "genes markers replicates",
        "a whole number from 1 to 1,000,000",
        lambda x: isinstance(x, Integral) and 1 <= int(x) <= 1_000_000,
    ),
]


def check_settings(**settings: Any) -> None:
    """Refuse a value that would simulate nonsense. None stands for a setting that is not used."""
    for names, wanted, allowed in _RULES:
        for name in names.split():
            value = settings.get(name)
            if value is not None and not (isinstance(value, Real) and allowed(value)):
                raise InputError(f"Got {name}={value!r:.60}; give {wanted}.")
