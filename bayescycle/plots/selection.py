"""How the models that were tried compare."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescycle.plots.style import COLOURS, GREY, INK, Layout, label, panels, plain, series_styles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINES, _MOST_DOTS = 8, 14
_RING = {"marker": "o", "ls": "", "ms": 10, "mfc": "none", "mew": 1.3, "color": INK}
_OTHERS = {"marker": "o", "ls": "", "ms": 3, "mew": 0, "color": GREY}


def plot_selection(
    models: pd.DataFrame, column: str, quantity: str, ax: "Axes | None" = None
) -> "Axes":
    """Draw a `column` against `clusters`, with a line for each `model` and a ring if `chosen`.

    The lowest lines are named, and the other models are dots. If all models have the same number
    of clusters, the lowest are listed instead.
    """
    if models["clusters"].nunique() == 1:
        return _plot_ranking(models.sort_values(column).head(_MOST_DOTS), column, quantity, ax)
    paths = models[models.groupby("model")["clusters"].transform("nunique") > 1]
    names = sorted(paths.sort_values(column)["model"].unique()[:_MOST_LINES])
    looks = {name: look | {"marker": "o", "ms": 3} for name, look in series_styles(names).items()}
    others = models[~models["model"].isin(names)]
    # Omit models that lie above every line, which would otherwise squash the lines.
    others = others[~(others[column] > paths[column].max()) | others["chosen"]]
    legend = looks | ({"other models": _OTHERS} if len(others) else {})
    [axis] = panels(1, ax, Layout(width=4.7, left=0.9, top=0.1), legend)
    for name, look in looks.items():
        line = paths[paths["model"] == name].groupby("clusters")[column].min()
        axis.plot(line.index.to_numpy(), line.to_numpy(), lw=1.2, **look)
    for rows, look in ((others, _OTHERS), (models[models["chosen"]], _RING)):
        axis.plot(rows["clusters"].to_numpy(), rows[column].to_numpy(), **look)
    axis.locator_params(axis="x", integer=True, nbins=10)
    axis.yaxis.set_major_formatter("{x:,.10g}")
    label(axis, "Number of clusters", quantity)
    return axis


def _plot_ranking(models: pd.DataFrame, column: str, quantity: str, ax: "Axes | None") -> "Axes":
    layout = Layout(width=3.6, height=0.2 * len(models) + 0.3, left=3.3, right=0.4, top=0.1)
    [axis] = panels(1, ax, layout)
    rows, values, chosen = np.arange(len(models)), models[column].to_numpy(), models["chosen"]
    axis.plot(values, rows, "o", ms=4, color=COLOURS[0])
    axis.plot(values[chosen], rows[chosen], **_RING)
    axis.set_yticks(rows, [plain(name, 52) for name in models["model"]])
    axis.set_ylim(len(models) - 0.3, -0.7)
    axis.locator_params(axis="x", nbins=4)
    axis.xaxis.set_major_formatter("{x:,.10g}")
    label(axis, x=quantity)
    return axis
