"""What the ready-made studies share: named methods, settings, and rows of estimates."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data.wording import suggest
from bayescycle.errors import InputError
from bayescycle.inference.wald import check_level
from bayescycle.studies.engine import Grid, read_grid, run_study
from bayescycle.studies.repeat import Row, attempt
from bayescycle.studies.study import Study, chosen

type Methods = str | Sequence[str] | Mapping[str, Any]

_RUNNING = ("repeats", "seed", "workers", "checkpoint")
_ANY = "**"


@dataclass(frozen=True)
class Method:
    """One way to analyse each simulated experiment.

    Parameters
    ----------
    model : RandomPeriods or EnvironmentMixture
    posterior : bool
        Whether to sample the model's posterior in place of fitting it.
    sampling : mapping
        Arguments of `sample`, such as `draws`.
    testing : mapping
        Arguments of the result's tests, such as `method`.
    """

    model: Any
    _: KW_ONLY
    posterior: bool = False
    sampling: Mapping[str, Any] = field(default_factory=dict)
    testing: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.sampling and not self.posterior:
            raise InputError(f"Got sampling={self.sampling} for a fit; add posterior=True.")

    def analyse(self, data: Any, seed: int) -> Any:
        """Return the fit or the posterior."""
        run = self.model.sample if self.posterior else self.model.fit
        return run(data, **{"seed": seed, **self.sampling})

    @property
    def interval(self) -> str:
        """The kind of interval that it gives."""
        return "credible" if self.posterior else "confidence"


def named_methods(methods: Methods, default: Any, paper: Any) -> dict[str, Method]:
    """Return the methods by name. A standard name stands for one of the two models given."""
    usual = {
        "default": Method(default),
        "paper": Method(paper),
        "posterior": Method(default, posterior=True),
        "paper posterior": Method(paper, posterior=True),
    }
    if not isinstance(methods, Mapping):
        several = isinstance(methods, list | tuple)
        methods = {str(name): name for name in (methods if several else [methods])}
    named = {}
    for name, method in methods.items():
        if isinstance(method, str):
            method = usual[chosen("methods", method, usual)[0]]
        elif name == str(method):
            raise InputError("A model needs a name: give methods={'its name': model}.")
        named[name] = method if isinstance(method, Method) else Method(method)
        if not isinstance(named[name].model, type(default)):
            raise InputError(
                f"The method {name!r} has a {type(named[name].model).__name__}; this study takes "
                f"a {type(default).__name__}."
            )
    if not named:
        raise InputError("Got no methods; give one or more, such as ['default', 'paper'].")
    return named


@dataclass(frozen=True)
class Experiment:
    """A trial that simulates once, and lets every method analyse the same data."""

    simulate: Callable[..., Any]
    score: Callable[..., Iterable[Row]]
    methods: Mapping[str, Any]
    settings: Mapping[str, Any]
    level: float

    def __call__(self, rng: np.random.Generator, **design: Any) -> Iterator[Row]:
        truth = self.simulate(rng, **{**self.settings, **_flattened(design)})
        # One seed for all, so that adding a method leaves the others' results as they were.
        seed = int(rng.integers(2**32))
        for name, method in self.methods.items():
            rows = attempt(name, partial(self.score, truth, method, self.level, seed))
            yield from ({"method": name, **row} for row in rows)


def run_experiment(
    simulate: Callable[..., Any],
    score: Callable[..., Iterable[Row]],
    methods: Mapping[str, Any],
    grid: Grid | None,
    level: float,
    options: Mapping[str, Any],
    known: Iterable[str],
) -> Study:
    """Run a ready-made study. `options` holds those of `run_study`, and settings among `known`.

    A `simulator` among them takes the place of `simulate`, and its arguments that of `known`.
    """
    check_level(level)
    options = dict(options)
    if (own := options.pop("simulator", None)) is not None:
        simulate, known = own, _settings_of(own)
    running = {name: value for name, value in options.items() if name in _RUNNING}
    settings = {name: value for name, value in options.items() if name not in _RUNNING}
    known, taken = [name for name in known if name not in ("rng", "seed")], set(settings)
    for factor, values in read_grid(grid).items():
        varied = {name for value in values.values() for name in _flattened({factor: value})}
        if twice := sorted(varied & taken):
            raise InputError(f"The setting {twice[0]} is given twice. Give it in one place.")
        taken |= varied
    if _ANY not in known and (unknown := sorted(taken.difference(known))):
        raise InputError(
            f"There is no setting {suggest(unknown[0], [*known, *_RUNNING])}. The settings are "
            f"{', '.join(known)}."
        )
    trial = Experiment(simulate, score, methods, settings, level)
    compiles = any(getattr(method, "posterior", False) for method in methods.values())
    return replace(run_study(trial, grid, compiles=compiles, **running), level=level)


def _settings_of(simulator: Any) -> list[str]:
    """Return the arguments that a user's simulator takes after the random generator."""
    parameters = list(signature(simulator).parameters.values()) if callable(simulator) else []
    if not parameters:
        raise InputError(f"Got simulator={simulator!r:.60}; give a function of rng and settings.")
    return [_ANY if each.kind is each.VAR_KEYWORD else each.name for each in parameters[1:]]


def truth_of(made: Any, *names: str) -> list[Any]:
    """Return the named parts of what a simulator made."""
    if lacking := [name for name in names if not hasattr(made, name)]:
        raise InputError(
            f"The simulator's result has no {lacking[0]}. Return an object with {', '.join(names)}."
        )
    return [getattr(made, name) for name in names]


def _flattened(design: Row) -> dict[str, Any]:
    """Return a design's settings, unpacking each factor whose value is a mapping of several."""
    settings: dict[str, Any] = {}
    for name, value in design.items():
        settings |= value if isinstance(value, Mapping) else {name: value}
    return settings


def estimate_rows(table: pd.DataFrame, method: Method, *labels: str, **columns: Any) -> list[Row]:
    """Return a row for each estimate of a table, with its columns `labels` and some more."""
    kept = table[["estimate", "lower", "upper", *labels]]
    return kept.assign(interval=method.interval, **columns).to_dict("records")
