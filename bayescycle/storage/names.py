"""The names under which classes and functions are saved. A file can ask for no others."""

import dataclasses
from collections.abc import Iterable
from enum import Enum
from typing import Any

from bayescycle.curves.kernel import KernelCurve
from bayescycle.curves.parametric import (
    BiExponential,
    Emax,
    Hyperbolic,
    Logistic,
    Parametric,
    TripleLogistic,
)
from bayescycle.curves.periodic import DampedWave, Fourier
from bayescycle.curves.polynomial import BSpline, Legendre, PerTime
from bayescycle.curves.stages import Stages
from bayescycle.errors import InputError
from bayescycle.inference.priors import Prior
from bayescycle.noise.environments import Nonseparable, PerEnvironment, Separable
from bayescycle.noise.kernel import KernelCovariance
from bayescycle.noise.serial import AR1, ARMA, SAD1
from bayescycle.noise.simple import CompoundSymmetry, Spherical, Unstructured
from bayescycle.noise.tails import Gaussian, StudentT

BUILT_IN: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *(Legendre, PerTime, BSpline, KernelCurve, Fourier, DampedWave, Stages, Parametric),
        *(Logistic, TripleLogistic, BiExponential, Emax, Hyperbolic),
        *(Spherical, Unstructured, CompoundSymmetry, AR1, ARMA, SAD1, KernelCovariance),
        *(Separable, Nonseparable, PerEnvironment, Gaussian, StudentT, Prior),
    )
}
"""The classes that a specification can hold, under their public names, which never change."""


def has_fields(kind: Any) -> bool:
    """Whether `kind` is a class whose instances are wholly described by their fields."""
    return isinstance(kind, type) and (
        dataclasses.is_dataclass(kind)
        or issubclass(kind, Enum)
        or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
    )


def find_users(name: str, families: Iterable[Any]) -> Any:
    """Return the user's class or function of this name. Modules move, so they do not count."""
    matches = {family for family in families if getattr(family, "__name__", None) == name}
    if len(matches) != 1:
        raise InputError(
            f"it uses {name!r}, which is not part of bayescycle. Pass that class or function, "
            f"and no other of its name: load(path, families=[{name}])."
        )
    return matches.pop()
