"""The methods paragraph of the `cycle` report."""

from typing import Any, cast

import pandas as pd

from bayescycle.data.wording import count
from bayescycle.periods.analysis import CycleAnalysis
from bayescycle.periods.model import RandomPeriods
from bayescycle.report.common import Run
from bayescycle.report.methods import SMYTH, adjusted_for, closing, distribution, opening, series

_REFERENCES = {
    "Liu et al.": "Liu et al. (2004). A random-periods model for expression of cell-cycle genes. "
    "Proceedings of the National Academy of Sciences 101:7240.",
    "Smyth 2004": SMYTH,
    "Storey 2002": "Storey (2002). A direct approach to false discovery rates. Journal of the "
    "Royal Statistical Society B 64:479.",
}
_TESTED = {
    "no_attenuation": "σ = 0",
    "common_period": "one period and σ for all fitted genes",
    "same_period": "equal periods between environments",
    "same_sigma": "equal σ between environments",
    "same_phase": "no shift shared by all genes",
}
_PARAMETERS = {
    "period": "the period",
    "sigma": "σ",
    "wave": "the wave's cosine and sine coefficients",
    "wave_size": "a factor on the waves' sizes that all genes share",
    "harmonic": "the second harmonic's coefficients",
    "level": "the level",
    "slope": "the slope",
    "baseline": "the baseline's spline coefficients",
    "adjustment": "the effects of batches, subjects and covariates",
    "noise": "the noise's SD",
    "correlation": "its serial correlation",
    "replicate_correlation": "its correlation between replicates",
    "factor": "the size of the noise that genes share",
    "loading": "each gene's part in that noise",
    "wobble": "the cycle's random departure from its curve",
    "nu": "the degrees of freedom",
}


def cycle_methods(
    analysis: CycleAnalysis, tests: pd.DataFrame, posterior: Any, run: Run
) -> list[str]:
    """Return the paragraph and its references. `tests` are the rows that the page shows."""
    fit, screen = analysis.fit, analysis.screen
    sentences = [opening(screen.data), _of_period(analysis)]
    if screen.templates:
        sentences.append(_of_templates(analysis))
    elif any(culture.cycles for culture in screen.cultures.values()):
        sentences += _of_calls(analysis)
    else:
        sentences.append("The evidence for a cycle was too weak, so no gene was called.")
    if len(screen.cultures) > 1 and any(analysis.cycles.values()):
        how = (
            "on the clock that they share"
            if analysis.rhythm == "steady"
            else "as fractions of each one's cycle and without the shift that all genes share"
        )
        sentences.append(
            f"Each gene's waves were compared directly between environments, {how}, with "
            "Benjamini–Hochberg q-values."
        )
    done = tests.dropna(subset="p_value").drop_duplicates("test")
    if named := [f"{_TESTED[test.test]} ({test.method})" for test in done.itertuples()]:
        sentences.append(f"These null hypotheses were tested: {series(named)}.")
    if posterior is not None or (fit.model.procedure.fits_with_priors and _estimated(analysis)):
        sentences.append(_of_priors(analysis))
    text = " ".join([*sentences, *closing(posterior, run)])
    return [text, *(reference for key, reference in _REFERENCES.items() if key in text)]


def _of_priors(analysis: CycleAnalysis) -> str:
    """Give the model's priors, less those of terms that the design did not support."""
    # The cultures hold the prior named "wave" under the names of its coefficients.
    used = {"wave"}.union(*(culture.problem.priors for culture in analysis.fit.cultures))
    parts = [
        f"{distribution(prior)} for {_PARAMETERS.get(name, f'the {name}')}"
        for name, prior in cast(RandomPeriods, analysis.fit.model).prior_descriptions.items()
        if name in used
    ]
    return f"The priors were {'; '.join(parts)}."


def _estimated(analysis: CycleAnalysis) -> list[str]:
    """Which of the cycle's parameters were estimated, and not given."""
    bounds = next(iter(analysis.screen.cultures.values())).bounds
    low, high = bounds.period
    return ["the period"] * bool(low < high) + ["σ"] * bool(bounds.sigma)


def _of_period(analysis: CycleAnalysis) -> str:
    """Say what the cycle is, and where its period and σ came from."""
    fit, screen, model = analysis.fit, analysis.screen, analysis.fit.model
    unit, estimated = screen.data.time_unit or "in the unit of the times", _estimated(analysis)
    ranges = dict.fromkeys(culture.bounds.period for culture in screen.cultures.values())
    parts = []
    if model.rhythm != "steady":
        parts.append(
            "The random-periods model of Liu et al. (2004) describes a gene as a linear trend plus "
            "a cosine averaged over cells, whose periods are lognormal with a log-scale standard "
            f"deviation σ{'' if 'σ' in estimated else ', here fixed at 0'}."
        )
    if "the period" in estimated:
        sought = series([f"{low:.4g} to {high:.4g}" for low, high in ranges])
        parts.append(f"The period was sought from {sought} {unit}.")
    else:
        parts.append(f"The period was fixed at {next(iter(ranges))[0]:g} {unit}.")
    if estimated:
        genes = count(len(fit.data.genes), "gene")
        source = (
            f"the {genes} that a search of all genes favoured"
            if fit.searched
            else f"{genes} taken as markers"
        )
        noise = [
            "Student-t" if model.noise == "student-t" else "Gaussian",
            *["serially correlated"] * model.serial,
            *["partly shared between genes"] * model.shared_noise,
        ]
        where = "In each environment, " if len(screen.cultures) > 1 else ""
        text = f"{where}{series(estimated)} {'were' if len(estimated) > 1 else 'was'} estimated"
        fitting = model.procedure.estimator.format(noise=series(noise))
        parts.append(f"{text.replace('the', 'The', not where)} from {source}, {fitting}.")
    return " ".join(parts)


def _of_calls(analysis: CycleAnalysis) -> list[str]:
    screen = analysis.screen
    calls = [own for own in screen.calls.values() if own.culture.cycles]
    periods = series(list(dict.fromkeys(f"{own.culture.period:.4g}" for own in calls)))
    wave = (
        f"a steady cosine of period {periods} {screen.data.time_unit or ''}".rstrip()
        if analysis.rhythm == "steady"
        else "the culture's wave and a linear trend"
    )
    beside = ["a second harmonic"] * any(own.waves.second for own in calls)
    beside += [f"“{name}”" for name in adjusted_for(screen.data)]
    counts = " and for the size of each count" * any(
        own.waves.weights.counts is not None for own in calls
    )
    sentences = [
        f"Each gene was regressed on {wave}{f', with terms for {series(beside)}' * bool(beside)}, "
        f"using precision weights for the quality of each sample{counts}, and its wave was tested "
        "by a moderated F test (Smyth 2004)."
    ]
    if any(own.waves.noise for own in calls):
        sentences.append(
            "The test was averaged over serially correlated and transient kinds of noise, whose "
            "shares were learned from all genes."
        )
    sizes = [f"{own.smallest_amplitude:.2g}" for own in calls if own.smallest_amplitude]
    return [
        *sentences,
        f"Genes were called at a false discovery rate of {screen.false_discovery_rate:.3g} "
        f"(Storey 2002){f', for an amplitude over {series(sizes)}' if sizes else ''}.",
    ]


def _of_templates(analysis: CycleAnalysis) -> str:
    screen = analysis.screen
    cutoff, rate = screen.templates and screen.templates.cutoff, screen.false_discovery_rate
    rule = (
        f"a false discovery rate of {rate:.3g}, estimated by permutation"
        if cutoff is None
        else f"a correlation of {cutoff:g} or more"
    )
    return (
        "Each gene was scored by its greatest correlation with templates of the wave, and called "
        f"at {rule}. Called genes were fitted with a period and σ of their own, and again without "
        "the first two times, which replaced the first fit where that was distorted."
    )
