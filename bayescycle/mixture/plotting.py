"""The figures that need more than a call to `bayescycle.plots`, from the mixture's tables."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.mixture.selection.search import CRITERIA
from bayescycle.plots import clusters as figures
from bayescycle.plots import draws, selection
from bayescycle.plots.style import SomeAxes, series_styles
from bayescycle.plots.time_axis import TimeAxis

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_differences(
    data: TimeCourse, table: pd.DataFrame, unit: str, axes: SomeAxes
) -> np.ndarray:
    """Draw a table of `differences`, with a panel for each value of its column `title`."""
    table = table.assign(pair=table["other_environment"] + " − " + table["environment"])
    own = series_styles(data.environment_names)
    looks = series_styles(table["pair"].unique())
    if len(looks) == 1:
        table["title"] = table["title"] + ": " + table["pair"]
    if table["environment"].nunique() == 1:
        # Against one reference, each environment keeps the colour that it has elsewhere.
        looks = {
            pair: own[name]
            for pair, name in zip(table["pair"], table["other_environment"], strict=True)
        }
    return figures.plot_overlaid(
        table, "title", "pair", TimeAxis.of(data), f"Difference ({unit})", looks=looks, axes=axes
    )


def plot_selection(models: pd.DataFrame, criterion: str, ax: "Axes | None") -> "Axes":
    """Draw a criterion for the models of `MixtureFit.selection` that sought distinct groups."""
    if criterion not in CRITERIA:
        raise InputError(f"Got criterion={criterion!r}; give {' or '.join(CRITERIA)}.")
    groups = models[models["purpose"] == "groups"]
    quantity = f"{criterion.upper()} (lower is better)"
    return selection.plot_selection(_named(groups), criterion, quantity, ax)


def plot_resolution(models: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draw the share of variation explained, along the path that led to the chosen model."""
    models = _named(models)
    models = models[models["purpose"] == models["purpose"][models["chosen"]].iloc[0]]
    path = models["model"] == models["model"].mode()[0]
    models = models[path | models["chosen"]].assign(model="")
    models = models.sort_values("chosen").drop_duplicates("clusters", keep="last")
    models = models.assign(explained=100 * models["explained"].clip(lower=0))
    return selection.plot_selection(models, "explained", "Variation explained (%)", ax)


def plot_proportion_draws(proportions: np.ndarray, axes: SomeAxes) -> np.ndarray:
    """Draw the histograms and the chains of proportions of shape (chains, draws, clusters)."""
    shares = 100 * np.moveaxis(proportions, -1, 0)
    chains = {f"Cluster {j}": share for j, share in enumerate(shares, 1)}
    return draws.plot_draws({"Proportion (%)": chains}, axes)


def _named(models: pd.DataFrame) -> pd.DataFrame:
    """Name each model by those of its families that are not the same in all."""
    varied = [name for name in ("mean", "covariance", "noise") if models[name].nunique() > 1]
    return models.assign(model=models[varied or ["mean"]].astype(str).agg(", ".join, axis=1))
