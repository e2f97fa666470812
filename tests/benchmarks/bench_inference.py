"""The random-periods bootstrap and point fit, beside their peers."""

import numpy as np
from scipy.optimize import least_squares

import bayescycle as bc
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.least_squares import fit_each
from bayescycle.studies.cultures import random_genes, simulate_culture
from tests.benchmarks.harness import Row, timed
from tests.periods.many_starts import curve

CORRELATED = {"correlation": 0.4, "shared": 0.25, "seed": 41}
MARKERS = simulate_culture(**CORRELATED).data


def bench_bootstrap():
    """Each replicate refits 18 genes for their tests of attenuation, and 18 for the common period.

    The peer starts at each gene's estimate, and so finds only the nearest optimum, where ours
    searches all periods. It has one core and no fixed costs, so 360 refits are timed and scaled.
    """
    fit, rng, times = bc.RandomPeriods.paper().fit(MARKERS), np.random.default_rng(0), MARKERS.times
    own = bc.RandomPeriods.paper("per_gene").fit(MARKERS).genes
    _, seconds = timed(fit.all_tests)
    starts = own[["amplitude", "period", "sigma", "phase", "intercept", "slope"]].to_numpy()
    means = np.array([curve(times, *start) for start in starts])
    values = means + (MARKERS.values - means)[:, rng.integers(47, size=(20, 47))].swapaxes(0, 1)

    def refit(start, series):
        return 2 * least_squares(lambda p: curve(times, *p) - series, start, method="lm").cost

    sse, peer = timed(lambda: [list(map(refit, starts, each, strict=True)) for each in values])
    ours = fit_each(times, values, Bounds.for_times(times)).sse
    yield Row(
        "The paper's bootstrap tests, 19 x 2,000 replicates",
        seconds,
        "SciPy's Levenberg–Marquardt, started at the estimates",
        peer / 360 * 2 * 18 * 2000,
        answers=f"as good a fit in {(ours <= np.multiply(sse, 1 + 1e-5)).sum()} of 360 refits",
    )


def bench_gaps():
    genes = random_genes(300, cycling=1, shocked=0, seed=41)

    def analyse(data):
        fit = bc.RandomPeriods().fit(data)
        return fit.culture["estimate"][0], fit.tests

    whole, gapped = (simulate_culture(genes, missing=m, **CORRELATED).data for m in (0, 0.1))
    (period, _), complete = timed(lambda: analyse(whole), 2)
    (with_gaps, _), seconds = timed(lambda: analyse(gapped), 2)
    answers = f"period {with_gaps:.3f} against {period:.3f}"
    job = "Default fit and tests, 300 x 47, 10% gaps"
    yield Row(job, seconds, "itself without gaps", complete, "at least 0.33x", answers)
