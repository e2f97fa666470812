"""What the predictive checks look at: features of the data that the model could miss."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayescycle.inference.predictive import Feature, check_table
from bayescycle.periods import rules
from bayescycle.periods.bayes.culture_draws import CultureDraws
from bayescycle.periods.estimation.likelihood import simulate_noise
from bayescycle.periods.estimation.observations import Observations
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import PERIOD

FEATURES = {
    "serial_correlation": Feature(
        "the correlation of the residuals along time",
        rules.MISSED_CORRELATION,
        "The curve misses something slow, or the model needs serial=True.",
    ),
    "kurtosis": Feature(
        "the kurtosis of the residuals",
        rules.MISSED_KURTOSIS,
        'For outliers, try noise="student-t".',
    ),
    "second_harmonic": Feature(
        "the residuals' share at half the period", rules.MISSED_SHARE, "Try harmonics=2."
    ),
    "gene_correlation": Feature(
        "the correlation between genes",
        rules.MISSED_CORRELATION,
        "They share more noise than the model has, so intervals may be too narrow.",
    ),
}


def posterior_check(culture: CultureDraws, level: float, rng: np.random.Generator) -> pd.DataFrame:
    """Set features of the residuals at each draw against those of noise simulated from it."""
    observations, pairs = culture.problem.observations, []
    for run in culture.runs():
        noise, period = simulate_noise(observations.lags, run.point, rng), run.curves[..., PERIOD]
        pairs.append([discrepancies(observations, x, period) for x in (run.residuals, noise)])
    real, new = (
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for parts in zip(*pairs, strict=True)
    )
    return check_table(real, new, level)


def prior_checks(problems: Sequence[Problem], drawn: np.ndarray) -> list[pd.DataFrame]:
    """Set the level and the spread of each environment's values against those of prior draws."""
    ends, found = np.cumsum([problem.observations.counts.sum() for problem in problems]), []
    for problem, own in zip(problems, np.split(drawn, ends[:-1], axis=1), strict=True):
        observations = problem.observations
        values = np.repeat(observations.values[None], 1 + len(own), axis=0)
        values[1:, observations.seen] = own
        features = {
            "level": np.nanmean(values, axis=(1, 2)),
            "spread": np.nanstd(values, axis=2).mean(axis=1),
        }
        real, new = (
            {name: x[part] for name, x in features.items()} for part in (0, slice(1, None))
        )
        table = check_table(real, new)
        # Priors that expect more spread than the data have are only weak, which is no fault.
        found.append(table[(table["statistic"] != "spread") | (table["p_value"] < 0.5)])
    return found


def discrepancies(
    observations: Observations, residuals: np.ndarray, period: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each feature for residuals (draws, genes, samples), given periods (draws, genes)."""
    variances = (residuals**2).sum(-1, keepdims=True) / observations.counts[:, None]
    scores = residuals / np.sqrt(variances)
    series = (
        scores @ observations.lags.pool / observations.lags.counts
        if observations.replicated
        else scores
    )
    harmonic = np.exp(4j * np.pi * observations.times / period[..., None])
    features = {
        "spread": np.sqrt(variances.mean((1, 2))),
        "serial_correlation": (series[..., 1:] * series[..., :-1]).sum((1, 2))
        / (series**2).sum((1, 2)),
        "kurtosis": ((scores**2) ** 2).sum((1, 2)) / observations.counts.sum(),
        "second_harmonic": (
            2 * np.abs(np.vecdot(harmonic, scores) / observations.counts) ** 2
        ).mean(1),
    }
    if (genes := len(observations.counts)) > 1:
        units = scores / np.sqrt(observations.counts)[:, None]
        products = units @ units.mT if genes < len(observations.times) else units.mT @ units
        between = ((products**2).sum((1, 2)) - genes) / (genes * (genes - 1))
        features["gene_correlation"] = np.sqrt(between.clip(0))
    return features
