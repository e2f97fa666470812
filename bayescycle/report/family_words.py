"""The families of curves, covariances and noise, in the words of a paper's methods."""

from bayescycle.curves.base import Curve
from bayescycle.curves.kernel import KernelCurve
from bayescycle.curves.parametric import BiExponential, Emax, Hyperbolic, Logistic, TripleLogistic
from bayescycle.curves.periodic import DampedWave, Fourier
from bayescycle.curves.polynomial import BSpline, Legendre, PerTime
from bayescycle.curves.stages import Stages
from bayescycle.data.wording import count
from bayescycle.noise.base import Covariance
from bayescycle.noise.environments import Nonseparable, PerEnvironment, Separable
from bayescycle.noise.kernel import KernelCovariance
from bayescycle.noise.serial import AR1, ARMA, SAD1
from bayescycle.noise.simple import CompoundSymmetry, Spherical, Unstructured
from bayescycle.noise.tails import StudentT, Tails

_SCALES = {"linear": "time", "log": "log time", "rank": "the rank of time"}
_CURVES = {
    PerTime: "a free mean at each time",
    Logistic: "a logistic curve",
    TripleLogistic: "a sum of three logistic curves",
    BiExponential: "a sum of two exponential decays",
    Emax: "a sigmoid Emax curve",
    Hyperbolic: "a rectangular hyperbola",
    DampedWave: "the damped wave of the random-periods model",
}
_COVARIANCES = {
    Spherical: "uncorrelated errors",
    CompoundSymmetry: "one correlation between all times",
    SAD1: "first-order structured antedependence",
    Unstructured: "an unstructured covariance",
    KernelCovariance: "a kernel-smoothed covariance over time lags",
    Nonseparable: "Cressie and Huang's nonseparable covariance of time and environment",
}


def curve_in_words(curve: Curve) -> str:
    """Name a cluster's curve, as in "each cluster had …"."""
    match curve:
        case Legendre(order=order, scale=scale):
            return f"a Legendre polynomial of order {order} in {_SCALES[scale]}"
        case BSpline(functions=functions, degree=degree, scale=scale):
            return f"a B-spline of degree {degree} in {_SCALES[scale]}, of up to {functions} terms"
        case Fourier(harmonics=harmonics, period=period):
            length = "an estimated period" if period is None else f"a period of {period:g}"
            return f"a Fourier series of {count(harmonics, 'harmonic')} with {length}"
        case KernelCurve(scale=scale):
            return f"a local linear regression on {_SCALES[scale]}"
        case Stages(first=first, until=until, then=then):
            return f"{curve_in_words(first)} until time {until:g}, then {curve_in_words(then)}"
    return _CURVES.get(type(curve), f"the curve {curve}")


def covariance_in_words(covariance: Covariance) -> str:
    """Name the covariance of a gene's errors, as in "with …"."""
    match covariance:
        case AR1(gaps=gaps):
            lags = "samples" if gaps == "position" else "units of time"
            return f"first-order autoregressive errors, whose lags were counted in {lags}"
        case ARMA(p=p, q=q):
            return f"autoregressive moving-average errors of orders {p} and {q}"
        case PerEnvironment(time=time):
            return f"{covariance_in_words(time)}, estimated separately in each environment"
        case Separable(time=time, environment=environment):
            return (
                f"the product of a covariance over time ({covariance_in_words(time)}) and one "
                f"between environments ({covariance_in_words(environment)})"
            )
    return _COVARIANCES.get(type(covariance), f"the covariance {covariance}")


def tails_in_words(tails: Tails) -> str:
    """Name the distribution of the errors."""
    if isinstance(tails, StudentT):
        return f"a Student t distribution with {tails.df:g} degrees of freedom"
    return "a normal distribution"
