"""The part of the cluster report on single genes: their tests, and the groups of difference."""

from functools import partial
from pathlib import Path

from bayescycle.mixture.genes.analysis import GeneAnalysis
from bayescycle.plots.style import value_unit, with_unit
from bayescycle.report import common
from bayescycle.report.page import Block, Figure, Table

TABLES = ("gene_tests", "sample_quality", "difference_groups", "difference_curves")

_LISTED_GENES = 15
# With many environments, fewer genes are drawn, to keep the page small.
_DRAWN_GENES, _DRAWN_CURVES = 8, 120
_PAIR = {"environment": "Reference", "other_environment": "Environment"}


def gene_test_sections(folder: Path, analysis: GeneAnalysis) -> dict[str, list[Block]]:
    """Write the tables of single genes, and return their sections of the page."""
    tables = (analysis.tests, analysis.sample_quality, analysis.groups, analysis.group_curves)
    common.write_tables(folder, dict(zip(TABLES, tables, strict=True)))
    return {"Tests of single genes": _tests(analysis), "Groups of difference": _groups(analysis)}


def _tests(analysis: GeneAnalysis) -> list[Block]:
    data, blocks = analysis.data, list[Block]()
    if analysis.calls["tested"].any():
        columns = {"test": "Test", **_PAIR, "tested": "Genes tested", "called": "Called"}
        note = (
            "time: the gene responds. environment: its curves differ in any way. interaction: they "
            "differ by more than a constant."
        )
        caption = f"Genes called at a false discovery rate of {analysis.fdr:g}"
        blocks.append(Table(caption, analysis.calls, columns, "gene_tests.csv", note=note))
    columns = {"rank": "Rank"} | common.GENE_COLUMNS
    columns |= {"effect": f"Effect ({value_unit(data)})", "q_value": "q-value"}
    columns["effect_time"] = with_unit("At time", data.time_unit)
    drawn = min(_DRAWN_GENES, max(_DRAWN_CURVES // len(data.environment_names), 1))
    shown = False
    for test, verb, effect in [
        ("environment", "differ", "difference from the reference"),
        ("time", "respond", "change from the first time"),
    ]:
        best = analysis.overall(test).dropna(subset="effect").nsmallest(_LISTED_GENES, "rank")
        if best.empty:
            continue
        title = f"The genes that {verb} most"
        if not shown:
            draw = partial(analysis.plot_best, test, drawn)
            caption = "Values as measured, before allowing for any batch or subject."
            blocks.append(Figure.of("best_genes", draw, title, caption))
        note = f"An effect is the largest {effect}, shrunk towards zero as far as it is uncertain."
        blocks.append(Table(title, best, columns, "gene_tests.csv", folded=shown, note=note))
        shown = True
    return blocks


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
    columns["effect_time"] = with_unit("At time", data.time_unit)
    columns |= {"diverges": with_unit("Diverges at", data.time_unit), "examples": "Best genes"}
    note = "The groups have no p-values, since their genes were chosen for differing."
    return [
        Figure.of("difference_groups", analysis.plot_groups, "How the genes differ", caption),
        Table(
            "The groups in numbers", analysis.groups, columns, "difference_groups.csv", note=note
        ),
    ]
