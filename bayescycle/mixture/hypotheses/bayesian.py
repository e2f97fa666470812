"""The posterior forms of the tests: how probable it is that a difference exceeds a stated size."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data.design import Design
from bayescycle.errors import InputError
from bayescycle.inference.estimates import summarise_draws
from bayescycle.inference.fdr import bayesian_q_values
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.hypotheses.null_hypotheses import NullHypotheses
from bayescycle.mixture.hypotheses.outcome import NO_REPLICATES, Outcome, tabulate

type CurveDraws = Callable[[Design, bool], np.ndarray]
"""(points, whether to add sample-level noise) -> curves, as (draws, clusters, points)."""

_RESULTS = ("effect", "lower", "upper", "probability", "q_value", "method", "note")


def probability_table(
    family: Sequence[NullHypotheses],
    curve_draws: CurveDraws,
    size: float,
    noise: SampleNoise | None,
) -> pd.DataFrame:
    """Return the table of `MixturePosterior.test_environment`, counting `noise` if it is given."""
    if not 0 < size < np.inf:
        raise InputError(f"Got size={size!r}; give a positive difference, such as 0.25.")
    lacks_replicates = noise is not None and not noise.replicated

    def results(hypotheses: NullHypotheses) -> dict[str, Any]:
        if hypotheses.df < 1:
            return {"note": Outcome.untestable(hypotheses.why_untestable).note}
        curves = curve_draws(hypotheses.points, noise is not None and noise.replicated)
        effects = hypotheses.effect(hypotheses.select(curves))
        median, lower, upper = np.quantile(effects, [0.5, 0.025, 0.975], axis=0)
        if lacks_replicates:
            return {"effect": median, "note": Outcome.untestable(NO_REPLICATES).note}
        probability = (effects > size).mean(axis=0)
        return {
            "effect": median,
            "lower": lower,
            "upper": upper,
            "probability": probability,
            "note": "",
        }

    table = tabulate(family, _RESULTS, results).assign(method="posterior")
    return table.assign(q_value=bayesian_q_values(1 - table["probability"].to_numpy()))


def credible_band(curve_draws: CurveDraws, level: float, pairs: NullHypotheses) -> list[np.ndarray]:
    """Return the second curve of each pair less the first, and its equal-tailed limits."""
    plain, noisy = (
        np.array([-1, 1]) @ pairs.select(curve_draws(pairs.points, sample_noise))
        for sample_noise in (False, True)
    )
    band = summarise_draws(noisy, level)
    return [plain.mean(axis=0), band["lower"], band["upper"]]
