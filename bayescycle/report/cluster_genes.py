"""The part of the cluster report that holds every gene: the table to search, and the lists."""

from pathlib import Path

import numpy as np
import pandas as pd

from bayescycle.mixture.fit import MixtureFit
from bayescycle.mixture.genes.analysis import GeneAnalysis
from bayescycle.report import common
from bayescycle.report.explorer import Curves, Explorer
from bayescycle.report.page import Block


def gene_blocks(
    folder: Path, fit: MixtureFit, analysis: GeneAnalysis | None, core: pd.DataFrame
) -> list[Block]:
    """Write the lists of genes, and return the table with the links to them."""
    genes = fit.genes.dropna(subset="cluster")
    surest = genes.sort_values(["probability", "misfit"], ascending=[False, True])
    notes = []
    if analysis and (flat := analysis.genes["responds"].isin([False])).any():
        surest = surest[~flat[surest.index]]
        notes.append("The clusters' lists leave out the genes that are not shown to respond.")
    digits = len(str(len(fit.clusters)))
    lists = {
        f"cluster_{j:0{digits}}": surest["gene"][surest["cluster"] == j].tolist()
        for j in fit.clusters["cluster"]
    }
    lists |= _difference_lists(analysis) if analysis else {}
    lists["background"] = genes["gene"].tolist()
    return [_explorer(fit, analysis, core), *common.write_gene_lists(folder, lists), *notes]


def _difference_lists(analysis: GeneAnalysis) -> dict[str, list[str]]:
    best = analysis.genes.loc[analysis.overall("environment").sort_values("rank").index]
    digits = len(str(len(analysis.groups)))
    return {
        f"difference_group_{group:0{digits}}": names.tolist()
        for group, names in best.groupby("difference_group")["gene"]
    }


def _test_columns(analysis: GeneAnalysis) -> dict[str, np.ndarray]:
    """The columns of those tests that could be made."""
    genes, columns = analysis.genes, {}
    for name in ("responds", "differs"):
        if genes[name].notna().any():
            words = genes[name].astype(object).map({True: "yes", False: "no", pd.NA: ""})
            columns[name.capitalize()] = words.to_numpy(object)
    if (effects := analysis.overall("environment")["effect"]).notna().any():
        columns["Largest difference"] = effects.to_numpy()
    if len(analysis.groups):
        labels = np.array(["", *(f"{j:2}" for j in analysis.groups["group"])], object)
        columns["Group of difference"] = labels[genes["difference_group"].to_numpy(int, na_value=0)]
    return columns


def _explorer(fit: MixtureFit, analysis: GeneAnalysis | None, core: pd.DataFrame) -> Explorer:
    genes, values = fit.genes, fit.profiles.to_numpy()
    cluster = genes["cluster"].to_numpy(int, na_value=0)
    placed = cluster > 0
    size = np.full(len(genes), np.nan)
    size[placed] = np.nanstd(values[placed], axis=1)
    digits, grid = len(str(len(fit.clusters))), fit.plotted_curves
    labels = np.array(["", *(f"{j:{digits}}" for j in fit.clusters["cluster"])], object)
    columns = {
        "Cluster": labels[cluster],
        "Probability": genes["probability"].to_numpy(),
        **(_test_columns(analysis) if analysis else {}),
        "SD over samples": size,
        "Misfit": genes["misfit"].to_numpy(),
        "Fits its cluster": np.where(placed, np.where(genes["outlier"], "no", "yes"), ""),
        **common.status_column(genes["status"].to_numpy(object)),
    }

    def curves(environment: str, rows: np.ndarray) -> Curves:
        own = grid[grid["environment"] == environment]
        parts = (
            own[["estimate", "lower", "upper"]].to_numpy(float).reshape(len(fit.clusters), -1, 3)
        )
        return Curves(own["time"].to_numpy()[: parts.shape[1]], parts.mT, cluster[rows] - 1)

    # If the page cannot hold every gene, it keeps those that differ, and then those that vary most.
    differs = columns.get("Differs", np.full(len(genes), "")) == "yes"
    return Explorer(
        fit.data,
        values,
        np.lexsort([-size, ~differs]),
        {heading: column[None] for heading, column in columns.items()},
        curves,
        fit.quantity,
        "Points are the gene's values, and the thin line joins their means. The thick line is its "
        "cluster's curve, and the band is that curve's 95% confidence interval at each time.",
        sorted_by="SD over samples",
        core=core,
    )
