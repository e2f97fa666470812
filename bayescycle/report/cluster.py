"""The files of the `cluster` command."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescycle.annotation.core_genes import find_core_genes
from bayescycle.annotation.names import with_name_column
from bayescycle.mixture.fit import MixtureFit
from bayescycle.mixture.genes.analysis import GeneAnalysis
from bayescycle.report import common
from bayescycle.report.cluster_core_genes import cluster_core_sections
from bayescycle.report.cluster_findings import cluster_findings, cluster_warnings
from bayescycle.report.cluster_gene_tests import gene_test_sections
from bayescycle.report.cluster_genes import gene_blocks
from bayescycle.report.cluster_methods import MEASURED_FROM, cluster_methods
from bayescycle.report.cluster_tests import ClusterTests
from bayescycle.report.enrichment import gene_set_part
from bayescycle.report.page import Block, Figure, Page, Table, cell_text
from bayescycle.report.samples import sample_section

if TYPE_CHECKING:
    from bayescycle.mixture.posterior import MixturePosterior

TABLES = ("genes", "clusters", "curves", "selection", "tests")

_DRAWN_CLUSTERS, _DRAWN_OUTLIERS, _DRAWN_PAIRS = 40, 5, 7
# With many environments, fewer clusters are drawn, to keep the page small.
_DRAWN_CURVES = 240


def write_cluster(
    folder: Path,
    fit: MixtureFit,
    tests: pd.DataFrame,
    analysis: GeneAnalysis | None,
    sampled: "tuple[MixturePosterior, pd.DataFrame] | None",
    run: common.Run,
    sets: Mapping[str, list[str]] | None = None,
) -> Page:
    """Write the tables, the saved results, the record of the run and the page; return the page.

    `analysis` has the tests of single genes, which the published procedure lacks. `sampled` is the
    posterior with its tests.
    """
    fdr, posterior = run.options["fdr"], sampled[0] if sampled else None
    tables = {name: tests if name == "tests" else getattr(fit, name) for name in TABLES}
    tables |= {"differences": fit.differences(), "patterns": fit.patterns(fdr, tests=tests)}
    tables["summary"] = fit.summary().reset_index()
    probabilities = fit.probabilities.add_prefix("cluster_").reset_index()
    tables["probabilities"] = with_name_column(probabilities, fit.data)
    if analysis:
        tables["genes"] = analysis.annotate(fit.genes)
    common.write_tables(folder, tables)
    fit.save(folder / "fit.nc")

    relation = run.options["relation"] or "linear"
    shown = ClusterTests(tests, fdr, run.options["resamples"], relation)
    quality = analysis.sample_quality if analysis else None
    read = common.what_was_read(fit.data, quality)
    samples, doubts = sample_section(fit.data, quality)
    enrichment = gene_set_part(folder, tables["genes"], sets, fit.data, fdr)
    core = find_core_genes(fit.data.genes, fit.data.names)
    sections: dict[str, Sequence[Block]] = {
        **cluster_core_sections(fit, tables["genes"], core),
        **(gene_test_sections(folder, analysis) if analysis else {}),
        "The clusters": _clusters(fit),
        "Clusters between environments": _environments(fit, tables["differences"], shown),
        "Gene sets": enrichment.blocks,
        "Between clusters": shown.cluster_blocks(tables["patterns"]),
        "Memberships": _memberships(fit),
        "Choice of model": _selection(fit),
        "Posterior": _posterior(folder, *sampled, run) if sampled else [],
        "Every gene": gene_blocks(folder, fit, analysis, core),
        "The samples": samples,
        "What was read": common.input_blocks(fit.data, fit.genes, read),
        "Methods": cluster_methods(fit, analysis, shown, enrichment.methods, posterior, run),
    }
    findings = cluster_findings(fit, analysis, shown, enrichment.findings)
    warnings = [*common.input_warnings(fit.data, fit.genes), *doubts]
    # The fit and the tests of single genes see one design, and may say the same of it.
    warnings = list(dict.fromkeys(warnings + cluster_warnings(fit, analysis, shown)))
    warnings += posterior.misfits if posterior else ()
    page = Page("Clusters of genes", findings, warnings, sections, preamble=read)
    return run.finish(folder, page, posterior.verdict if posterior else None)


def _drawn(fit: MixtureFit) -> tuple[list[int], str]:
    """The clusters that get panels, and what to say if that is not all of them."""
    numbers = fit.clusters["cluster"].tolist()
    most = int(np.clip(_DRAWN_CURVES // len(fit.data.environment_names), 2, _DRAWN_CLUSTERS))
    return numbers[:most], f" Only the {most} largest clusters are drawn." * (len(numbers) > most)


def _clusters(fit: MixtureFit) -> list[Block]:
    drawn, note = _drawn(fit)
    several = len(fit.data.environment_names) > 1
    caption = (
        "Each cluster's curve with its 95% band (dashed), over an even sample of its genes."
        + " The environments stand side by side." * several
    )
    if start := fit.structure.layout.relative_to:
        caption += f" Each gene is measured from {MEASURED_FROM[start]}."
    heat = "All the genes, each cluster's from the surest to the least sure."
    heat += " Neighbouring rows are averaged where there are too many to show."
    return [
        Figure.of(
            "clusters", partial(fit.plot_clusters, drawn), "Curves and genes", caption + note
        ),
        Figure.of("heat_map", fit.plot_heat_map, "Heat map", heat),
    ]


def _environments(fit: MixtureFit, differences: pd.DataFrame, tests: ClusterTests) -> list[Block]:
    names, (drawn, note) = fit.data.environment_names, _drawn(fit)
    if len(names) == 1:
        return []
    caption = f"Each cluster's curves, with their 95% bands.{note}"
    blocks: list[Block] = [
        Figure.of(
            "environments", partial(fit.plot_environments, drawn), "Environments overlaid", caption
        )
    ]
    compared = differences[["environment", "other_environment"]].drop_duplicates()
    if len(compared):
        first = compared["environment"].iloc[0]
        others = compared["other_environment"][compared["environment"] == first][:_DRAWN_PAIRS]
        what = f"{others.iloc[0]} less {first}" if len(others) == 1 else f"each less {first}"
        caption = (
            "The 95% bands are pointwise, and are no test of whether a cluster differs. "
            f"differences.csv has every pair of environments.{note}"
        )
        draw = partial(fit.plot_differences, [(first, name) for name in others], drawn)
        blocks.append(Figure.of("differences", draw, f"Differences: {what}", caption))
    return [*blocks, *tests.environment_blocks()]


def _memberships(fit: MixtureFit) -> list[Block]:
    if len(fit.clusters) == 1:
        return _outliers(fit)
    columns = {"cluster": "Cluster", "genes": "Genes", "proportion": "Proportion", "se": "SE"}
    columns["stability"] = "Stability"
    columns |= {"certainty": "Mean probability", "separated": "Set apart from all others"}
    return [
        Figure.of(
            "proportions", fit.plot_proportions, "Proportions", "With one standard error each way."
        ),
        Figure.of("certainty", fit.plot_certainty, "How sure the memberships are"),
        Table("The clusters in numbers", fit.clusters, columns, "clusters.csv"),
        *_outliers(fit),
    ]


def _outliers(fit: MixtureFit) -> list[Block]:
    outliers = fit.genes[fit.genes["outlier"]].sort_values("misfit", ascending=False)
    if outliers.empty:
        return []
    columns = common.GENE_COLUMNS | {"cluster": "Nearest cluster", "misfit": "Misfit"}
    caption = f"Genes that fit no cluster: the farthest of {len(outliers):,}"
    note = "A misfit is the distance from the cluster, over the median gene's."
    draw = partial(fit.plot_rows, outliers.index.to_numpy()[:_DRAWN_OUTLIERS])
    return [
        Table(caption, outliers.head(12), columns, "genes.csv", note=note),
        Figure.of(
            "outliers", draw, "The farthest genes", "Thick lines are their clusters' curves."
        ),
    ]


def _selection(fit: MixtureFit) -> list[Block]:
    models, name = fit.selection, fit.model.criterion
    if len(models) == 1:
        return []
    is_cut = models["purpose"][models["chosen"]].iloc[0] == "cut"
    caption = "Models are named by their mean, covariance and noise, where those differ."
    caption += (
        " These were set aside for compact clusters with spherical noise."
        if is_cut
        else " The ring marks the choice."
    )
    blocks: list[Block] = [
        Figure.of(
            "selection",
            fit.plot_selection,
            f"{name.upper()} in the search for distinct groups",
            caption,
        )
    ]
    if is_cut and models["clusters"][models["purpose"] == "cut"].nunique() > 1:
        title = "What finer cuts of the continuum explain"
        blocks.append(
            Figure.of("resolution", fit.plot_resolution, title, "The ring marks the choice.")
        )
    columns = {
        key: key.capitalize() for key in ("chosen", "clusters", "mean", "covariance", "noise")
    }
    columns |= {key: key.upper() for key in ("bic", "aic", "icl")}
    columns |= {"explained": "Share explained", "purpose": "Purpose"}
    best = models.sort_values(["chosen", name], ascending=[False, True])
    return [
        *blocks,
        Table("The models that were tried", best, columns, "selection.csv", folded=True),
    ]


def _posterior(
    folder: Path, posterior: "MixturePosterior", tests: pd.DataFrame, run: common.Run
) -> list[Block]:
    posterior.save(folder / "posterior.nc")
    tables = {name: getattr(posterior, name) for name in ("genes", "clusters", "curves")}
    tables |= {"summary": posterior.summary().reset_index(), "tests": tests}
    tables["differences"] = posterior.differences()
    common.write_tables(folder, {f"posterior_{name}": table for name, table in tables.items()})
    drawn, note = _drawn(posterior.fit)
    draw = partial(posterior.plot_environments, drawn)
    blocks: list[Block] = [
        str(posterior.verdict),
        Figure.of(
            "posterior_curves", draw, "Posterior mean curves", f"With 95% credible bands.{note}"
        ),
        Figure.of("posterior_draws", posterior.plot_draws, "The proportions' draws and chains"),
    ]
    overall = tests[tests["test"] == "environment"].drop_duplicates("cluster")
    if len(overall):
        size = run.options["smallest_difference"]
        caption = f"The probability that a cluster differs between environments by over {size:.3g}"
        columns = {"cluster": "Cluster", "effect": "Size of the difference"}
        columns |= {"probability": "Probability", "note": "Note"}
        sizes = posterior.idata.posterior.sizes
        draws = sizes["chain"] * sizes["draw"]
        words = {"0": f"in none of {draws:,} draws", "1": f"in all {draws:,} draws"}
        texts = overall["probability"].map(cell_text)
        shown = overall.assign(
            probability=texts.mask(overall["probability"].isin([0, 1]), texts.map(words))
        )
        blocks.append(Table(caption, shown, columns, "posterior_tests.csv"))
    return blocks
