"""The names of parameters, and the tables that fits and posteriors have in common."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.annotation.names import with_name_column
from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.estimates import INTERVAL
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import SIGMA, SLOT_NAMES


def gene_labels(data: TimeCourse) -> np.ndarray:
    """Return the genes' names, with a number after each repeat of a name."""
    names = pd.Series(data.genes, dtype=object)
    repeat = names.groupby(names).cumcount()
    return names.where(repeat == 0, names + " (" + (repeat + 1).astype(str) + ")").to_numpy(object)


def parameter_index(data: TimeCourse, problems: Sequence[Problem]) -> pd.DataFrame:
    """Return a row for each parameter of the curves, indexed by its name.

    Its value is `curves[block, slot]` in the fit of environment number `culture`: `block` is the
    gene's row there, and `slot` the position in `SLOT_NAMES`.
    """
    genes, frames = gene_labels(data), []
    for culture, problem in enumerate(problems):
        own, shared = problem.slots
        own = [slot for slot in own if slot < problem.named_slots]
        places = np.argsort(problem.observations.rows)
        frame = {
            "environment": data.environment_names[culture],
            "gene": np.r_[np.full(len(shared), ""), np.tile(genes, len(own))],
            "culture": culture,
            "block": np.r_[np.zeros(len(shared), int), np.tile(places, len(own))],
            "slot": np.r_[np.array(shared, int), np.repeat(own, len(places))],
        }
        frames.append(pd.DataFrame(frame))
    table = pd.concat(frames).sort_values("slot", kind="stable")
    table.insert(2, "name", np.array(SLOT_NAMES)[table["slot"]])
    several = len(problems) > 1
    rows = zip(*[table[column].tolist() for column in ("name", "gene", "environment")], strict=True)
    labels = [label(name, gene, place if several else "") for name, gene, place in rows]
    return table.set_axis(pd.Index(labels, name="parameter"))


def with_pooled_cultures(index: pd.DataFrame) -> pd.DataFrame:
    """Put first a row for each culture's own period and σ, which are in a block after its genes."""
    rows = index[index["slot"] <= SIGMA].drop_duplicates(["culture", "slot"])
    rows = rows.sort_values("culture", kind="stable").assign(
        gene="", block=index["block"].max() + 1
    )
    places = rows["environment"] if index["culture"].any() else [""] * len(rows)
    labels = [label(name, "", place) for name, place in zip(rows["name"], places, strict=True)]
    return pd.concat([rows.set_axis(pd.Index(labels, name="parameter")), index])


def label(name: str, gene: str = "", environment: str = "") -> str:
    """Return a parameter's name, such as `period`, `period[tumour]` or `phase[PCNA, tumour]`."""
    inside = ", ".join(part for part in (gene, environment) if part)
    return f"{name}[{inside}]" if inside else name


def culture_table(rows: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    """Return the table of culture.csv, from rows of an environment, a parameter and `INTERVAL`."""
    table = pd.DataFrame(rows, columns=["environment", "parameter", *INTERVAL])
    return table[["environment", "parameter", "estimate", "lower", "upper", "se"]]


def by_environment(data: TimeCourse, parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join a table for each environment, with its name in the first column."""
    joined = pd.concat(parts, keys=data.environment_names, names=["environment"])
    return joined.reset_index(level=0).reset_index(drop=True)


def gene_table(data: TimeCourse, index: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each gene and environment, with each parameter and its interval."""
    rows = index[index["gene"] != ""]
    keys = rows[["gene", "environment"]]
    table = keys[rows["name"] == "intercept"].reset_index(drop=True)
    for name in rows["name"].unique():
        found = summary.loc[rows.index[rows["name"] == name]]
        for column, suffix in [("estimate", ""), ("lower", "_lower"), ("upper", "_upper")]:
            table[name + suffix] = found[column].to_numpy()
    fixed = ["slope", "sigma"] if "period" in table else ["slope"]
    for name in (name for name in fixed if name not in table):
        table[[name, f"{name}_lower", f"{name}_upper"]] = 0.0
    return with_name_column(table, data)


def curve_table(
    genes: np.ndarray, environment: str, times: np.ndarray, *bands: np.ndarray
) -> pd.DataFrame:
    """Return estimates and their lower and upper bands, each (genes, times), as a tidy table."""
    table = {"gene": genes.repeat(len(times)), "environment": environment}
    columns = dict(zip(["estimate", "lower", "upper"], map(np.ravel, bands), strict=True))
    return pd.DataFrame({**table, "time": np.tile(times, len(genes)), **columns})


def curve_times(problem: Problem, times: Iterable[float] | None) -> np.ndarray:
    """Return the times asked for, or enough across the experiment to draw a smooth wave."""
    if times is None:
        sampled = np.unique(problem.observations.times)
        return np.linspace(sampled[0], sampled[-1], max(101, 3 * len(sampled)))
    chosen = np.array(list(times), float)
    if not len(chosen) or not np.isfinite(chosen).all():
        raise InputError(f"The times of a curve must be one or more finite numbers; got {chosen}.")
    return chosen


def chosen_rows(data: TimeCourse, genes: Iterable[str] | None) -> np.ndarray:
    """Return the positions of the named genes, or of all."""
    return np.arange(len(data.genes)) if genes is None else data.rows_of(genes)
