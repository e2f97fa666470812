"""The groups of genes that a result has found, as one tidy table."""

from typing import Any

import pandas as pd

from bayescycle.data.wording import listing
from bayescycle.errors import InputError

_REQUIRED = ["gene", "environment", "group"]


def gene_groups(result: Any) -> pd.DataFrame:
    """Return a row for each analysed gene and each group that it is in.

    The columns are `gene`, `name`, `environment` and `group`, which is empty for a gene in no
    group. The genes of one `environment`, which may be empty too, are the background of its groups.
    Genes that cycle have a `phase`, in radians, and a `period`.

    A result is read from its documented tables, `genes` and `changes`. A DataFrame is a table of
    groups already, or such a table of genes.
    """
    if isinstance(result, pd.DataFrame):
        table = result if "group" in result else _from_tables(result, None)
    else:
        table = _from_tables(getattr(result, "genes", None), getattr(result, "changes", None))
    if absent := [column for column in _REQUIRED if column not in table]:
        raise InputError(f"The groups of genes lack the columns {listing(absent)}. Add them.")
    if table.empty:
        raise InputError("No gene was analysed, so there is nothing to test for enrichment.")
    labels = table.reindex(columns=[*_REQUIRED, "name"]).convert_dtypes().astype("string")
    numbers = table.reindex(columns=["phase", "period"]).astype(float)
    return pd.concat([labels.fillna(""), numbers], axis=1).reset_index(drop=True)


def _from_tables(genes: Any, changes: pd.DataFrame | None) -> pd.DataFrame:
    if not (isinstance(genes, pd.DataFrame) and {"cycling", "cluster", "responds"} & set(genes)):
        raise InputError(
            "This result has no groups of genes. Give that of `find_cycling` or "
            "`find_differences`, a fit or posterior of `EnvironmentMixture`, or a table of gene, "
            "environment and group."
        )
    if "status" in genes:
        genes = genes[genes["status"] == "ok"]
    else:
        genes = genes.dropna(subset=["responds", "differs"], how="all")
    parts = _cycling(genes, changes) if "cycling" in genes else _clusters(genes)
    return pd.concat(parts, ignore_index=True)


def _cycling(genes: pd.DataFrame, changes: pd.DataFrame | None) -> list[pd.DataFrame]:
    called = genes.filter(["gene", "name", "environment", "phase", "period"])
    called["group"] = "cycling"
    called.loc[~genes["cycling"], ["group", "phase"]] = None
    if changes is None:
        return [called]
    parts = [called]
    for pair, rows in changes.groupby(["environment", "other_environment"], sort=False):
        first, second = (set(genes.loc[genes["environment"] == name, "gene"]) for name in pair)
        rows = rows[rows["gene"].isin(first & second)]
        group = rows["change"].mask(rows["change"] == "undecided")
        label = "{} to {}".format(*pair)
        parts.append(rows.filter(["gene", "name"]).assign(environment=label, group=group))
    return parts


def _clusters(genes: pd.DataFrame) -> list[pd.DataFrame]:
    background = genes.filter(["gene", "name"]).assign(environment="")
    parts = [background]
    for column in genes.filter(["responds", "differs", "difference_group", "cluster"]):
        values = genes[column].convert_dtypes()
        if values.dtype == "boolean":
            parts.append(background[values.fillna(False)].assign(group=column))
        else:
            values = values.dropna().sort_values(kind="stable").astype(str)
            group = f"{column.replace('_', ' ')} " + values
            parts.append(background.loc[values.index].assign(group=group))
    return parts
