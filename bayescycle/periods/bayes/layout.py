"""How the environments' values, priors and starts are laid out as the variables of one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayescycle.inference.priors import Prior
from bayescycle.periods.bayes.starts import Start
from bayescycle.periods.estimation.problem import Problem


@dataclass(frozen=True, eq=False)
class Layout:
    """A variable has the dimension `gene` if each gene has its own, and last `environment`.

    Attributes
    ----------
    starts : sequence of Start
        One for each of the `environments`.
    same : tuple of str
        The variables that have one value for all the environments.
    labels : array
        The names of the genes of the time course.
    rows : array of int
        Their order in the model.
    """

    starts: Sequence[Start]
    environments: Sequence[str]
    same: tuple[str, ...]
    labels: np.ndarray
    rows: np.ndarray

    @property
    def problems(self) -> list[Problem]:
        return [start.problem for start in self.starts]

    @property
    def several(self) -> bool:
        """Whether there is more than one environment, and so a dimension for them."""
        return len(self.starts) > 1

    @cached_property
    def times(self) -> np.ndarray:
        """The distinct times of all the environments."""
        return np.unique(np.concatenate([problem.observations.times for problem in self.problems]))

    @cached_property
    def names(self) -> list[str]:
        """The variables that any environment has a prior for."""
        return list(dict.fromkeys(name for problem in self.problems for name in problem.priors))

    @cached_property
    def widths(self) -> dict[str, int]:
        """The most columns of a baseline or an adjustment. Other environments leave some unused."""
        each = [problem.terms.widths for problem in self.problems]
        return {name: max(own.get(name, 0) for own in each) for widths in each for name in widths}

    @property
    def coords(self) -> dict[str, Any]:
        values = sum(problem.observations.counts.sum() for problem in self.problems)
        coords = {
            "gene": self.labels[self.rows],
            "time": self.times,
            "observation": np.arange(values),
        }
        coords |= {f"{name}_column": np.arange(width) for name, width in self.widths.items()}
        return coords | ({"environment": np.array(self.environments)} if self.several else {})

    def dims(self, name: str) -> tuple[str, ...]:
        """Return the dimensions of a free variable."""
        per_gene = name in ("amplitude", "phase") or self.problems[0].is_per_gene(name)
        present = {
            "gene": per_gene,
            f"{name}_column": name in self.widths,
            "environment": self.several and name not in self.same,
        }
        return tuple(dim for dim, has in present.items() if has)

    def order(self, culture: int) -> np.ndarray:
        """Return the row of each of the model's genes among an environment's observations."""
        return np.argsort(self.problems[culture].observations.rows)[self.rows]

    def gather(self, name: str, values: Sequence[Any]) -> np.ndarray:
        """Return one array of a variable's dimensions, from a value for each environment.

        An environment that lacks the variable gives None, and borrows another's value.
        """
        arrays = {}
        for culture, value in enumerate(values):
            if value is None:
                continue
            value = np.asarray(value, float)
            if "gene" in self.dims(name):
                shape = self.problems[culture].shape(name) or len(self.rows)
                value = np.broadcast_to(value, shape)[self.order(culture)]
            if name in self.widths:
                value = np.pad(value, [(0, 0), (0, self.widths[name] - value.shape[1])], "edge")
            arrays[culture] = value
        first = next(iter(arrays.values()))
        if "environment" not in self.dims(name):
            return first
        return np.stack([arrays.get(culture, first) for culture in range(len(values))], axis=-1)

    def _priors(self, name: str) -> list[Prior | None]:
        implied = {}
        if name in ("amplitude", "phase"):
            # Those of a normal wave. A flat von Mises has no ends, unlike a Uniform.
            implied["amplitude"] = Prior("Weibull", alpha=2.0, beta=1.0)
            implied["phase"] = Prior("VonMises", mu=0.0, kappa=1e-6)
        return [(implied | p.priors | p.polar_priors).get(name) for p in self.problems]

    def prior(self, name: str) -> Prior:
        """Return a variable's prior, with arrays for the parameters that the data scale."""
        priors = self._priors(name)
        first, parameters, varied = next(prior for prior in priors if prior), {}, False
        for key, value in first.parameters.items():
            each = [prior.parameters[key] if prior else None for prior in priors]
            varies = isinstance(value, np.ndarray) or any(x not in (None, value) for x in each)
            parameters[key] = self.gather(name, each) if varies else value
            varied |= varies
        return Prior(first.family, parameters) if varied else first

    def variable(self, name: str, **parameters: Any) -> Any:
        """Add a free variable to the current model; `parameters` replace those of its prior."""
        pairs = zip(self.starts, self._priors(name), strict=True)
        placed = [start.placed(name, prior) if prior else (None, None) for start, prior in pairs]
        start, spread = (self.gather(name, each) for each in zip(*placed, strict=True))
        dims = self.dims(name) or None
        return self.prior(name).variable(name, start=start, spread=spread, dims=dims, **parameters)

    def in_fixed_order(self) -> Self:
        """Order the genes as the fit does, so that the order of the input cannot affect draws."""
        return replace(self, rows=self.problems[0].observations.rows)

    def independent_parts(self) -> list[Self]:
        """Return each environment's own layout, if the posterior is the product of theirs."""
        shapes = [{name: p.shape(name) for name in p.priors} for p in self.problems]
        if self.same or any(own != shapes[0] for own in shapes):
            return [self]
        pairs = zip(self.starts, self.environments, strict=True)
        return [replace(self, starts=[start], environments=[name]) for start, name in pairs]
