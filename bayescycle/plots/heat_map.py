"""Heat maps of genes by times."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from bayescycle.data.timecourse import TimeCourse
from bayescycle.plots.series import time_means
from bayescycle.plots.style import (
    FAINT,
    INK,
    NORMAL,
    SMALL,
    Layout,
    inches_across,
    label,
    panels,
    plain,
    with_unit,
)
from bayescycle.plots.time_axis import time_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More rows than a screen has pixels for are averaged with their neighbours.
_MOST_ROWS = 700
_NAMED_ROWS = 36
_WIDE = 9.5
_LAYOUT = Layout(width=3.9, height=4.3, left=0.7, right=0.8)


def plot_heat_map(
    design: TimeCourse,
    values: np.ndarray,
    quantity: str,
    order: str,
    *,
    names: Sequence[str] = (),
    groups: Mapping[str, int] | None = None,
    title: str = "",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw rows of `values`, at the samples of `design`, with replicates averaged.

    `order` labels the vertical axis. Rows show their `names` if they are few, or else the names of
    the `groups`, which are runs of so many rows.
    """
    from matplotlib import colormaps

    environments = list(design.environment_names)
    own = [design.environments == name for name in environments]
    times, blocks = zip(*(time_means(design.times[at], values[:, at]) for at in own), strict=True)
    cells, several = np.hstack(blocks), len(environments) > 1
    edges = np.cumsum([0, *map(len, times)])
    room = _WIDE * np.diff(edges) / edges[-1]
    slanted = several and bool((room < [0.07 * len(name) for name in environments]).any())
    layout = replace(_LAYOUT, width=_WIDE, top=0.95 if slanted else 0.3) if several else _LAYOUT
    named = 0 < len(names) <= _NAMED_ROWS
    [axis] = panels(1, ax, replace(layout, left=2.1, width=layout.width - 1.4) if named else layout)
    reach = float(np.nanquantile(np.abs(cells), 0.98)) or 1.0
    colours = colormaps["RdBu_r"].with_extremes(bad=FAINT)
    look = {"cmap": colours, "vmin": -reach, "vmax": reach, "aspect": "auto"}
    # With "none", an SVG holds one pixel for each cell, which most programs then smear.
    look["interpolation"] = "nearest"
    extent = (-0.5, cells.shape[1] - 0.5, len(cells), 0)
    axis.imshow(_thinned(cells), extent=extent, **look)

    step = -(-cells.shape[1] // int(inches_across(axis) * 2.6))
    columns = np.concatenate([np.arange(a, b, step) for a, b in pairwise(edges)])
    columns = columns[np.diff(columns, append=np.inf) > 0.7 * step]
    axis.set_xticks(columns, time_labels(np.concatenate(times)[columns]))
    if several:
        axis.vlines(edges[1:-1] - 0.5, 0, len(cells), color="white", lw=2.5)
        manner = {"rotation": 25, "rotation_mode": "anchor"} if slanted else {"ha": "center"}
        for name, centre in zip(environments, (edges[:-1] + edges[1:] - 1) / 2, strict=True):
            above = axis.get_xaxis_transform()
            axis.text(centre, 1.012, plain(name, 26), transform=above, size=SMALL, **manner)
    if groups:
        _mark_groups(axis, groups)
    elif named:
        axis.set_yticks(np.arange(len(names)) + 0.5, [plain(name, 22) for name in names])
    label(axis, with_unit("Time", design.time_unit), order, title)

    bar = axis.inset_axes((1 + (thin := 0.12 / inches_across(axis)), 0.3, thin, 0.4))
    ramp = np.linspace(reach, -reach, 64)[:, None]
    bar.imshow(ramp, extent=(0, 1, -reach, reach), **look)
    bar.set_xticks([])
    bar.locator_params(axis="y", nbins=4)
    bar.tick_params(left=False, labelleft=False, right=True, labelright=True, labelsize=SMALL)
    bar.yaxis.set_label_position("right")
    bar.set_ylabel(quantity, fontsize=NORMAL)
    return axis


def _mark_groups(ax: "Axes", groups: Mapping[str, int]) -> None:
    edges = np.cumsum([0, *groups.values()])
    ax.hlines(edges[1:-1], *ax.get_xlim(), color=INK, lw=0.5)
    centres, kept = (edges[:-1] + edges[1:]) / 2, [0]
    for i in range(1, len(centres)):
        if centres[i] - centres[kept[-1]] > edges[-1] / _NAMED_ROWS:
            kept.append(i)
    ax.set_yticks(centres[kept], np.array(list(groups))[kept])


def _thinned(cells: np.ndarray) -> np.ndarray:
    if len(cells) <= _MOST_ROWS:
        return cells
    starts = np.linspace(0, len(cells), _MOST_ROWS, endpoint=False).astype(int)
    counts = np.add.reduceat(np.isfinite(cells), starts, dtype=float)
    return np.add.reduceat(np.nan_to_num(cells), starts) / np.where(counts, counts, np.nan)
