"""The files of the `cluster` command."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescycle.annotation.names import with_name_column
from bayescycle.data.wording import Caution, count
from bayescycle.mixture.fit import MixtureFit
from bayescycle.mixture.genes.analysis import GeneAnalysis
from bayescycle.report import common
from bayescycle.report.cluster_gene_tests import gene_test_sections
from bayescycle.report.cluster_genes import gene_blocks
from bayescycle.report.cluster_methods import cluster_methods
from bayescycle.report.core_genes import cluster_core_sections
from bayescycle.report.enrichment import gene_set_part
from bayescycle.report.page import Block, Figure, Page, Table
from bayescycle.report.samples import sample_section

if TYPE_CHECKING:
    from bayescycle.mixture.posterior import MixturePosterior

TABLES = ("genes", "clusters", "curves", "selection", "tests")

_DRAWN_CLUSTERS, _DRAWN_OUTLIERS, _DRAWN_PAIRS = 40, 5, 7
# With many environments, fewer clusters are drawn, to keep the page small.
_DRAWN_CURVES = 240
_SURE = 0.9
_RESULTS = {"effect": "Size of the difference", "p_value": "p-value", "probability": "Probability"}
_RESULTS |= {"q_value": "q-value", "note": "Note"}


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

    overall = tests[tests["test"] == "environment"].drop_duplicates("cluster")
    findings = [str(fit.finding), *_environment_finding(overall, fdr), *_membership_finding(fit)]
    quality = analysis.sample_quality if analysis else None
    read = common.what_was_read(fit.data, quality)
    samples, doubts = sample_section(fit.data, quality)
    warnings = [*common.input_warnings(fit.data, fit.genes), *doubts, *fit.notes]
    if analysis:
        # The fit sees the same design, and may say the same of it.
        notes = [note for note in analysis.notes if note not in warnings]
        informing = [note for note in notes if not isinstance(note, Caution)]
        findings = [*analysis.findings, *findings, *informing]
        warnings += [note for note in notes if isinstance(note, Caution)]
    method = next(iter(tests["method"][tests["p_value"].notna()]), None)
    if method not in (None, "samples"):
        warnings.append(
            f"The {method} tests count genes as replicates, so on real data they call too many "
            "differences. The default method, samples, holds its level."
        )
    enrichment = gene_set_part(folder, tables["genes"], sets, fit.data, fdr)
    paragraph, *references = cluster_methods(fit, analysis, method, posterior, run)
    sections: dict[str, Sequence[Block]] = {
        **cluster_core_sections(fit, tables["genes"]),
        **(gene_test_sections(folder, analysis) if analysis else {}),
        "The clusters": _clusters(fit),
        "Between environments": _environments(fit, tables, overall),
        "Gene sets": enrichment.blocks,
        "Between clusters": _between_clusters(tables),
        "Memberships": _memberships(fit),
        "Choice of model": _selection(fit),
        "Posterior": _posterior(folder, *sampled, run) if sampled else [],
        "Every gene": gene_blocks(folder, fit, analysis),
        "The samples": samples,
        "What was read": common.input_blocks(fit.data, fit.genes, read),
        "Methods": [paragraph, *enrichment.methods, *references],
    }
    page = Page(
        "Clusters of genes", [*findings, *enrichment.findings], warnings, sections, preamble=read
    )
    return run.finish(folder, page, posterior.verdict if posterior else None)


def _environment_finding(overall: pd.DataFrame, fdr: float) -> list[str]:
    if overall.empty:
        return []
    if overall["p_value"].isna().all():
        why = overall["note"].iloc[0].removeprefix("no test: ")
        return [f"The clusters' differences between environments could not be tested: {why}."]
    found = overall["cluster"][overall["q_value"] <= fdr]
    which = f": {', '.join(map(str, found))}" * (len(found) < len(overall))
    if found.empty:
        largest = overall.loc[overall["effect"].idxmax()]
        return [
            f"At a false discovery rate of {fdr:g}, no cluster is shown to differ between the "
            f"environments. The largest difference is {largest['effect']:.2g}, in cluster "
            f"{largest['cluster']}."
        ]
    verb = "differs" if len(found) == 1 else "differ"
    return [
        f"At a false discovery rate of {fdr:g}, {len(found)} of {count(len(overall), 'cluster')} "
        f"{verb} between the environments{which}."
    ]


def _membership_finding(fit: MixtureFit) -> list[str]:
    genes = fit.genes.dropna(subset="cluster")
    if len(fit.clusters) == 1:
        return []
    if "stability" in fit.clusters and (known := fit.clusters["stability"].dropna()).size:
        # Even pure noise has many genes with a high probability, so that would mislead.
        sentence = (
            f"The clusters recur with a median stability of {known.median():.2f} (from "
            f"{known.min():.2f} to {known.max():.2f}), where 0 is chance and 1 is always."
        )
    else:
        sentence = (
            f"Of {count(len(genes), 'gene')}, {(genes['probability'] >= _SURE).mean():.0%} belong "
            f"to their cluster with a probability of {_SURE} or more, which does not show that "
            "the clusters would recur."
        )
    outliers = genes["outlier"].sum()
    return [sentence + f" Genes that fit no cluster: {outliers:,}." * bool(outliers)]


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
        + " A response is a gene's expression less its own mean level."
        * (fit.model.level == "remove")
    )
    heat = "All the genes, each cluster's from the surest to the least sure."
    heat += " Neighbouring rows are averaged where there are too many to show."
    return [
        Figure.of(
            "clusters", partial(fit.plot_clusters, drawn), "Curves and genes", caption + note
        ),
        Figure.of("heat_map", fit.plot_heat_map, "Heat map", heat),
    ]


def _environments(
    fit: MixtureFit, tables: Mapping[str, pd.DataFrame], overall: pd.DataFrame
) -> list[Block]:
    names, (drawn, note) = fit.data.environment_names, _drawn(fit)
    if len(names) == 1:
        return []
    caption = f"Each cluster's curves, with their 95% bands.{note}"
    blocks: list[Block] = [
        Figure.of(
            "environments", partial(fit.plot_environments, drawn), "Environments overlaid", caption
        )
    ]
    compared = tables["differences"][["environment", "other_environment"]].drop_duplicates()
    if len(compared):
        first = compared["environment"].iloc[0]
        others = compared["other_environment"][compared["environment"] == first][:_DRAWN_PAIRS]
        what = f"{others.iloc[0]} less {first}" if len(others) == 1 else f"each less {first}"
        caption = (
            "The 95% bands are pointwise, so let the tests decide whether a cluster "
            f"differs. differences.csv has every pair of environments.{note}"
        )
        draw = partial(fit.plot_differences, [(first, name) for name in others], drawn)
        blocks.append(Figure.of("differences", draw, f"Differences: {what}", caption))
    caption, size = "Does the cluster differ between environments?", "Sizes are root mean squares."
    blocks.append(
        Table(caption, overall, {"cluster": "Cluster"} | _RESULTS, "tests.csv", note=size)
    )
    responses = tables["tests"].query("test == 'interaction'").drop_duplicates("cluster")
    if len(responses):
        caption = "Does it differ by more than a constant?"
        blocks.append(Table(caption, responses, {"cluster": "Cluster"} | _RESULTS, "tests.csv"))
    pairs = tables["tests"].query("test == 'environment'").drop(overall.index)
    if len(pairs):
        columns = {
            "cluster": "Cluster",
            "environment": "Environment",
            "other_environment": "Against",
        }
        pairs = pairs.sort_values(["p_value", "effect"], ascending=[True, False])
        caption = "Each pair of environments, clearest differences first"
        blocks.append(Table(caption, pairs, columns | _RESULTS, "tests.csv", folded=True))
    return blocks


def _between_clusters(tables: Mapping[str, pd.DataFrame]) -> list[Block]:
    if len(tables["clusters"]) == 1:
        return []
    patterns = {"environment": "Environment", "patterns": "Distinct curves"}
    patterns |= {"groups": "Clusters (+ joins those not told apart)", "note": "Note"}
    caption = "How many of the clusters' curves can be told apart in each environment?"
    blocks: list[Block] = [Table(caption, tables["patterns"], patterns, "patterns.csv")]
    columns = {"cluster": "Cluster", "other_cluster": "Against", "environment": "Environment"}
    captions = {
        "same_curve": "Do two clusters have the same curve? The closest pairs first",
        "related_curve": "Is one cluster's curve a linear function of another's? The closest first",
    }
    for test, caption in captions.items():
        rows = tables["tests"][tables["tests"]["test"] == test].sort_values("effect")
        blocks.append(Table(caption, rows, columns | _RESULTS, "tests.csv", folded=True))
    return blocks


def _memberships(fit: MixtureFit) -> list[Block]:
    columns = {"cluster": "Cluster", "genes": "Genes", "proportion": "Proportion", "se": "SE"}
    columns["stability"] = "Stability"
    columns |= {"certainty": "Mean probability", "separated": "Set apart from all others"}
    blocks: list[Block] = [
        Figure.of(
            "proportions", fit.plot_proportions, "Proportions", "With one standard error each way."
        ),
        Figure.of("certainty", fit.plot_certainty, "How sure the memberships are"),
        Table("The clusters in numbers", fit.clusters, columns, "clusters.csv"),
    ]
    outliers = fit.genes[fit.genes["outlier"]].sort_values("misfit", ascending=False)
    if outliers.empty:
        return [*blocks, "Every gene fits its cluster."]
    columns = common.GENE_COLUMNS | {"cluster": "Nearest cluster", "misfit": "Misfit"}
    caption = f"Genes that fit no cluster: the farthest of {len(outliers):,}"
    note = "A misfit is the distance from the cluster, over the median gene's."
    draw = partial(fit.plot_rows, outliers.index.to_numpy()[:_DRAWN_OUTLIERS])
    return [
        *blocks,
        Table(caption, outliers.head(12), columns, "genes.csv", note=note),
        Figure.of(
            "outliers", draw, "The farthest genes", "Thick lines are their clusters' curves."
        ),
    ]


def _selection(fit: MixtureFit) -> list[Block]:
    models, name = fit.selection, fit.model.criterion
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
        blocks.append(
            Table(caption, overall, {"cluster": "Cluster"} | _RESULTS, "posterior_tests.csv")
        )
    return blocks
