"""Priors as plain values: they print, they are saved, and they serve both NumPy and PyMC."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaln, gammaln

from bayescycle.errors import InputError


def normal_log_density(xp: Any, x: Any) -> Any:
    """Return the log density of the standard normal distribution."""
    return -0.5 * x**2 - 0.5 * np.log(2 * np.pi)


def student_log_density(xp: Any, x: Any, nu: Any) -> Any:
    """Return the log density of Student's t with `nu` degrees of freedom and unit scale."""
    log_gamma = gammaln if xp is np else xp.gammaln
    constant = log_gamma((nu + 1) / 2) - log_gamma(nu / 2) - 0.5 * xp.log(nu * np.pi)
    return constant - (nu + 1) / 2 * xp.log(1 + x**2 / nu)


@dataclass(frozen=True)
class _Family:
    parameters: tuple[str, ...]
    support: tuple[float, float]
    log_density: Callable[..., Any]


def _normal(x: Any, mu: Any, sigma: Any) -> Any:
    return normal_log_density(np, (x - mu) / sigma) - np.log(sigma)


def _gamma(x: Any, alpha: Any, beta: Any) -> Any:
    return alpha * np.log(beta) - gammaln(alpha) + (alpha - 1) * np.log(x) - beta * x


def _student(x: Any, nu: Any, mu: Any, sigma: Any) -> Any:
    return student_log_density(np, (x - mu) / sigma, nu) - np.log(sigma)


def _beta(x: Any, alpha: Any, beta: Any) -> Any:
    return (alpha - 1) * np.log(x) + (beta - 1) * np.log(1 - x) - betaln(alpha, beta)


_REAL, _POSITIVE = (-np.inf, np.inf), (0.0, np.inf)
_FAMILIES = {
    "Normal": _Family(("mu", "sigma"), _REAL, _normal),
    "StudentT": _Family(("nu", "mu", "sigma"), _REAL, _student),
    "HalfNormal": _Family(("sigma",), _POSITIVE, lambda x, s: _normal(x, 0, s) + np.log(2)),
    "LogNormal": _Family(
        ("mu", "sigma"), _POSITIVE, lambda x, mu, s: _normal(np.log(x), mu, s) - np.log(x)
    ),
    "Exponential": _Family(("lam",), _POSITIVE, lambda x, lam: np.log(lam) - lam * x),
    "Gamma": _Family(("alpha", "beta"), _POSITIVE, _gamma),
    "InverseGamma": _Family(
        ("alpha", "beta"), _POSITIVE, lambda x, a, b: _gamma(1 / x, a, b) - 2 * np.log(x)
    ),
    "Beta": _Family(("alpha", "beta"), (0.0, 1.0), _beta),
    "Dirichlet": _Family(("a",), (0.0, 1.0), lambda x, a: (a - 1) * np.log(x)),  # up to a constant
    "Uniform": _Family(("lower", "upper"), _REAL, lambda x, low, high: 0 * x - np.log(high - low)),
}
_LOCATIONS = {"mu", "lower", "upper"}


@dataclass(frozen=True, init=False, repr=False)
class Prior:
    """A prior distribution, named and parametrised as in PyMC.

    Parameters
    ----------
    family : str
        Normal (mu, sigma), StudentT (nu, mu, sigma), HalfNormal (sigma), LogNormal (mu, sigma),
        Exponential (lam), Gamma (alpha, beta), InverseGamma (alpha, beta), Beta (alpha, beta),
        Uniform (lower, upper) or, for a mixture's proportions, Dirichlet (a).
    **values : float
        The family's parameters.

    Examples
    --------
    >>> Prior("Normal", mu=15, sigma=2)
    Normal(mu=15, sigma=2)
    """

    family: str
    parameters: Mapping[str, Any]

    def __init__(self, family: str, parameters: Mapping[str, Any] | None = None, **values: Any):
        if family not in _FAMILIES:
            raise InputError(f"{family!r} is not a prior. Choose from {', '.join(_FAMILIES)}.")
        given, names = {**(parameters or {}), **values}, _FAMILIES[family].parameters
        if set(given) != set(names):
            raise InputError(
                f"A {family} prior takes {', '.join(names)}; got {', '.join(given) or 'nothing'}."
            )
        for name, value in given.items():
            number = np.asarray(value)
            wanted = "finite" if name in _LOCATIONS else "positive"
            usable = number.dtype.kind in "iuf" and np.isfinite(number).all()
            if not (usable and (name in _LOCATIONS or (number > 0).all())):
                raise InputError(f"A {family} prior needs a {wanted} {name}; got {value!r}.")
        if family == "Uniform" and np.any(given["lower"] >= given["upper"]):
            raise InputError(f"A Uniform prior needs lower < upper; got {given}.")
        object.__setattr__(self, "family", family)
        object.__setattr__(self, "parameters", {name: given[name] for name in names})

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            low, high = np.min(value), np.max(value)
            return f"{low:.4g}" if low == high else f"{low:.3g} to {high:.3g}"

        return f"{self.family}({', '.join(f'{k}={show(v)}' for k, v in self.parameters.items())})"

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and the highest value that the prior allows."""
        low, high = _FAMILIES[self.family].support
        return self.parameters.get("lower", low), self.parameters.get("upper", high)

    def log_density(self, x: Any) -> Any:
        """Return the log density of each element of `x`, which must lie within the support."""
        return _FAMILIES[self.family].log_density(x, *self.parameters.values())

    def log_density_derivative(self, x: Any) -> Any:
        """Return the derivative of `log_density`."""
        # A complex step is exact to rounding, and cannot leave the support.
        return np.imag(self.log_density(x + 1e-30j)) * 1e30

    def variable(self, name: str, **options: Any) -> Any:
        """Add the prior to the current PyMC model; `options` are PyMC's, such as `dims`.

        The parameters enter as data, so that one compiled model serves any values of them.
        """
        import pymc as pm

        data = {
            key: pm.Data(f"{name}_{key}", np.asarray(value, float))
            for key, value in self.parameters.items()
        }
        return getattr(pm, self.family)(name, **data, **options)

    def variable_starting_at(self, value: Any, name: str, dims: Any = None) -> Any:
        """Add the prior to the current PyMC model, with `value` as its initial point.

        PyMC's own `initval` would bar the model from `compute_log_likelihood`, `do` and `observe`.
        """
        import pymc as pm
        import pytensor.tensor as pt

        transforms, (low, high) = pm.distributions.transforms, self.support
        simplex, transform = self.family == "Dirichlet", transforms.log if low == 0 else None
        if high < np.inf:
            transform = transforms.simplex if simplex else transforms.Interval(low, high)

        def distribution(*arguments: Any) -> Any:
            given = dict(zip(self.parameters, arguments, strict=False))
            return getattr(pm, self.family).dist(**given, size=arguments[-1])

        return pm.CustomDist(
            name,
            *(np.asarray(parameter, float) for parameter in self.parameters.values()),
            dist=distribution,
            support_point=lambda *_: pt.as_tensor(np.asarray(value, float)),
            signature="(k)->(k)" if simplex else None,
            default_transform=transform,
            dims=dims,
        )


def check_overrides(overrides: Mapping[str, Prior], names: Iterable[str]) -> None:
    """Refuse overrides that are not priors, or that name no parameter of the model."""
    known = list(names)
    for name, prior in overrides.items():
        if name not in known:
            raise InputError(f"The model has no prior named {name!r}. It has {', '.join(known)}.")
        if not isinstance(prior, Prior):
            raise InputError(
                f"The prior for {name} is {prior!r}. "
                'Write it like bayescycle.Prior("Normal", mu=0, sigma=1).'
            )


def describe_priors(priors: Mapping[str, Prior | str]) -> str:
    """Return one aligned line for each prior; a text stands for a prior that the data will set."""
    width = max(map(len, priors), default=0)
    return "\n".join(f"  {name:<{width}} ~ {prior}" for name, prior in priors.items())
