"""Groups of difference: the genes that differ, grouped by how they differ.

The groups describe, and have no p-values, since their genes were chosen for differing.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayescycle.linear.regression import indicators
from bayescycle.mixture.genes import rules
from bayescycle.mixture.genes.shrinkage import Shrunken, typical_error

_ROUNDS = 20
CURVE_COLUMNS = ["group", "other_environment", "time", "estimate", "lower", "upper", "diverged"]


def group_differences(differences: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Number the group of each row of (genes, times), from 1 for the strongest difference.

    A gene's strength s is that of the ranking, and its curve is scaled to the length s / (s + s₀).
    So weak genes are told apart by size too, and strong ones by shape. Ward's method joins them,
    which needs no seed, and k-means then mends its greedy choices.
    """
    from scipy.cluster.hierarchy import fcluster, ward

    if len(differences) < 2:
        return np.ones(len(differences), int)
    differences = np.nan_to_num(differences)
    sizes = np.linalg.norm(differences, axis=1).clip(1e-12)
    noise = typical_error(errors)
    strengths = sizes / np.sqrt(differences.shape[1] * noise)
    scales = strengths / (strengths + rules.STRONG) / sizes
    points = differences * scales[:, None]
    best = np.argsort(-strengths, kind="stable")[: rules.MOST_JOINED_GENES]
    tree = ward(points[best])
    worthwhile = _worthwhile_groups(tree, points[best], (noise * scales)[best])
    most = min(rules.MOST_GROUPS, max(len(points) // rules.LEAST_GENES_PER_GROUP, 2))
    labels = fcluster(tree, min(worthwhile, most), "maxclust")
    for members in [points[best], *[points] * _ROUNDS]:
        shares = indicators(labels)
        centres = shares.T @ members / shares.sum(axis=0)[:, None]
        labels = (points @ centres.T - np.sum(centres**2, axis=1) / 2).argmax(axis=1)
    labels = np.unique(labels, return_inverse=True)[1]
    mean_sizes = np.bincount(labels, sizes) / np.bincount(labels)
    return np.argsort(np.argsort(-mean_sizes, kind="stable"))[labels] + 1


def _worthwhile_groups(tree: np.ndarray, points: np.ndarray, errors: np.ndarray) -> int:
    """Count the groups that come of splits which explain enough, and more than noise could.

    Along its longest axis, the noise of n genes at t times has a sum of squares of (√n + √t)² σ².
    """
    sums = list(errors**2)
    for left, right in tree[:, :2].astype(int):
        sums.append(sums[left] + sums[right])
    gains, genes = tree[:, 2] ** 2 / 2, tree[:, 3]
    chance = (np.sqrt(genes) + np.sqrt(points.shape[1])) ** 2 * sums[len(points) :] / genes
    worthwhile = gains >= np.maximum(chance, rules.LEAST_GAIN * np.sum(points**2))
    return len(points) - int(worthwhile.argmax()) if worthwhile.any() else 1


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
