"""Groups of difference: the genes that differ, grouped by how they differ.

The groups describe, and have no p-values, since their genes were chosen for differing.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayescycle.linear.regression import indicators
from bayescycle.mixture.genes import rules
from bayescycle.mixture.genes.shrinkage import Shrunken, typical_error

CURVE_COLUMNS = ["group", "other_environment", "time", "estimate", "lower", "upper", "diverged"]


def group_differences(differences: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Number the group of each row of (genes, times), from 1 for the strongest difference.

    Each curve is divided by the square root of its error, as in the ranking, and then by that of
    its length, so that both its shape and its size count. Ward's method joins them. Unlike
    k-means it needs no seed, and a compact group stays whole when others are split.
    """
    from scipy.cluster.hierarchy import fcluster, ward

    if len(differences) < 2:
        return np.ones(len(differences), int)
    differences = np.nan_to_num(differences)
    scores = differences / np.sqrt(typical_error(errors))[:, None]
    lengths = np.linalg.norm(scores, axis=1).clip(1e-12)
    points = scores / np.sqrt(lengths)[:, None]
    best = np.argsort(-lengths, kind="stable")[: rules.MOST_JOINED_GENES]
    tree = ward(points[best])
    worthwhile = 1 + np.count_nonzero(tree[:, 2] ** 2 / 2 >= rules.LEAST_GAIN * lengths[best].sum())
    most = min(rules.MOST_GROUPS, max(len(points) // rules.LEAST_GENES_PER_GROUP, 2))
    joined = fcluster(tree, min(worthwhile, most), "maxclust") - 1
    centres = indicators(joined).T @ points[best] / np.bincount(joined)[:, None]
    labels = (points @ centres.T - np.sum(centres**2, axis=1) / 2).argmax(axis=1)
    labels[best] = joined
    strength = np.bincount(labels, np.linalg.norm(differences, axis=1)) / np.bincount(labels)
    return np.argsort(np.argsort(-strength, kind="stable"))[labels] + 1


def group_curves(
    groups: np.ndarray, differences: Mapping[str, tuple[np.ndarray, Shrunken]]
) -> pd.DataFrame:
    """Return each group's mean difference, and the range of its middle 80% of genes.

    `groups` is 0 for a gene in none. `differences` has each environment's times and curves.
    """
    parts = []
    for group in range(1, groups.max(initial=0) + 1):
        own = []
        for name, (times, curves) in differences.items():
            values, errors = (part[groups == group] for part in curves)
            seen = np.isfinite(values).any(axis=0)
            values, errors = values[:, seen], np.nan_to_num(errors[:, seen], nan=np.inf)
            if seen.any():
                quantiles = np.nanquantile if np.isnan(values).any() else np.quantile
                lower, upper = quantiles(values, [0.1, 0.9], axis=0)
                columns = [group, name, times[seen], np.nanmean(values, axis=0), lower, upper]
                table = dict(zip(CURVE_COLUMNS, columns, strict=False))
                own.append(pd.DataFrame(table | {"error": np.median(errors, axis=0)}))
        part = pd.concat(own)
        size = part["estimate"].abs()
        enough = (rules.DIVERGED_ERRORS * part["error"]).clip(
            1e-9, rules.DIVERGED_SHARE * size.max()
        )
        parts.append(part.assign(diverged=size.to_numpy() >= enough.to_numpy())[CURVE_COLUMNS])
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=CURVE_COLUMNS)
