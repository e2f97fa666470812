"""Performance measures of a simulation study, with their Monte Carlo errors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayescycle.inference.circular import TURN, wrap_difference
from bayescycle.studies.repeat import ALL_METHODS

_NUMBERS = ["truth", "estimate", "lower", "upper", "modulo", "p_value", "null"]
_RESULTS = ["metric", "value", "mc_error", "repeats", "failed", "unconverged"]
TAKEN_NAMES = {
    *_NUMBERS,
    *_RESULTS,
    "repeat",
    "method",
    "target",
    "interval",
    "failure",
    "converged",
}


def summarise(
    repeats: pd.DataFrame,
    factors: Sequence[str],
    alpha: float,
    by: Sequence[str] = (),
    converged_only: bool = False,
) -> pd.DataFrame:
    """Return one row for each design, method, target and metric."""
    rows = repeats.reindex(columns=repeats.columns.union(["failure", "converged"], sort=False))
    keys = [*factors, "method", "target", *by]
    design, method, target = (
        _group_numbers(rows, c) for c in (factors, [*factors, "method"], keys)
    )
    has_failure, unconverged = rows["failure"].notna(), rows["converged"].eq(False)
    # When a whole trial fails, every method has lost that repeat.
    lost = _in_repeat(rows, has_failure & (rows["method"] == ALL_METHODS), design)
    failed = _count(rows, lost, design) + _count(rows, has_failure & ~lost, method)

    scores = _scores(rows.drop(columns=keys), alpha)
    if converged_only:
        scores.loc[_in_repeat(rows, unconverged, method), scores.columns != "converged"] = np.nan
    table = _measure(scores, target, rows["repeat"])
    # The failure rate gets its own row, or a method that always fails would be absent.
    runs = rows["repeat"].groupby(design).transform("nunique")
    share = failed / runs
    error = np.sqrt(share * (1 - share) / (runs - 1))
    failures = pd.DataFrame(
        {"metric": "failed", "value": share, "mc_error": error, "repeats": runs}
    )
    if has_failure.any():
        table = pd.concat([failures[has_failure].groupby(target).first(), table])

    places = rows[keys].assign(failed=failed, unconverged=_count(rows, unconverged, method))
    places = places.assign(_method=method).set_axis(target)[~target.duplicated().to_numpy()]
    table = table.join(places).sort_index(kind="stable").sort_values("_method", kind="stable")
    table = table[[*keys, *_RESULTS]].reset_index(drop=True)
    if "interval" in rows:
        kinds = table["method"].map(rows.groupby("method")["interval"].first())
        table["interval"] = kinds.where(table["metric"].isin(["coverage", "width"]))
    return table


def _group_numbers(rows: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Number the combinations of some columns, in the order in which they appear."""
    if not columns:
        return pd.Series(0, rows.index)
    return rows.groupby(list(columns), sort=False, dropna=False).ngroup()


def _in_repeat(rows: pd.DataFrame, flags: pd.Series, groups: pd.Series) -> pd.Series:
    return flags.groupby([groups, rows["repeat"]]).transform("any")


def _count(rows: pd.DataFrame, flags: pd.Series, groups: pd.Series) -> pd.Series:
    """For each row, how many repeats of its group have a flag."""
    return rows["repeat"].where(flags).groupby(groups).transform("nunique")


def _measure(scores: pd.DataFrame, target: pd.Series, repeat: pd.Series) -> pd.DataFrame:
    """Return `metric`, `value`, `mc_error` and `repeats`, indexed by the target's number."""
    # Rows of one repeat share its data, so the repeat is the independent unit.
    by_repeat = scores.astype(float).groupby([target, repeat]).mean()
    groups = by_repeat.groupby(level=0)
    value, error, count = groups.mean(), groups.sem(), groups.count()
    value["rmse"] **= 0.5
    error["rmse"] /= 2 * value["rmse"].where(value["rmse"] > 0, 1)
    # A rate of 0 or 1 has a standard error of 0. Report the error as if one repeat had differed.
    rates = scores.columns[scores.dtypes == "boolean"]
    error[rates] = error[rates].mask((error[rates] == 0) & value[rates].isin([0, 1]), 1 / count)
    # Errors that cancel by construction, as those of proportions do, say nothing of bias.
    cancelled = by_repeat["bias"].abs().groupby(level=0).max() < 1e-10 * value["rmse"]
    count.loc[cancelled, "bias"] = 0
    count.loc[value["untested"] == 0, "untested"] = 0
    parts = {"value": value, "mc_error": error, "repeats": count}
    table = pd.DataFrame({name: part.to_numpy().ravel() for name, part in parts.items()})
    table = table.assign(metric=np.tile(value.columns, len(value)))
    return table.set_axis(value.index.repeat(value.shape[1])).query("repeats > 0")


def _scores(rows: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Return each metric's score for every row. A metric is the mean of its scores."""
    truth, estimate, lower, upper, modulo, p_value, null = (
        column for _, column in rows.reindex(columns=_NUMBERS).astype(float).items()
    )
    circular, error, width = modulo.notna(), estimate - truth, upper - lower
    error = error.mask(circular, wrap_difference(error * TURN / modulo) * modulo / TURN)
    width = width.mask(circular, width.mask(width < 0, width + modulo).clip(upper=modulo))
    covered = truth.between(lower, upper).mask(circular, (truth - lower) % modulo <= width)
    rejected = (p_value <= alpha).astype("boolean").where(p_value.notna())
    scores = {
        "bias": error,
        "rmse": error**2,
        "coverage": covered.astype("boolean").where(width.notna() & truth.notna()),
        "width": width,
        "size": rejected.where(null == 1),
        "power": rejected.where(null == 0),
        "untested": p_value.isna().astype("boolean").where(null.notna()),
    }
    for name in rows.columns.difference([*_NUMBERS, "repeat", "failure"], sort=False):
        kind = pd.api.types.infer_dtype(rows[name])
        if kind == "string":
            continue
        own = pd.to_numeric(rows[name], errors="coerce").astype(float)
        if name in scores:
            # A trial may score one of the usual metrics itself, for a target of its own.
            scores[name] = scores[name].astype(float).fillna(own**2 if name == "rmse" else own)
        else:
            scores[name] = own.astype("boolean") if kind == "boolean" else own
    return pd.DataFrame(scores)
