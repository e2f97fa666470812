"""The observed variable of the PyMC model: every value that is present, with one joint density."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from bayescycle.noise.autoregression import Lags
from bayescycle.periods.bayes.layout import Layout
from bayescycle.periods.estimation import likelihood

_SERIAL_NUMBERS = itertools.count()


def design_array(value: Any) -> Any:
    """Return numbers of the design that are no data of the model, but can differ between its uses.

    They are arguments of the compiled density. nutpie needs each to have a name of its own.
    """
    return pytensor.shared(value, name=f"design_{next(_SERIAL_NUMBERS)}")


def observe(layout: Layout, means: Sequence[Any], noise: Sequence[dict[str, Any]]) -> None:
    """Add `expression` to the current model, given each environment's means and noise.

    Its values run through the environments, then their genes by name, then the samples in time.
    """
    observed = [p.observations.values[p.observations.seen] for p in layout.problems]
    firsts = np.cumsum([0, *map(len, observed)])
    cultures = [_Culture.of(layout, index, firsts[index]) for index in range(len(observed))]
    values = pm.Data("values", np.concatenate(observed), dims="observation")
    inputs = [x for mean, point in zip(means, noise, strict=True) for x in (mean, *point.values())]

    def unpacked(arguments: Sequence[Any]) -> Iterator[tuple[_Culture, Any, dict[str, Any]]]:
        rest = iter(arguments)
        for culture, names in zip(cultures, noise, strict=True):
            yield culture, next(rest), {name: next(rest) for name in names}

    def log_density(value: Any, _: Any, *arguments: Any) -> Any:
        terms = [culture.log_terms(value, *own) for culture, *own in unpacked(arguments)]
        return pt.concatenate(terms)

    def draw(_: Any, *arguments: Any, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        parts = unpacked([np.asarray(argument) for argument in arguments])
        return np.concatenate([c.draw(mean, point, rng) for c, mean, point in parts], axis=-1)

    shapes = [",".join(f"a{i}_{axis}" for axis in range(x.ndim)) for i, x in enumerate(inputs)]
    pm.CustomDist(
        "expression",
        values,  # gives the variable its length
        *inputs,
        logp=log_density,
        random=draw,
        signature=f"(values),({'),('.join(shapes)})->(values)",
        observed=values,
        dims="observation",
        class_name="CultureNoise",
    )


@dataclass(frozen=True, eq=False)
class _Culture:
    """One environment's values as genes × samples, in the model's order of genes.

    `places` gives the position of each cell in `expression`, and `cells` the reverse.
    """

    lags: Lags
    places: np.ndarray
    cells: np.ndarray

    @classmethod
    def of(cls, layout: Layout, culture: int, first: int) -> Self:
        observations, order = layout.problems[culture].observations, layout.order(culture)
        seen = observations.seen
        places = first + (np.cumsum(seen) - 1).clip(0).reshape(seen.shape)
        cells = np.arange(seen.size).reshape(seen.shape)[np.argsort(order)][seen]
        return cls(Lags.of(observations.times, seen[order]), places[order], cells)

    def log_terms(self, value: Any, means: Any, point: dict[str, Any]) -> Any:
        lags = Lags(
            *[None if array is None else design_array(np.asarray(array)) for array in self.lags]
        )
        residuals = (value[design_array(self.places)] - means) * lags.seen
        return likelihood.log_terms(pt, lags, residuals, point).ravel()[design_array(self.cells)]

    def draw(self, means: np.ndarray, point: dict[str, Any], rng: np.random.Generator) -> Any:
        values = means + likelihood.simulate_noise(self.lags, point, rng)
        return values.reshape(*values.shape[:-2], -1)[..., self.cells]
