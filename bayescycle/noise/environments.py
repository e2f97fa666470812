"""Ways to join times and environments in one covariance."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayescycle.arrays import Array
from bayescycle.curves.scales import typical_gap
from bayescycle.data.design import Design
from bayescycle.noise.base import Covariance
from bayescycle.noise.serial import AR1
from bayescycle.noise.simple import Unstructured
from bayescycle.noise.tangents import Tangents, differentiate
from bayescycle.noise.time import TimeCovariance, describe_environments, product, product_tangents

_OVER_TIME = "a covariance over time, such as AR1()"
_AR1, _UNSTRUCTURED = AR1(), Unstructured()


@dataclass(frozen=True)
class Separable(Covariance):
    """Σ_environment ⊗ Σ_time. On unequal grids, the part of that product which was sampled.

    Parameters
    ----------
    time : TimeCovariance
    environment : TimeCovariance
        `Unstructured()`, `CompoundSymmetry()`, or `Spherical()` for independent environments.
    """

    time: TimeCovariance = _AR1
    environment: TimeCovariance = _UNSTRUCTURED

    def __post_init__(self) -> None:
        self._check("time", isinstance(self.time, TimeCovariance), _OVER_TIME)
        valid = isinstance(self.environment, TimeCovariance)
        self._check("environment", valid, "Unstructured(), CompoundSymmetry() or Spherical()")

    def pattern_size(self, cells: Design) -> int:
        return self.time.time_size(cells.all_times) + self.environment.time_size(_places(cells))

    def pattern(self, xp: Any, parameters: Array, cells: Design) -> Array:
        split = self.time.time_size(cells.all_times)
        within = self.time.over_time(xp, parameters[:split], cells.all_times)
        between = self.environment.over_time(xp, parameters[split:], _places(cells))
        return product(within, between, cells)

    def pattern_tangents(self, parameters: np.ndarray, cells: Design) -> Tangents:
        between = partial(self.environment.over_time, np, times=_places(cells))
        return product_tangents(self.time, between, parameters, cells)

    def describe_pattern(self, parameters: np.ndarray, cells: Design) -> dict[str, float]:
        split = self.time.time_size(cells.all_times)
        between = self.environment.over_time(np, parameters[split:], _places(cells))
        named = self.time.describe_time(parameters[:split], cells.all_times)
        return named | describe_environments(between, cells.names)


@dataclass(frozen=True)
class PerEnvironment(Covariance):
    """Independent environments, each with its own variance and its own covariance over its times.

    Parameters
    ----------
    time : TimeCovariance
    """

    time: TimeCovariance = _AR1

    def __post_init__(self) -> None:
        self._check("time", isinstance(self.time, TimeCovariance), _OVER_TIME)

    def pattern_size(self, cells: Design) -> int:
        return self._parts(cells)[-1][1].stop

    def pattern(self, xp: Any, parameters: Array, cells: Design) -> Array:
        entries = [xp.zeros(1)]
        for k, (times, part) in enumerate(self._parts(cells)):
            variance = xp.exp(2 * parameters[k - 1]) if k else 1.0
            entries.append(variance * self.time.over_time(xp, parameters[part], times).ravel())
        # Cells are ordered by environment, so the blocks' entries fill the mask in reading order.
        same = cells.environment[:, None] == cells.environment
        return xp.concatenate(entries)[same.cumsum().reshape(same.shape) * same]

    def pattern_tangents(self, parameters: np.ndarray, cells: Design) -> Tangents:
        # Each parameter moves the block of one environment alone.
        whole, start = np.zeros((len(parameters), len(cells), len(cells))), 0
        for k, (times, part) in enumerate(self._parts(cells)):
            within, variance = partial(self.time.over_time, np, times=times), 1.0
            own = slice(start, start := start + len(times))
            if k:
                variance = np.exp(2 * parameters[k - 1])
                whole[k - 1, own, own] = 2 * variance * within(parameters[part])
            for at, slope in enumerate(differentiate(within, parameters[part]), part.start):
                whole[at, own, own] = variance * slope
        return Tangents(cells, list(whole))

    def describe_pattern(self, parameters: np.ndarray, cells: Design) -> dict[str, float]:
        named: dict[str, float] = {}
        for k, (times, part) in enumerate(self._parts(cells)):
            own = {"sd_ratio": np.exp(parameters[k - 1])} if k else {}
            own |= self.time.describe_time(parameters[part], times)
            named |= {f"{name}[{cells.names[k]}]": value for name, value in own.items()}
        return named

    def _parts(self, cells: Design) -> list[tuple[np.ndarray, slice]]:
        """Return each environment's times and parameters, which follow the log SD ratios."""
        parts, start = [], len(cells.names) - 1
        for k in range(len(cells.names)):
            times = cells.observed(k)
            parts.append((times, slice(start, start := start + self.time.time_size(times))))
        return parts


@dataclass(frozen=True)
class Nonseparable(Covariance):
    """The model of Cressie and Huang (1999): environments grow alike as the time lag u grows.

    C(u, h) = s² (a²u² + 1)^(−d/2) exp(−b²h² / (a²u² + 1)), for environments a distance h apart in
    d dimensions. The lag is in units of the median gap between sampling times.

    Parameters
    ----------
    positions : sequence of float, or of tuples of float, optional
        Where each environment lies, such as its dose, in the order of `data.environment_names`.
        By default all are equally far apart, which for L environments takes d = L − 1.
    """

    positions: tuple[Any, ...] | None = None

    def __post_init__(self) -> None:
        if self.positions is None:
            return
        try:
            points = np.array(self.positions, float).reshape(len(self.positions), -1)
            valid = np.isfinite(points).all() and len(np.unique(points, axis=0)) == len(points)
        except TypeError, ValueError:
            valid = False
        self._check("positions", bool(valid), "a distinct number or point for each environment")
        rows = [row[0] if len(row) == 1 else tuple(row) for row in points.tolist()]
        object.__setattr__(self, "positions", tuple(rows))

    def pattern_size(self, cells: Design) -> int:
        return 2

    def pattern(self, xp: Any, parameters: Array, cells: Design) -> Array:
        squared_distance, dimensions = self._geometry(cells)
        lag = (cells.times[:, None] - cells.times) / typical_gap(cells.all_times)
        spread = 1 + xp.exp(2 * parameters[0]) * lag**2
        apart = squared_distance[cells.environment[:, None], cells.environment]
        pattern = spread ** (-dimensions / 2) * xp.exp(-xp.exp(2 * parameters[1]) * apart / spread)
        # So smooth a kernel is singular in floating point once times are close together.
        return pattern + 1e-8 * np.eye(len(cells))

    def describe_pattern(self, parameters: np.ndarray, cells: Design) -> dict[str, float]:
        a, b = np.exp(parameters)
        return {"time_decay": a / typical_gap(cells.all_times), "environment_decay": b}

    def _geometry(self, cells: Design) -> tuple[np.ndarray, int]:
        """Return the environments' squared distances, relative to their mean, and d."""
        count = len(cells.names)
        if self.positions is None:
            return 1 - np.eye(count), max(count - 1, 1)
        wanted = f"one position for each of {', '.join(map(str, cells.names))}"
        self._check("positions", len(self.positions) == count, wanted)
        points = np.reshape(self.positions, (count, -1))
        squared = ((points[:, None] - points) ** 2).sum(axis=-1)
        return squared * count * (count - 1) / (squared.sum() or 1), points.shape[1]


def _places(cells: Design) -> np.ndarray:
    return np.arange(float(len(cells.names)))
