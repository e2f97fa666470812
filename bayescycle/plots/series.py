"""Values and curves over time."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.plots import style
from bayescycle.plots.style import GRID, SomeAxes, Style, label, panels, series_styles
from bayescycle.plots.time_axis import TimeAxis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A small panel cannot show more. The thin line of means still runs through every time.
_MOST_POINTS = 300


def draw_curve(ax: "Axes", x: np.ndarray, curve: pd.DataFrame, look: Style) -> None:
    """Draw a table's `estimate`, and its band if it has `lower` and `upper`."""
    if "lower" in curve:
        lower, upper = curve["lower"].to_numpy(float), curve["upper"].to_numpy(float)
        ax.fill_between(x, lower, upper, color=look["color"], alpha=0.22, lw=0)
    # A line needs at least two times.
    ax.plot(x, curve["estimate"].to_numpy(float), lw=1.6, marker="o" * (len(x) == 1), **look)


def draw_many(ax: "Axes", x: np.ndarray, rows: np.ndarray, **look: object) -> None:
    """Draw each row against `x`, across its gaps. A single artist is far quicker."""
    ends = np.ones((len(rows), 1), bool)
    kept = np.hstack([np.isfinite(rows), ends])
    xs = np.broadcast_to(np.append(x, np.nan), kept.shape)[kept]
    ax.plot(xs, np.hstack([rows, ends * np.nan])[kept], **look)  # type: ignore[arg-type]


def time_means(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct times, and each row's mean over the replicates of each."""
    distinct, place = np.unique(times, return_inverse=True)
    member = np.eye(len(distinct))[place]
    counts = np.isfinite(values) @ member
    return distinct, np.nan_to_num(values) @ member / np.where(counts, counts, np.nan)


def plot_genes(
    data: TimeCourse,
    keys: Sequence[object],
    curves: pd.DataFrame,
    axes: SomeAxes = None,
    quantity: str = "",
    notes: Sequence[str] = (),
) -> np.ndarray:
    """Draw a panel for each gene of `data`: its values and its curves, environments overlaid.

    `curves` has the columns `gene` (one of `keys`), `environment`, `time` and `estimate`, and may
    have `lower` and `upper`. A panel's title is the gene's name, and then any of the `notes`.
    """
    looks, time = series_styles(data.environment_names), TimeAxis.of(data)
    layout = GRID if len(keys) > 2 else style.SINGLE
    axes = panels(len(keys), axes, layout, looks)
    fitted = dict(iter(curves.dropna(subset="estimate").groupby(["gene", "environment"])))
    titles = style.gene_titles(data)
    if notes:
        titles = [f"{style.shortened(a, 22)} ({b})" for a, b in zip(titles, notes, strict=True)]
    for ax, key, title, values in zip(axes, keys, titles, data.values, strict=True):
        for environment, look in looks.items():
            own = data.environments == environment
            times, curve = data.times[own], fitted.get((key, environment))
            draw_many(ax, *time_means(times, values[None, own]), lw=0.5, alpha=0.6, **look)
            if curve is not None:
                draw_curve(ax, curve["time"].to_numpy(), curve, look)
            colour = look["color"] if len(looks) > 1 else style.INK
            some = slice(None, None, -(-len(data.times) // _MOST_POINTS))
            ax.plot(times[some], values[own][some], "o", ms=2.4, mew=0, color=colour)
        time.apply(ax)
        label(ax, y=quantity or f"Expression ({style.value_unit(data)})", title=title)
    return axes


def plot_lines(
    lines: Mapping[str, tuple[np.ndarray, np.ndarray]],
    time: TimeAxis,
    quantity: str,
    ax: "Axes | None" = None,
    points: tuple[np.ndarray, np.ndarray] | None = None,
    title: str = "",
) -> "Axes":
    """Draw named curves, each given as times and values, over any points."""
    looks = series_styles(lines)
    [axis] = panels(1, ax, legend=looks)
    if points is not None:
        axis.plot(*points, "o", ms=3, mfc="none", mew=0.7, color=style.INK)
    for name, line in lines.items():
        axis.plot(*line, lw=1.6, **looks[name])
    time.apply(axis)
    label(axis, y=quantity, title=title)
    return axis


def plot_waves(
    waves: Mapping[str, tuple[np.ndarray, np.ndarray]], unit: str | None, ax: "Axes | None" = None
) -> "Axes":
    """Draw each culture's wave, given as times and complex values, within its envelope."""
    looks = series_styles(waves)
    [axis] = panels(1, ax, style.Layout(width=5.2, height=2.2, top=0.1), looks)
    for name, (times, wave) in waves.items():
        axis.fill_between(times, -abs(wave), abs(wave), color=looks[name]["color"], alpha=0.1, lw=0)
        axis.plot(times, wave.real, lw=1.6, **looks[name])
    axis.axhline(0.5, color=style.GREY, lw=0.7, ls=":")
    axis.set_yticks([-1, -0.5, 0, 0.5, 1])
    label(axis, style.with_unit("Time", unit), "Relative to the amplitude at time 0")
    return axis


def plot_profiles(data: TimeCourse, axes: SomeAxes = None) -> np.ndarray:
    """Draw the genes of `data` together, in a panel for each environment."""
    looks = series_styles(style.gene_titles(data))
    axes = panels(len(data.environment_names), axes, legend=looks)
    for ax, environment in zip(axes, data.environment_names, strict=True):
        own = data.environments == environment
        times, means = time_means(data.times[own], data.values[:, own])
        for row, look in zip(means, looks.values(), strict=True):
            draw_many(ax, times, row[None], lw=1.2, marker="o", ms=2.5, **look)
        TimeAxis(times, data.time_unit).apply(ax)
        label(ax, y=f"Expression ({style.value_unit(data)})", title=environment)
    share_range(axes)
    return axes


def share_range(axes: np.ndarray) -> None:
    """Give all panels the same vertical range."""
    limits = np.array([ax.get_ylim() for ax in axes])
    for ax in axes:
        ax.set_ylim(limits.min(), limits.max())
