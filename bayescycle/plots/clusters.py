"""Clusters: their genes and curves, their sizes, and how sure the memberships are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.plots import style
from bayescycle.plots.series import draw_curve, draw_many, share_range, time_means
from bayescycle.plots.style import COLOURS, GRID, SomeAxes, label, panels, series_styles
from bayescycle.plots.time_axis import SplitTimeAxis, TimeAxis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TRUTH = {"color": style.INK, "ls": ":", "lw": 1.4}
# All the panels of a figure together draw at most about so many values of single genes.
_MOST_VALUES = 36_000
_MOST_GENES = 60
# A panel reaches beyond the range of most of its genes by at most this share of it, each way.
_REACH = 0.5


def plot_members(
    design: TimeCourse,
    members: Mapping[int, np.ndarray],
    curves: pd.DataFrame,
    quantity: str,
    truth: pd.DataFrame | None = None,
    axes: SomeAxes = None,
) -> np.ndarray:
    """Draw a panel for each cluster: genes, curve and band, with environments side by side.

    `members` holds each cluster's genes at the samples of `design`; of many, evenly spaced rows
    are drawn. `curves` has `cluster`, `environment`, `time`, `estimate`, `lower` and `upper`, and
    `truth` the first three and `value`.
    """
    looks, count = series_styles(design.environment_names), len(design.environment_names)
    time = SplitTimeAxis.of(design) if count > 1 else TimeAxis.of(design)
    columns = 4 if count <= 2 else 3 if count <= 4 else 2
    layout = replace(GRID, width=11.65 / columns - 0.55, height=1.45, columns=columns)
    legend = looks if truth is None else looks | {"truth": _TRUTH}
    axes = panels(len(members), axes, layout, legend)
    cells = len(set(zip(design.environments, design.times, strict=True)))
    most = int(np.clip(_MOST_VALUES // (cells * len(members)), 5, _MOST_GENES))
    fitted = dict(iter(curves.groupby(["cluster", "environment"])))
    for ax, (cluster, rows) in zip(axes, members.items(), strict=True):
        shown = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
        drawn, bands = [], []
        for name, look in looks.items():
            own = design.environments == name
            times, means = time_means(design.times[own], shown[:, own])
            faint = {"color": look["color"], "alpha": 0.25, "marker": "." * (len(times) == 1)}
            draw_many(ax, time.place(name, times), means, lw=0.4, zorder=0.5, **faint)
            curve = fitted[cluster, name]
            x = time.place(name, curve["time"])
            shade = {"color": style.darker(look["color"])}
            draw_many(ax, x, curve[["lower", "upper"]].to_numpy().T, lw=0.6, ls="--", **shade)
            draw_curve(ax, x, curve[["estimate"]], shade)
            drawn.append(means)
            bands.append(curve[["estimate", "lower", "upper"]].to_numpy())
            if truth is not None:
                true = truth[(truth["cluster"] == cluster) & (truth["environment"] == name)]
                ax.plot(time.place(name, true["time"]), true["value"].to_numpy(), **_TRUTH)
        low, high = _usual_range(np.hstack(drawn), np.vstack(bands))
        if high > low:
            ax.set_ylim(low - 0.08 * (high - low), high + 0.12 * (high - low))
        time.apply(ax)
        label(
            ax, y=quantity, title=f"Cluster {cluster}: {len(rows):,} gene" + "s" * (len(rows) != 1)
        )
    if isinstance(time, SplitTimeAxis):
        for ax in axes[:columns]:
            time.name_parts(ax)
    return axes


def _usual_range(genes: np.ndarray, curves: np.ndarray) -> tuple[float, float]:
    """The range of the curves and the genes, without extremes that would flatten the rest.

    Each gene counts once, by its least and greatest value, however many of its values are extreme.
    """
    low = np.nanquantile(np.fmin.reduce(genes, axis=1), 0.25, method="higher")
    high = np.nanquantile(np.fmax.reduce(genes, axis=1), 0.75, method="lower")
    reach = _REACH * (high - low)
    shown = np.r_[genes[(genes >= low - reach) & (genes <= high + reach)], curves.ravel()]
    return np.nanmin(shown), np.nanmax(shown)


def plot_overlaid(
    curves: pd.DataFrame,
    panel: str,
    line: str,
    time: TimeAxis,
    quantity: str,
    *,
    looks: Mapping[object, style.Style] | None = None,
    axes: SomeAxes = None,
) -> np.ndarray:
    """Draw a panel for each value of one column of `curves`, and a curve for each of another.

    Panels of flat curves keep the typical panel's range, so that they look flat.
    """
    looks = looks or series_styles(curves[line].unique())
    parts = curves.groupby(panel, sort=False)
    axes = panels(len(parts), axes, GRID if len(parts) > 2 else style.SINGLE, looks)
    for ax, (title, part) in zip(axes, parts, strict=True):
        if curves["estimate"].min() <= 0 <= curves["estimate"].max():
            ax.axhline(0, color=style.GREY, lw=0.6)
        for name, curve in part.groupby(line, sort=False):
            draw_curve(ax, curve["time"].to_numpy(), curve, looks[name])
        time.apply(ax)
        label(ax, y=quantity, title=str(title))
    limits = np.array([ax.get_ylim() for ax in axes])
    typical = np.median(np.diff(limits))
    for ax, (low, high) in zip(axes, limits, strict=True):
        spare = max(typical - (high - low), 0) / 2
        ax.set_ylim(low - spare, high + spare)
    if len(axes) <= 2:
        share_range(axes)
    return axes


def plot_proportions(clusters: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw each `cluster`'s `proportion`, with whiskers of one `se`."""
    [axis] = panels(1, ax)
    x, share, error = (clusters[name].to_numpy(float) for name in ("cluster", "proportion", "se"))
    axis.bar(x, 100 * share, color=COLOURS[0], width=0.7)
    axis.vlines(x, 100 * (share - error).clip(0), 100 * (share + error), color=style.INK, lw=1)
    _number_clusters(axis, x)
    label(axis, y="Proportion of genes (%)")
    return axis


def plot_certainty(genes: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw the shares of each `cluster`'s genes whose `probability` is high, fair or low."""
    grades = {"0.9 or more": (0.9, "#08519C"), "0.7 to 0.9": (0.7, "#6BAED6")}
    grades["under 0.7"] = (0.0, "#D9D9D9")
    looks = {name: {"color": colour, "lw": 6} for name, (_, colour) in grades.items()}
    [axis] = panels(1, ax, legend=looks)
    for least, colour in reversed(grades.values()):
        shares = (genes["probability"] >= least).groupby(genes["cluster"]).mean()
        axis.bar(shares.index.to_numpy(int), 100 * shares.to_numpy(), color=colour, width=0.7)
    _number_clusters(axis, shares.index.to_numpy(int))
    label(axis, y="Genes, by probability of the cluster (%)")
    return axis


def _number_clusters(ax: "Axes", clusters: np.ndarray) -> None:
    ax.set_xticks(clusters[:: len(clusters) // 21 + 1])
    ax.set_xlim(
        min(clusters[0] - 0.6, clusters.mean() - 2), max(clusters[-1] + 0.6, clusters.mean() + 2)
    )
    label(ax, x="Cluster")
