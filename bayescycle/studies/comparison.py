"""Comparing a fit's confidence intervals with its posterior's credible intervals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from bayescycle.data.wording import count
from bayescycle.errors import InputError
from bayescycle.inference.circular import wrap_difference
from bayescycle.inference.estimates import INTERVAL
from bayescycle.mixture.fit import MixtureFit
from bayescycle.periods.estimation.trajectory import ANGLES
from bayescycle.periods.fit import PeriodsFit
from bayescycle.plots.display import notebook_html
from bayescycle.plots.studies import plot_intervals
from bayescycle.studies.study import chosen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FIT = ["estimate", "se", "confidence_lower", "confidence_upper"]
_POSTERIOR = ["posterior_mean", "posterior_sd", "credible_lower", "credible_upper"]
_SHOWN, _MOST_SHOWN = 24, 200


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide:
    """The result of `side_by_side`.

    Attributes
    ----------
    table : DataFrame
        A row for each parameter that both have. From the fit: `estimate`, `se`, `confidence_lower`
        and `confidence_upper`. From the posterior: `posterior_mean`, `posterior_sd`,
        `credible_lower` and `credible_upper`. `shift` is the estimate less the posterior mean, in
        posterior SDs, and `width_ratio` is the confidence interval's width over the credible one's.
    posterior : PeriodsPosterior or MixturePosterior
    level : float
    """

    table: pd.DataFrame
    posterior: Any
    level: float

    def plot(
        self, parameters: str | Sequence[str] | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw both intervals of each parameter, in posterior SDs from the posterior mean.

        `parameters` are rows, such as "phase[PCNA]", or kinds of row, such as "phase". By default,
        those of each kind on which the two differ most.
        """
        table = self.table[self.table["posterior_sd"] > 0]
        kinds = table.index.str.partition("[").get_level_values(0)
        if parameters is None:
            rank = table["shift"].abs().groupby(kinds).rank(method="first", ascending=False)
            table = table.iloc[np.sort(np.argsort(rank.to_numpy(), kind="stable")[:_SHOWN])]
        else:
            names = chosen("parameters", parameters, [*kinds, *table.index])
            table = table[kinds.isin(names) | table.index.isin(names)]
        if not 1 <= len(table) <= _MOST_SHOWN:
            raise InputError(f"Got {len(table):,} parameters; name from 1 to {_MOST_SHOWN}.")
        return plot_intervals(table, self.level, ax)

    @property
    def findings(self) -> list[str]:
        """How far the two agree, and whether the posterior can be trusted, in plain sentences."""
        shifts, ratio = self.table["shift"].abs().dropna(), self.table["width_ratio"].median()
        if shifts.empty:
            return [str(self.posterior.verdict)]
        return [
            f"Of {count(len(shifts), 'parameter')}, the estimate of {shifts.idxmax()} is furthest "
            f"from its posterior mean, by {shifts.max():.2f} posterior SDs. At the median, a "
            f"confidence interval is {ratio:.2f} times as wide as its credible interval.",
            str(self.posterior.verdict),
        ]

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.4g}".format, max_rows=_SHOWN)
        return "\n".join([*self.findings, table])

    def _repr_html_(self) -> str:
        return notebook_html("Fit and posterior", self.findings, self.table.reset_index())


def side_by_side(
    fit: PeriodsFit | MixtureFit, posterior: Any = None, *, level: float = 0.95, **sampling: Any
) -> SideBySide:
    """Lay a fit's confidence intervals beside a posterior's credible intervals.

    The posterior's phases are shifted by whole turns to lie near the fit's, and its clusters are
    numbered as the fit's are.

    Parameters
    ----------
    fit : PeriodsFit or MixtureFit
    posterior : PeriodsPosterior or MixturePosterior, optional
        Of the same data, under any priors. By default, the fit's own model is sampled.
    level : float
        Of both intervals.
    **sampling
        Arguments of `sample`, if no posterior is given.
    """
    if not isinstance(fit, PeriodsFit | MixtureFit):
        raise InputError(f"Got a {type(fit).__name__} first; give a fit, then its posterior.")
    left = fit.summary(level)
    if posterior is None:
        sample = fit.sample if isinstance(fit, MixtureFit) else partial(fit.model.sample, fit.data)
        posterior = sample(**sampling)
    elif sampling:
        raise InputError(f"Got a posterior and {', '.join(sampling)}; give one or the other.")
    _check_pair(fit, posterior)
    right = posterior.summary(level)
    if isinstance(fit, MixtureFit):
        left, right = _of_mixtures(fit, posterior, left, right, level)
    table = left[INTERVAL].set_axis(_FIT, axis=1)
    table = table.join(right[INTERVAL].set_axis(_POSTERIOR, axis=1), how="inner")
    if isinstance(fit, PeriodsFit):
        phases = table.index.str.startswith(tuple(f"{name}[" for name in ANGLES))
        apart = (table["posterior_mean"] - table["estimate"])[phases].to_numpy()
        moved = ["posterior_mean", "credible_lower", "credible_upper"]
        table.loc[phases, moved] += (wrap_difference(apart) - apart)[:, None]
    spread = table["posterior_sd"].where(table["posterior_sd"] > 0)
    credible = (table["credible_upper"] - table["credible_lower"]).where(spread.notna())
    table["shift"] = (table["estimate"] - table["posterior_mean"]) / spread
    table["width_ratio"] = (table["confidence_upper"] - table["confidence_lower"]) / credible
    return SideBySide(table.rename_axis("parameter"), posterior, level)


def _check_pair(fit: PeriodsFit | MixtureFit, posterior: Any) -> None:
    other = getattr(posterior, "fit", posterior)
    if not (hasattr(posterior, "verdict") and isinstance(other.model, type(fit.model))):
        raise InputError(
            f"Got a {type(posterior).__name__} beside a {type(fit).__name__}; give the result of "
            f"{type(fit.model).__name__}.sample."
        )
    # A fingerprint ignores the unit of time, but periods and slopes do not.
    times = [np.unique(result.data.times) for result in (fit, other)]
    if fit.data.fingerprint() != other.data.fingerprint() or not np.allclose(times[0], times[1]):
        raise InputError(
            "The fit and the posterior are of different data, or of different units of time. "
            "Sample `fit.data`, or leave the posterior out."
        )


def _of_mixtures(
    fit: MixtureFit, posterior: Any, left: pd.DataFrame, right: pd.DataFrame, level: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add the curves to both summaries, and give the posterior's clusters the fit's numbers."""
    counts = [len(result.clusters) for result in (fit, posterior)]
    if counts[0] != counts[1]:
        raise InputError(
            f"The fit has {counts[0]} clusters and the posterior {counts[1]}. Leave the posterior "
            "out, to sample the fit's own."
        )
    ours, theirs = (r.probabilities.sort_index(kind="stable").fillna(0) for r in (fit, posterior))
    _, partners = linear_sum_assignment(theirs.to_numpy().T @ ours.to_numpy(), maximize=True)
    left, right = _with_curves(fit, left, level), _with_curves(posterior, right, level)
    if posterior.fit is not fit:
        right.index = _renumbered(right.index, posterior.fit, partners + 1)
    # With levels or scales treated differently, only the proportions mean the same in both.
    alike = fit.fingerprint == posterior.fingerprint
    return left[alike | left.index.str.startswith("proportion[")], right


def _with_curves(result: Any, summary: pd.DataFrame, level: float) -> pd.DataFrame:
    curves = result.curves_at(level=level)
    keys = curves[["cluster", "environment", "time"]].itertuples(index=False)
    names = [f"curve[{cluster}, {place}, {time:g}]" for cluster, place, time in keys]
    return pd.concat([summary, curves[INTERVAL].set_axis(names)])


def _renumbered(names: pd.Index, fit: MixtureFit, numbers: np.ndarray) -> pd.Index:
    mean, observed = fit.structure.mean, fit.structure.design.observed(0)
    nonlinear = mean.describe(fit.parameters.shapes[:, 0], observed) if mean.shape_size else ()
    kinds = "|".join(map(re.escape, ["proportion", "spread", "curve", *nonlinear]))

    def rename(found: re.Match[str]) -> str:
        return f"{found[1]}[{numbers[int(found[2]) - 1]}"

    return names.str.replace(rf"^({kinds})\[(\d+)", rename, regex=True)
