"""The coordinates in which the sampler moves, where the posterior is about standard normal."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayescycle.compiling import compiled_with

type LogDensity = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Stretch(NamedTuple):
    """Orthonormal `directions`, in rows, and how many times wider than the rest each one is."""

    directions: np.ndarray
    widths: np.ndarray


class Coordinates:
    """A position x stands for the variables centre + scale × stretch(x), flattened end to end."""

    def __init__(self, centres: Sequence[Any], scales: Sequence[Any], stretch: Stretch) -> None:
        self._shapes = [np.shape(centre) for centre in centres]
        self._centre = np.concatenate(centres, axis=None)
        self._scale = np.concatenate(list(map(np.broadcast_to, scales, self._shapes)), axis=None)
        self._stretch = tuple(map(np.ascontiguousarray, stretch))

    def __len__(self) -> int:
        return len(self._centre)

    def variables(self, positions: np.ndarray) -> list[np.ndarray]:
        """Return each variable at positions of shape (draws, coordinates)."""
        stretched = [_stretch(x, *self._stretch) for x in positions]
        return self._split(self._centre + self._scale * np.array(stretched))

    def log_density(self, evaluate: Callable[..., Any], data: Sequence[np.ndarray]) -> LogDensity:
        """Restate `evaluate(*variables, *data) -> (value, *derivatives)`, for the use of one chain.

        Chains are threads, and all of this but `evaluate` holds the interpreter's lock. So the
        variables are views that are made once, and no NumPy call hands the lock over in between.
        """
        centre, scale, stretch = self._centre, self._scale, self._stretch
        point = centre.copy()
        arguments = (*self._split(point), *data)

        def at(position: np.ndarray) -> tuple[float, np.ndarray]:
            np.add(centre, scale * _stretch(position, *stretch), out=point)
            try:
                value, *derivatives = evaluate(*arguments)
            except (ZeroDivisionError, np.linalg.LinAlgError):
                # Far out in the tails; the sampler treats it as a divergence.
                return -np.inf, np.zeros(len(point))
            derivative = scale * np.concatenate(derivatives, axis=None)
            return float(value), _stretch(derivative, *stretch)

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
