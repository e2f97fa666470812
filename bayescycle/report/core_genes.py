"""The first section of both reports: the clock and cell-cycle genes that a reader looks for."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from bayescycle.plots.style import label
from bayescycle.report.page import Block, Figure, slug

TITLES = {"clock": "Core clock genes", "cell cycle": "Core cell-cycle genes"}
SOURCE = "A language model chose this list as a quick check; it is not a curated resource."


def core_lists(core: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split the table of `find_core_genes` by process."""
    return {process: own for process in TITLES if len(own := core[core["process"] == process])}


def described(core: pd.DataFrame, process: str) -> str:
    """Name a list, as in "Mouse core clock genes"."""
    return f"{core['species'].iloc[0]} {TITLES[process]}".capitalize()


def gene_columns(core: pd.DataFrame) -> dict[str, str]:
    """Return the headings of the symbol and, where it differs, of the data's identifier."""
    same = (core["symbol"] == core["gene"]).all()
    return {"symbol": "Gene"} | ({} if same else {"gene": "In the data"})


def calls_in_words(called: pd.Series, status: pd.Series) -> np.ndarray:
    """Put calls into words. A test that finds nothing has not shown that there is nothing."""
    words = np.where(called.fillna(False).to_numpy(bool), "yes", "undecided").astype(object)
    words[called.isna().to_numpy()] = "not tested"
    return np.where(status == "ok", words, "not analysed: " + status.to_numpy(object))


def best_rows(core: pd.DataFrame, costs: np.ndarray, most: int) -> pd.DataFrame:
    """The `most` genes of least cost, each by its best row. A row that costs NaN is left out."""
    ranked = core.assign(cost=costs).dropna(subset="cost").sort_values("cost", kind="stable")
    return ranked.drop_duplicates("symbol").head(most)


def figure_blocks(
    process: str,
    plot_rows: Callable[[np.ndarray], np.ndarray],
    drawn: pd.DataFrame,
    titles: Iterable[str],
    caption: str,
) -> list[Block]:
    """Return the figure of the `drawn` genes, if there are any."""

    def draw() -> np.ndarray:
        axes = plot_rows(drawn["row"].to_numpy())
        # The data may know these genes by their identifiers alone.
        for ax, title in zip(axes, titles, strict=True):
            label(ax, title=title)
        return axes

    return (
        [Figure.of(f"core_{slug(process)}", draw, "Values and curves", caption)]
        if len(drawn)
        else []
    )
