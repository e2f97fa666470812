"""Which gene sets are over-represented in a result's groups, and which peak together."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import hypergeom

from bayescycle.annotation import rules
from bayescycle.annotation.gene_sets import read_gene_sets
from bayescycle.annotation.groups import gene_groups
from bayescycle.annotation.matching import Matcher, match_sets
from bayescycle.annotation.peaks import peaks_together
from bayescycle.inference.circular import peak_time
from bayescycle.inference.fdr import benjamini_hochberg, check_fdr

PEAK_GROUP = "peak together"
COLUMNS = (
    *("set", "group", "environment", "genes", "expected", "p_value", "q_value"),
    *(
        "set_size",
        "group_size",
        "background",
        "peak_time",
        "concentration",
        "similar_to",
        "members",
    ),
)


class _Tests(NamedTuple):
    """The tests of one group: a row for each set, indexed by its number, and the group's genes."""

    table: pd.DataFrame
    genes: np.ndarray


def enrich(result: Any, sets: Any, *, fdr: float = 0.05) -> pd.DataFrame:
    """Test gene sets in each group of genes that a result has found; the table of enrichment.csv.

    Parameters
    ----------
    result
        That of `find_cycling` or `find_differences`, a fit or posterior of `EnvironmentMixture`,
        the table of genes.csv, or a table of `gene`, `environment` and `group`.
    sets : path, DataFrame or mapping
        A GMT file, a table of gene and set, or the genes of each set's name.
    fdr : float
        Sets with a q-value up to this list their `members`, and are folded by `similar_to`.

    Returns
    -------
    DataFrame
        A row for each group and each set with a gene in it, the best first within a group.
        docs/annotation.md describes the columns.
    """
    check_fdr(fdr)
    groups = gene_groups(result)
    genes, names = groups["gene"].tolist(), groups["name"].tolist()
    row, distinct = pd.MultiIndex.from_arrays([genes, names]).factorize()
    matcher = Matcher(distinct.get_level_values(0), distinct.get_level_values(1))
    # In order of name, so that ties do not depend on the order of the file.
    members = dict(sorted(read_gene_sets(sets, matcher.genes, matcher.names).items()))
    numbers, labels, membership = match_sets(members, matcher)
    tests = [
        _Tests(table.assign(environment=name), inside)
        for name, rows in groups.assign(gene=numbers[row]).groupby("environment", sort=False)
        for table, inside in [*_over_representation(rows, membership), *_peaks(rows, membership)]
    ]
    if not tests:
        return pd.DataFrame(columns=COLUMNS)
    q_values = benjamini_hochberg(np.concatenate([test.table["p_value"] for test in tests]))
    ends = np.cumsum([len(test.table) for test in tests])
    set_names, tables = np.array(list(members), object), []
    for (table, inside), own in zip(tests, np.split(q_values, ends[:-1]), strict=True):
        table = table.assign(set=set_names[table.index], q_value=own, similar_to="", members="")
        table = table[table["genes"] > 0].sort_values("p_value", kind="stable")
        found = table.index[table["q_value"] <= fdr]
        shared = membership[found][:, inside]
        leaders = found[_fold(shared)]
        table.loc[found, "similar_to"] = np.where(leaders == found, "", set_names[leaders])
        lists = np.split(labels[inside][shared.indices], shared.indptr[1:])[:-1]
        table.loc[found, "members"] = [", ".join(sorted(listed)) for listed in lists]
        tables.append(table)
    return pd.concat(tables, ignore_index=True).reindex(columns=COLUMNS)


def _over_representation(rows: pd.DataFrame, membership: sparse.csr_array) -> Iterator[_Tests]:
    """Fisher's one-sided exact test of each set in each group, against all genes of `rows`."""
    background = np.unique(rows["gene"])
    sizes = _count(membership, background)
    tested = np.flatnonzero(sizes >= rules.SMALLEST_SET)
    membership, sizes, total = membership[tested], sizes[tested], len(background)
    for group, own in rows[rows["group"] != ""].groupby("group", sort=False):
        inside = np.unique(own["gene"])
        overlaps = _count(membership, inside)
        # Many sets have the same two counts, and the tail is slow to compute.
        cases, case = np.unique(overlaps * (total + 1) + sizes, return_inverse=True)
        overlap, size = np.divmod(cases, total + 1)
        columns = {
            "group": group,
            "genes": overlaps,
            "expected": sizes * len(inside) / total,
            "p_value": hypergeom.sf(overlap - 1, total, size, len(inside))[case],
            "set_size": sizes,
            "group_size": len(inside),
            "background": total,
        }
        yield _Tests(pd.DataFrame(columns, tested), inside)


def _peaks(rows: pd.DataFrame, membership: sparse.csr_array) -> Iterator[_Tests]:
    """The test of each set's phases, against those of the other genes of `rows` that have one."""
    cycling = rows[np.isfinite(rows["phase"])]
    if cycling.empty:
        return
    # A gene with several rows has their mean direction.
    inside, gene = np.unique(cycling["gene"], return_inverse=True)
    phase = cycling["phase"].to_numpy()
    phases = np.arctan2(np.bincount(gene, np.sin(phase)), np.bincount(gene, np.cos(phase)))
    overlaps = _count(membership, inside)
    tested = np.flatnonzero(np.minimum(overlaps, len(inside) - overlaps) >= rules.FEWEST_PEAKS)
    shared, background = membership[tested][:, inside], np.unique(rows["gene"])
    mean = shared @ np.exp(1j * phases) / overlaps[tested]
    columns = {
        "group": PEAK_GROUP,
        "genes": overlaps[tested],
        "p_value": peaks_together(shared, phases),
        "set_size": _count(membership, background)[tested],
        "group_size": len(inside),
        "background": len(background),
        "peak_time": peak_time(np.angle(mean), np.median(cycling["period"])),
        "concentration": np.abs(mean),
    }
    yield _Tests(pd.DataFrame(columns, tested), inside)


def _count(membership: sparse.csr_array, genes: np.ndarray) -> np.ndarray:
    """How many of these distinct genes each set has."""
    return membership @ np.bincount(genes, minlength=membership.shape[1])


def _fold(shared: sparse.csr_array) -> np.ndarray:
    """Return the row that stands for each row: the first that is like it and stands for itself."""
    sizes, by_gene = shared.sum(axis=1), shared.T.tocsr()
    leaders = np.full(len(sizes), -1)
    unfolded = (row for row in range(len(sizes)) if leaders[row] < 0)
    for row in islice(unfolded, rules.MOST_LEADERS):
        common = shared[row : row + 1] @ by_gene
        others, both = common.indices, common.data
        alike = both >= rules.SIMILAR * (sizes[row] + sizes[others] - both)
        leaders[others[alike & (leaders[others] < 0)]] = row
    return np.where(leaders < 0, np.arange(len(sizes)), leaders)
