"""The files of the `cycle` command."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescycle.annotation.core_genes import find_core_genes
from bayescycle.data.wording import count
from bayescycle.periods.analysis import CycleAnalysis
from bayescycle.plots.style import with_unit
from bayescycle.report import common
from bayescycle.report.cycle_core_genes import cycle_core_sections
from bayescycle.report.cycle_genes import gene_blocks
from bayescycle.report.cycle_methods import cycle_methods
from bayescycle.report.enrichment import gene_set_part
from bayescycle.report.page import Block, Figure, Page, Table, file_tags
from bayescycle.report.samples import sample_section

if TYPE_CHECKING:
    from bayescycle.periods.posterior import PeriodsPosterior

TABLES = ("culture", "genes", "gene_fits", "tests", "changes", "sample_quality")

_MARKERS, _TOP_GENES, _CHANGED_GENES, _PAIRS = 20, 10, 10, 6
_INTERVAL = {"estimate": "Estimate", "lower": "95% from", "upper": "to"}
_CHANGES = ("kept", "shifted", "amplitude", "lost", "gained", "undecided")
_HYPOTHESES = {
    "no_attenuation": "Synchrony is kept (σ = 0)",
    "common_period": "The fitted genes share one period and σ",
    "same_period": "The environments have the same period",
    "same_sigma": "The cultures have the same σ",
    "same_phase": "The genes share no shift in phase",
}


def write_cycle(
    folder: Path,
    analysis: CycleAnalysis,
    posterior: "PeriodsPosterior | None",
    run: common.Run,
    sets: Mapping[str, list[str]] | None = None,
) -> Page:
    """Write the tables, the saved results, the record of the run and the page; return the page."""
    data, genes, steady = analysis.screen.data, analysis.genes, analysis.rhythm == "steady"
    common.write_tables(folder, {name: getattr(analysis, name) for name in TABLES})
    analysis.fit.save(folder / "fit.nc")
    # The fit's notes are warnings, except the first after a search, which describes the search.
    # They concern the estimates of the cycle, so they are omitted if no cycle was found.
    warnings = analysis.fit.notes[bool(analysis.fit.searched) :] * _has_estimates(analysis)
    if posterior is None and run.options["bayes"]:
        warnings += ("No posterior was sampled, since there is no cycle to describe.",)
    read = common.what_was_read(data, analysis.sample_quality)
    samples, doubts = sample_section(data, analysis.sample_quality)
    enrichment = gene_set_part(folder, analysis, sets, data, analysis.screen.false_discovery_rate)
    paragraph, *references = cycle_methods(analysis, _shown_tests(analysis), posterior, run)
    core = find_core_genes(data.genes, data.names)
    sections: dict[str, Sequence[Block]] = {
        **cycle_core_sections(analysis, core),
        "The rhythm" if steady else "The culture": _culture(analysis),
        "Cycling genes": _cycling(analysis),
        "Between environments": _comparison(analysis),
        "Gene sets": enrichment.blocks,
        "Posterior": [] if posterior is None else _posterior(folder, posterior),
        "Every gene": gene_blocks(folder, analysis, core),
        "The samples": samples,
        "What was read": common.input_blocks(data, genes, read),
        "Methods": [paragraph, *enrichment.methods, *references],
    }
    findings = [
        *(text for text in analysis.findings if text not in data.warnings),
        *_differences(_shown_tests(analysis)),
        *enrichment.findings,
    ]
    page = Page(
        "Cycling genes",
        findings,
        [*common.input_warnings(data, genes), *doubts, *warnings],
        sections,
        preamble=read,
    )
    return run.finish(folder, page, None if posterior is None else posterior.verdict)


def _has_estimates(analysis: CycleAnalysis) -> bool:
    """Whether a cycle was found, and its period or σ estimated, not given."""
    return bool((analysis.culture["lower"] < analysis.culture["upper"]).any())


def _shown_tests(analysis: CycleAnalysis) -> pd.DataFrame:
    """The tests for the page. A steady rhythm has no loss of synchrony to test or compare.

    `least` marks a p-value which means only that no resample was as extreme as the data.
    """
    omitted = ["no_attenuation", "same_sigma"] * (analysis.rhythm == "steady")
    tests = analysis.tests[analysis.tests["test"].isin(_HYPOTHESES.keys() - omitted)]
    return tests.assign(least=tests["p_value"] == 1 / (analysis.resamples + 1))


def _differences(tests: pd.DataFrame) -> list[str]:
    """Give the tests between two cultures in words; those among more have their table."""
    words = {"same_period": "equal periods", "same_sigma": "equal loss of synchrony"}
    rows = tests[tests["test"].isin(words)].dropna(subset="p_value")
    parts = [
        f"{'at most ' * bool(row.least)}{row.p_value:.2g} for {words[row.test]}"
        for row in rows.to_records()
    ]
    if rows.empty or rows["test"].duplicated().any():
        return []
    first, second = rows[["environment", "other_environment"]].iloc[0]
    return [f"Between {first} and {second}, the p-value is {', and '.join(parts)}."]


def _environment_columns(environments: int) -> dict[str, str]:
    names = {"environment": "Environment", "other_environment": "Against"}
    return names if environments > 1 else {}


def _culture_table(caption: str, culture: pd.DataFrame, unit: str | None, file: str) -> Table:
    names = {
        "period": with_unit("Period", unit),
        "sigma": "σ (spread of periods)",
        "half_life": with_unit("Time to half amplitude", unit),
    }
    shown = culture.dropna(subset="estimate").replace({"parameter": names})
    columns = _environment_columns(culture["environment"].nunique()) | {"parameter": "Quantity"}
    return Table(caption, shown, columns | _INTERVAL, file)


def _culture(analysis: CycleAnalysis) -> list[Block]:
    if not _has_estimates(analysis):
        return []
    data, fit, culture = analysis.screen.data, analysis.fit, analysis.culture
    title = f"Estimates, from {count(len(fit.data.genes), 'marker')}"
    title += " that a search chose" * bool(fit.searched)
    blocks: list[Block] = []
    if analysis.rhythm == "steady":
        culture = culture[culture["parameter"] == "period"]
    else:
        caption = (
            "The wave of a gene that peaks at time 0. It fades if cells drift out of step, and "
            "has halved where the shaded envelope meets the dotted line."
        )
        blocks.append(Figure.of("culture", analysis.plot_culture, "Loss of synchrony", caption))
    blocks.append(_culture_table(title, culture, data.time_unit, "culture.csv"))
    if len(tests := _shown_tests(analysis).replace({"test": _HYPOTHESES})):
        columns = {"test": "Null hypothesis"} | _environment_columns(len(analysis.cycles))
        columns |= {"p_value": "p-value", "method": "Method"}
        tests["p_value"] = common.as_bounds(tests["p_value"], tests["least"])
        note = common.BOUND_NOTE * bool(tests["least"].any())
        blocks.append(Table("Tests", tests, columns, "tests.csv", note=note))
    return blocks


def _markers(analysis: CycleAnalysis) -> Figure:
    markers = analysis.fit.data.genes
    title = "The markers" if len(markers) <= _MARKERS else f"The first {_MARKERS} markers"
    if all(analysis.cycles.values()):
        caption = "The genes that gave the estimates, with fitted curves and 95% bands."
        return Figure.of("markers", analysis.fit.plot_genes, title, caption)
    rows = np.flatnonzero(pd.Index(analysis.screen.data.genes).isin(markers))
    draw = partial(analysis.plot_rows, rows[:_MARKERS])
    return Figure.of("markers", draw, title, "No curve is drawn where no cycle was found.")


def _cycling(analysis: CycleAnalysis) -> list[Block]:
    data, fit, genes = analysis.screen.data, analysis.fit, analysis.genes
    called = genes[genes["cycling"]]
    blocks: list[Block] = []
    for name, tag in file_tags(data.environment_names).items():
        if (called["environment"] == name).any():
            heat = "Each row is a gene, centred and scaled. The earliest peak is at the top."
            wheel = "Each point is a cycling gene, at its first peak after time 0."
            wheel += f" The best {'genes' if fit.searched else 'markers'} are named."
            blocks += [
                Figure.of(
                    f"heat_map{tag}",
                    partial(analysis.plot_heat_map, name),
                    "Heat map, by phase",
                    heat,
                ),
                Figure.of(
                    f"phase_wheel{tag}", partial(analysis.plot_wheel, name), "Phase wheel", wheel
                ),
            ]
    top = analysis.best_first
    top = top[np.isin(top, called.index % len(data.genes))]
    if not fit.searched:
        blocks.append(_markers(analysis))
        top = top[~pd.Index(data.genes[top]).isin(fit.data.genes[:_MARKERS])]
    if len(top):
        title = "The top genes" + ", besides those markers" * (not fit.searched)
        draw = partial(analysis.plot_rows, top[: _MARKERS if fit.searched else _TOP_GENES])
        caption = "By rank. A curve is the gene's fitted wave, with any second harmonic and trend."
        blocks.append(Figure.of("top_genes", draw, title, caption))
    return blocks


def _comparison(analysis: CycleAnalysis) -> list[Block]:
    changes, data = analysis.changes, analysis.screen.data
    if changes.empty or not any(analysis.cycles.values()):
        return []
    pairs = changes.groupby(["environment", "other_environment"], sort=False)
    counts = pairs["change"].value_counts().unstack(fill_value=0)
    counts = pairs[["offset"]].max().join(counts.reindex(columns=_CHANGES, fill_value=0))
    columns = {"environment": "From", "other_environment": "To"}
    classes = {name: name.capitalize() for name in _CHANGES} | {"offset": "Shared shift (cycles)"}
    steady = analysis.rhythm == "steady"
    shift = "shift" if steady else "relative_shift"
    how = (
        "on the clock that the environments share"
        if steady
        else "as shares of each culture's own cycle, after removing the shift that all genes share"
    )
    blocks: list[Block] = [
        f"Each gene's two waves are compared directly, {how}. A gene that is called in one "
        "environment and not in the other has not thereby changed: most such genes are undecided.",
        Table("Genes, by how they changed", counts.reset_index(), columns | classes, "changes.csv"),
    ]
    numbers = {name: i for i, name in enumerate(data.environment_names, 1)}
    both = analysis.genes["cycling"].to_numpy().reshape(len(numbers), -1)
    drawn = (
        p
        for p in itertools.combinations(numbers, 2)
        if both[[numbers[n] - 1 for n in p]].all(0).any()
    )
    blocks += [
        Figure.of(
            "phase_against_phase_{}_{}".format(*map(numbers.get, pair)),
            partial(analysis.plot_phase_against_phase, pair),
            "Phase against phase",
            "The genes that cycle in both environments, by how they changed. On the dashed line, "
            "a gene has only the shift that all genes share.",
        )
        for pair in itertools.islice(drawn, _PAIRS)
    ]
    changed = changes[~changes["change"].isin(["kept", "undecided"])].sort_values(
        ["p_value", "gene"]
    )
    if len(changed):
        effects = {"change": "Change", "amplitude_ratio": "Amplitude ratio"}
        effects |= {shift: "Shift (cycles)", "q_value": "q-value"}
        named = common.GENE_COLUMNS | (columns if len(numbers) > 2 else {}) | effects
        rows = (changed.index % len(data.genes)).unique().to_numpy()
        draw = partial(analysis.plot_rows, rows[:_CHANGED_GENES], in_cycles=not steady)
        # A wave that is absent from one culture has no phase there.
        changed.loc[changed["change"].isin(["lost", "gained"]), shift] = np.nan
        blocks += [
            Table("The clearest changes", changed.head(15), named, "changes.csv"),
            Figure.of(
                "changed_genes", draw, "The clearest changes, with the environments overlaid"
            ),
        ]
    return blocks


def _posterior(folder: Path, posterior: "PeriodsPosterior") -> list[Block]:
    posterior.save(folder / "posterior.nc")
    tables = {
        "summary": posterior.summary().reset_index(),
        "culture": posterior.culture,
        "genes": posterior.genes,
        "differences": posterior.differences(),
        "check": posterior.predictive_check(),
    }
    common.write_tables(folder, {f"posterior_{name}": table for name, table in tables.items()})
    unit, caption = posterior.data.time_unit, "Posterior means and credible intervals"
    blocks: list[Block] = [
        f"{posterior.verdict} The posterior is that of the culture and of "
        f"{count(len(posterior.data.genes), 'gene')}.",
        _culture_table(caption, tables["culture"], unit, "posterior_culture.csv"),
    ]
    if len(tables["differences"]):
        columns = {"parameter": "Quantity", "environment": "From", "other_environment": "To"}
        columns |= _INTERVAL | {"probability_greater": "Probability of a rise"}
        file = "posterior_differences.csv"
        blocks.append(
            Table("Differences between environments", tables["differences"], columns, file)
        )
    if {"period", "sigma"} & set(posterior.idata.posterior):
        caption = "The chains, on the right, should look alike and level."
        blocks.append(Figure.of("posterior_draws", posterior.plot_draws, "The draws", caption))
    caption = (
        "A point outside its bar, which holds 95% of the "
        "simulations, is a feature of the data that the model misses."
    )
    draw = partial(posterior.plot_predictive_check, tables["check"])
    return [
        *blocks,
        Figure.of("posterior_check", draw, "Predictive checks of the residuals", caption),
    ]
