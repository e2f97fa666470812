"""Whether each sample is more like its replicates than like any other sample.

Principal components miss a swap where most of the variation is unrelated to the design, as between
animals. So this check uses only the genes that tell the times and environments apart.
"""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from bayescycle.data.design import Design
from bayescycle.data.timecourse import TimeCourse
from bayescycle.linear.terms import Adjustment

COMPARED_GENES = 200
"""More genes dilute a small difference. In fewer, the distances vary too much by chance."""

DOUBTFUL, MISPLACED = 1.5, 2.0
"""The `ratio` above which a sample is named, and that above which it is `misplaced`. Sound samples
can pass the first where neighbouring times or environments barely differ."""


def compare_with_replicates(data: TimeCourse) -> pd.DataFrame:
    """Return a row for each sample that has a replicate, indexed by its position, the worst first.

    `own` is its distance from its nearest replicate, `other` that from the `nearest` sample of
    another time or environment, and `ratio` is own / other. A distance is the mean absolute
    difference of genes that are scaled by their noise. There are no rows if the genes are too few,
    or most samples lack a replicate.
    """
    design, values = data.sample_table, data.values[data.status == "ok"]
    # Genes that were chosen on a few chance replicates would make those look alike.
    replicated = np.mean(np.bincount(design.cell)[design.cell] > 1) >= 0.5
    if len(values) < COMPARED_GENES or len(design.cells) == 1 or not replicated:
        return pd.DataFrame(columns=["own", "other", "nearest", "ratio"], dtype=float)
    genes = _telling_genes(_adjusted(values, design), design)
    distances = (squareform(pdist(genes.T, "cityblock")) / len(genes)).clip(1e-9)
    np.fill_diagonal(distances, np.inf)
    same = design.cell == design.cell[:, None]
    own, others = np.where(same, distances, np.inf).min(axis=1), np.where(same, np.inf, distances)
    other = others.min(axis=1)
    columns = {"own": own, "other": other, "nearest": others.argmin(axis=1), "ratio": own / other}
    table = pd.DataFrame(columns)[np.isfinite(own)]
    return table.sort_values("ratio", ascending=False, kind="stable")


def misplaced(data: TimeCourse, compared: pd.DataFrame) -> np.ndarray:
    """Return the samples that are far from their replicates, or seem to have changed places."""
    doubtful, cell = compared[compared["ratio"] > DOUBTFUL], data.sample_table.cell
    rows = doubtful.index.to_numpy(int)
    moves = list(zip(cell[rows], cell[doubtful["nearest"].to_numpy(int)], strict=True))
    swapped = np.array([move[::-1] in moves for move in moves], bool)
    return rows[swapped | (doubtful["ratio"].to_numpy() > MISPLACED)]


def _adjusted(values: np.ndarray, design: Design) -> np.ndarray:
    """Remove batches and subjects. A gap takes its replicates' mean, so that it raises no alarm."""
    members, values = design.membership, values - np.nanmean(values, axis=1, keepdims=True)
    present = np.isfinite(values)
    means = np.nan_to_num(values) @ members / (present @ members).clip(1)
    values = np.where(present, values, means[:, design.cell])
    nuisance = Adjustment.of(design).with_subjects(members)
    effects = values @ np.linalg.pinv(np.c_[nuisance, members])[: nuisance.shape[1]].T
    return values - effects @ nuisance.T


def _telling_genes(values: np.ndarray, design: Design) -> np.ndarray:
    """Return the genes that vary most between cells for their noise, in units of that noise."""
    members, sizes = design.membership, np.bincount(design.cell)
    means = values @ members / sizes
    squares = (values - means[:, design.cell]) ** 2 @ members[:, sizes > 1]
    variances = np.sort(squares / (sizes[sizes > 1] - 1), axis=1)
    # A swap spoils two cells. If they counted, the very genes that show it would be passed over.
    noise = variances[:, : max(variances.shape[1] - 2, 2)].mean(axis=1)
    # A gene's own variance rests on few samples, so it is drawn towards the typical one.
    noise += np.median(noise) + 1e-12
    best = np.argsort(-means.var(axis=1) / noise, kind="stable")[:COMPARED_GENES]
    return values[best] / np.sqrt(noise[best, None])
