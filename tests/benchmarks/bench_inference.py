"""The random-periods bootstrap and point fit, beside their peers."""

import numpy as np

import bayescycle as bc
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.studies.cultures import random_genes, simulate_culture
from tests.benchmarks.harness import Row, timed
from tests.periods.many_starts import least_sse

CORRELATED = {"correlation": 0.4, "shared": 0.25, "seed": 41}
MARKERS = simulate_culture(**CORRELATED).data


def bench_bootstrap():
    """The peer refits 18 genes for the 18 tests of attenuation, and 18 for the common period."""
    fit = bc.RandomPeriods.paper().fit(MARKERS)
    _, seconds = timed(fit.all_tests)
    rng, bounds = np.random.default_rng(0), Bounds.for_times(MARKERS.times)
    sse, peer = timed(
        lambda: [least_sse(MARKERS.times, y, bounds, rng) for y in MARKERS.values[:3]]
    )
    ours = bc.RandomPeriods.paper("per_gene").fit(MARKERS).genes["sse"][:3]
    yield Row(
        "The paper's bootstrap tests, 19 x 2,000 replicates",
        seconds,
        "SciPy, 50 starts a refit (3 timed, scaled to 72,000)",
        peer / 3 * 2 * 18 * 2000,
        "1,000x",
        f"our SSE over the peer's: at most {max(ours / sse):.6f}",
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
