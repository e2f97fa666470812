"""The methods paragraph of the `cluster` report."""

from typing import Any

from bayescycle.data.wording import count
from bayescycle.linear.terms import Adjustment
from bayescycle.mixture.fit import MixtureFit
from bayescycle.mixture.genes.analysis import GeneAnalysis
from bayescycle.report.common import Run
from bayescycle.report.methods import closing, opening, priors, series

_WANG = (
    "Wang et al. (2012). How to cluster gene expression dynamics in response to environmental "
    "signals. Briefings in Bioinformatics, doi:10.1093/bib/bbr032."
)
_SMYTH = (
    "Smyth (2004). Linear models and empirical Bayes methods for assessing differential expression "
    "in microarray experiments. Statistical Applications in Genetics and Molecular Biology 3:3."
)
_RELATIVE_TO = {
    "mean": [],
    "start": ["Responses were measured from the first time of each environment."],
    "reference": ["Responses were measured from the gene's curve in the reference environment."],
}
_TEST_METHODS = {
    "samples": "with the sample as the unit of replication, allowing for the clusters having come "
    "from the same data",
    "likelihood-ratio": "by the published likelihood ratio, which counts genes as replicates",
    "wald": "by Wald tests on the sandwich covariance, which count genes as replicates",
    "bootstrap": "by a parametric bootstrap of the likelihood ratio, which counts genes as "
    "replicates",
}


def cluster_methods(
    fit: MixtureFit, analysis: GeneAnalysis | None, method: str | None, posterior: Any, run: Run
) -> list[str]:
    """Return the paragraph and the reference for a clustering, whose tests were by `method`."""
    model, chosen = fit.model, fit.selection[fit.selection["chosen"]].iloc[0]
    level = {
        "remove": "Each gene's baseline level was projected out of the likelihood",
        "keep": "Genes kept their baseline levels",
    }[model.level]
    level += (
        ", and responses were scaled, to group genes by shape alone."
        if model.scale == "shape"
        else "."
    )
    covariates = fit.preparation.coding.names
    sentences = [
        opening(fit.data),
        *(_gene_sentences(analysis) if analysis else []),
        f"The {len(fit.observations):,} usable genes were clustered with the mixture model of Wang "
        "et al. (2012), in which each cluster has a curve in each environment, and each gene was "
        "assigned to its most probable cluster.",
        level,
        *_RELATIVE_TO[model.relative_to],
        *[f"The model included these gene-level covariates: {', '.join(covariates)}."]
        * bool(covariates),
        f"Of {count(len(fit.selection), 'model')} fitted by EM, the one reported has "
        f"{count(chosen['clusters'], 'cluster')}, the mean family {chosen['mean']}, the covariance "
        f"family {chosen['covariance']} and {chosen['noise']} noise. It was checked against "
        f"{count(len(fit.starts), 'independent start')}.",
        str(fit.finding),
        f"Bands are pointwise 95% intervals from {model.procedure.band_method}.",
    ]
    if method:
        sentences.append(
            f"Hypotheses about the curves were tested {_TEST_METHODS[method]}, with "
            "Benjamini–Hochberg q-values."
        )
    sentences.append("The point fit is by maximum likelihood, without priors.")
    if posterior is not None:
        absent = {"shape": not fit.structure.mean.shape_size, "effect": not covariates}
        sentences.append(priors(model, lambda name: not absent.get(name), "priors for sampling"))
    references = [_WANG, _SMYTH] if analysis and analysis.calls["tested"].any() else [_WANG]
    return [" ".join([*sentences, *closing(posterior, run)]), *references]


def _gene_sentences(analysis: GeneAnalysis) -> list[str]:
    size, adjustment = analysis.curves.coefficients, Adjustment.of(analysis.data.sample_table)
    curve = f"a natural spline of {size} coefficients" if size else "a mean at each time"
    terms = list(filter(None, [*adjustment.terms, adjustment.subject_column]))
    allowing = f", allowing for {series(terms)}" if terms else ""
    sentences = [f"Each gene was fitted with {curve} in each environment{allowing}."]
    if analysis.calls["tested"].any():
        sentences.append(
            "Samples were weighted by their quality"
            f"{', and counts by their size' * (analysis.data.counts is not None)}. Genes were "
            "tested by moderated F tests (Smyth 2004), and called at a Benjamini–Hochberg false "
            f"discovery rate of {analysis.fdr:g}. Effects were shrunk by empirical Bayes."
        )
    if len(analysis.groups):
        sentences.append(
            "The genes that differ were grouped by Ward's method and k-means on their shrunken "
            "differences from the reference; these groups were not tested."
        )
    return sentences
