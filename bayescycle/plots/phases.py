"""When in the cycle genes peak."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescycle.inference.circular import TURN, wrap_phase
from bayescycle.plots.style import (
    COLOURS,
    FAINT,
    GREY,
    INK,
    NORMAL,
    SMALL,
    Layout,
    inches_across,
    label,
    panels,
    plain,
    shortened,
    with_unit,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 3000
_WHEEL = Layout(2.65, 2.65, left=1.83, right=1.83, top=1.15, bottom=1.25, polar=True)
# In inches: a letter of a gene's name, a line of them, and their distance from the rim.
_LETTER, _LINE, _CLEARANCE = 0.075, 0.126, 0.32
# Names reach this many radii above and below the centre.
_NAMES_HEIGHT = 1.2
_CHANGES = {
    "undecided": {"color": "#B5B5B5", "marker": "o"},
    "kept": {"color": COLOURS[0], "marker": "o"},
    "amplitude": {"color": COLOURS[2], "marker": "s"},
    "shifted": {"color": COLOURS[1], "marker": "^"},
}


def plot_wheel(
    genes: pd.DataFrame,
    named: Sequence[int],
    period: float | None,
    units: tuple[str | None, str],
    title: str = "",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw each gene at the time of its peak, clockwise from the release, and at its amplitude.

    `genes` has `gene`, `phase` and `amplitude`; the rows at the positions `named` get labels,
    from the column `name` where that has one.
    Without a period, the rim shows shares of a cycle. `units` are those of time and of values.
    """
    from matplotlib.ticker import MaxNLocator

    [axis] = panels(1, ax, _WHEEL)
    angles, sizes = wrap_phase(-genes["phase"].to_numpy()), genes["amplitude"].to_numpy()
    # A few huge amplitudes go on the rim, or they would crowd the rest into the centre.
    rim = 1.1 * max(np.quantile(sizes, 0.98), *sizes[list(named)], 1e-12)
    sizes = sizes.clip(max=rim)
    axis.set_theta_zero_location("N")
    axis.set_theta_direction(-1)
    look = {"ms": 3 if len(genes) > 300 else 4.5, "mew": 0, "alpha": 0.55, "color": COLOURS[0]}
    axis.plot(angles[:MOST_POINTS], sizes[:MOST_POINTS], "o", **look)
    axis.set_ylim(0, rim)
    quarters = np.arange(4) / 4
    marks = [f"{share * period:.3g}" if period else f"{share:g}" for share in quarters]
    axis.set_xticks(TURN * quarters, marks)
    axis.tick_params(axis="x", labelsize=SMALL, pad=-1 if period is None else 0)
    axis.tick_params(axis="y", labelsize=SMALL - 1, labelcolor="#555555")
    axis.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], prune="lower"))
    axis.grid(color=FAINT, lw=0.6)
    axis.spines["polar"].set_color(GREY)
    names = genes.get("name", genes["gene"]).fillna("")
    labels = [plain(name, 22) for name in names.where(names != "", genes["gene"]).iloc[list(named)]]
    if ax is not None:
        _leave_room(axis, max(map(len, labels), default=0))
    if labels:
        _name_points(axis, labels, angles[named], sizes[named], rim)
    around = with_unit("Peak time", units[0]) if period else "Peak (share of a cycle)"
    parts = plain(f"{around}, clockwise;"), plain(f"amplitude ({units[1]}), outwards")
    axis.set_xlabel((" " if ax is None else "\n").join(parts), size=NORMAL)
    axis.xaxis.set_label_coords(0.5, -0.25)
    axis.set_title(plain(title), fontsize=NORMAL, y=1.24)
    return axis


def _leave_room(ax: "Axes", letters: int) -> None:
    """Shrink the user's axes, so that the names stay within the place that those had."""
    box = ax.get_position(original=True)
    width, height = np.multiply(box.size, ax.figure.bbox.size) / ax.figure.dpi
    diameter = max(min(width - 2 * _LETTER * letters, height) - 2 * _CLEARANCE, width / 4)
    smaller = box.shrunk(min(diameter / width, 1), min(diameter / height, 1))
    # Setting a position would otherwise hide the axes from a layout engine.
    in_layout = ax.get_in_layout()
    ax.set_position(smaller.anchored("C", box))
    ax.set_in_layout(in_layout)


def _name_points(
    ax: "Axes", names: Sequence[str], angles: np.ndarray, sizes: np.ndarray, rim: float
) -> None:
    """Write the first names that fit in a column on each side, with lines to their points."""
    radius = inches_across(ax) / 2
    gap, reach = _LINE / radius, 1 + _CLEARANCE / radius
    ax.plot(angles, sizes, "o", ms=4.5, mew=0, color=COLOURS[1])
    for side in (1, -1):
        own = np.flatnonzero((np.sin(angles) >= 0) == (side > 0))[
            : int(2 * _NAMES_HEIGHT / gap) + 1
        ]
        own = own[np.argsort(np.cos(angles[own]))]
        heights = _spaced(1.15 * np.cos(angles[own]), gap, _NAMES_HEIGHT)
        across = side * np.sqrt((reach**2 - heights**2).clip(0.2**2))
        for i, x, y in zip(own, across, heights, strict=True):
            place = (np.arctan2(x, y), rim * np.hypot(x, y))
            leader = [angles[i], place[0]], [sizes[i], place[1]]
            ax.plot(*leader, lw=0.4, color=GREY, clip_on=False, scaley=False, scalex=False)
            align = "left" if side > 0 else "right"
            ax.text(*place, names[i], size=SMALL - 0.5, ha=align, va="center", color=INK)


def _spaced(wanted: np.ndarray, gap: float, limit: float) -> np.ndarray:
    """Move sorted positions apart until they are `gap` apart, keeping them within ±`limit`."""
    steps = gap * np.arange(len(wanted))
    slack = wanted - steps
    middle = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return middle.clip(-limit, limit - steps.max(initial=0)) + steps


def plot_phase_against_phase(
    pairs: pd.DataFrame, names: tuple[str, str], offset: float, ax: "Axes | None" = None
) -> "Axes":
    """Draw each gene's peak in one culture against its peak in another, as shares of a cycle.

    `pairs` has `phase`, `other_phase` and `change`. The line is the `offset` that all genes share.
    """
    looks = {name: look | {"ls": "", "ms": 4, "mew": 0} for name, look in _CHANGES.items()}
    [axis] = panels(1, ax, Layout(3.9, 3.9), looks)
    pairs = pairs.iloc[:: len(pairs) // MOST_POINTS + 1]
    x, y = (wrap_phase(-pairs[column].to_numpy()) / TURN for column in ("phase", "other_phase"))
    for turn in (-1, 0, 1):
        axis.plot([0, 1], np.array([0, 1]) + offset + turn, color=INK, lw=0.8, ls="--")
    for change, look in looks.items():
        own = pairs["change"].to_numpy() == change
        axis.plot(x[own], y[own], alpha=0.75, **look)
    axis.set(xlim=(0, 1), ylim=(0, 1), xticks=np.arange(5) / 4, yticks=np.arange(5) / 4)
    label(axis, *(f"Peak in {shortened(name, 32)} (share of a cycle)" for name in names))
    return axis
