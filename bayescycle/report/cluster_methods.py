"""The methods of the `cluster` report. They describe only what this run did."""

from collections.abc import Sequence
from typing import Any

from bayescycle.data.wording import count
from bayescycle.mixture import rules
from bayescycle.mixture.bayes import priors
from bayescycle.mixture.estimation.replicates import shows_noise
from bayescycle.mixture.fit import MixtureFit
from bayescycle.mixture.genes.analysis import GeneAnalysis
from bayescycle.report.cluster_tests import ClusterTests
from bayescycle.report.common import Run
from bayescycle.report.family_words import covariance_in_words, curve_in_words, tails_in_words
from bayescycle.report.methods import SMYTH, adjusted_for, closing, distribution, opening, series

_WANG = (
    "Wang et al. (2012). How to cluster gene expression dynamics in response to environmental "
    "signals. Briefings in Bioinformatics, doi:10.1093/bib/bbr032."
)
MEASURED_FROM = {
    "mean": "its own mean level",
    "start": "its level at the first time of the environment",
    "reference": "its own curve in the reference environment",
}
_PARAMETERS = {
    "proportion": "the clusters' proportions",
    "coefficient": "the curves' coefficients",
    "shape": "the curves' transformed shape parameters",
    "effect": "the covariates' effects",
    "spread": "the logarithm of each cluster's relative spread",
    "noise_scale": "the standard deviation of the errors",
    "pattern": "the covariance's other parameters, on unbounded scales",
}


def cluster_methods(
    fit: MixtureFit,
    analysis: GeneAnalysis | None,
    tests: ClusterTests,
    of_sets: Sequence[str],
    posterior: Any,
    run: Run,
) -> list[str]:
    """Return the paragraphs, with those `of_sets`, and the references."""
    paragraphs = [
        [opening(fit.data), *(_gene_sentences(analysis) if analysis else [])],
        [*_model_sentences(fit), *_fitting_sentences(fit), *_test_sentences(tests)],
        [
            *of_sets,
            *([] if posterior is None else [_prior_sentence(fit)]),
            *closing(posterior, run),
        ],
    ]
    references = [_WANG, SMYTH] if analysis and analysis.calls["tested"].any() else [_WANG]
    return [*map(" ".join, paragraphs), *references]


def _gene_sentences(analysis: GeneAnalysis) -> list[str]:
    data, size = analysis.data, analysis.curves.coefficients
    sentences = []
    if failed := len(analysis.sample_quality) - len(data.samples):
        verb = "was" if failed == 1 else "were"
        sentences.append(f"{count(failed, 'further sample')} {verb} left out for too few reads.")
    curve = f"a natural spline of {size} coefficients" if size else "a mean at each time"
    curve += " in each environment" * (len(data.environment_names) > 1)
    terms = adjusted_for(data)
    allowing = f", allowing for {series(terms)}" if terms else ""
    sentences.append(f"Each gene was fitted with {curve}{allowing}.")
    if analysis.calls["tested"].any():
        sentences.append(
            "Samples were weighted by their quality"
            f"{', and counts by their size' * (data.counts is not None)}. Genes were tested by "
            "moderated F tests (Smyth 2004), and called at a Benjamini–Hochberg false discovery "
            f"rate of {analysis.fdr:g}. Effects were shrunk by empirical Bayes."
        )
    if len(analysis.groups):
        sentences.append(
            "The genes that differ were grouped by Ward's method and k-means on their shrunken "
            f"differences from {data.environment_names[0]}; these groups were not tested."
        )
    return sentences


def _model_sentences(fit: MixtureFit) -> list[str]:
    structure, covariates = fit.structure, list(fit.preparation.coding.names)
    layout = structure.layout
    clustered = "Each gene kept its own level"
    if layout.relative_to:
        clustered = f"Each gene was measured from {MEASURED_FROM[layout.relative_to]}"
    if layout.adjusted_for:
        clustered += f", after allowing for {series(layout.adjusted_for)}"
    clustered += ", and scaled so that only its shape counted" * (fit.model.scale == "shape")
    where = "In each environment, a" if len(fit.data.environment_names) > 1 else "A"
    variances = {
        "each sample's weight": layout.weights is not None,
        "each gene's noise between replicates": fit.observations.variances is not None,
        "each cluster's own spread": structure.spread == "own",
    }
    scaled = [text for text, used in variances.items() if used]
    return [
        f"The {len(fit.observations):,} analysed genes were clustered with the mixture model of "
        "Wang et al. (2012), and each was assigned to its most probable cluster.",
        f"{clustered}.",
        f"{where} cluster's curve was {curve_in_words(structure.mean)}.",
        f"The genes' departures from it had {tails_in_words(structure.tails)}, with "
        f"{covariance_in_words(structure.covariance)}.",
        *[f"The variance was scaled by {series(scaled)}."] * bool(scaled),
        *[f"The genes' covariates were {series(covariates)}."] * bool(covariates),
    ]


def _fitting_sentences(fit: MixtureFit) -> list[str]:
    clusters, models = len(fit.clusters), len(fit.selection)
    chosen = f", and chosen from {models} candidates" * (models > 1)
    starts = f" from {count(len(fit.starts), 'independent start')}" * (clusters > 1)
    sentences = [
        f"The model was fitted by maximum likelihood, with the EM algorithm{starts}{chosen}.",
        str(fit.finding),
    ]
    if "stability" in fit.clusters and fit.clusters["stability"].notna().any():
        halves = "replicates" if shows_noise(fit.structure.layout) else "genes"
        sentences.append(
            f"A cluster's stability is Cohen's κ between clusterings of two halves of the {halves}."
        )
    return [
        *sentences,
        f"Bands are pointwise 95% intervals from {fit.model.procedure.band_method}.",
    ]


def _test_sentences(tests: ClusterTests) -> list[str]:
    if tests.method is None:
        return []
    how = {
        "samples": "by tests that take the sample as the unit of replication, and allow for the "
        "clusters having come from the same data",
        "likelihood-ratio": "by the published likelihood ratio, which counts genes as replicates",
        "wald": "by Wald tests on the sandwich covariance, which count genes as replicates",
        "bootstrap": "by a parametric bootstrap of the likelihood ratio, with "
        f"{count(tests.resamples, 'resample')}, which counts genes as replicates",
    }[tests.method]
    return [
        f"The clusters' curves were compared {how}, at a Benjamini–Hochberg false discovery rate "
        f"of {tests.fdr:g}."
    ]


def _prior_sentence(fit: MixtureFit) -> str:
    used = priors.free_values(fit.structure, fit.parameters)
    given = priors.all_priors(fit.observations, fit.model.priors)
    parts = [f"{distribution(given[name])} for {_PARAMETERS[name]}" for name in used]
    shared = " The noise that a cluster's genes share in a sample was a normal term of that model."
    noise = fit.model.procedure.counted_noise(fit.estimate)
    anchored = (
        f" To keep to the fit's clusters, up to {rules.ANCHORS} of each cluster's surest "
        "genes were held in it (Kunkel and Peruggia 2020)."
    )
    return (
        f"For the posterior, the priors were {'; '.join(parts)}."
        f"{shared * bool(noise and noise.df)}{anchored * (not fit.anchors.empty)}"
    )
