"""The core genes in the `cluster` report: their calls and their clusters."""

import numpy as np
import pandas as pd

from bayescycle.mixture.fit import MixtureFit
from bayescycle.report.core_genes import (
    SOURCE,
    TITLES,
    best_rows,
    calls_in_words,
    core_lists,
    described,
    figure_blocks,
    gene_columns,
)
from bayescycle.report.page import Block, Table

_DRAWN_GENES = 5


def cluster_core_sections(
    fit: MixtureFit, genes: pd.DataFrame, core: pd.DataFrame
) -> dict[str, list[Block]]:
    """Return a section for each list of core genes. `genes` is the table of genes.csv."""
    return {
        TITLES[process]: _cluster_blocks(fit, genes, process, own)
        for process, own in core_lists(core).items()
    }


def _cluster_blocks(
    fit: MixtureFit, genes: pd.DataFrame, process: str, core: pd.DataFrame
) -> list[Block]:
    table = genes.iloc[core["row"]].assign(symbol=core["symbol"].to_numpy())
    placed = table.dropna(subset="cluster")
    columns, tallies = gene_columns(core) | {"cluster": "Cluster"}, []
    for column, verb in {"responds": "respond over time", "differs": "differ"}.items():
        if column in genes and genes[column].notna().any():
            tallies.append(f"{placed['symbol'][placed[column].fillna(False)].nunique()} to {verb}")
            table[column] = calls_in_words(table[column], table["status"])
            columns[column] = column.capitalize()
    text = f"{described(core, process)}: {placed['symbol'].nunique()} were analysed"
    text += f", and the tests show {' and '.join(tallies)}" * bool(tallies and len(placed))
    sizes = fit.profiles.iloc[core["row"]].std(axis=1).to_numpy()
    drawn = best_rows(core, np.where(table["cluster"].isna(), np.nan, -sizes), _DRAWN_GENES)
    titles = [f"{g.symbol} (cluster {genes['cluster'].iloc[g.row]})" for g in drawn.to_records()]
    caption = "These vary most. Thick lines are their clusters' curves."
    return [
        f"{text}. {SOURCE}",
        *figure_blocks(process, fit.plot_rows, drawn, titles, caption),
        Table("These genes in numbers", table, columns, "genes.csv", folded=True),
    ]
