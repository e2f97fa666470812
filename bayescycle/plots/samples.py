"""The samples' depths, weights and principal components, in which a bad sample stands out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.plots import style
from bayescycle.plots.style import SMALL, Layout, SomeAxes, Style, label, panels, plain
from bayescycle.plots.time_axis import time_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The other genes add more noise than pattern.
_VARIABLE_GENES = 1000
_NAMED_SAMPLES, _LEGEND_ENTRIES = 6, 12
_MARKERS = "os^Dv"
_STATUSES: dict[str, Style] = {
    "ok": {"color": style.COLOURS[0], "marker": "o"},
    "low weight": {"color": style.COLOURS[4], "marker": "s"},
    "left out": {"color": style.COLOURS[1], "marker": "X"},
}


@dataclass(frozen=True, eq=False)
class Components:
    """The principal components of the samples of `data`, in its `genes` most variable genes.

    `scores` has the shape (samples, components), and all of the components.
    """

    data: TimeCourse
    genes: int
    scores: np.ndarray

    @classmethod
    def of(cls, data: TimeCourse) -> Self:
        """Centre each usable gene, without scaling it. A missing value counts as its mean."""
        values = data.values[data.status == "ok"]
        centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
        centred = centred[np.argsort(-(centred**2).sum(axis=1), kind="stable")[:_VARIABLE_GENES]]
        directions, sizes, _ = np.linalg.svd(centred.T, full_matrices=False)
        # A component's sign is arbitrary, and would otherwise differ between machines.
        signs = np.where((directions**3).sum(axis=0) < 0, -1, 1)
        rank = np.count_nonzero(sizes > 1e-8 * sizes.max(initial=0))
        return cls(data, len(centred), (directions * signs * sizes)[:, :rank])

    @property
    def shares(self) -> np.ndarray:
        """Each component's share of the variance."""
        return (self.scores**2).sum(axis=0) / (self.scores**2).sum()


def plot_quality(quality: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw the weights of sample_quality.csv against depth, or in order if there are no counts."""
    looks = {
        status: look | {"ls": "", "ms": 4.5, "mew": 0}
        for status, look in _STATUSES.items()
        if (quality["status"] == status).any()
    }
    [axis] = panels(1, ax, Layout(width=5.2, height=2.2, top=0.15), looks)
    counted = quality["depth"].notna().all()
    x = quality["depth"].to_numpy() / 1e6 if counted else np.arange(len(quality)) + 1
    points = np.c_[x, quality["weight"]]
    for status, look in looks.items():
        axis.plot(*points[quality["status"] == status].T, clip_on=False, **look)
    axis.axhline(1, color=style.GREY, lw=0.7, ls=":")
    axis.update_datalim([(0, 0)], updatex=bool(counted))
    axis.autoscale_view()
    worst = np.argsort(points[:, 1], kind="stable")
    worst = worst[quality["status"].to_numpy()[worst] != "ok"]
    _name_points(axis, points[worst], quality["sample"].to_numpy()[worst])
    label(
        axis,
        "Depth (millions of reads)" if counted else "Sample, by environment and time",
        "Weight",
    )
    return axis


def plot_likeness(compared: pd.DataFrame, names: np.ndarray, ax: "Axes | None" = None) -> "Axes":
    """Draw each sample's distance from its `own` replicates against that from any `other` sample.

    The first rows of the table are labelled with `names`.
    """
    [axis] = panels(1, ax, Layout(width=3.0, height=3.0, top=0.15))
    points = compared[["other", "own"]].to_numpy()
    axis.plot(*points[len(names) :].T, ls="", ms=4.5, mew=0, **_STATUSES["ok"])
    axis.plot(*points[: len(names)].T, "s", ms=4.5, mew=0, color=style.COLOURS[1])
    end = 1.08 * points.max()
    axis.plot([0, end], [0, end], color=style.GREY, lw=0.7, ls=":")
    axis.set(xlim=(0, end), ylim=(0, end))
    _name_points(axis, points[: len(names)], names)
    label(axis, "Distance from the nearest other sample", "Distance from the nearest replicate")
    return axis


def plot_components(
    components: Components,
    columns: Mapping[str, np.ndarray],
    named: Sequence[int] | np.ndarray = (),
    first: int = 0,
    axes: SomeAxes = None,
) -> np.ndarray:
    """Draw two components, from number `first`, in a panel for time and one for each of `columns`.

    `columns` have a category or a number for each sample. Lines join each sample to the median of
    its replicates or, if it has none, to the next time. The samples at `named` are labelled.
    """
    data, points = components.data, components.scores[:, first : first + 2]
    marks = {style.with_unit("Time", data.time_unit): data.times, **columns}
    layout = Layout(width=2.7, height=2.5, columns=2, right=1.3)
    axes = panels(len(marks), axes, layout)
    across, up = [f"Component {k + 1} ({components.shares[k]:.0%})" for k in (first, first + 1)]
    lines, named = _links(data, points), np.asarray(named, int)
    for ax, (title, values) in zip(axes, marks.items(), strict=True):
        ax.plot(*lines.T, color=style.GREY, lw=0.6, alpha=0.6)
        if values.dtype.kind == "f":
            _mark_numbers(ax, points, values)
        else:
            _mark_categories(ax, points, values)
        _name_points(ax, points[named], data.samples[named])
        label(ax, across, up, title)
    return axes


def _links(data: TimeCourse, points: np.ndarray) -> np.ndarray:
    """Return the ends of the lines between samples as (x, y) rows, with NaN between lines."""
    design = data.sample_table
    centres = pd.DataFrame(points).groupby(design.cell).median().to_numpy()
    cells, sizes = design.cells, np.bincount(design.cell)
    unreplicated = np.bincount(cells.environment, sizes > 1) == 0
    steps = np.flatnonzero((np.diff(cells.environment) == 0) & unreplicated[cells.environment[1:]])
    starts, ends = np.r_[points, centres[steps]], np.r_[centres[design.cell], centres[steps + 1]]
    return np.stack([starts, ends, np.full(ends.shape, np.nan)], axis=1).reshape(-1, 2)


def _mark_numbers(ax: "Axes", points: np.ndarray, values: np.ndarray) -> None:
    """Colour by rank, so that crowded early times can be told apart."""
    from matplotlib import colormaps

    distinct, rank = np.unique(values, return_inverse=True)
    colours = colormaps["viridis"](np.linspace(0, 0.92, len(distinct)))
    ax.scatter(points[:, 0], points[:, 1], s=20, c=colours[rank], lw=0, zorder=3)
    shown = np.unique(np.linspace(0, len(distinct) - 1, _LEGEND_ENTRIES).round().astype(int))
    looks = ({"color": colour, "marker": "o"} for colour in colours[shown])
    _legend(ax, dict(zip(time_labels(distinct[shown]), looks, strict=True)))


def _mark_categories(ax: "Axes", points: np.ndarray, values: np.ndarray) -> None:
    colours = style.COLOURS
    looks: dict[str, Style] = {
        name: {"color": colours[i % len(colours)], "marker": _MARKERS[i % len(_MARKERS)]}
        for i, name in enumerate(dict.fromkeys(values))
    }
    for name, look in looks.items():
        ax.plot(*points[values == name].T, ls="", ms=4.5, mew=0, **look)
    if (more := len(looks) - _LEGEND_ENTRIES) > 0:
        looks = dict(list(looks.items())[:_LEGEND_ENTRIES]) | {f"and {more:,} more": {}}
    _legend(ax, looks)


def _legend(ax: "Axes", looks: Mapping[str, Style]) -> None:
    entries = {name: look | {"ls": "", "ms": 5, "mew": 0} for name, look in looks.items()}
    panels(1, ax, legend=entries)
    if legend := ax.get_legend():
        legend.set_loc("upper left")
        legend.set_bbox_to_anchor((0.97, 1.04))


def _name_points(ax: "Axes", points: np.ndarray, names: np.ndarray) -> None:
    """Label the first few points, each towards the middle and clear of the other labels."""
    points, names = points[:_NAMED_SAMPLES], names[:_NAMED_SAMPLES]
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    places, taken = (points - low) / (high - low), list[np.ndarray]()
    for point, place, name in zip(points, places, names, strict=True):
        inwards = np.where(place > 0.5, -1, 1)
        spot = place + 0.04 * inwards
        while any((np.abs(spot - other) < (0.6, 0.06)).all() for other in taken):
            spot[1] += 0.02 * inwards[1]
        taken.append(spot)
        ax.annotate(
            plain(name, 24),
            point,
            tuple(spot),
            textcoords="axes fraction",
            size=SMALL - 0.5,
            ha="left" if inwards[0] > 0 else "right",
            va="center",
            bbox={"color": "white", "alpha": 0.7, "pad": 0.5, "lw": 0},
            arrowprops={"arrowstyle": "-", "lw": 0.5, "shrinkA": 0, "color": style.INK},
        )
