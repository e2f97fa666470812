"""Genes that no model can use, and samples that look wrong."""

from collections import Counter, defaultdict
from itertools import combinations

import numpy as np

from bayescycle.data.design import Design
from bayescycle.data.wording import Caution, count, listing, option

# A gene that never reaches this count shows the noise of counting and little else.
MIN_COUNT = 10
_GENES_COMPARED = 4000
_GENES_NEEDED = 20


def gene_status(
    measured: np.ndarray,
    size_factors: np.ndarray | None = None,
    offset: float = 0.0,
    transformed: np.ndarray | None = None,
) -> np.ndarray:
    """Say of each gene, from its values before any transform, "ok" or why it cannot be used.

    `size_factors` are given for counts only.
    """
    present = np.isfinite(measured).sum(axis=1)
    low, high = np.fmin.reduce(measured, axis=1), np.fmax.reduce(measured, axis=1)
    # The values may have come back through log2(x + offset), so they are not exact.
    slack = 1e-12 * (np.abs(np.nan_to_num(high)) + offset)
    status = np.full(len(measured), "ok", object)
    if size_factors is not None:
        most = np.maximum(high, np.fmax.reduce(measured / size_factors, axis=1))
        status[most + slack < MIN_COUNT] = "too few counts"
    constant = high <= low + slack
    if transformed is not None:
        # Size factors may have brought every value down to a floor.
        constant |= np.fmax.reduce(transformed, axis=1) == np.fmin.reduce(transformed, axis=1)
    status[constant] = "constant"
    status[constant & (np.abs(high) <= slack)] = "all zero"
    status[2 * present < measured.shape[1]] = "too few values"
    status[present == 0] = "no values"
    return status


def notes_on_gene_names(genes: np.ndarray) -> list[str]:
    """Return a note on genes without a name, and one on repeated names, where there are any."""
    uses = Counter(genes)
    notes = [f"No name is given for {count(blank, 'gene')}."] if (blank := uses.pop("", 0)) else []
    if repeated := [name for name, number in uses.items() if number > 1]:
        notes.append(f"Rows that share a name were kept apart: {listing(repeated)}.")
    return notes


def notes_on_outliers(values: np.ndarray, usable: np.ndarray, design: Design) -> list[str]:
    """Return a warning that names any outlying samples, judged on the `usable` genes."""
    outliers: list[int] = []
    for name in design.names:
        columns = np.flatnonzero(design.environments == name)
        found = outlying_samples(values[np.ix_(usable, columns)], design.times[columns])
        outliers.extend(columns[found])
    if not outliers:
        return []
    note = (
        "Each of these samples disagrees with its neighbours across the genes: "
        f"{listing(np.asarray(design.samples)[outliers], 20)}. An analysis drops libraries with "
        "next to no reads, and gives noisy samples less weight. Leave out any that is mislabelled "
        f"with {option('ignore')}."
    )
    return [Caution(note)]


def identical_samples(values: np.ndarray) -> list[list[int]]:
    """Group the columns that agree in too many distinct values for it to be chance."""
    by_sum = defaultdict(list)
    for column, total in enumerate(np.nansum(values, axis=0)):
        by_sum[total].append(column)
    groups = []
    for columns in (columns for columns in by_sum.values() if len(columns) > 1):
        by_content = defaultdict(list)
        for column in columns:
            by_content[np.nan_to_num(values[:, column], nan=np.inf).tobytes()].append(column)
        groups += [
            group
            for group in by_content.values()
            if len(group) > 1 and len(np.unique(values[:, group[0]])) >= 5
        ]
    return groups


def outlying_samples(values: np.ndarray, times: np.ndarray) -> list[int]:
    """Find the samples of one environment that disagree with their replicates and neighbours.

    Such a sample is unusually far from their mean, or unrelated to it, while they agree with each
    other. So a sudden change that lasts is not flagged.
    """
    if len(values) < _GENES_NEEDED or len(times) < 4:
        return []
    # Sorted first, so that the choice does not depend on the order of the rows.
    step = -(-len(values) // _GENES_COMPARED)
    rows = np.ascontiguousarray(values[np.argsort(np.nansum(values, axis=1))[::step]].T)
    rank = np.unique(times, return_inverse=True)[1]
    # Each holds a distance and a correlation for every sample.
    to_mean, to_nearest, among = np.empty((3, 2, len(times)))
    for sample, place in enumerate(rank):
        apart = np.abs(rank - place).astype(float)
        apart[sample] = np.inf
        nearest = np.argsort(apart, kind="stable")[:6]
        others = rows[nearest[apart[nearest] <= apart[nearest[1]]]]
        to_mean[:, sample] = _compare(rows[sample], others.mean(axis=0))
        to_nearest[:, sample] = min(_compare(rows[sample], other) for other in others)
        among[:, sample] = min(_compare(*pair) for pair in combinations(others, 2))
    usual_distance, usual_correlation = np.median(to_mean, axis=1)
    # A lone first or last sample may differ for good reason, such as the start of a stress.
    lone_end = ((rank == 0) | (rank == rank.max())) & (np.bincount(rank)[rank] == 1)
    far = to_mean[0] > np.where(lone_end, 3, 2) * usual_distance
    far &= np.isfinite(to_mean[0]) & (to_nearest[0] > np.where(lone_end, 3, 1.2) * among[0])
    shortfall = np.minimum(usual_correlation, among[1]) - to_mean[1]
    unrelated = (to_mean[1] < usual_correlation / 4) & (
        shortfall > 0.2 + 3 / np.sqrt(rows.shape[1])
    )
    return np.flatnonzero(far | (unrelated & ~lone_end & np.isfinite(to_mean[0]))).tolist()


def _compare(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The mean distance and the correlation of two samples, over the genes that both have."""
    both = np.isfinite(first + second)
    first, second = first[both], second[both]
    if len(first) < _GENES_NEEDED or not (first.std() and second.std()):
        return np.inf, 0.0
    return np.abs(first - second).mean(), np.corrcoef(first, second)[0, 1]
