"""Groups of difference: the genes that differ, grouped by how they differ.

The groups describe, and have no p-values, since their genes were chosen for differing.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayescycle.mixture.genes import rules
from bayescycle.mixture.genes.shrinkage import Shrunken

_MOST_ROUNDS = 50
CURVE_COLUMNS = ["group", "other_environment", "time", "estimate", "lower", "upper", "diverged"]


def group_differences(differences: np.ndarray) -> np.ndarray:
    """Number the group of each row of (genes, times), from 1 for the strongest difference.

    Each curve is divided by the square root of its length, so that both its shape and its size
    count. Groups are then split one at a time and refined by k-means, which needs no seed.
    """
    differences = np.nan_to_num(differences)
    lengths = np.linalg.norm(differences, axis=1)
    points = differences / np.sqrt(lengths.clip(1e-12))[:, None]
    labels, total = np.zeros(len(points), int), np.sum(points**2)
    most = min(rules.MOST_GROUPS, max(len(points) // rules.LEAST_GENES_PER_GROUP, 2))
    for size in range(1, min(most, len(points))):
        halves = [_halve(points[labels == group]) for group in range(size)]
        best = int(np.argmax([gain for _, gain in halves]))
        split = labels.copy()
        split[np.flatnonzero(labels == best)[halves[best][0] == 1]] = size
        split = _k_means(points, split)
        gain = _explained(points, split) - _explained(points, labels)
        if split.max() < size or gain < rules.LEAST_GAIN * total:
            break
        labels = split
    strength = np.bincount(labels, lengths) / np.bincount(labels)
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


def _halve(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Split points in two, starting across their longest axis. Also return what that explains."""
    centred = points - points.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    sides = _k_means(centred, (centred @ axis > 0).astype(int))
    return sides, _explained(centred, sides)


def _k_means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Lloyd's iterations from `labels`. A group that empties is dropped."""
    for _ in range(_MOST_ROUNDS):
        centres = _centres(points, labels)[0]
        nearest = (points @ centres.T - np.sum(centres**2, axis=1) / 2).argmax(axis=1)
        if (nearest == labels).all():
            break
        labels = nearest
    return np.unique(labels, return_inverse=True)[1]


def _centres(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.bincount(labels)
    members = np.flatnonzero(sizes)[:, None] == labels
    return members @ points / sizes[sizes > 0, None], sizes[sizes > 0]


def _explained(points: np.ndarray, labels: np.ndarray) -> float:
    centres, sizes = _centres(points, labels)
    return float(sizes @ np.sum(centres**2, axis=1))
