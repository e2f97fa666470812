"""The coordinates in which the sampler moves, where the posterior is about standard normal."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from bayescycle.compiling import compiled_with
from bayescycle.inference.mode import find_mode

# In units of about a posterior SD.
_DIFFERENCE = 1e-5
# A direction in which the density is flat, or curves upwards, is taken to be this wide.
_WIDEST = 100.0
# Chance alone gives the draws' correlations some principal axes with a variance of about 3.
_WIDE_VARIANCE = 4.0

type LogDensity = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Stretch(NamedTuple):
    """Orthonormal `directions`, in rows, and how many times wider than the rest each one is."""

    directions: np.ndarray
    widths: np.ndarray


class Coordinates:
    """A position x stands for the variables centre + unit × M x, flattened end to end.

    M is a `Stretch`, a matrix, or None for the identity.
    """

    def __init__(
        self, centres: Sequence[Any], units: Sequence[Any], by: Stretch | np.ndarray | None = None
    ) -> None:
        self._shapes = [np.shape(centre) for centre in centres]
        self._centre = np.concatenate(centres, axis=None)
        self._unit = np.concatenate(
            list(map(np.broadcast_to, units, self._shapes, strict=True)), axis=None
        )
        self._forward: Callable[[np.ndarray], np.ndarray]
        self._backward: Callable[[np.ndarray], np.ndarray]
        if isinstance(by, np.ndarray):
            self._forward, self._backward = by.dot, by.T.dot
        else:
            parts = by or Stretch(np.empty((0, len(self))), np.empty(0))
            self._forward = self._backward = partial(_stretch, *map(np.ascontiguousarray, parts))

    @classmethod
    def suited_to(cls, draws: np.ndarray) -> Self:
        """Return coordinates in which draws (draws, values) have no direction that is very wide.

        The sampler tunes a width for each coordinate, so only their correlations slow it down.
        """
        deviations, sd = draws - draws.mean(axis=0), draws.std(axis=0).clip(1e-6)
        _, lengths, axes = np.linalg.svd(deviations / sd / len(draws) ** 0.5, full_matrices=False)
        wide = lengths**2 > _WIDE_VARIANCE
        return cls([np.zeros(len(sd))], [sd], Stretch(axes[wide], lengths[wide]))

    def __len__(self) -> int:
        return len(self._centre)

    def stretched(self, by: Stretch | np.ndarray) -> Self:
        """Return coordinates with the same centre and units, and another M."""
        return type(self)(self._split(self._centre), self._split(self._unit), by)

    def whitened_at_mode(self, evaluate: Callable[..., Any]) -> Self:
        """Return coordinates with their origin at the mode, where the Hessian is minus identity.

        They lie along its principal axes. The sampler tunes a width for each coordinate, and so can
        mend the widest axes, where a posterior is least like its curvature.
        """
        rough = _white_axes(self.log_density(evaluate), len(self))
        white = self.stretched(rough)
        position, _ = find_mode(white.log_density(evaluate), len(self), tolerance=0.01)
        centres = [part[0] for part in white.variables(position[None])]
        white = type(self)(centres, self._split(self._unit), rough)
        root = rough @ _white_axes(white.log_density(evaluate), len(self))
        variances, axes = np.linalg.eigh(root @ root.T)
        return white.stretched(axes * np.sqrt(variances.clip(1e-12)))

    def variables(self, positions: np.ndarray) -> list[np.ndarray]:
        """Return each variable at positions of shape (draws, coordinates)."""
        return self._split(self._centre + self._unit * np.array([*map(self._forward, positions)]))

    def log_density(self, evaluate: Callable[..., Any]) -> LogDensity:
        """Restate `evaluate(*variables) -> (value, *derivatives)`, for the use of one chain.

        Chains are threads, and all of this but `evaluate` holds the interpreter's lock. So the
        variables are views that are made once, and few NumPy calls hand the lock over in between.
        """
        centre, unit, forward, backward = self._centre, self._unit, self._forward, self._backward
        point = centre.copy()
        arguments = self._split(point)

        def at(position: np.ndarray) -> tuple[float, np.ndarray]:
            np.add(centre, unit * forward(position), out=point)
            try:
                value, *derivatives = evaluate(*arguments)
            except ZeroDivisionError, np.linalg.LinAlgError:
                # Far out in the tails; the sampler treats it as a divergence.
                return -np.inf, np.zeros(len(point))
            return float(value), backward(unit * np.concatenate(derivatives, axis=None))

        return at

    def _split(self, points: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([int(np.prod(shape)) for shape in self._shapes])
        parts = zip(np.split(points, ends[:-1], axis=-1), self._shapes, strict=True)
        return [part.reshape((*points.shape[:-1], *shape)) for part, shape in parts]


def curvature(density: LogDensity, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues and the axes, in columns, of minus the Hessian at the origin."""
    slope = density(np.zeros(size))[1]
    hessian = np.array([slope - density(step)[1] for step in _DIFFERENCE * np.eye(size)])
    return np.linalg.eigh((hessian + hessian.T) / (2 * _DIFFERENCE))


def _white_axes(density: LogDensity, size: int) -> np.ndarray:
    """Return the principal axes of the curvature at the origin, in columns of one SD each."""
    sizes, axes = curvature(density, size)
    return axes / np.sqrt(np.abs(sizes).clip(_WIDEST**-2))


@compiled_with(fastmath={"reassoc"})
def _stretch(directions: np.ndarray, widths: np.ndarray, vector: np.ndarray) -> np.ndarray:
    stretched = vector.copy()
    for k in range(len(widths)):
        along = 0.0
        for i in range(len(vector)):
            along += directions[k, i] * vector[i]
        for i in range(len(vector)):
            stretched[i] += (widths[k] - 1) * along * directions[k, i]
    return stretched
