"""The random-periods bootstrap, posterior and compilation, beside their peers."""

import tempfile
import warnings
from dataclasses import replace

import numpy as np

import bayescycle as bc
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.trajectory import PARAMETERS
from bayescycle.studies.cultures import random_genes, simulate_culture
from tests.benchmarks.harness import Row, python_process, timed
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


def bench_other_posteriors():
    import arviz as az

    for name, model in {
        "a period for each gene": bc.RandomPeriods("per_gene"),
        "Student-t noise": bc.RandomPeriods(noise="student-t"),
        "the default": bc.RandomPeriods(),
    }.items():
        with warnings.catch_warnings(action="ignore"):
            model.sample(MARKERS, draws=10, tune=10, chains=1)
            posterior, seconds = timed(lambda model=model: model.sample(MARKERS))
        answers = f"R-hat {posterior.verdict.r_hat:.3f}, ESS {posterior.verdict.ess:,.0f}"
        yield Row(f"Random-periods `sample`, 18 x 47, {name}", seconds, answers=answers)
    yield Row("Its LOO", timed(lambda: az.loo(posterior.idata))[1])


def compile_ours(genes, times):
    """Time a run too short to sample anything, in a fresh process."""
    import bayescycle.periods.bayes.draws  # noqa: F401

    data = simulate_culture(random_genes(genes, cycling=1), times=range(times)).data
    bc.RandomPeriods().fit(data)
    with warnings.catch_warnings(action="ignore"):
        print(timed(lambda: bc.RandomPeriods().sample(data, draws=10, tune=10, chains=1))[1])


def least_ess(idata):
    import arviz as az

    draws = idata.posterior.to_dataset()[list(PARAMETERS)]
    return min(float(ess.min()) for ess in az.ess(draws).values())


def run_textbook():
    """Print its compile time, its seconds for 1,000 effective draws, and the period's posterior."""
    import nutpie

    from tests.benchmarks.textbook_periods import compile_textbook

    bc.RandomPeriods().fit(MARKERS)
    compiled, compiling = timed(lambda: compile_textbook(MARKERS))
    options = {"draws": 1000, "tune": 200, "chains": 2, "seed": 0, "progress_bar": False}
    trace, seconds = timed(lambda: nutpie.sample(compiled, **options))
    period = trace.posterior["period"]
    print(compiling, 1000 * seconds / least_ess(trace), period.mean().item(), period.std().item())


def run_ours():
    """Print the compile time, then the whole seconds for 1,000 effective draws, gaps first."""
    compile_ours(18, 47)
    values = np.where(np.random.default_rng(0).random((18, 47)) < 0.1, np.nan, MARKERS.values)
    for data in (replace(MARKERS, values=values), MARKERS):
        posterior, seconds = timed(lambda data=data: bc.RandomPeriods().sample(data))
        print(1000 * seconds / least_ess(posterior.idata))
    print(*posterior.summary().loc["period", ["estimate", "se"]])


def bench_posterior():
    def in_process(call, cache):
        program = f"from tests.benchmarks.bench_inference import *; {call}"
        flags = {"PYTENSOR_FLAGS": f"base_compiledir={cache}"}
        return map(float, python_process("-c", program, env=flags)[0].split())

    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        cold, gapped, seconds, mean, deviation = in_process("run_ours()", ours)
        (warm,) = in_process("compile_ours(40, 30)", ours)
        compiling, peer, peer_mean, peer_deviation = in_process("run_textbook()", theirs)
    job = "Random-periods posterior, 18 x 47: 1,000 effective draws of every curve parameter"
    answers = f"period {mean:.3f} ± {deviation:.3f} against {peer_mean:.3f} ± {peer_deviation:.3f}"
    yield Row(job, seconds, "textbook PyMC with nutpie", peer, "50x", answers)
    yield Row(f"{job}, 10% gaps", gapped, "itself without gaps", seconds, "at least 0.33x")
    peer = "textbook PyMC's compile"
    yield Row("First random-periods sample, empty compile cache", cold, peer, compiling, "2x")
    yield Row("The same in a second process, on data of another size", warm, peer, compiling)
