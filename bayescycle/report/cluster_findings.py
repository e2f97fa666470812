"""The findings and warnings of the `cluster` report. The tests of single genes come first."""

from collections import Counter
from collections.abc import Iterable, Sequence

from bayescycle.data.wording import Caution, count
from bayescycle.mixture.estimation.replicates import shows_noise
from bayescycle.mixture.fit import MixtureFit
from bayescycle.mixture.genes.analysis import GeneAnalysis
from bayescycle.report.cluster_tests import ClusterTests

_SURE = 0.9


def cluster_findings(
    fit: MixtureFit, analysis: GeneAnalysis | None, tests: ClusterTests, of_sets: Sequence[str]
) -> list[str]:
    """Return the findings, with those `of_sets`, and then the notes that only inform."""
    lead = f"The {len(fit.observations):,} analysed genes were {'also ' * bool(analysis)}clustered."
    clusters = [
        " ".join([lead, str(fit.finding), *_stability(fit)]),
        *_between_environments(tests),
        *of_sets,
    ]
    if analysis is None:
        return [*clusters, *_not_analysed(fit.genes["status"])]
    first, *others = analysis.findings
    first = " ".join([first, *_undecided(analysis), *_not_analysed(analysis.data.status)])
    notes = [note for note in analysis.notes if not isinstance(note, Caution)]
    return [first, *others, *clusters, *(note for note in notes if note not in fit.notes)]


def cluster_warnings(
    fit: MixtureFit, analysis: GeneAnalysis | None, tests: ClusterTests
) -> list[str]:
    """Return the reasons to doubt the clusters or the tests."""
    warnings = list(fit.notes)
    if analysis:
        warnings += [note for note in analysis.notes if isinstance(note, Caution)]
    if tests.method not in (None, "samples"):
        warnings.append(
            "These tests of clusters count genes as replicates, so on real data they call too "
            "many differences. Those of --test-method samples hold their level."
        )
    if tests.method == "bootstrap" and tests.least_p_values[0] > tests.fdr:
        warnings.append(
            f"With {count(tests.resamples, 'resample')}, no p-value can be as low as "
            f"{tests.fdr:g}, so no cluster could be shown to differ. Raise --resamples."
        )
    return warnings


def _undecided(analysis: GeneAnalysis) -> list[str]:
    overall = analysis.calls.drop_duplicates("test").query("tested > 0")
    if (overall["called"] == overall["tested"]).all():
        return []
    return ["The rest are undecided, which does not show that they have no such effect."]


def _not_analysed(statuses: Iterable[str]) -> list[str]:
    left = Counter(status for status in statuses if status != "ok")
    if not left:
        return []
    reasons = ", ".join(reason for reason, _ in left.most_common())
    verb = "was" if left.total() == 1 else "were"
    return [f"{count(left.total(), 'more gene')} {verb} not analysed ({reasons})."]


def _stability(fit: MixtureFit) -> list[str]:
    if len(fit.clusters) == 1:
        return []
    genes = fit.genes.dropna(subset="cluster")
    if "stability" in fit.clusters and (known := fit.clusters["stability"].dropna()).size:
        # Even pure noise has many genes with a high probability, so that would mislead.
        halves = "replicates" if shows_noise(fit.structure.layout) else "genes"
        sentence = (
            f"Between two halves of the {halves}, the clusters recur with a median stability of "
            f"{known.median():.2f} (from {known.min():.2f} to {known.max():.2f}), where 0 is "
            "chance and 1 is always."
        )
    else:
        sentence = (
            f"Of the genes, {(genes['probability'] >= _SURE).mean():.0%} belong to their cluster "
            f"with a probability of {_SURE} or more, which does not show that the clusters would "
            "recur."
        )
    outliers = int(genes["outlier"].sum())
    verb = "fits" if outliers == 1 else "fit"
    return [sentence, *[f"{count(outliers, 'gene')} {verb} no cluster."] * bool(outliers)]


def _between_environments(tests: ClusterTests) -> list[str]:
    overall = tests.overall("environment")
    if overall.empty:
        return []
    tested = overall.dropna(subset="p_value")
    if tested.empty:
        why = overall["note"].iloc[0].removeprefix("no test: ")
        return [f"The clusters' differences between environments could not be tested: {why}."]
    found, rate = tested["cluster"][tested["q_value"] <= tests.fdr], f"{tests.fdr:g}"
    if found.empty:
        return [
            f"At a false discovery rate of {rate}, no cluster is shown to differ between the "
            "environments, which does not show that they are alike."
        ]
    rest = len(tested) - len(found)
    verb = "differs" if len(found) == 1 else "differ"
    return [
        f"At a false discovery rate of {rate}, {len(found)} of {count(len(tested), 'cluster')} "
        f"{verb} between the environments"
        + f": {', '.join(map(str, found))}. The {'other is' if rest == 1 else 'rest are'} undecided"
        * bool(rest)
        + "."
    ]
