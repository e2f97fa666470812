"""Genes that differ between environments: their groups, and their own values."""

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count
from bayescycle.plots import style
from bayescycle.plots.clusters import plot_overlaid
from bayescycle.plots.series import plot_genes
from bayescycle.plots.style import SomeAxes, series_styles, value_unit
from bayescycle.plots.time_axis import TimeAxis

# The ranges of more environments than this would hide one another.
_MOST_RANGES = 3


def plot_groups(
    data: TimeCourse, groups: pd.DataFrame, curves: pd.DataFrame, axes: SomeAxes = None
) -> np.ndarray:
    """Draw a panel for each row of `groups`, with a dotted line at the time that it `diverges`.

    `curves` has each `group`'s `estimate`, `lower` and `upper` by `other_environment` and `time`.
    """
    sizes = zip(groups["group"], groups["genes"], strict=True)
    titles = {group: f"Group {group}: {count(genes, 'gene')}" for group, genes in sizes}
    curves = curves[curves["group"].isin(titles)]
    pairs = curves["other_environment"] + " − " + curves["environment"]
    own = series_styles(data.environment_names)
    looks = dict(zip(pairs, map(own.__getitem__, curves["other_environment"]), strict=True))
    curves = curves.assign(title=curves["group"].map(titles), pair=pairs)
    if len(looks) > _MOST_RANGES:
        curves = curves.drop(columns=["lower", "upper"])
    quantity = f"{pairs.iloc[0] if len(looks) == 1 else 'Difference'} ({value_unit(data)})"
    panels = plot_overlaid(
        curves, "title", "pair", TimeAxis.of(data), quantity, looks=looks, axes=axes
    )
    for ax, time in zip(panels, groups["diverges"], strict=True):
        ax.axvline(time, color=style.INK, lw=0.8, ls=":")
    return panels


def plot_means(data: TimeCourse, axes: SomeAxes = None) -> np.ndarray:
    """Draw a panel for each gene: its values, and a line through each environment's means."""
    design = data.sample_table
    with np.errstate(invalid="ignore"):
        sums = np.nan_to_num(data.values) @ design.membership
        means = sums / (np.isfinite(data.values) @ design.membership)
    cells = {"environment": design.cells.environments, "time": design.cells.times}
    curves = [pd.DataFrame(cells | {"gene": i, "estimate": row}) for i, row in enumerate(means)]
    ranks = [f"rank {i + 1}" for i in range(len(means))]
    return plot_genes(data, range(len(means)), pd.concat(curves).dropna(), axes, notes=ranks)
