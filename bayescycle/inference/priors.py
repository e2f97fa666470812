"""Priors as plain values: they print, they are saved, and they serve both NumPy and PyMC."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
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
        The name of any continuous distribution of PyMC. These have formulas of ours, so that `fit`
        need not import PyMC: Normal (mu, sigma), StudentT (nu, mu, sigma), HalfNormal (sigma),
        LogNormal (mu, sigma), Exponential (lam), Gamma, InverseGamma and Beta (alpha, beta),
        Uniform (lower, upper) and, for a mixture's proportions, Dirichlet (a).
    **values : float, Prior or list of Prior
        The family's parameters. Truncated and Mixture take other priors.

    Examples
    --------
    >>> Prior("Normal", mu=15, sigma=2)
    Normal(mu=15, sigma=2)
    """

    family: str
    parameters: Mapping[str, Any]

    def __init__(self, family: str, parameters: Mapping[str, Any] | None = None, **values: Any):
        given = {**(parameters or {}), **values}
        names = _FAMILIES[family].parameters if family in _FAMILIES else ()
        ours = bool(names) and set(given) <= set(names)
        object.__setattr__(self, "family", family)
        object.__setattr__(self, "parameters", _checked(family, given) if ours else given)
        if not ours:
            object.__setattr__(self, "parameters", {k: _plain(v) for k, v in given.items()})
            self._check_in_pymc()

    def _check_in_pymc(self) -> None:
        import pymc as pm

        kind = getattr(pm, self.family, None) if isinstance(self.family, str) else None
        if not (isinstance(kind, type) and issubclass(kind, pm.Distribution)):
            raise InputError(
                f"{self.family!r} is not a prior. Choose from {', '.join(_FAMILIES)}, or name "
                "another continuous distribution of PyMC."
            )
        try:
            # PyMC passes over a keyword that it does not know.
            if unknown := set(self.parameters) - set(
                inspect.signature(getattr(pm, self.family).dist).parameters
            ):
                raise TypeError(f"it has no parameter {', '.join(sorted(unknown))}")
            distribution, (low, high) = self.distribution(), self.support
            inside = np.clip(0.5, np.nextafter(low, high), np.nextafter(high, low))
            usable = distribution.dtype == "float64" and distribution.ndim == 0
            if not usable or np.isnan(self.log_density(inside)):
                raise ValueError("it is not a density of one real number")
        except (TypeError, ValueError, NotImplementedError, AssertionError) as error:
            names = _FAMILIES[self.family].parameters if self.family in _FAMILIES else ()
            usual = f" It usually takes {', '.join(names)}." if names else ""
            raise InputError(f"PyMC cannot make a prior of {self}: {error}.{usual}") from error

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            if np.asarray(value).dtype.kind not in "iuf":
                return repr(value)
            if isinstance(value, tuple):
                return str(list(value))
            low, high = np.min(value), np.max(value)
            return f"{low:.4g}" if low == high else f"{low:.3g} to {high:.3g}"

        return f"{self.family}({', '.join(f'{k}={show(v)}' for k, v in self.parameters.items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.family, self.parameters)

    @property
    def _formula(self) -> _Family | None:
        family = _FAMILIES.get(self.family)
        return family if family and family.parameters == tuple(self.parameters) else None

    @cached_property
    def _in_pymc(self) -> Callable[[Any], list[np.ndarray]]:
        from bayescycle.inference.sampling.densities import density_and_derivative

        return density_and_derivative(self.distribution())

    @property
    def per_element(self) -> bool:
        """Whether the elements of a variable, such as its genes, have priors of their own."""
        return bool(self._formula) and any(map(np.ndim, self.parameters.values()))

    @cached_property
    def support(self) -> tuple[float, float]:
        """The lowest and the highest value that the prior allows."""
        if not self._formula:
            from bayescycle.inference.sampling.densities import support

            return support(self.distribution())
        low, high = self._formula.support
        return self.parameters.get("lower", low), self.parameters.get("upper", high)

    def log_density(self, x: Any) -> Any:
        """Return the log density of each element of `x`, which must lie within the support."""
        if not self._formula:
            return self._in_pymc(x)[0]
        return self._formula.log_density(x, *self.parameters.values())

    def log_density_derivative(self, x: Any) -> Any:
        """Return the derivative of `log_density`."""
        if not self._formula:
            return self._in_pymc(x)[1]
        # A complex step is exact to rounding, and cannot leave the support.
        return np.imag(self.log_density(x + 1e-30j)) * 1e30

    def distribution(self, **options: Any) -> Any:
        """Return the prior as PyMC's `dist`. The `options` go to that, or replace parameters."""
        import pymc as pm

        def converted(value: Any) -> Any:
            if isinstance(value, tuple):
                return [converted(item) for item in value]
            return value.distribution() if isinstance(value, Prior) else value

        given = {name: converted(value) for name, value in self.parameters.items()}
        return getattr(pm, self.family).dist(**given | options)

    def variable(
        self, name: str, *, start: Any = None, spread: Any = None, dims: Any = None, **others: Any
    ) -> Any:
        """Add the prior to the current PyMC model, and return the variable.

        Parameters
        ----------
        start : array, optional
            The initial point of every sampler.
        spread : array, optional
            A rough posterior SD on the unconstrained scale. Samplers then start within one of it.
        dims : str or tuple of str, optional
        **others : tensor
            Parameters to use in place of the prior's own.
        """
        import pymc as pm
        import pytensor.tensor as pt

        from bayescycle.inference.sampling.variables import add_variable

        # Both data and named numbers are arguments of the compiled model, which then serves any.
        for key, value in self.parameters.items() if self._formula else ():
            if key not in others:
                label, value = f"{name}_{key}", np.asarray(value, float)
                others[key] = pm.Data(label, value) if value.ndim else pt.constant(value, label)
        if dims := (dims,) if isinstance(dims, str) else dims:
            others["shape"] = tuple(pm.modelcontext(None).dim_lengths[dim] for dim in dims)
        return add_variable(name, self.distribution(**others), start, spread, dims or None)


def _checked(family: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters of one of our families, in the order of its formula."""
    names = _FAMILIES[family].parameters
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
    return {name: given[name] for name in names}


def _plain(value: Any) -> Any:
    """Return a parameter in a form that can be saved: a float, a prior, or a tuple of those."""
    if isinstance(value, Prior):
        return value
    if isinstance(value, list | tuple) or np.ndim(value):
        return tuple(map(_plain, value))
    if np.asarray(value).dtype.kind not in "iuf":
        raise InputError(f"A prior's parameters are numbers or other priors; got {value!r}.")
    return float(value)


def check_overrides(overrides: Mapping[str, Prior], names: Iterable[str]) -> None:
    """Refuse overrides that are not priors, or that name no parameter of the model."""
    known = list(names)
    for name, prior in overrides.items():
        if name not in known:
            raise InputError(f"The model has no prior named {name!r}. It has {', '.join(known)}.")
        if not isinstance(prior, Prior):
            raise InputError(
                f"The prior for {name} is {prior!r}. "
                'Write any of PyMC\'s distributions like bayescycle.Prior("Normal", mu=0, sigma=1).'
            )


def describe_priors(priors: Mapping[str, Prior | str]) -> str:
    """Return one aligned line for each prior; a text stands for a prior that the data will set."""
    width = max(map(len, priors), default=0)
    return "\n".join(f"  {name:<{width}} ~ {prior}" for name, prior in priors.items())
