"""The coordinates in which the sampler moves, where the posterior is about standard normal."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bayescycle.compiling import compiled_with
from bayescycle.inference.mode import find_mode

# In units of about a posterior SD.
_DIFFERENCE = 1e-4
# A direction in which the density is flat, or curves upwards, is taken to be this wide.
_WIDEST = 100.0

type LogDensity = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Stretch(NamedTuple):
    """Orthonormal `directions`, in rows, and how many times wider than the rest each one is."""

    directions: np.ndarray
    widths: np.ndarray


class Coordinates:
    """A position x stands for the variables centre + unit × stretch(x), flattened end to end."""

    def __init__(
        self, centres: Sequence[Any], units: Sequence[Any], stretch: Stretch | None = None
    ) -> None:
        self._shapes = [np.shape(centre) for centre in centres]
        self._centre = np.concatenate(centres, axis=None)
        self._unit = np.concatenate(list(map(np.broadcast_to, units, self._shapes)), axis=None)
        none = Stretch(np.empty((0, len(self))), np.empty(0))
        self._stretch = tuple(map(np.ascontiguousarray, stretch or none))

    def __len__(self) -> int:
        return len(self._centre)

    def stretched(self, stretch: Stretch | None) -> Self:
        """Return coordinates with the same centre, and this stretch."""
        return type(self)(self._split(self._centre), self._split(self._unit), stretch)

    def whitened_at_mode(self, evaluate: Callable[..., Any]) -> Self:
        """Return coordinates with their origin at the mode, where the Hessian is minus identity."""
        white = self.stretched(self._curvature(evaluate))
        position, _ = find_mode(white.log_density(evaluate), len(self), tolerance=0.01)
        moved = type(self)(
            [part[0] for part in white.variables(position[None])], self._split(self._unit)
        )
        return moved.stretched(moved._curvature(evaluate))

    def _curvature(self, evaluate: Callable[..., Any]) -> Stretch:
        at = self.stretched(None).log_density(evaluate)
        slope = at(np.zeros(len(self)))[1]
        hessian = np.array([slope - at(step)[1] for step in _DIFFERENCE * np.eye(len(self))])
        sizes, axes = np.linalg.eigh((hessian + hessian.T) / (2 * _DIFFERENCE))
        return Stretch(axes.T, np.abs(sizes).clip(_WIDEST**-2) ** -0.5)

    def variables(self, positions: np.ndarray) -> list[np.ndarray]:
        """Return each variable at positions of shape (draws, coordinates)."""
        directions, widths = self._stretch
        stretched = positions + (positions @ directions.T * (widths - 1)) @ directions
        return self._split(self._centre + self._unit * stretched)

    def log_density(self, evaluate: Callable[..., Any]) -> LogDensity:
        """Restate `evaluate(*variables) -> (value, *derivatives)`, for the use of one chain.

        Chains are threads, and all of this but `evaluate` holds the interpreter's lock. So the
        variables are views that are made once, and no NumPy call hands the lock over in between.
        """
        centre, unit, stretch = self._centre, self._unit, self._stretch
        point = centre.copy()
        arguments = self._split(point)

        def at(position: np.ndarray) -> tuple[float, np.ndarray]:
            np.add(centre, unit * _stretch(position, *stretch), out=point)
            try:
                value, *derivatives = evaluate(*arguments)
            except (ZeroDivisionError, np.linalg.LinAlgError):
                # Far out in the tails; the sampler treats it as a divergence.
                return -np.inf, np.zeros(len(point))
            return float(value), _stretch(unit * np.concatenate(derivatives, axis=None), *stretch)

        return at

    def _split(self, points: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([int(np.prod(shape)) for shape in self._shapes])
        parts = zip(np.split(points, ends[:-1], axis=-1), self._shapes, strict=True)
        return [part.reshape((*points.shape[:-1], *shape)) for part, shape in parts]


@compiled_with(fastmath={"reassoc"})
def _stretch(vector: np.ndarray, directions: np.ndarray, widths: np.ndarray) -> np.ndarray:
    stretched = vector.copy()
    for k in range(len(widths)):
        along = 0.0
        for i in range(len(vector)):
            along += directions[k, i] * vector[i]
        for i in range(len(vector)):
            stretched[i] += (widths[k] - 1) * along * directions[k, i]
    return stretched
