"""Cycling genes and clusters across environments in gene-expression time courses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayescycle import studies as studies
    from bayescycle.curves.base import Curve as Curve
    from bayescycle.curves.kernel import KernelCurve as KernelCurve
    from bayescycle.curves.parametric import BiExponential as BiExponential
    from bayescycle.curves.parametric import Emax as Emax
    from bayescycle.curves.parametric import Hyperbolic as Hyperbolic
    from bayescycle.curves.parametric import Logistic as Logistic
    from bayescycle.curves.parametric import Parametric as Parametric
    from bayescycle.curves.parametric import TripleLogistic as TripleLogistic
    from bayescycle.curves.periodic import DampedWave as DampedWave
    from bayescycle.curves.periodic import Fourier as Fourier
    from bayescycle.curves.polynomial import BSpline as BSpline
    from bayescycle.curves.polynomial import Legendre as Legendre
    from bayescycle.curves.polynomial import PerTime as PerTime
    from bayescycle.curves.stages import Stages as Stages
    from bayescycle.data.timecourse import TimeCourse as TimeCourse
    from bayescycle.data.timecourse import read as read
    from bayescycle.errors import InputError as InputError
    from bayescycle.inference.comparison import compare as compare
    from bayescycle.inference.priors import Prior as Prior
    from bayescycle.loading import load as load
    from bayescycle.mixture.model import EnvironmentMixture as EnvironmentMixture
    from bayescycle.noise.base import Covariance as Covariance
    from bayescycle.noise.environments import Nonseparable as Nonseparable
    from bayescycle.noise.environments import PerEnvironment as PerEnvironment
    from bayescycle.noise.environments import Separable as Separable
    from bayescycle.noise.kernel import KernelCovariance as KernelCovariance
    from bayescycle.noise.serial import AR1 as AR1
    from bayescycle.noise.serial import ARMA as ARMA
    from bayescycle.noise.serial import SAD1 as SAD1
    from bayescycle.noise.simple import CompoundSymmetry as CompoundSymmetry
    from bayescycle.noise.simple import Spherical as Spherical
    from bayescycle.noise.simple import Unstructured as Unstructured
    from bayescycle.noise.tails import Gaussian as Gaussian
    from bayescycle.noise.tails import StudentT as StudentT
    from bayescycle.noise.time import TimeCovariance as TimeCovariance
    from bayescycle.periods.analysis import find_cycling as find_cycling
    from bayescycle.periods.grouping import group_genes as group_genes
    from bayescycle.periods.screening.templates import Templates as Templates
    from bayescycle.periods.specification import RandomPeriods as RandomPeriods

__version__ = "0.1.0"

# Names load on first use, so that `import bayescycle` and `--help` start at once.
_MODULES = {
    "AR1": "noise.serial",
    "ARMA": "noise.serial",
    "BSpline": "curves.polynomial",
    "BiExponential": "curves.parametric",
    "CompoundSymmetry": "noise.simple",
    "Covariance": "noise.base",
    "Curve": "curves.base",
    "DampedWave": "curves.periodic",
    "Emax": "curves.parametric",
    "EnvironmentMixture": "mixture.model",
    "Fourier": "curves.periodic",
    "Gaussian": "noise.tails",
    "Hyperbolic": "curves.parametric",
    "KernelCovariance": "noise.kernel",
    "KernelCurve": "curves.kernel",
    "Legendre": "curves.polynomial",
    "Logistic": "curves.parametric",
    "Nonseparable": "noise.environments",
    "Parametric": "curves.parametric",
    "PerEnvironment": "noise.environments",
    "PerTime": "curves.polynomial",
    "SAD1": "noise.serial",
    "Separable": "noise.environments",
    "Spherical": "noise.simple",
    "Stages": "curves.stages",
    "StudentT": "noise.tails",
    "TimeCovariance": "noise.time",
    "TripleLogistic": "curves.parametric",
    "Unstructured": "noise.simple",
    "InputError": "errors",
    "Prior": "inference.priors",
    "RandomPeriods": "periods.specification",
    "Templates": "periods.screening.templates",
    "find_cycling": "periods.analysis",
    "group_genes": "periods.grouping",
    "TimeCourse": "data.timecourse",
    "compare": "inference.comparison",
    "load": "loading",
    "read": "data.timecourse",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "studies":
        return import_module("bayescycle.studies")
    if name not in _MODULES:
        raise AttributeError(f"module 'bayescycle' has no attribute {name!r}")
    return getattr(import_module(f"bayescycle.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_MODULES, "studies"])
