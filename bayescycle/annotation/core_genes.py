"""The genes of the circadian clock and of the cell cycle that a reader looks for first.

A language model chose the lists in core_genes.csv; they are not a curated resource. Their human and
mouse identifiers were checked against Ensembl release 100. Those of budding yeast were checked
against the probes of Orlando et al. (2008) and the orthologues of the Candida Genome Database.
"""

from collections.abc import Iterable
from importlib.resources import files

import pandas as pd

from bayescycle.annotation import rules
from bayescycle.annotation.matching import Matcher


def core_genes() -> pd.DataFrame:
    """Return all the lists: `species`, `process`, `symbol`, `identifier` and `other_symbol`."""
    with (files(__package__) / "core_genes.csv").open(encoding="utf-8") as file:
        return pd.read_csv(file, keep_default_na=False)


def find_core_genes(genes: Iterable[str], names: Iterable[str] | None = None) -> pd.DataFrame:
    """Return the core genes among `genes`, of the one species that they match best.

    The columns are `species`, `process` ("clock" or "cell cycle"), `symbol`, any `other_symbol`,
    the `gene` as the data have it, and its `row`. The table is empty for data of another species.
    """
    matcher, table = Matcher(genes, names), core_genes()
    spellings = table[["identifier", "symbol", "other_symbol"]]
    table["row"] = [
        sorted({row for text in texts for row in matcher.rows(text)})
        for texts in spellings.to_numpy()
    ]
    table["found"] = table["row"].map(bool)
    # Human and mouse symbols differ only in case.
    table["exact"] = spellings.isin({*matcher.genes, *matcher.names} - {""}).any(axis=1)
    scores = table.groupby("species", sort=False)[["found", "exact"]].sum()
    table = table[table["species"] == scores.nlargest(1, ["found", "exact"]).index[0]]
    found = table.groupby("process")["found"]
    possible = found.transform("size").clip(upper=len(matcher.genes))
    applies = found.transform("sum") >= rules.LEAST_CORE_GENES * possible
    table = table[table["found"] & applies].explode("row", ignore_index=True).astype({"row": int})
    table["gene"] = [matcher.genes[row] for row in table["row"]]
    return table[["species", "process", "symbol", "other_symbol", "gene", "row"]]
