"""The part of both reports on gene sets."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bayescycle.annotation import rules
from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count
from bayescycle.plots.style import with_unit
from bayescycle.report import common
from bayescycle.report.page import Block, Table

_ROWS, _MOST_IN_A_GROUP = 40, 10
_SIMILAR_SETS, _MEMBERS, _NAMED_IN_FINDING = 2, 4, 3
_KEYS = ["environment", "group"]
_GROUPS = {
    "cycling": "cycling genes",
    "responds": "genes that respond",
    "differs": "genes that differ",
    "kept": "genes that kept their cycle",
    "lost": "genes that lost their cycle",
    "gained": "genes that gained a cycle",
    "shifted": "genes that shifted",
    "amplitude": "genes that changed in amplitude",
}


class GeneSetPart(NamedTuple):
    """What gene sets add to a page: findings, a section and paragraphs of methods."""

    findings: Sequence[str] = ()
    blocks: Sequence[Block] = ()
    methods: Sequence[str] = ()


def gene_set_part(
    folder: Path, result: Any, sets: Mapping[str, list[str]] | None, data: TimeCourse, fdr: float
) -> GeneSetPart:
    """Test any `sets` in the groups of a result of `data`, and write enrichment.csv."""
    if sets is None:
        return GeneSetPart()
    # This imports scipy.stats, which is slow.
    from bayescycle.annotation.enrichment import enrich

    table = enrich(result, sets, fdr=fdr)
    common.write_tables(folder, {"enrichment": table})
    if table.empty:
        return GeneSetPart(
            [
                "No gene set could be tested: none has a gene in any group that was found, and "
                f"at least {rules.SMALLEST_SET} among the analysed genes."
            ]
        )
    leaders = _leaders(table[table["q_value"] <= fdr])
    leaders["group"] = leaders["group"].replace(_GROUPS)
    if len(data.environment_names) == 1:
        leaders["environment"] = ""
    methods = _methods(bool(table["peak_time"].notna().any()), fdr)
    return GeneSetPart([_finding(leaders, fdr)], _blocks(leaders, data.time_unit), [methods])


def _leaders(found: pd.DataFrame) -> pd.DataFrame:
    """Return the sets that stand for themselves, each with the list of those `similar` to it."""
    folded = found["similar_to"] != ""
    similar = found[folded].groupby([*_KEYS, "similar_to"])["set"].agg(list).to_dict()
    keys = found.loc[~folded, [*_KEYS, "set"]].itertuples(index=False, name=None)
    return found[~folded].assign(similar=[similar.get(key, []) for key in keys])


def _finding(leaders: pd.DataFrame, fdr: float) -> str:
    rate = f"at a false discovery rate of {fdr:g}"
    if leaders.empty:
        return f"No gene set is shown to be enriched, {rate}."
    best = leaders.sort_values("p_value", kind="stable").drop_duplicates("set")
    parts = [
        f"{row['set']} ({', '.join(filter(None, row[['group', 'environment']]))})"
        for _, row in best.head(_NAMED_IN_FINDING).iterrows()
    ]
    verb = "stands" if len(best) == 1 else "stand"
    lead = ". The clearest are" if len(best) > len(parts) else ":"
    return f"{count(len(best), 'gene set')} {verb} out, {rate}{lead} {'; '.join(parts)}."


def _blocks(leaders: pd.DataFrame, unit: str | None) -> list[Block]:
    if leaders.empty:
        return []
    peaks = leaders["peak_time"].notna()
    return [
        "Each group of genes is set against the genes that were analysed. Sets with much the same "
        "genes are folded into the best of them. These findings describe the lists of this "
        "experiment, and are no evidence that another would repeat them.",
        *_table(
            "Sets that are over-represented",
            leaders[~peaks],
            {"group": "Among", "set": "Set", "genes": "Genes", "expected": "By chance"},
        ),
        *_table(
            "Sets whose genes peak together, and otherwise than the other cycling genes",
            leaders[peaks],
            {"set": "Set", "genes": "Genes", "peak_time": with_unit("Mean peak", unit)},
        ),
    ]


def _table(caption: str, rows: pd.DataFrame, columns: dict[str, str]) -> list[Block]:
    if rows.empty:
        return []
    # Every group shows its best set before any shows a second.
    place = rows.groupby(_KEYS, sort=False).cumcount()
    shown = rows.loc[place[place < _MOST_IN_A_GROUP].nsmallest(_ROWS).index].sort_index()
    note = f"The best of each group: {len(shown)} of {len(rows):,}." * (len(shown) < len(rows))
    shown = shown.assign(
        members=[_first(text.split(", "), _MEMBERS, ", ") for text in shown["members"]],
        similar=[_first(names, _SIMILAR_SETS, "; ") for names in shown["similar"]],
    )
    columns = {"environment": "Environment", **columns, "q_value": "q-value"}
    columns |= {"members": "Members", "similar": "Similar sets"}
    return [Table(caption, shown, columns, "enrichment.csv", note=note)]


def _first(names: list[str], most: int, separator: str) -> str:
    return separator.join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _methods(has_peaks: bool, fdr: float) -> str:
    peaks = (
        f" Sets with at least {rules.FEWEST_PEAKS} cycling genes were also tested for a common "
        "peak, by the larger p-value of two Rayleigh tests: one on their phases, and one on the "
        "ranks of those among all cycling genes."
    )
    return (
        f"Gene sets with at least {rules.SMALLEST_SET} analysed genes were tested for "
        "over-representation in each group of genes by Fisher's one-sided exact test, against all "
        f"analysed genes.{peaks * has_peaks} Sets were called at a Benjamini–Hochberg false "
        f"discovery rate of {fdr:g}, over all sets and groups."
    )
