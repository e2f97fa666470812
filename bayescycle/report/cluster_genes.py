"""The part of the cluster report that holds every gene: the table to search, and the lists."""

from pathlib import Path

import numpy as np

from bayescycle.mixture.fit import MixtureFit
from bayescycle.report import common
from bayescycle.report.explorer import Curves, Explorer
from bayescycle.report.page import Block


def gene_blocks(folder: Path, fit: MixtureFit) -> list[Block]:
    """Write the lists of genes, and return the table with the links to them."""
    genes = fit.genes.dropna(subset="cluster")
    surest = genes.sort_values(["probability", "misfit"], ascending=[False, True])
    digits = len(str(len(fit.clusters)))
    lists = {
        f"cluster_{j:0{digits}}": surest["gene"][surest["cluster"] == j].tolist()
        for j in fit.clusters["cluster"]
    }
    lists["background"] = genes["gene"].tolist()
    return [_explorer(fit), *common.write_gene_lists(folder, lists)]


def _explorer(fit: MixtureFit) -> Explorer:
    genes, values = fit.genes, fit.profiles.to_numpy()
    cluster = genes["cluster"].to_numpy(int, na_value=0)
    placed = cluster > 0
    size = np.full(len(genes), np.nan)
    size[placed] = np.nanstd(values[placed], axis=1)
    digits, grid = len(str(len(fit.clusters))), fit.curves_at(fit.plotting_times)
    labels = np.array(["", *(f"{j:{digits}}" for j in fit.clusters["cluster"])], object)
    columns = {
        "Cluster": labels[cluster],
        "Probability": genes["probability"].to_numpy(),
        "SD over samples": size,
        "Misfit": genes["misfit"].to_numpy(),
        "Fits its cluster": np.where(placed, np.where(genes["outlier"], "no", "yes"), ""),
        **common.status_column(genes["status"].to_numpy(object)),
    }

    def curves(environment: str, rows: np.ndarray) -> Curves:
        own = grid[grid["environment"] == environment]
        means = own["estimate"].to_numpy().reshape(len(fit.clusters), 1, -1)
        return Curves(own["time"].to_numpy()[: means.shape[-1]], means, cluster[rows] - 1)

    return Explorer(
        fit.data,
        values,
        np.argsort(-size, kind="stable"),
        {heading: column[None] for heading, column in columns.items()},
        curves,
        fit.quantity,
        "Points are the gene's values, and the thick line is its cluster's curve. Click a row to "
        "draw its gene, or a heading to sort.",
        sorted_by="SD over samples",
    )
