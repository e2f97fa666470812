"""One environment's posterior draws, as the curves and the points that the likelihood takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from bayescycle.parallel import chunks
from bayescycle.periods.estimation.likelihood import NOISE_PARAMETERS
from bayescycle.periods.estimation.mode import linear_coordinates
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import SLOT_NAMES, WAVES

# Runs of draws with so many values stay in the processor's cache.
VALUES_PER_CHUNK = 40_000


class Run(NamedTuple):
    """Some draws' curves, means, residuals and noise parameters, in the observations' order."""

    curves: np.ndarray
    means: np.ndarray
    residuals: np.ndarray
    point: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class CultureDraws:
    """The draws of one environment, with the chains end to end and the genes in input order.

    Attributes
    ----------
    pivot : float or None
        Where the wobble reads the waves. Files of format 1 have none: their `cosine` and `sine`
        are already those at the pivot.
    """

    problem: Problem
    pivot: float | None
    posterior: xr.Dataset

    def __len__(self) -> int:
        return self.posterior.sizes["chain"] * self.posterior.sizes["draw"]

    def thinned(self, draws: int) -> Self:
        """Keep evenly spaced draws of each chain, at least so many in all."""
        step = max(1, len(self) // draws)
        return replace(self, posterior=self.posterior.isel(draw=slice(None, None, step)))

    def __getitem__(self, name: str) -> np.ndarray:
        """The draws of a variable; of one that the model fixes, its value for each draw."""
        if name not in self.posterior:
            return np.full(len(self), self.problem.bounds.period[0] if name == "period" else 0.0)
        values = self.posterior[name].to_numpy()
        return values.reshape(len(self), *values.shape[2:])

    def of_genes(self, name: str) -> np.ndarray:
        """Return the draws of a slot of the curves, (draws, genes or 1)."""
        return self[f"gene_{name}" if f"gene_{name}" in self.posterior else name].reshape(
            len(self), -1
        )

    @cached_property
    def _arrays(self) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
        slots = [self.of_genes(name) for name in SLOT_NAMES[: self.problem.named_slots]]
        for name, width in self.problem.terms.widths.items():
            slots += list(np.moveaxis(self[name][..., :width], -1, 0))
        names = [n for n in (*NOISE_PARAMETERS, "mean") if n in self.posterior]
        return slots, {n: self[n] for n in names if n == "mean" or n in self.problem.priors}

    def curves(self, genes: np.ndarray, draws: slice = slice(None)) -> np.ndarray:
        """Return some genes' curves, (draws, genes, slots)."""
        columns = [x[draws] if x.shape[1] == 1 else x[draws, genes] for x in self._arrays[0]]
        return np.stack(np.broadcast_arrays(*columns), axis=-1)

    @property
    def chunk_size(self) -> int:
        return max(1, VALUES_PER_CHUNK // self.problem.observations.values.size)

    def runs(self) -> Iterator[Run]:
        return map(self.run, chunks(len(self), self.chunk_size))

    def run(self, draws: slice) -> Run:
        problem, observations = self.problem, self.problem.observations
        curves, point = self.curves(observations.rows, draws), {}
        for name, values in self._arrays[1].items():
            point[name] = values[draws, observations.rows] if values.ndim > 1 else values[draws]
        point["noise"] = point["noise"].reshape(len(curves), -1)
        if "wobble" in point and self.pivot is not None:
            at_pivot = linear_coordinates(problem, curves, self.pivot)
            point |= {name: at_pivot[name] for name in WAVES[0]}
        if "mean" in point:
            # A user's own draws hold the mean, to which they may have added terms.
            places = np.searchsorted(self.posterior["time"], observations.times)
            means = point.pop("mean")[..., places]
            if (columns := problem.terms.adjustment) is not None:
                means = means + curves[..., -columns.shape[1] :] @ columns.T
        else:
            means = problem.means(curves)
        return Run(curves, means, (observations.filled - means) * observations.seen, point)


def culture_draws(
    posterior: xr.Dataset, problems: Sequence[Problem], pivots: Sequence[float | None]
) -> list[CultureDraws]:
    """Split a posterior by environment."""
    return [
        CultureDraws(problem, pivot, posterior.isel(environment=index, missing_dims="ignore"))
        for index, (problem, pivot) in enumerate(zip(problems, pivots, strict=True))
    ]
