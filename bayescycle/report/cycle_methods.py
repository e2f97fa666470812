"""The methods paragraph of the `cycle` report."""

from typing import TYPE_CHECKING, Any

from bayescycle.data.wording import count
from bayescycle.report.common import Run
from bayescycle.report.methods import closing, opening, priors, series

if TYPE_CHECKING:
    from bayescycle.periods.analysis import CycleAnalysis

_LIU = (
    "Liu et al. (2004). A random-periods model for expression of cell-cycle genes. Proceedings of "
    "the National Academy of Sciences 101:7240."
)
_TESTED = {
    "no_attenuation": "σ = 0",
    "common_period": "one T and σ for all fitted genes",
    "same_period": "equal T between cultures",
    "same_sigma": "equal σ between cultures",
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
    fitting = model.procedure.estimator.format(noise=series(noise))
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
            f"{series([f'{size:.2g}' for size in sizes])}, at a false discovery rate of {rate}."
        )
    sentences = [
        opening(screen.data),
        "The random-periods model of Liu et al. (2004) describes a gene as a linear trend plus a "
        "cosine averaged over cells, whose periods are lognormal with median T and log-scale "
        f"standard deviation σ. T (sought from {series(list(ranges))} "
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
        sentences.append(f"The null hypotheses tested were {series(tests)}.")
    # List only the priors that were used, since a design may not support every noise term.
    # The cultures hold the prior named "wave" under the names of its coefficients.
    used = {"wave"}.union(*(culture.problem.priors for culture in fit.cultures))
    uses_priors = posterior is not None or model.procedure.fits_with_priors
    sentences += [
        priors(model, used.__contains__) if uses_priors else "No priors were used.",
        *closing(posterior, run),
    ]
    return [" ".join(sentences), _LIU]
