"""The result of a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data.wording import count, listing
from bayescycle.errors import InputError
from bayescycle.plots.display import notebook_html
from bayescycle.plots.studies import plot_metric
from bayescycle.plots.style import SomeAxes
from bayescycle.studies.metrics import summarise

_USUAL = ["bias", "rmse", "coverage", "width", "size", "power"]


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The outcome of a simulation study.

    Attributes
    ----------
    repeats : DataFrame
        Every row that the trials returned, with its design and the number of its repeat.
    factors : tuple of str
        The columns that describe the design.
    level : float
        What the intervals should cover.
    """

    repeats: pd.DataFrame
    factors: tuple[str, ...]
    level: float = 0.95

    def summary(
        self, alpha: float = 0.05, *, by: str | Sequence[str] = (), converged_only: bool = False
    ) -> pd.DataFrame:
        """Return a tidy table, with a row for each design, method, target and metric.

        Parameters
        ----------
        alpha : float
            The level at which tests reject.
        by : str or sequence of str
            Columns of `repeats` that split the targets, such as "gene" or "cluster".
        converged_only : bool
            Whether to leave unconverged fits and posteriors out of the metrics. They are counted
            either way.

        Returns
        -------
        DataFrame
            The factors, `method`, `target` and `metric`; its `value` and `mc_error`, a standard
            error; the number of `repeats` behind it; and how many of the method's repeats `failed`
            or were `unconverged`. The metrics are bias, rmse, coverage, width, size and power, as
            far as the trials report what they need, and the mean of any other number. If the trials
            say so, `interval` is "confidence" or "credible".
        """
        if not 0 < alpha < 1:
            raise InputError(f"Got alpha={alpha!r}; give a level between 0 and 1, such as 0.05.")
        known = self.repeats.columns.difference([*self.factors, "method", "target", "repeat"])
        return summarise(self.repeats, self.factors, alpha, chosen("by", by, known), converged_only)

    def table(self, metric: str, *, errors: bool = False, **options: Any) -> pd.DataFrame:
        """Return one metric, with a row for each design and method and a column for each target.

        With `errors`, return its Monte Carlo errors. The `options` are those of `summary`. If any
        repeats failed or did not converge, their numbers follow.
        """
        summary = self.summary(**options)
        rows = summary[summary["metric"].isin(chosen("metric", [metric], summary["metric"]))]
        keys = [*self.factors, "method"]
        table = summary.drop_duplicates(keys).set_index(keys)[["failed", "unconverged"]]
        values = {
            target: part.set_index(keys)["mc_error" if errors else "value"].reindex(table.index)
            for target, part in rows.groupby(_targets(rows, keys), sort=False)
        }
        return pd.concat([pd.DataFrame(values), table.loc[:, table.any()]], axis=1)

    @property
    def failures(self) -> pd.DataFrame:
        """A row for each failure: its design, `repeat` and `method`, and the error's message."""
        rows = self.repeats.reindex(columns=[*self.factors, "repeat", "method", "failure"])
        return rows.dropna(subset="failure").reset_index(drop=True)

    def plot(
        self,
        metric: str = "coverage",
        x: str | None = None,
        targets: str | Sequence[str] | None = None,
        axes: SomeAxes = None,
        **options: Any,
    ) -> np.ndarray:
        """Draw a metric for each method, with whiskers of two Monte Carlo errors.

        Parameters
        ----------
        metric : str
        x : str, optional
            The factor along the axis; by default, the first that varies. Others make more series.
        targets : str or sequence of str, optional
            A panel for each. By default, all that have the metric.
        axes : Axes or iterable of Axes, optional
            One for each panel. By default, those of a new figure.
        **options
            Those of `summary`.
        """
        summary = self.summary(**options)
        rows = summary[summary["metric"].isin(chosen("metric", [metric], summary["metric"]))]
        if targets is not None:
            rows = rows[rows["target"].isin(chosen("targets", targets, rows["target"]))]
        varied = [name for name in self.factors if summary[name].nunique(dropna=False) > 1]
        [x] = chosen("x", [x or (*varied, "method")[0]], [*self.factors, "method"])
        series = rows["method"].astype(str)
        if "interval" in rows:
            series += (" (" + rows["interval"].fillna("") + ")").replace(" ()", "")
        for name in (name for name in varied if name != x):
            series += f", {name} " + rows[name].map(str)
        rows = rows.assign(panel=_targets(rows, [*self.factors, "method"]), series=series)
        aim = {"coverage": self.level, "size": options.get("alpha", 0.05), "bias": 0.0}.get(metric)
        quantity = "RMSE" if metric == "rmse" else metric.replace("_", " ").capitalize()
        return plot_metric(rows, x, quantity, aim, self._failure_notes(summary), axes)

    def _failure_notes(self, summary: pd.DataFrame) -> list[str]:
        counts = summary.drop_duplicates([*self.factors, "method"])
        totals = counts.groupby("method", sort=False)[["failed", "unconverged"]].sum().stack()
        return [f"{method}: {n:,} {what}" for (method, what), n in totals.items() if n]

    def _overview(self) -> tuple[str, list[str], pd.DataFrame]:
        summary, keys = self.summary(), [*self.factors, "method", "target"]
        usual = summary[summary["metric"].isin(_USUAL)]
        shown = usual if len(usual) else summary
        table = shown[keys].drop_duplicates()
        for metric, rows in shown.groupby("metric", sort=False):
            table = table.merge(rows[[*keys, "value"]].rename(columns={"value": metric}), "left")
        title = f"Study of {count(self.repeats['repeat'].max() + 1, 'repeat')} for each design"
        return title, self._failure_notes(summary), table

    def __repr__(self) -> str:
        title, troubles, table = self._overview()
        text = table.to_string(index=False, float_format="{:.3g}".format, na_rep="", max_rows=60)
        return "\n".join([title, *troubles, text])

    def _repr_html_(self) -> str:
        return notebook_html(*self._overview())


def chosen(name: str, wanted: str | Sequence[str], known: Any) -> list[str]:
    """Return the names that an argument gives, having checked that they are known."""
    names, known = [wanted] if isinstance(wanted, str) else list(wanted), list(dict.fromkeys(known))
    if unknown := [item for item in names if item not in known]:
        raise InputError(f"Got {name}={unknown[0]!r}; choose from {listing(known, 20)}.")
    return names


def _targets(summary: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """Name each row's target, with whatever splits it: `phase`, or `phase[PCNA]`."""
    splits = summary.iloc[:, len(keys) + 1 : summary.columns.get_loc("metric")]
    inside = [", ".join(str(v) for v in row if pd.notna(v)) for row in splits.to_numpy()]
    return summary["target"].astype(str) + [f"[{text}]" if text else "" for text in inside]
