"""What the figures of a fit, a posterior and a whole analysis have in common."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescycle.curves.quadrature import wave
from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.plots import phases, series
from bayescycle.plots.style import value_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED_GENES = 18


def plotting_times(data: TimeCourse, environment: str) -> np.ndarray:
    """Return enough times across an environment's samples to draw a smooth wave."""
    times = np.unique(data.times[data.environments == environment])
    return np.linspace(times[0], times[-1], np.clip(3 * len(times), 100, 400))


def chosen_environment(data: TimeCourse, name: str | None) -> str:
    """Return the name, having checked it, or else the first."""
    if name is not None and name not in data.environment_names:
        data.environment(name)
    return data.environment_names[0] if name is None else name


def title_of(data: TimeCourse, environment: str) -> str:
    return environment if len(data.environment_names) > 1 else ""


def culture_estimates(culture: pd.DataFrame) -> dict[str, np.ndarray]:
    """The period and σ of each environment that cycles."""
    rows = culture[culture["parameter"].isin(["period", "sigma"])].dropna(subset="estimate")
    return {name: part["estimate"].to_numpy() for name, part in rows.groupby("environment")}


def plot_cultures(data: TimeCourse, culture: pd.DataFrame, ax: "Axes | None") -> "Axes":
    estimates, waves = culture_estimates(culture), {}
    if not estimates:
        raise InputError("No cycle was found, so there is no wave to draw.")
    for name in data.environment_names:
        times = plotting_times(data, name)
        times = np.linspace(min(times[0], 0), times[-1], 400) if name in estimates else times[:0]
        waves[name] = times, wave(times, *estimates.get(name, (1.0, 0.0)))
    return series.plot_waves(waves, data.time_unit, ax)


def plot_wheel(
    data: TimeCourse,
    environment: str,
    genes: pd.DataFrame,
    named: np.ndarray,
    period: float | None,
    ax: "Axes | None",
) -> "Axes":
    units, title = (data.time_unit, value_unit(data)), title_of(data, environment)
    return phases.plot_wheel(genes, list(named[:_NAMED_GENES]), period, units, title, ax)
