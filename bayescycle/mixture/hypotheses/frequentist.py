"""The tests of a point fit, by each method, and its bands for differences."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.errors import InputError
from bayescycle.inference.fdr import benjamini_hochberg
from bayescycle.inference.resampling import check_resamples
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.hypotheses.errors import CurveErrors, ErrorSources
from bayescycle.mixture.hypotheses.likelihood_ratio import likelihood_ratio_test
from bayescycle.mixture.hypotheses.null_hypotheses import NullHypotheses
from bayescycle.mixture.hypotheses.outcome import Outcome, tabulate
from bayescycle.mixture.hypotheses.samples import SampleTests

_RESULTS = ("effect", "statistic", "p_value", "q_value", "method", "df", "note")


class CurveTests:
    """The tests of one estimate's curves. It keeps the refits that several tables share."""

    def __init__(self, estimate: PointEstimate, seed: int):
        self.estimate, self.seed = estimate, seed
        self._sample_tests = SampleTests(estimate, seed)
        self._of_genes = ErrorSources(estimate, None)

    def table(self, family: Sequence[NullHypotheses], method: str, resamples: int) -> pd.DataFrame:
        """Return the table of `MixtureFit.test_environment`, with q-values over the family."""
        simulate = partial(self.estimate.simulate, np.random.default_rng(self.seed))
        ratio = partial(likelihood_ratio_test, simulate=simulate)
        methods: dict[str, Callable[[NullHypotheses], Outcome]] = {
            "samples": self._sample_tests,
            "likelihood-ratio": partial(ratio, resamples=0),
            "wald": self._wald,
            "bootstrap": partial(ratio, resamples=resamples),
        }
        if method not in methods:
            raise InputError(f"Got method={method!r}; give one of {', '.join(methods)}.")
        check_resamples(resamples)

        def results(hypotheses: NullHypotheses) -> dict[str, Any]:
            if hypotheses.df > 0:
                outcome = methods[method](hypotheses)
            else:
                outcome = Outcome.untestable(hypotheses.why_untestable)
            described = {
                "effect": hypotheses.effect(hypotheses.values),
                "df": max(hypotheses.df, 0),
            }
            return described | vars(outcome) | {"method": method}

        table = tabulate(family, _RESULTS, results)
        table["q_value"] = benjamini_hochberg(table["p_value"].to_numpy())
        return table.astype({"method": "str", "df": int, "note": "str"})

    def _wald(self, hypotheses: NullHypotheses) -> Outcome:
        errors = CurveErrors.of(hypotheses, hypotheses.directions, self._of_genes)
        return Outcome(*errors.test(hypotheses.values))


def confidence_band(sources: ErrorSources, level: float, pairs: NullHypotheses) -> list[np.ndarray]:
    """Return the second curve of each pair less the first, and its lower and upper limits."""
    each_time = np.eye(len(pairs.times))[None]
    half = CurveErrors.of(pairs, each_time, sources).band(level)
    difference = pairs.values[:, 1] - pairs.values[:, 0]
    return [difference, difference - half, difference + half]
