"""A PyMC model as the sampler sees it: a density of one vector, which is about 0 ± 1."""

from typing import Any, Literal

import numpy as np
import xarray as xr

from bayescycle.errors import InputError
from bayescycle.inference.sampling import compilation
from bayescycle.inference.sampling.coordinates import Coordinates, LogDensity, Stretch
from bayescycle.inference.sampling.draws import labelled, over_draws
from bayescycle.inference.sampling.variables import reusable
from bayescycle.parallel import one_blas_thread


class Target:
    """The compiled density of a model, and the way back from positions to its variables.

    Parameters
    ----------
    model : pymc.Model
        Its initial point is the origin.
    stretch : Stretch or "curvature", optional
        What correlates the unconstrained variables, flattened in the model's order.
        "curvature" moves the origin to the mode, and finds it from the Hessian there.
    backend : "numba" or "jax"
    """

    def __init__(
        self,
        model: Any,
        stretch: Stretch | Literal["curvature"] | None = None,
        backend: str = "numba",
    ) -> None:
        plain, units = reusable(model)
        names = [variable.name for variable in model.free_RVs]
        evaluate = compilation.log_density(plain, backend, names)
        start = dict(zip(plain.free_RVs, plain.initial_point(0).values(), strict=True))
        coordinates = Coordinates([start[plain[n]] for n in names], [units[n] for n in names])
        if not np.isfinite(coordinates.log_density(evaluate)(np.zeros(len(coordinates)))[0]):
            raise InputError("The priors rule out the mode of the data. Widen them.")
        if stretch == "curvature":
            with one_blas_thread():
                coordinates = coordinates.whitened_at_mode(evaluate)
        elif stretch is not None:
            coordinates = coordinates.stretched(stretch)
        self._model, self._plain, self._names = model, plain, names
        self._evaluate, self._coordinates = evaluate, coordinates

    def __len__(self) -> int:
        return len(self._coordinates)

    def log_density(self) -> LogDensity:
        """Return the log density and its gradient as a function, for the use of one chain."""
        return self._coordinates.log_density(self._evaluate)

    def draws(self, positions: np.ndarray) -> xr.Dataset:
        """Return the free variables at positions of shape (chain, draw, coordinates)."""
        variables = [self._plain[name] for name in self._names]
        parts = self._coordinates.variables(np.concatenate(positions))
        values = {
            self._plain.rvs_to_values[variable]: part.reshape(*positions.shape[:2], *part.shape[1:])
            for variable, part in zip(variables, parts, strict=True)
        }
        natural = zip(self._names, self._plain.replace_rvs_by_values(variables), strict=True)
        return labelled(self._model, over_draws(dict(natural), values))
