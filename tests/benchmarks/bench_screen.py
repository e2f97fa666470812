"""The search and the screen: against MetaCycle, the paper's many starts, and themselves."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import bayescycle as bc
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.least_squares import fit_each
from bayescycle.report.cycle import TABLES
from bayescycle.studies.cultures import (
    SimulatedCulture,
    random_genes,
    simulate_culture,
    simulate_cultures,
)
from tests.benchmarks.harness import (
    Row,
    previous_process,
    process,
    public_data,
    python_process,
    rscript,
    timed,
)

# The paper's curve, from its 50 random starts.
MINPACK = """
suppressMessages(library(minpack.lm)); set.seed(1)
y <- as.matrix(read.csv(commandArgs(TRUE)[1], row.names = 1)); t <- 0:46
z <- seq(-6.5, 6.5, length.out = 48); w <- diff(z)[1] * dnorm(z)
f <- function(p) {
  h <- 2 / sqrt(1 + (4 * p[3] / pi)^2); r <- outer(exp(p[3] * z), 2 * pi * t / p[2])
  size <- w * exp(h^2 / 2 - r * sin(p[3] * h))
  p[5] + p[6] * t + p[1] * colSums(size * cos(r * cos(p[3] * h) - h * z + p[4]))
}
one <- function(s) nls.lm(
  c(sd(s), exp(runif(1, log(4), log(47))), runif(1, .01, .3), runif(1, 0, 6.28), mean(s), 0),
  c(0, 4, 0, -Inf, -Inf, -Inf), c(Inf, 47, 1.5, Inf, Inf, Inf), function(p) f(p) - s)$deviance
seconds <- system.time(sse <- apply(y, 1, function(s) min(replicate(50, one(s)))))[3]
cat(seconds, sse)
"""

METACYCLE = """
suppressMessages(library(MetaCycle)); a <- commandArgs(TRUE)
d <- read.csv(a[1], check.names = FALSE); methods <- a[-(1:3)]
seconds <- system.time(r <- meta2d("data", filestyle = "csv", inDF = d, outputFile = FALSE,
  timepoints = as.numeric(names(d)[-1]), minper = as.numeric(a[2]), maxper = as.numeric(a[3]),
  cycMethod = methods, parallelize = TRUE, nCores = parallel::detectCores()))[3]
cat("\\n", seconds, if (length(methods) > 1) r$meta$meta2d_pvalue else r$JTK$ADJ.P)
"""

# Both releases can run this. The first analysis loads the compiled loops.
LONG_SERIES = """
import time, numpy as np, bayescycle as bc
from bayescycle.studies.cultures import random_genes, simulate_culture
bc.find_cycling(simulate_culture().data).gene_fits
data = simulate_culture(random_genes(2000), times=np.linspace(0, 140, 700), sigma=0.02).data
start = time.perf_counter()
found = bc.find_cycling(data)
found.genes, found.gene_fits, found.tests
print(time.perf_counter() - start, found.genes["cycling"].sum(), found.culture["estimate"][0])
"""


def in_r(program, script, data, *arguments):
    """Return the seconds and the numbers that a script prints last."""
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "script.R"), Path(folder, "data.csv")
        files[0].write_text(script)
        pd.DataFrame(data.values, pd.Index(data.genes, name="gene"), data.times).to_csv(files[1])
        printed = process(program, *files, *arguments, cwd=folder)[0]
    seconds, *numbers = map(float, printed.strip().splitlines()[-1].split())
    return seconds, np.array(numbers)


def analyse(made):
    """Time every table of `cycle`, and score the calls of the first environment."""

    def tables():
        analysis = bc.find_cycling(made.data)
        return {name: getattr(analysis, name) for name in TABLES}

    found, seconds = timed(tables)
    truly = made.truth["amplitude"].to_numpy() > 0
    called = found["genes"]["cycling"].to_numpy()[: len(truly)]
    return seconds, f"FDR {1 - truly[called].mean():.2f}, power {called[truly].mean():.2f}"


def bench_metacycle():
    """Both sides search the same periods on both cores, and are ranked by their p-values."""
    if not (path := public_data("cycle/yeast_alpha.csv.gz")):
        return
    data, periods = bc.read(path).usable, (42, 84)
    known = np.isin(data.genes, path.with_name("yeast.known_periodic.txt").read_text().split())
    bc.find_cycling(simulate_culture(missing=0.1).data).genes  # noqa: B018 (loads compiled loops)
    genes, seconds = timed(lambda: bc.find_cycling(data, period=periods).genes)
    ours = roc_auc_score(known, -genes["p_value"].fillna(1))
    job = f"Search and screen, yeast, {len(data.genes):,} x {len(data.times)}"
    for name, methods in {"JTK and Lomb–Scargle": ["JTK", "LS"], "JTK alone": ["JTK"]}.items():
        theirs, answers = None, ""
        if program := rscript("MetaCycle", "METACYCLE_RSCRIPT"):
            theirs, p_values = in_r(program, METACYCLE, data, *periods, *methods)
            answers = f"AUC {ours:.3f} against {roc_auc_score(known, -p_values):.3f}"
        yield Row(job, seconds, f"MetaCycle, {name}", theirs, "100x", answers)


def bench_own_fits():
    """The peer has no fixed costs, so it is timed on 40 genes and scaled. It has one core."""
    data = simulate_culture(random_genes(44_158, seed=11), tails=4, seed=11).data
    bounds, sample = Bounds.for_times(data.times), np.arange(40)
    fit_each(data.times, data.values[sample], bounds)
    fits, seconds = timed(lambda: fit_each(data.times, data.values, bounds))
    theirs, answers = None, ""
    if program := rscript("minpack.lm"):
        theirs, sse = in_r(program, MINPACK, data.take(sample))
        theirs *= len(data.genes) / len(sample)
        answers = f"as good a fit for {(fits.sse[sample] <= sse * (1 + 1e-6)).sum()} of 40 genes"
    job, peer = "A period for each gene, 44,158 x 47", "the paper's 50 starts, in minpack.lm"
    yield Row(job, seconds, peer, theirs, answers=answers)


def bench_long_series():
    def answer(printed):
        seconds, calls, period = map(float, printed.split())
        return seconds, f"{calls:.0f} calls, period {period:.3f}"

    seconds, answers = answer(python_process("-c", LONG_SERIES)[0])
    theirs, before = None, previous_process("-c", LONG_SERIES)
    if before:
        theirs, then = answer(before[0])
        answers += f"; then {then}"
    yield Row("`find_cycling`, 2,000 x 700 times", seconds, "0.1.0", theirs, "3x", answers)


def bench_sizes():
    def gapped(replicates):
        design = {"times": np.arange(48.0), "replicates": replicates, "missing": 0.3}
        return simulate_culture(random_genes(3000), **design)

    def environments(count):
        genes = random_genes(3000, seed=1)
        cultures = {f"e{number}": {"genes": genes} for number in range(count)}
        return SimulatedCulture(simulate_cultures(cultures, times=np.arange(0, 48, 3.0)), genes)

    def subjects(count):
        times = np.arange(0, 24, 4.8)
        return bc.studies.simulate_rhythm(5000, times=times, replicates=count, subjects=True)

    def genome(genes):
        return simulate_culture(random_genes(genes), tails=4)

    analyse(simulate_culture(random_genes(1000), missing=0.1))
    for job, make, large, small in [
        ("3,000 genes, 30% missing, 480 samples", gapped, 10, 1),
        ("3,000 genes, 30 environments", environments, 30, 3),
        ("5,000 genes, 1,000 samples from 200 subjects", subjects, 200, 20),
        ("440,000 genes x 47", genome, 440_000, 44_000),
    ]:
        (seconds, answers), (tenth, _) = analyse(make(large)), analyse(make(small))
        job = f"`find_cycling`, {job}"
        yield Row(job, seconds, "a tenth of the size", tenth, "at least 0.1x", answers)
