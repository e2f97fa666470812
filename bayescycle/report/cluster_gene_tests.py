"""The part of the cluster report on single genes: their tests, and the groups of difference."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.mixture.genes.analysis import GeneAnalysis
from bayescycle.plots.style import value_unit, with_unit
from bayescycle.report import common
from bayescycle.report.methods import series
from bayescycle.report.page import Block, Figure, Table

TABLES = ("gene_tests", "sample_quality", "difference_groups", "difference_curves")

_LISTED_GENES = 15
# With many environments, fewer genes are drawn, to keep the page small.
_DRAWN_GENES, _DRAWN_CURVES = 8, 120
_QUESTIONS = {
    "time": "Does the gene respond over time?",
    "environment": "Does it differ between environments?",
    "interaction": "By more than a constant?",
}
_PAIR = {"environment": "Reference", "other_environment": "Environment"}


def gene_test_sections(folder: Path, analysis: GeneAnalysis) -> dict[str, list[Block]]:
    """Write the tables of single genes, and return their sections of the page."""
    tables = (analysis.tests, analysis.sample_quality, analysis.groups, analysis.group_curves)
    common.write_tables(folder, dict(zip(TABLES, tables, strict=True)))
    return {"Tests of single genes": _tests(analysis), "Groups of difference": _groups(analysis)}


def _tests(analysis: GeneAnalysis) -> list[Block]:
    data, blocks = analysis.data, list[Block]()
    if analysis.calls["tested"].any():
        blocks.append(_calls(analysis))
    columns = {"rank": "Rank"} | common.GENE_COLUMNS
    columns |= {"effect": f"Effect ({value_unit(data)})", "fold": "Fold change"}
    columns |= {"effect_time": with_unit("At time", data.time_unit), "q_value": "q-value"}
    columns["answer"] = "Answer"
    drawn = min(_DRAWN_GENES, max(_DRAWN_CURVES // len(data.environment_names), 1))
    shown = False
    for test, verb, effect in [
        ("environment", "differ", "difference from the reference"),
        ("time", "respond", "change from the first time"),
    ]:
        best = analysis.overall(test).dropna(subset="effect").nsmallest(_LISTED_GENES, "rank")
        if best.empty:
            continue
        called = best["q_value"] <= analysis.fdr
        answers = called.map({True: f"{verb}s", False: "undecided"})
        best = _with_fold(best, data).assign(
            answer=answers.mask(best["q_value"].isna(), "not tested")
        )
        title = f"The genes that {verb} most"
        if not called.any():
            title = f"The best candidates, though none of them is shown to {verb}"
        if not shown:
            draw = partial(analysis.plot_best, test, drawn)
            caption = "Values as measured, before any adjustment."
            blocks.append(Figure.of("best_genes", draw, title, caption))
        note = f"An effect is the largest {effect}, shrunk towards zero as far as it is uncertain."
        blocks.append(Table(title, best, columns, "gene_tests.csv", folded=shown, note=note))
        shown = True
    return blocks


def _calls(analysis: GeneAnalysis) -> Table:
    calls, genes = analysis.calls, len(analysis.data.genes)
    table = calls.assign(
        question=calls["test"].map(_question),
        undecided=calls["tested"] - calls["called"],
        untested=genes - calls["tested"],
    )
    columns = {"question": "Question", **_PAIR, "called": "Yes", "undecided": "Undecided"}
    columns |= {"untested": "Not tested"} if table["untested"].any() else {}
    caption = f"Numbers of genes, at a false discovery rate of {analysis.fdr:g}"
    return Table(caption, table, columns, "gene_tests.csv")


def _question(test: str) -> str:
    """Ask what a test asks. The terms of a factorial design are named like "diet:time"."""
    factor, *others = test.split(":")
    if others:
        return f"Does the effect of {factor} depend on {series(others)}?"
    return _QUESTIONS.get(test, f"Does the gene depend on {factor}?")


def _with_fold(table: pd.DataFrame, data: TimeCourse) -> pd.DataFrame:
    """Add each `effect` as a fold change, if the values are known to be logarithms to base 2."""
    if data.transform == "none":
        return table
    folds = [f"{fold:,.{int(fold < 10)}f}× " for fold in 2 ** table["effect"].abs()]
    return table.assign(fold=np.char.add(folds, np.where(table["effect"] > 0, "up", "down")))


def _groups(analysis: GeneAnalysis) -> list[Block]:
    if analysis.groups.empty:
        return []
    data = analysis.data
    caption = (
        "Each group's mean difference from the reference. A band holds the middle 80% of its "
        "genes, and the dotted line marks where it first diverges."
    )
    columns = {"group": "Group", "genes": "Genes", "other_environment": "Differs most in"}
    columns["effect"] = f"Largest difference ({value_unit(data)})"
    columns["fold"] = "Fold change"
    columns["effect_time"] = with_unit("At time", data.time_unit)
    columns |= {"diverges": with_unit("Diverges at", data.time_unit), "examples": "Best genes"}
    note = "The groups have no p-values, since their genes were chosen for differing."
    return [
        Figure.of("difference_groups", analysis.plot_groups, "How the genes differ", caption),
        Table(
            "The groups in numbers",
            _with_fold(analysis.groups, data),
            columns,
            "difference_groups.csv",
            note=note,
        ),
    ]
