"""The methods paragraph that ends a report, written so that it can go into a paper."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count
from bayescycle.report.common import Run

if TYPE_CHECKING:
    from bayescycle.mixture.fit import MixtureFit
    from bayescycle.periods.analysis import CycleAnalysis

_LIU = (
    "Liu et al. (2004). A random-periods model for expression of cell-cycle genes. Proceedings of "
    "the National Academy of Sciences 101:7240."
)
_WANG = (
    "Wang et al. (2012). How to cluster gene expression dynamics in response to environmental "
    "signals. Briefings in Bioinformatics, doi:10.1093/bib/bbr032."
)
_TESTED = {
    "no_attenuation": "σ = 0",
    "common_period": "one T and σ for all fitted genes",
    "same_period": "equal T between cultures",
    "same_sigma": "equal σ between cultures",
}
_TEST_METHODS = {
    "samples": "with the sample as the unit of replication, allowing for the clusters having come "
    "from the same data",
    "likelihood-ratio": "by the published likelihood ratio, which counts genes as replicates",
    "wald": "by Wald tests on the sandwich covariance, which count genes as replicates",
    "bootstrap": "by a parametric bootstrap of the likelihood ratio, which counts genes as "
    "replicates",
}


def cycle_methods(analysis: "CycleAnalysis", posterior: Any, run: Run) -> list[str]:
    """Return the paragraph and the reference for a search for cycling genes."""
    fit, screen, model = analysis.fit, analysis.screen, analysis.fit.model
    genes = count(len(fit.data.genes), "gene")
    source = (
        f"the {genes} that a search of all genes favoured"
        if fit.searched
        else f"{genes} taken as markers"
    )
    ranges = dict.fromkeys(
        "{:.4g} to {:.4g}".format(*c.bounds.period) for c in screen.cultures.values()
    )
    noise = [
        "Student-t" if model.noise == "student-t" else "Gaussian",
        *["serially correlated"] * model.serial,
        *["partly shared between genes"] * model.shared_noise,
    ]
    fitting = model.procedure.estimator.format(noise=_series(noise))
    rate = f"{screen.false_discovery_rate:.3g}"
    cutoff = screen.templates and screen.templates.cutoff
    if not any(analysis.cycles.values()):
        calls = "The evidence for a cycle was too weak, so no gene was called."
    elif "score" in analysis.genes:
        calls = "Each gene was scored by its greatest correlation with templates of the wave, "
        calls += (
            f"and called at a correlation of {cutoff:g} or more."
            if cutoff is not None
            else f"and called at a false discovery rate of {rate}, estimated by permutation."
        )
        calls += (
            " Called genes were fitted with a period and σ of their own, and again without the "
            "first two times, which replaced the first fit where that was distorted."
        )
    else:
        sizes = (
            analysis.genes.groupby("environment", sort=False)["smallest_amplitude"].min().dropna()
        )
        calls = (
            "Each gene's amplitude at the culture's period and σ was estimated by empirical Bayes, "
            "allowing for drift, a transient at release and serial correlation. Genes were called "
            "from their posterior probability of an amplitude over "
            f"{_series([f'{size:.2g}' for size in sizes])}, at a false discovery rate of {rate}."
        )
    sentences = [
        _opening(screen.data),
        "The random-periods model of Liu et al. (2004) describes a gene as a linear trend plus a "
        "cosine averaged over cells, whose periods are lognormal with median T and log-scale "
        f"standard deviation σ. T (sought from {_series(list(ranges))} "
        f"{screen.data.time_unit or 'in the unit of the times'}) "
        f"{'and σ were' if model.attenuation else 'was, with σ fixed at 0,'} estimated from "
        f"{source}, {fitting}.",
        calls,
    ]
    if len(screen.cultures) > 1:
        sentences.append(
            "Each environment had its own T and σ. Each gene's waves were compared directly, as "
            "fractions of each culture's cycle and after removing the offset that all genes share, "
            "with Benjamini–Hochberg q-values."
        )
    done = analysis.tests.dropna(subset="p_value").drop_duplicates("test")
    tests = [f"{_TESTED[t.test]} ({t.method})" for t in done.itertuples() if t.test in _TESTED]
    if tests:
        sentences.append(f"The null hypotheses tested were {_series(tests)}.")
    # List only the priors that were used, since a design may not support every noise term.
    # The cultures hold the prior named "wave" under the names of its coefficients.
    used = {"wave"}.union(*(culture.problem.priors for culture in fit.cultures))
    uses_priors = posterior is not None or model.procedure.fits_with_priors
    sentences += [
        _priors(model, used.__contains__) if uses_priors else "No priors were used.",
        *_closing(posterior, run),
    ]
    return [" ".join(sentences), _LIU]


def cluster_methods(fit: "MixtureFit", method: str | None, posterior: Any, run: Run) -> list[str]:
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
        _opening(fit.data),
        f"The {len(fit.observations):,} usable genes were clustered with the mixture model of Wang "
        "et al. (2012), in which each cluster has a curve in each environment, and each gene was "
        "assigned to its most probable cluster.",
        level,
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
        sentences.append(_priors(model, lambda name: not absent.get(name), "priors for sampling"))
    return [" ".join([*sentences, *_closing(posterior, run)]), _WANG]


def _opening(data: TimeCourse) -> str:
    offset = f" + {data.offset:.3g}" if data.offset else ""
    scaled = data.size_factors is not None and (data.size_factors != 1).any()
    scale = {
        "none": "as given",
        "ct": "as −Ct",
        "log2": f"as log2(value{offset})",
        "counts": f"as log2(count{' / size factor' * bool(scaled)}{offset})",
    }[data.transform]
    return (
        f"Expression of {count(len(data.genes), 'gene')} in {count(len(data.samples), 'sample')} "
        f"of {count(len(data.environment_names), 'environment')} was analysed {scale}; missing "
        "values were not imputed."
    )


def _priors(model: object, is_used: Callable[[str], bool], what: str = "priors") -> str:
    """The priors as the printed model shows them."""
    lines = [" ".join(line.split()) for line in repr(model).splitlines() if " ~ " in line]
    lines = [line for line in lines if is_used(line.split()[0])]
    return f"The {what} were: {'; '.join(lines)}."


def _closing(posterior: Any, run: Run) -> list[str]:
    sentences = []
    if posterior is not None:
        sizes: Mapping[str, int] = posterior.idata.posterior.sizes
        sentences.append(
            f"The posterior was sampled by NUTS, in {count(sizes['chain'], 'chain')} of "
            f"{sizes['draw']:,} draws. {posterior.verdict}"
        )
    own, *others = (f"{name} {number}" for name, number in run.versions.items())
    return [
        *sentences,
        f"The analysis used {own} ({', '.join(others)}), with seed {run.options['seed']}.",
    ]


def _series(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
